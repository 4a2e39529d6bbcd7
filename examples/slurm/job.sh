#!/bin/sh
# Checks the launch, and runs only if it is sound: sbatch job.sh
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=4
#SBATCH --time=10
set -eu

# Some releases of srun do not inherit sbatch's --cpus-per-task.
export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}"

srun hwdetect check --save "launch-$SLURM_JOB_ID.json"
srun mdrunlite "$@"

# A program that does not link the library: srun hwdetect exec -- ./app
