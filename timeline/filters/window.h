/* A filter that keeps one or more stretches of a timeline's time. */
#pragma once

#include "timeline/timeline.h"

/* `from_ns` becomes time 0, and `to_ns` is 0 for the end. Calls and states are cut at the window's
 * edges. A message is kept if both its ends are inside, and a sample if all its interval is. */
MUST_CHECK int window_add_filter(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns,
                                 struct error *error);

struct stretch {
    uint64_t from, to;
    uint64_t kept_before; /* the length of the earlier stretches */
};

/* Any number of stretches, in fixed memory. A zeroed list is empty. */
struct stretches {
    struct spill *items;
    uint64_t count;
};

/* It must not begin before the last one does. One that touches or overlaps it is joined to it. */
void stretches_add(struct stretches *stretches, uint64_t from_ns, uint64_t to_ns);
struct stretch stretch_at(const struct stretches *stretches, uint64_t index);
void stretches_clear(struct stretches *stretches);

/* Keeps each stretch as that window would, and puts them end to end. Takes the list, which is not
 * empty. The timeline may have been read before. Gives its new model, or NULL on failure. */
struct model *window_add_stretches(struct timeline *timeline, struct stretches *stretches,
                                   struct error *error);
