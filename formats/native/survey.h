/* The third step in reading a run, a pass over the records of a worker's nodes. It pairs sends with
 * receives, finds the regions and groups, and gathers what bounds the clocks. It needs no aligned
 * clocks, since the order at each end of a message is that of one node.
 *
 * The nodes take turns, in rounds that keep them roughly in step. After each round, receives go to
 * the nodes that sent their messages. What a node does depends only on its records and its mail,
 * so the outcome is the same for any number of workers. */
#pragma once

#include "formats/native/clocks/node_clock.h"
#include "formats/native/clocks/precedence.h"
#include "formats/native/matches.h"
#include "formats/native/run_names.h"

struct last_record {
    uint64_t count; /* of node_clock_of_ticks, at the end of the last timed one */
    bool is_end;
};

struct survey_counts {
    uint64_t sends, receives, messages, missed_deadlines;
};

/* All workers get the same, but for the matches and the processes' numbers for regions. */
struct survey {
    struct run_names *names;
    struct matches *matches;          /* NULL if they are not needed */
    struct last_record *last_records; /* by thread */
    struct precedence precedence;
    struct survey_counts counts;
};

/* Collective. The precedence is on the axis of `clocks`, and stays empty if they are NULL. A
 * failure to read is kept by the scan's chunk index. */
struct survey *survey_create(const struct run_layout *layout, const struct node_clock *clocks,
                             struct model *model, bool with_matches);
void survey_destroy(struct survey *survey);
