#!/bin/bash
# One trial of a sweep for each index. `trainer check --config JOB` prints how many there are.
#     id=$(sbatch --parsable --array=1-11 configs/slurm/array.sbatch JOB)
#     sbatch --dependency=afterany:$id configs/slurm/train.sbatch JOB --collect
#
#SBATCH --job-name=trainer-trial
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# A trial starts again if it is cut short, so one that runs out of time is not requeued.
exec trainer --config "$@" --trial "$SLURM_ARRAY_TASK_ID"
