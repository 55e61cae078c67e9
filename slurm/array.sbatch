#!/usr/bin/env bash
# Usage: sbatch --array=0-N slurm/array.sbatch MODEL[,MODEL ...] DIR [ARG or ptmpi OPTION ...]
# The tasks take the models in turn, and the seed goes up by one after each turn. So --array=0-5
# with two models runs each with the seeds 0, 1 and 2, in folders such as DIR/one_planet-seed2.
#SBATCH --job-name=ptmpi
#SBATCH --ntasks=64
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@180
#SBATCH --array=0-3
IFS=, read -ra models <<<"${1:?give MODEL and DIR}"
model=${models[SLURM_ARRAY_TASK_ID % ${#models[@]}]}
seed=$((SLURM_ARRAY_TASK_ID / ${#models[@]}))
name=${model%.py}
name=${name//\//-}
folder=${2:?give MODEL and DIR}/${name#"${name%%[!.-]*}"}-seed$seed

srun "${PYTHON:-python}" -m ptmpi run "$model" "${@:3}" --seed "$seed" --output "$folder"
status=$?

# One task's SLURM_JOB_ID is also the whole array's, so name the task in full.
if [ $status -eq 75 ]; then scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"; fi
exit $status
