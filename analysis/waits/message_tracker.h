/* Gives both ends of each message to the calls that they lie in, and to those that depend on them.
 * It goes by one rule whether or not the other end is on this worker. */
#pragma once

#include "analysis/waits/open_call.h"

/* There is a call for each row. All of these must outlive it. */
struct message_tracker *message_tracker_create(size_t row_count, struct open_call *open_calls,
                                               const struct mail *mail, struct actions *actions,
                                               struct flights *flights);
void message_tracker_destroy(struct message_tracker *tracker);

/* The posting of a receive is no event, so call this before an event changes any of the calls. */
void message_tracker_advance(struct message_tracker *tracker, uint64_t now);

/* Takes an EVENT_MESSAGE, whose sender may be another worker's; and an EVENT_RECEIVE. */
void message_tracker_take_send(struct message_tracker *tracker, const struct event *event);
void message_tracker_take_receive(struct message_tracker *tracker, const struct event *event);

/* Afterwards each arrival before the horizon has its action, and is marked if it may be awaited. */
void message_tracker_end_slice(struct message_tracker *tracker, uint64_t horizon_ns);
