#!/bin/bash
# sbatch extrae.sbatch ./app input
# The extrae-uncore command line with one word changed. Extrae traces, and uncover samples.
# Load Extrae's module first: the library is looked for under EXTRAE_HOME or EBROOTEXTRAE.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive

srun uncover --balance extrae.xml libmpitrace.so "$@"
