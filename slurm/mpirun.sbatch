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

# The signal comes to this shell, which handles it only while its command is in the background.
mpirun -n "$SLURM_NTASKS" "${PYTHON:-python}" -m ptmpi run "$model" "${@:3}" --output "$folder" &
launcher=$!
trap 'interrupted=yes; kill -USR1 $launcher' USR1
interrupted=yes
while [ $interrupted = yes ]; do
    interrupted=no
    wait $launcher
    status=$?
done

# 75 means saved and unfinished. After any other status another try would not help.
if [ $status -eq 75 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
