#!/bin/bash
# One job on one node, which requeues itself until it is done:
#     sbatch configs/slurm/train.sbatch configs/big.toml [more arguments for trainer]
#
#SBATCH --job-name=trainer
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm sends the warning signal to job steps, so the trainer has to run under srun.
srun --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" trainer --config "$@"
status=$?
if [ "$status" -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
