#!/usr/bin/env bash
# Usage: sbatch [SBATCH OPTION ...] slurm/srun.sbatch MODEL DIR [ARG or ptmpi OPTION ...]
# Saves shortly before the time limit, and requeues itself until the run ends.
# If srun does not start your MPI by default, export SLURM_MPI_TYPE=pmi2 (MPICH) or pmix (Open MPI).
#SBATCH --job-name=ptmpi
#SBATCH --ntasks=64
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@180
model=${1:?give MODEL and DIR} folder=${2:?give MODEL and DIR}

srun "${PYTHON:-python}" -m ptmpi run "$model" "${@:3}" --output "$folder"
status=$?

# 75 means saved and unfinished. A job that another try would not advance gives another status.
if [ $status -eq 75 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
