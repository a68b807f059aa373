#!/bin/bash
# One ranking over 2 hosts of 4 GPUs each:  sbatch rank.sbatch LINKS OUTPUT [more flags]
# LINKS, and the environment that holds rankd, must be on a file system that all hosts see.
#SBATCH --job-name=rankd
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
set -euo pipefail

links=$1 output=$2
shift 2

# pmix is for Open MPI; MPICH needs pmi2. Every task sees its host's GPUs and takes one by its
# place on the host, since NCCL is slower between tasks that cannot see each other's.
srun --mpi="${RANKD_SLURM_MPI:-pmix}" --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
  rankd rank "$links" --numbered --backend cuda --out "$output" --json "$@"
