/* Puts a run's nodes, and any foreign trace, on one time axis. That begins before the survey of the
 * records, and is finished as the fourth step in reading. doc/merging.md has the methods. */
#pragma once

#include "formats/native/clocks/node_clock.h"
#include "formats/native/clocks/precedence.h"
#include "formats/native/run_layout.h"

/* Only align.c changes it. */
struct run_clocks {
    struct node_clock *nodes; /* the caller frees them */
    size_t node_count;
    uint64_t foreign_delay_ns; /* a foreign trace's time 0 on the timeline */
    bool may_delay;            /* the nodes are tied to no foreign trace, and not fitted already */
};

struct aligner;

/* `foreign` is NULL without a foreign trace. The arguments must outlive the aligner. */
struct aligner *align_begin(const struct run_layout *layout, const struct timeline_input *input,
                            const struct foreign_clock *foreign, struct model *model);

/* If the job's communication has to align the nodes, the clocks to gather its precedence by. Else
 * NULL. */
const struct node_clock *align_rough_clocks(const struct aligner *aligner);

/* Frees the aligner. It tells the model the method, the error and the real time of the start. The
 * precedence is needed only if there were rough clocks. */
MUST_CHECK int align_finish(struct aligner *aligner, struct precedence *precedence,
                            struct run_clocks *clocks, struct error *error);

/* The messages from one node to another. */
struct flight {
    uint32_t from, to;
    int64_t shortest_ns; /* below 0 if one seems to arrive before it is sent */
};

/* Delays whole nodes by the least after which no message arrives before it is sent. Only for clocks
 * that may be delayed. False if it changes nothing, as where the clocks drift by more than a
 * message takes.
 */
bool align_delay_nodes(struct run_clocks *clocks, const struct flight *flights, size_t count,
                       struct model *model);
