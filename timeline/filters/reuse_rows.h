/* A filter for a format with a limit on rows, and a program that starts threads without end. */
#pragma once

#include "timeline/timeline.h"

/* Lets each thread take over the row of one of its process that has ended, other than the first.
 * Such a row has no state between its threads. It reads the timeline once to find out when each
 * thread lives. Collective. */
MUST_CHECK int reuse_rows_add_filter(struct timeline *timeline, const struct workers *workers,
                                     struct error *error);
