/* The summary of a whole run, from those of its nodes. A node that has none is reduced now. */
#pragma once

#include "summary/join.h"

/* The directories are the parts of one run. It uses up to so many threads. NULL on failure. */
struct tables *run_summary_tables(char *const *directories, size_t count, uint32_t threads,
                                  struct error *error);
