/* uncover-merge and uncover-report need no MPI. Started as the ranks of a job, each replaces itself
 * with its version that is linked with the launcher's MPI. */
#pragma once

#include <stdbool.h>

/* Runs libexec/uncover/PROGRAM-openmpi or -mpich if this process is a rank of a job. Where there is
 * no job, or no MPI for it, it returns: true on the one process that is to do all the work. */
bool mpi_version_exec(const char *program, char **argv);
