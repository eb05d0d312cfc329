/* Reads a timeline on a thread of its own, while the caller works on what was read before. */
#pragma once

#include "timeline/timeline.h"

/* Gives all events to `take`, in order and on the calling thread. Without `with_thread`, that one
 * reads them too. */
MUST_CHECK int read_ahead(struct timeline *timeline, bool with_thread,
                          void (*take)(void *context, const struct event *events, size_t count),
                          void *context, struct error *error);
