#!/bin/bash
# sbatch ranks.sbatch ./app input
# The helpers are MPI ranks, spawned at MPI_Init. This needs Open MPI's mpirun.
# Each node has tasks for 2 ranks and 2 helpers; uncover --dry-run tells how many yours needs.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --exclusive

mpirun -np $((2 * SLURM_JOB_NUM_NODES)) --map-by ppr:2:node \
    uncover --helpers ranks -o "run-$SLURM_JOB_ID" -- "$@"
