/* Workers that are the ranks of an MPI job. workers_mpi.c is compiled into a program once for each
 * MPI library. */
#pragma once

#include "common/workers.h"

/* Starts MPI. Only the calling thread may use the collectives. */
struct workers workers_mpi_start(int *argc, char ***argv);
void workers_mpi_finish(void);
