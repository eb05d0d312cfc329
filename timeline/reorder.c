#include "timeline/reorder.h"

#include <string.h>
#include <sys/param.h>

_Static_assert((SURVEY_NOTES - 1) * SURVEY_STEP > REORDER_REACH_MAX, "the notes cover the reach");

static void grow_ring(struct reorder *reorder)
{
    const size_t old = reorder->capacity;
    reorder->capacity = MAX(2 * old, 1024);
    reorder->ring =
        must_have(reallocarray(reorder->ring, reorder->capacity, sizeof *reorder->ring));

    /* With a copy in each half, every event is where its position now points. */
    if (reorder->first)
        memcpy(reorder->ring + old, reorder->ring, old * sizeof *reorder->ring);
}

static struct event *ring_at(const struct reorder *reorder, size_t position)
{
    return &reorder->ring[position & (reorder->capacity - 1)];
}

/* At most so many of the surveyed events are later than that time. */
static size_t count_later(const struct reorder *reorder, uint64_t time)
{
    const uint64_t newest = reorder->surveyed / SURVEY_STEP;
    uint64_t note = newest;
    while (newest - note < SURVEY_NOTES - 1 && reorder->notes[note % SURVEY_NOTES] > time)
        note--;
    return (size_t)(reorder->surveyed - note * SURVEY_STEP);
}

static void survey(struct reorder *reorder, uint64_t time)
{
    if (reorder->surveyed % SURVEY_STEP == 0)
        reorder->notes[reorder->surveyed / SURVEY_STEP % SURVEY_NOTES] = reorder->latest_put;

    if (time < reorder->latest_put)
        reorder->reach = MAX(reorder->reach, count_later(reorder, time));
    else
        reorder->latest_put = time;
    reorder->surveyed++;
}

struct event *reorder_add_slowly(struct reorder *reorder, uint64_t time)
{
    if (reorder->is_survey) {
        survey(reorder, time);
        return &reorder->discarded;
    }
    if (time < reorder->latest_put)
        return event_queue_add(&reorder->late, time);

    grow_ring(reorder);
    reorder->latest_put = time;
    return ring_at(reorder, reorder->end++);
}

static void take_earliest(struct reorder *reorder, struct event *event)
{
    if (reorder->first == reorder->end ||
        event_queue_first_time(&reorder->late) < ring_at(reorder, reorder->first)->time) {
        *event = event_queue_pop(&reorder->late);
    } else {
        *event = *ring_at(reorder, reorder->first);
        reorder->first++;
    }
}

static void delay_until(struct event *event, uint64_t time)
{
    event->time = time;

    if (event->kind == EVENT_STATE) {
        event->state.end = MAX(event->state.end, time);
    } else if (event->kind == EVENT_MESSAGE) {
        event->message.sent = MAX(event->message.sent, time);
        event->message.received = MAX(event->message.received, time);
    }
}

size_t reorder_take(struct reorder *reorder, struct event *events, size_t capacity, bool ended)
{
    const size_t held_back = ended ? 0 : reorder->reach;
    size_t count = 0;

    for (; count < capacity && reorder_count(reorder) > held_back; count++) {
        struct event *event = &events[count];
        take_earliest(reorder, event);

        if (event->time < reorder->latest_taken) {
            delay_until(event, reorder->latest_taken);
            reorder->delayed++;
        }
        reorder->latest_taken = event->time;
    }
    return count;
}

void reorder_clear(struct reorder *reorder)
{
    free(reorder->ring);
    event_queue_clear(&reorder->late);
    *reorder = (struct reorder){0};
}
