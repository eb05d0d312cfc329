/* What each thread did, in its own order, from when call_tracker.c has seen it until caller.c has
 * replayed it; and which threads can go on. */
#pragma once

#include "analysis/call_roles.h"
#include "analysis/waits/pool.h"

enum action_kind {
    ACTION_START,  /* its window begins, or begins again */
    ACTION_WORK,   /* in `code` */
    ACTION_POLL,   /* in calls that are not shown */
    ACTION_ARRIVE, /* at an end of a message */
    ACTION_JOIN,   /* a collective */
    ACTION_CALL    /* to the region `code`, which has ended */
};

struct action {
    struct action *next;
    uint8_t kind;           /* an enum action_kind */
    uint8_t role;           /* an enum call_role: of the call that it is, or that it is in */
    uint8_t end;            /* of an arrival: an enum message_end */
    bool may_end_wait : 1;  /* of an arrival: otherwise only its ideal time counts */
    bool has_received : 1;  /* of a call */
    bool lacks_message : 1; /* of a call: it should have had one, or a collective */
    uint32_t code;

    /* An arrival has its call's entry, and its own time. */
    uint64_t since, until;

    uint64_t settled_ns; /* of a call: from then on nothing could be added to it */
    union {
        struct flight *flight; /* of an arrival; a reference */
        struct need *needs;    /* of a call */
    };
    struct member *member; /* of a join, and of a call that is a blocking collective */
};

struct action_queue {
    struct action *first, *last;
    uint32_t next_ready;
    bool is_ready; /* it is in the list of those that may be able to go on */
    bool is_busy;  /* it is in `busy_rows` */
};

struct actions {
    struct pool pool;
    uint32_t first_ready, last_ready;

    /* All rows that have actions, and some that no longer do. */
    uint32_t *busy_rows;
    size_t busy_count;

    struct action_queue queues[]; /* for each row */
};

struct actions *actions_create(size_t row_count);

/* It does not release what the actions refer to. */
void actions_destroy(struct actions *actions);

/* Gives the row's new last action, which is zero but for its kind. */
static inline struct action *actions_add(struct actions *actions, uint32_t row,
                                         enum action_kind kind)
{
    struct action *const action = pool_take(&actions->pool);
    *action = (struct action){.kind = (uint8_t)kind};

    struct action_queue *const queue = &actions->queues[row];
    if (queue->first)
        queue->last->next = action;
    else
        queue->first = action;
    queue->last = action;

    if (!queue->is_busy)
        actions->busy_rows[actions->busy_count++] = row;
    queue->is_busy = true;
    return action;
}

static inline void actions_drop_first(struct actions *actions, uint32_t row)
{
    struct action *const action = actions->queues[row].first;
    actions->queues[row].first = action->next;
    pool_give_back(&actions->pool, action);
}

/* Says that the row may be able to go on. It is harmless if it cannot. */
void actions_wake(struct actions *actions, uint32_t row);

/* The row that was woken first, or NONE. */
uint32_t actions_next_ready(struct actions *actions);

/* Leaves in `busy_rows` only those that have actions. */
void actions_forget_idle_rows(struct actions *actions);
