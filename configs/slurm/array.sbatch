#!/bin/bash
# One trial of a sweep for each index. `trainer check --config JOB` prints how many there are.
#     id=$(sbatch --parsable --array=1-11 configs/slurm/array.sbatch JOB)
#     sbatch --dependency=afterany:$id configs/slurm/train.sbatch JOB --collect
#
#SBATCH --job-name=trainer-trial
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm sends the warning signal to job steps, so the trainer has to run under srun.
srun --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    trainer --config "$@" --trial "$SLURM_ARRAY_TASK_ID"
status=$?
if [ "$status" -eq 75 ]; then
    # One task's SLURM_JOB_ID is also that of the whole array.
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
