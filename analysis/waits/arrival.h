/* The point at which a thread enters a call that another may be waiting for, and such a wait. */
#pragma once

#include "analysis/waits/history.h"
#include "analysis/waits/path.h"
#include "common/parcel.h"

/* From this size on a send needs its receive even on an ideal network, as in POP's use of Dimemas.
 */
enum { RENDEZVOUS_BYTES = 32768 };

/* What led up to an arrival. It is shared, and does not change. */
struct past {
    uint32_t references, entry_count;
    struct path *path;              /* a reference */
    uint64_t level_ns;              /* when the thread was last known to be level with any waiter */
    uint64_t met_group_ns;          /* its latest collective */
    struct history_entry entries[]; /* its history since it was level */
};

/* A zeroed arrival is none. */
struct arrival {
    uint64_t time;
    uint64_t ideal_time; /* when it would have been on an ideal network */
    struct past *past;   /* a reference; NULL if nobody could be waiting */
    uint32_t row;
    bool is_known; /* the replay has come that far */
};

enum wait_kind {
    WAIT_LATE_SENDER,
    WAIT_LATE_RECEIVER,
    WAIT_COLLECTIVE,
    WAIT_LATE_BROADCAST,
    WAIT_EARLY_REDUCE,
    WAIT_FINALIZE
};

/* What a call may have had to wait for. */
struct dependency {
    const struct arrival *arrival; /* or NULL, if only the ideal time is known */
    enum wait_kind kind;
    uint64_t ideal_time; /* on an ideal network the call could end no earlier; or 0 */
};

/* It has one reference, and only its entry_count is set. */
struct past *past_create(uint32_t entry_count);

/* Takes NULL. */
void past_release(struct past *past);

/* Gives `target` a reference of its own to the past. */
static inline void arrival_copy(struct arrival *target, const struct arrival *source)
{
    struct past *const previous = target->past;
    *target = *source;
    if (target->past)
        target->past->references++;
    past_release(previous);
}

static inline void arrival_forget_past(struct arrival *arrival)
{
    if (arrival->past)
        past_release(arrival->past);
    arrival->past = NULL;
}

static inline void arrival_clear(struct arrival *arrival)
{
    arrival_forget_past(arrival);
    *arrival = (struct arrival){0};
}

void arrival_put(struct parcel *parcel, const struct arrival *arrival);

/* The caller gets the reference to its past. */
struct arrival arrival_take(struct parcel *parcel);
