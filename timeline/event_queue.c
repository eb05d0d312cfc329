#include "timeline/event_queue.h"

/* A heap entry's index is the event's serial number, which breaks ties, and then its slot. */
enum { SLOT_BITS = 28, SLOT_MASK = (1 << SLOT_BITS) - 1 };

static uint32_t take_free_slot(struct event_queue *queue)
{
    if (queue->heap.count == queue->slot_count) {
        /* So many events are 16 GiB: end as for any other lack of memory. */
        must_have(queue->slot_count <= SLOT_MASK ? queue : NULL);
        (void)APPEND(queue->slots, queue->slot_count);
        return (uint32_t)queue->slot_count - 1;
    }

    const uint32_t slot = queue->first_free;
    queue->first_free = queue->slots[slot].row;
    return slot;
}

struct event *event_queue_add(struct event_queue *queue, uint64_t time)
{
    const uint32_t slot = take_free_slot(queue);

    queue->serial++;
    heap_push(&queue->heap, (struct heap_entry){time, queue->serial << SLOT_BITS | slot});
    return &queue->slots[slot];
}

void event_queue_push(struct event_queue *queue, const struct event *event)
{
    *event_queue_add(queue, event->time) = *event;
}

struct event event_queue_pop(struct event_queue *queue)
{
    const uint32_t slot = heap_first(&queue->heap).index & SLOT_MASK;
    const struct event event = queue->slots[slot];
    heap_pop(&queue->heap);

    queue->slots[slot].row = queue->first_free;
    queue->first_free = slot;
    return event;
}

void event_queue_clear(struct event_queue *queue)
{
    heap_clear(&queue->heap);
    free(queue->slots);
    *queue = (struct event_queue){0};
}
