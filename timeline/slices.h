/* Reads a timeline on several workers in step. Each gets the events of its own nodes, one slice of
 * time after the other, and the slices end at the same times on all. Those times depend on the
 * number of workers, so no result may depend on them. */
#pragma once

#include "common/workers.h"
#include "timeline/timeline.h"

struct slices_options {
    /* Whether a worker also gets each EVENT_MESSAGE from another worker's row to one of its own,
     * and the EVENT_RECEIVEs of its rows. All are in the order in which one worker would get them.
     */
    bool receives;
    size_t events; /* about how many a worker holds at a time; 0 for the default */
};

struct slice {
    const struct event *events; /* in time order; valid until the next slice */
    size_t count;
    uint64_t horizon; /* all events before it have come. UINT64_MAX in the last slice. */
};

struct slices;

/* The timeline must have been opened with these workers. It is read from its start. */
struct slices *slices_create(struct timeline *timeline, const struct workers *workers,
                             struct slices_options options);
void slices_destroy(struct slices *slices);

/* Collective. It fails on all workers if it does on one, as workers_agree. */
MUST_CHECK int slices_next(struct slices *slices, struct slice *slice, struct error *error);

static inline bool slice_is_last(const struct slice *slice)
{
    return slice->horizon == UINT64_MAX;
}
