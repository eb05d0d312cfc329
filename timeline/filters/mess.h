/* A filter that adds the Mess metrics as Paraver events. */
#pragma once

#include "timeline/timeline.h"

/* Adds an application with a row for each socket whose reads and writes are told apart. It gets
 * Mess-Paraver's events, 94000001 to 94000009 with eight decimal places, at the end of each stretch
 * in which all channels were counted. `curves` and `cpu_ghz` are as for curves_load.
 * It reads the events of this worker's nodes through once, and is not collective. */
MUST_CHECK int mess_add_filter(struct timeline *timeline, const char *curves, double cpu_ghz,
                               const struct workers *workers, struct error *error);
