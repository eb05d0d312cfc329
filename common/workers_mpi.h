/* Workers that are the ranks of an MPI job. workers_mpi.c is compiled into a program once for each
 * MPI library. */
#pragma once

#include "common/workers.h"

typedef int mpi_command(int argc, char **argv, const struct workers *workers);

/* Runs the command between MPI's start and end, unless the ranks' arguments differ. Gives the exit
 * status. Only the calling thread may use the collectives. */
int workers_mpi_run(const char *program, mpi_command *command, int argc, char **argv);
