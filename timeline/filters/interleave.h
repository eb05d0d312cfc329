/* Two sources as one: a foreign trace and a run, or a run's trace and its profile. */
#pragma once

#include "timeline/event.h"

/* Takes both sources. It moves the trace later by `delay_ns`. With their model, which may be NULL,
 * it adds the sockets of the CPUs that the trace names. At equal times the trace's events come
 * first. */
struct source *interleave_create(struct source *trace, uint64_t delay_ns, struct source *run,
                                 const struct model *model);
