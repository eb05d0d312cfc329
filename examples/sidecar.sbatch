#!/bin/bash
# sbatch sidecar.sbatch ./app input
# The default mode: each node's first launcher starts the helpers, which need no tasks of their own.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive

srun uncover -o "run-$SLURM_JOB_ID" -- "$@"
