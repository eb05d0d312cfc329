/* Replays the actions of one thread: how the time of each call divides into waiting and the rest,
 * and when it would end on an ideal network. A thread goes by its own actions and by the arrivals
 * that they name, so the order in which threads take turns changes nothing. */
#pragma once

#include "analysis/waits/causes.h"
#include "analysis/waits/flights.h"
#include "analysis/waits/rounds.h"
#include "analysis/waits/wait_sums.h"

enum { STARTED_MAX = 4 };

/* What has been found for one thread. */
struct caller_sums {
    uint64_t saved_ns;         /* the real time less the ideal time */
    uint64_t communication_ns; /* in MPI, but for files */
    uint64_t opaque_ns;        /* of that, in calls whose dependencies are not known */
    uint64_t partnerless_ns;   /* of that, in other calls that need a partner and showed none */

    /* Of the blocking collectives that all members were inside at once. */
    uint64_t waited_ns, kept_waiting_ns, late_arrivals;
};

/* What all callers use. */
struct caller_context {
    struct causes *causes;
    struct wait_sums *waits;
    struct flights *flights;
    struct rounds *rounds;
    uint32_t polling; /* the code of polls that are not shown */
};

/* A zeroed caller has done nothing. */
struct caller {
    struct caller_sums sums;
    struct stretch polls;
    uint32_t polls_region; /* the function of the latest */

    /* The latest arrival, and the latest ideal time, that its first action depends on so far. */
    enum wait_kind kind;
    struct arrival partner;
    uint64_t ideal_time;

    struct member *started[STARTED_MAX]; /* nonblocking collectives, the oldest first */
    uint32_t started_count;

    bool has_finalized;
    struct path *final_path; /* a reference, from then on */
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_NEEDS_ARRIVAL, /* the row is woken when that comes */
    OUTCOME_NEEDS_EVENTS   /* of a later slice */
};

/* An action that is not done must be given again. Only a call can be held up, and with `gives_up`
 * it does without the arrivals that it lacks. */
enum outcome caller_act(struct caller *caller, const struct caller_context *context, uint32_t row,
                        struct action *action, bool gives_up);

/* After its last action. */
void caller_finish(struct caller *caller, const struct caller_context *context, uint32_t row);

/* Frees what the structure owns, but for its members. */
void caller_clear(struct caller *caller);
