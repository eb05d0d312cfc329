/* The fifth step in reading a run: with the clocks known, it completes the model from the survey.
 * That is how the threads ended, the duration, and what is wrong with the messages. */
#pragma once

#include "formats/native/clocks/align.h"
#include "formats/native/survey.h"

struct thread_end {
    uint64_t ns;
    uint64_t open_call_ns; /* with `in_call`: when the call began that it never left */
    bool in_call;
    bool goes_on; /* `ns` is only a follower's horizon, where the thread waits for more records */
};

/* A thread lives until its own end, else its process's, else the last that its node saw. Its last
 * timed record ends at `last_ns`, and `has_end` says whether that was RECORD_END. */
struct thread_end matching_find_end(const struct scan *scan, const struct run_thread *thread,
                                    const struct node_clock *clock, uint64_t last_ns, bool has_end);

/* Only matching.c changes one that it made. A follower keeps one of its own. */
struct matching {
    struct run_names *names; /* the survey's */
    struct matches *matches; /* the survey's; NULL if messages are not wanted */
    struct thread_end *ends; /* by thread */
};

/* Collective. The survey must outlive it, and have matches if there are several nodes. Where
 * messages would point backward, it may delay whole nodes so that they do not. */
struct matching *matching_create(const struct run_layout *layout, const struct survey *survey,
                                 struct run_clocks *clocks, struct model *model,
                                 bool with_messages);
void matching_destroy(struct matching *matching);
