/* What uncover-report does, with or without MPI. */
#pragma once

#include "common/workers.h"

/* Collective. Only the first worker prints the report. Gives the exit status. */
int report_command(int argc, char **argv, const struct workers *workers);
