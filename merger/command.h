/* uncover-merge, for one process or for the ranks of an MPI job. */
#pragma once

#include "common/workers.h"

/* Collective. Gives the exit status. */
int merge_command(int argc, char **argv, const struct workers *workers);
