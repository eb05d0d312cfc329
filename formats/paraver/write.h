/* The Paraver writer. */
#pragma once

#include "common/workers.h"
#include "timeline/timeline.h"

/* Paraver numbers its objects with 16 bits, and silently wraps beyond that. */
enum { PRV_ROWS_MAX = 65535 };

/* Collective. Writes NAME.prv or NAME.prv.gz, NAME.pcf, NAME.row, and views/ beside them, the same
 * for any workers. The files keep temporary names until the first worker's atomic_output_commit. */
MUST_CHECK int prv_write(struct timeline *timeline, const char *path, const struct workers *workers,
                         struct error *error);
