/* A round is one collective operation, with the calls of all its members. Each worker that has
 * members keeps an equal copy. membership.c finds the members, and this file what each depends on.
 */
#pragma once

#include "analysis/waits/actions.h"
#include "analysis/waits/arrival.h"
#include "analysis/waits/teams.h"

/* No time. It is later than any other, and leaves room to add to it. */
#define NEVER (UINT64_MAX / 2)

struct entry {
    uint64_t time;
    uint32_t row; /* or NONE */
};

static inline bool entry_is_before(struct entry a, struct entry b)
{
    return a.time != b.time ? a.time < b.time : a.row < b.row;
}

/* The real times of some members' calls. The order in which they are added does not matter. */
struct attendance {
    uint32_t count;
    struct entry last, root;
    uint64_t first_entered_ns;
    uint64_t entered_sum_ns; /* modulo 2^64 */
    uint64_t first_left_ns;
    uint64_t first_left_needing_all_ns; /* the same, of the members with `needs_all` */
};

extern const struct attendance no_attendance;

void attendance_add(struct attendance *sum, const struct attendance *more);

/* Only membership.c changes the first five, and only rounds.c the rest. */
struct round {
    uint64_t id; /* 0 while it is only proposed */
    const struct team *team;
    enum call_role role;
    struct attendance attendance; /* of its members, on all workers */
    struct attendance proposed;   /* of the calls that have yet to be accepted */

    uint32_t references;
    uint32_t own_present; /* members of this worker that it has now */
    struct arrival last, root;
    uint32_t own_arrived, arrived;       /* in the replay */
    uint64_t own_ideal_time, ideal_time; /* the latest of those */
    uint32_t *blocked_rows;              /* to be woken when an arrival comes */
    size_t blocked_count;
};

/* One thread's call of a collective. */
struct member {
    struct member *next; /* for membership.c, as is `index` */
    size_t index;
    struct round *round;    /* a reference; NULL until the end of its slice */
    uint64_t entered, left; /* a nonblocking one is NEVER left */

    /* See early_exits.h. Each is NULL if there is none. */
    struct flight *awaited; /* a reference: from the member that this one waited for */
    struct need *waiters;   /* the flights to those that waited for this one */

    uint32_t row, group;
    bool is_root, is_nonblocking, is_of_whole_job;
    bool needs_all; /* it cannot leave before all have arrived, whatever the clocks say */
    bool is_large;  /* so that it needs its receivers */
};

struct rounds *rounds_create(const struct model *model, struct mail *mail, struct actions *actions);

/* It also frees the members, and the rounds with an id, that are still in use. */
void rounds_destroy(struct rounds *rounds);

/* Says that all events before the horizon have come, and since when calls may be missing. */
void rounds_reach(struct rounds *rounds, uint64_t horizon_ns, uint64_t gaps_since_ns);

/* It has one reference, and no id. */
struct round *rounds_add(struct rounds *rounds, const struct team *team, enum call_role role);
void rounds_identify(struct rounds *rounds, struct round *round, uint64_t id);

/* NULL if nothing here needs it any more. */
struct round *rounds_find(const struct rounds *rounds, uint64_t id);
void rounds_release(struct rounds *rounds, struct round *round);

struct member *rounds_add_member(struct rounds *rounds, struct member member);
void member_set_round(struct member *member, struct round *round);
void rounds_drop_member(struct rounds *rounds, struct member *member);

/* A call that is entered after this time belongs to a later round. */
uint64_t rounds_deadline(const struct rounds *rounds, const struct attendance *attendance);

/* Whether no later event can add a member. */
bool rounds_is_closed(const struct rounds *rounds, const struct round *round);

/* Whether a round that somebody left has lacked members. */
bool rounds_had_gaps(const struct rounds *rounds);

/* Whether another member may be waiting for this one, whose arrival then needs a past. */
bool member_may_be_awaited(const struct member *member);

/* The replay has come to the member's entry. */
void rounds_arrive(struct rounds *rounds, const struct member *member,
                   const struct arrival *arrival);

/* These read MAIL_ROUND_ARRIVAL and MAIL_ROUND_IDEAL. */
void rounds_read_arrival(struct rounds *rounds, struct parcel *parcel);
void rounds_read_ideal(struct rounds *rounds, struct parcel *parcel);

/* Whether all that the member needs had entered by then. */
bool member_can_end(const struct member *member, uint64_t time);

/* Whether it is known yet who the members are, as far as this one depends on that. */
bool rounds_is_decided_for(const struct rounds *rounds, const struct member *member);

/* What the member depends on if it ends then, which lasts until the round changes. False if the
 * replay has yet to come to that; its row is then woken in time. */
bool rounds_find_dependency(const struct rounds *rounds, const struct member *member, uint64_t time,
                            struct dependency *dependency);

/* Whether the member receives from several others, and has left while more could yet enter. */
bool rounds_was_left_early(const struct rounds *rounds, const struct member *member);

/* The instant at which all members were inside a blocking collective at once. */
struct gathering {
    uint64_t time;
    uint64_t waited_ns; /* by all the others, until then */
    uint32_t last_row;
};

/* For a member that has left. False if there was none. */
bool member_gathered(const struct member *member, struct gathering *gathering);
