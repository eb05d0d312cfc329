/* What a run's communication says about its nodes' clocks: that an event on one node came before an
 * event on another. Of any number of such facts only the tightest few are kept, so memory is linear
 * in the nodes and does not grow with the run. Leaving a fact out never makes a bound wrong. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/map.h"
#include "common/workers.h"

/* An event that the nodes' uncorrected clocks put at `time`, and a later one that they put `lag`
 * after it. Both are in nanoseconds. A negative lag is clock error. */
struct lag {
    double time, lag;
};

enum { LINK_LAGS_MAX = 12 };

/* The lags from one node to another. Clocks with a steady drift differ by a straight line that runs
 * below all of them, so only their lower convex hull matters. That is kept, in order of time. */
struct link {
    uint32_t from, to;
    uint32_t keeper; /* the one of these that has gathered the lags */
    uint32_t count;
    struct lag lags[LINK_LAGS_MAX + 1];
};

/* Each source has its own share of a node's links, so that none crowds out another. */
enum link_source { LINK_MESSAGE, LINK_FIRST_RANK, LINK_LAST_ARRIVAL, LINK_SOURCES };

struct precedence {
    size_t node_count;
    struct link *links;
    size_t link_count;

    /* private */
    struct map index;
    struct link_counts *counts;
};

void precedence_open(struct precedence *precedence, size_t node_count);

/* Also takes a zeroed one. */
void precedence_close(struct precedence *precedence);

struct node_time {
    uint32_t node;
    uint64_t ns;
};

/* `earlier` truly came before `later`, on another node. */
struct ordering {
    struct node_time earlier, later;
    enum link_source source;
};

/* `keeper` is one of the two nodes. False if it has its share of links, and not this one. */
bool precedence_add(struct precedence *precedence, uint32_t keeper,
                    const struct ordering *ordering);

/* Collective. Gives each worker the links of all, in the order of their nodes. Nothing can be added
 * afterwards. */
void precedence_share(struct precedence *precedence, const struct workers *workers);
