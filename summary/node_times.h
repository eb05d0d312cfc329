/* Puts the nodes of a summary on one time axis. Their real-time clocks are trusted, unless a call
 * that synchronises all ranks shows that they are wrong. */
#pragma once

#include "summary/codec.h"
#include "timeline/event.h"

/* The calls that no rank leaves before all have entered. The more exact one is first. */
enum sync_kind { SYNC_COLLECTIVE, SYNC_INIT, SYNC_KINDS };

/* Such a call as a node saw it. At some instant between these two times, all ranks were in it. */
struct sync_call {
    uint64_t last_entry_ns, first_exit_ns;
    uint64_t ranks; /* that were seen in it */
};

struct node_times {
    uint64_t start_real_ns, duration_ns;
    struct sync_call syncs[SYNC_KINDS];
};

/* Finds MPI_Init, and the first MPI_Barrier or MPI_Allreduce of all ranks, among a node's events.
 */
struct sync_finder;

struct sync_finder *sync_finder_create(const struct model *model);
void sync_finder_take(struct sync_finder *finder, const struct event *events, size_t count);

/* Destroys the finder. */
struct node_times sync_finder_finish(struct sync_finder *finder);

void node_times_serialize(struct codec codec, struct node_times *times);

/* Adds those of other ranks of the same node. */
void node_times_add(struct node_times *sum, const struct node_times *more);

/* Gives each node's time 0 on the run's axis, for the caller to free, and tells the model the
 * duration, the start, the method and its error. `ranks` is how many the run's one MPI job has with
 * data, or 0 if there is not just one. */
uint64_t *node_times_align(const struct node_times *nodes, uint64_t ranks, struct model *model);
