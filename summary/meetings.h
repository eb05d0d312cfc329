/* Puts the nodes of a summary on one time axis. Their real-time clocks are trusted, unless a call
 * in which all ranks met shows that they are wrong. */
#pragma once

#include "summary/codec.h"
#include "timeline/event.h"

/* The better one first. */
enum meeting_kind { MEETING_COLLECTIVE, MEETING_INIT, MEETING_KINDS };

/* An instant at which all ranks were in the call lies between these, on their node's time axis. */
struct meeting {
    uint64_t last_entry_ns, first_exit_ns;
    uint64_t ranks; /* that were seen in it */
};

struct node_times {
    uint64_t start_real_ns, duration_ns;
    struct meeting meetings[MEETING_KINDS];
};

/* Finds MPI_Init, and the first MPI_Barrier or MPI_Allreduce of all ranks, among a node's events.
 */
struct meeting_finder;

struct meeting_finder *meeting_finder_create(const struct model *model);
void meeting_finder_take(struct meeting_finder *finder, const struct event *events, size_t count);

/* Destroys the finder. */
struct node_times meeting_finder_finish(struct meeting_finder *finder);

void node_times_code(struct codec codec, struct node_times *times);

/* Adds those of other ranks of the same node. */
void node_times_add(struct node_times *sum, const struct node_times *more);

/* Gives each node's time 0 on the run's axis, for the caller to free, and tells the model the
 * duration, the start, the method and its error. `ranks` is how many the run's one MPI job has with
 * data, or 0 if there is not just one. */
uint64_t *node_times_align(const struct node_times *nodes, uint64_t ranks, struct model *model);
