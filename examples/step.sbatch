#!/bin/bash
# sbatch step.sbatch ./app input
# The helpers are a Slurm step of their own, which outlives a crash of the application's step.
# Here uncover stands before srun. The helpers can use the cores that the ranks leave free.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive

uncover --helpers step -o "run-$SLURM_JOB_ID" srun "$@"
