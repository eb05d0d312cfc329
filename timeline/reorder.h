/* Puts nearly ordered events in time order, in bounded memory. Equal times keep their order. */
#pragma once

#include "timeline/event_queue.h"

/* The most events that another may have to move ahead of. */
enum { REORDER_REACH_MAX = 250000 };

/* A survey notes the latest time after each so many events, for a little over the longest reach. */
enum { SURVEY_STEP = 1024, SURVEY_NOTES = 256 };

/* Zero it, and set `reach` or `is_survey`. */
struct reorder {
    size_t reach;     /* an event can move ahead of so many others */
    uint64_t delayed; /* events that came too late, and were given at a later time than their own */

    /* A survey keeps no events. It only raises `reach` to what they need, or to beyond
     * REORDER_REACH_MAX. Holding back no more than that keeps a later reading in the cache. */
    bool is_survey;

    /* Private. The ring has the events that came in order. Its capacity is a power of two; `first`
     * and `end` only grow. */
    struct event *ring;
    size_t first, end, capacity;
    struct event_queue late; /* the others */
    uint64_t latest_put, latest_taken;

    uint64_t surveyed, notes[SURVEY_NOTES];
    struct event discarded;
};

/* For reorder_add. */
struct event *reorder_add_slowly(struct reorder *reorder, uint64_t time);

/* Gives the place for an event of that time, which the caller must fill at once. Building an event
 * there is much quicker than copying one that was just built. */
static inline struct event *reorder_add(struct reorder *reorder, uint64_t time)
{
    if (time < reorder->latest_put)
        return reorder_add_slowly(reorder, time);

    if (reorder->end - reorder->first < reorder->capacity) {
        reorder->latest_put = time;
        return &reorder->ring[reorder->end++ & (reorder->capacity - 1)];
    }

    if (reorder->surveyed % SURVEY_STEP) {
        reorder->latest_put = time;
        reorder->surveyed++;
        return &reorder->discarded;
    }
    return reorder_add_slowly(reorder, time);
}

static inline void reorder_put(struct reorder *reorder, const struct event *event)
{
    *reorder_add(reorder, event->time) = *event;
}

/* Gives the events that nothing within reach can come before, or any if the input has `ended`. */
size_t reorder_take(struct reorder *reorder, struct event *events, size_t capacity, bool ended);

static inline size_t reorder_count(const struct reorder *reorder)
{
    return reorder->end - reorder->first + event_queue_count(&reorder->late);
}

/* Whether it takes more input to give a batch of events. */
static inline bool reorder_needs_more(const struct reorder *reorder)
{
    return reorder_count(reorder) < reorder->reach + SOURCE_BATCH_MIN;
}

void reorder_clear(struct reorder *reorder);
