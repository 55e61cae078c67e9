#!/usr/bin/env bash
# Usage: sbatch [SBATCH OPTION ...] slurm/mpirun.sbatch MODEL DIR [ARG or ptmpi OPTION ...]
# For an MPI that srun cannot start. Saves shortly before the time limit, and requeues itself
# until the run ends.
#SBATCH --job-name=ptmpi
#SBATCH --ntasks=64
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@180
model=${1:?give MODEL and DIR} folder=${2:?give MODEL and DIR}

# mpirun may be a shell script, as Intel MPI's is, which the signal would kill. So pass it down
# the tree to the first process that catches it: bit 10 of SigCgt is SIGUSR1.
forward() {
    local caught child
    caught=$(sed -n 's/^SigCgt:\s*//p' "/proc/$1/status")
    if ((0x${caught:-0} & 0x200)); then kill -USR1 "$1"; return; fi
    for child in $(grep -ls "^PPid:\s*$1\$" /proc/[0-9]*/status); do forward "${child//[!0-9]/}"; done
}

# The signal comes to this shell, which handles it only while its command is in the background.
mpirun -n "$SLURM_NTASKS" "${PYTHON:-python}" -m ptmpi run "$model" "${@:3}" --output "$folder" &
launcher=$!
trap 'interrupted=yes; forward $launcher' USR1
interrupted=yes
while [ $interrupted = yes ]; do
    interrupted=no
    wait $launcher
    status=$?
done

# 75 means saved and unfinished. A job that another try would not advance gives another status.
if [ $status -eq 75 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
