/* A filter that keeps the time in which any thread is inside a region. */
#pragma once

#include "timeline/timeline.h"

/* Collective. Reads the timeline through once, each worker its own nodes, and then keeps those
 * stretches as window_add_stretches does. Fails if no region or MPI call of that name is shown. */
MUST_CHECK int phase_add_filter(struct timeline *timeline, const char *name,
                                const struct workers *workers, struct error *error);
