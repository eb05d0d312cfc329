/* One thread as call_tracker.c sees it: the call that it is in, and the messages on which that
 * depends.
 */
#pragma once

#include "analysis/waits/flights.h"
#include "analysis/waits/polls.h"

enum { MEETINGS = 8 };

struct open_call {
    uint32_t row;

    /* A call is settled a little after its end, as a partner's clock may be ahead. */
    enum { CALL_NONE, CALL_RUNNING, CALL_UNSETTLED } progress;
    uint32_t region, depth;
    struct call_traits traits;
    uint16_t number; /* tells it from the thread's other recent calls */
    bool has_sent, has_received;
    bool is_in_wait_state;
    uint64_t entered, left;
    struct stretch polls; /* before it */

    struct member *member;       /* if it is a blocking collective */
    struct need *needs, *latest; /* a list, and the one of it whose partner came last */

    /* A trace does not say which call completes a nonblocking send, so this one only may. */
    struct need *postings, *latest_posting;

    /* For message_tracker.c. `incoming` is the latest message that it may be waiting for, until
     * that is received; or NULL. It is no reference. */
    struct flight *incoming;
    bool has_partners_in_slice;

    /* The latest times at which the thread had waited for others, and their rows. */
    uint64_t met_ns[MEETINGS];
    uint32_t met_rows[MEETINGS];
};

/* When the thread last waited for that one, or 0. */
uint64_t open_call_met(const struct open_call *call, uint32_t row);

/* The call receives the message. It takes the reference. */
void open_call_receive(struct open_call *call, struct flights *flights, struct flight *flight);

/* The receive of a message that the thread sent earlier is being posted. */
bool open_call_may_wait_for_posting(const struct open_call *call, const struct flight *flight);

/* The call, or between polls the next one, may have waited for that. It takes the reference. */
void open_call_add_posting(struct open_call *call, struct flights *flights, struct flight *flight);

/* The polls so far turn out not to belong to a wait. */
void open_call_end_polls(struct open_call *call, struct flights *flights);

/* Whether the thread may have been waiting at that time, in a wait that has not ended. */
bool open_call_may_be_waiting(const struct open_call *call, uint64_t time);

/* A slice ends before the call does, so the partners that it has so far must keep their past. */
void open_call_await_partners(struct open_call *call, struct flights *flights);

/* Gives the call to the replay, if it has ended. Nothing can be added to it afterwards. */
void open_call_settle(struct open_call *call, struct flights *flights, struct actions *actions,
                      uint64_t now);

/* Forgets it instead. It must be no collective. */
void open_call_drop(struct open_call *call, struct flights *flights);
