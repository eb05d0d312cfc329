/* Holds events, and gives them back by time. Equal times keep their order. */
#pragma once

#include "common/heap.h"
#include "timeline/event.h"

/* A zeroed queue is empty. */
struct event_queue {
    struct heap heap;
    struct event *slots; /* in a free one, `row` is the next free one */
    size_t slot_count;
    uint32_t first_free;
    uint64_t serial;
};

void event_queue_push(struct event_queue *queue, const struct event *event);

/* The same, but gives the event's place, which the caller must fill at once. */
struct event *event_queue_add(struct event_queue *queue, uint64_t time);

/* The queue must not be empty. */
struct event event_queue_pop(struct event_queue *queue);

void event_queue_clear(struct event_queue *queue);

static inline size_t event_queue_count(const struct event_queue *queue)
{
    return queue->heap.count;
}

/* UINT64_MAX if the queue is empty. */
static inline uint64_t event_queue_first_time(const struct event_queue *queue)
{
    return queue->heap.count ? heap_first(&queue->heap).time : UINT64_MAX;
}
