/* Follows each thread's state, open regions and socket, so that no pass has to. Passes only read a
 * thread; the functions that change one are for analysis.c. */
#pragma once

#include <sys/param.h>

#include "common/parcel.h"
#include "timeline/event.h"

/* A thread whose trace has no states gets this one, from its first region to the end of the run. */
#define STATE_UNKNOWN NONE

/* An open region. */
struct frame {
    uint64_t entered;
    uint32_t region;
    uint32_t outer; /* the nearest frame below that is not recursive, or NONE */
    bool recursive; /* a frame below has the same region */
};

struct thread {
    struct frame *frames;
    uint32_t depth, capacity;
    uint32_t state;
    uint32_t socket;       /* its number within the node, or NONE */
    uint64_t changed_ns;   /* when one of the above last changed */
    uint64_t active_until; /* it is active in any state but idle and not created */
    uint64_t first_active_ns, last_active_ns;
    bool has_states, was_active;
    bool of_counters; /* the row is no thread, and nothing else here changes */
};

/* A time in which a thread was active and did not change. */
struct span {
    const struct thread *thread; /* as it was during the span */
    uint32_t row;
    uint32_t region; /* see thread_innermost */
    uint64_t since, until;
    uint64_t now; /* when it is given: later than `until` if the thread has been idle since */
};

/* Time is charged to a region of the model or to one of these, which are numbered on from
 * the last region. */
enum pseudo_region {
    PSEUDO_POLLING, /* waiting in MPI calls that are not shown */
    PSEUDO_OUTSIDE, /* outside all regions */
    PSEUDO_IDLE,    /* no thread ran */
    PSEUDO_REGIONS
};

static inline uint32_t pseudo_region(const struct model *model, enum pseudo_region which)
{
    return (uint32_t)model->region_count + which;
}

static inline bool state_is_active(uint32_t state)
{
    return state != STATE_IDLE && state != STATE_NOT_CREATED;
}

/* The thread must be in a region. */
static inline const struct frame *thread_top(const struct thread *thread)
{
    return &thread->frames[thread->depth - 1];
}

/* The region or pseudo-region that the thread's time now belongs to exclusively. */
static inline uint32_t thread_innermost(const struct thread *thread, const struct model *model)
{
    const bool waiting = thread->state == STATE_WAIT;
    if (!thread->depth)
        return pseudo_region(model, waiting ? PSEUDO_POLLING : PSEUDO_OUTSIDE);

    const uint32_t region = thread_top(thread)->region;
    if (waiting && model->regions[region].kind != REGION_MPI)
        return pseudo_region(model, PSEUDO_POLLING);
    return region;
}

/* Gives the thread's span from its last change up to `now`, or false if it was not active. */
static inline bool thread_span(const struct thread *thread, uint32_t row, const struct model *model,
                               uint64_t now, struct span *span)
{
    const uint64_t until = MIN(now, thread->active_until);
    if (until <= thread->changed_ns)
        return false;

    *span = (struct span){.thread = thread,
                          .row = row,
                          .region = thread_innermost(thread, model),
                          .since = thread->changed_ns,
                          .until = until,
                          .now = now};
    return true;
}

/* The first of a chain of frames, linked by `outer`, that has each open region once; or NONE. */
static inline uint32_t thread_distinct_frames(const struct thread *thread)
{
    if (!thread->depth)
        return NONE;
    return thread_top(thread)->recursive ? thread_top(thread)->outer : thread->depth - 1;
}

/* From the first to the last activity of a node's threads. Without any, `last_ns` is 0. */
struct activity {
    uint64_t first_ns, last_ns;
};

/* One for each node. The caller frees them. */
struct activity *threads_node_activity(const struct thread *threads, const struct model *model);

/* One for each row. Those of other workers stay zero. */
struct thread *threads_create(const struct model *model, uint32_t worker);
void threads_destroy(struct thread *threads, const struct model *model);

/* As a pass's functions. A thread that is joined has no open regions. */
void threads_pack(const struct thread *threads, const struct model *model, struct parcel *parcel);
void threads_join(struct thread *threads, struct parcel *parcel);

void thread_grow_stack(struct thread *thread);

/* Each of these takes an event of its kind on the thread's row. They are inline for speed. */

static inline void thread_set_state(struct thread *thread, const struct event *event)
{
    thread->state = event->state.state;
    thread->changed_ns = event->time;
    thread->active_until = state_is_active(thread->state) ? event->state.end : event->time;
    if (thread->state != STATE_UNKNOWN)
        thread->has_states = true;
    if (thread->active_until == event->time)
        return;

    if (!thread->was_active)
        thread->first_active_ns = event->time;
    thread->was_active = true;
    thread->last_active_ns = thread->active_until;
}

static inline void thread_enter(struct thread *thread, const struct event *event)
{
    struct frame frame = {
        .entered = event->time, .region = event->region, .outer = thread_distinct_frames(thread)};
    for (uint32_t i = frame.outer; i != NONE; i = thread->frames[i].outer)
        if (thread->frames[i].region == frame.region)
            frame.recursive = true;

    if (thread->depth == thread->capacity)
        thread_grow_stack(thread);
    thread->frames[thread->depth++] = frame;
    thread->changed_ns = event->time;
}

static inline void thread_leave(struct thread *thread, const struct event *event)
{
    thread->depth--;
    thread->changed_ns = event->time;
}

static inline void thread_move(struct thread *thread, const struct event *event)
{
    thread->socket = event->place.socket;
    thread->changed_ns = event->time;
}
