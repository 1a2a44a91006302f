#!/bin/bash
# One job over several nodes, with a rank on each. It needs a build with `--features mpi`.
#     sbatch configs/slurm/mpi.sbatch configs/conll2000.toml [more arguments for trainer]
#
#SBATCH --job-name=trainer-mpi
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    trainer --config "$@" --threads "$SLURM_CPUS_PER_TASK"
status=$?
if [ "$status" -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
