/* Reads a run that is still being written. It gives the events before a horizon,
 * which lies a little before the end of what all nodes have written, and goes on from there when
 * the run has grown. A state is split at a horizon. There are no messages. */
#pragma once

#include "timeline/timeline.h"

struct follower;

/* A record is written some time after it began. The horizon keeps `lag_ns` from the end, so that
 * this rarely matters. NULL on failure. */
struct follower *follower_open(char *directory, uint64_t lag_ns, struct error *error);
void follower_close(struct follower *follower);

/* It gains regions and warnings as the run grows. Its times say nothing. */
const struct model *follower_model(const struct follower *follower);

/* As timeline_read. *count = 0 at the horizon. */
MUST_CHECK int follower_read(struct follower *follower, struct event *events, size_t capacity,
                             size_t *count, struct error *error);

enum follower_growth {
    FOLLOWER_EXTENDED,
    /* After these the follower can only be closed. */
    FOLLOWER_LATE_RECORDS, /* that contradict the events before the horizon */
    FOLLOWER_CHANGED       /* a new node, process or thread, or a file that cannot be read */
};

/* These two are for when all events before the horizon have been read. */

/* Looks at what was written since, and moves the horizon on. */
enum follower_growth follower_extend(struct follower *follower);

/* Takes the horizon away for good: the rest of the events are those of a run that is cut here. */
void follower_finish(struct follower *follower);
