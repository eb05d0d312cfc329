/* Two sources as one. */
#pragma once

#include "merger/event.h"

/* Takes both, and moves the first one later by `delay_ns`. */
struct source *interleave(struct source *first, uint64_t delay_ns, struct source *second);

/* Adds to every time in the event, modulo 2^64. */
void event_shift(struct event *event, uint64_t ns);
