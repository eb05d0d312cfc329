#include "timeline/slices.h"

#include <stdlib.h>
#include <sys/param.h>

#include "timeline/event_queue.h"

enum { DEFAULT_EVENTS = 32768, READ_EVENTS = 4 * SOURCE_BATCH_MIN };

/* No horizon is 0, so a worker offers that when it has failed. */
enum { FAILED = 0 };

struct slices {
    struct timeline *timeline;
    const struct model *model;
    const struct workers *workers;
    struct slices_options options;
    bool has_begun, has_ended;

    /* The events that were read. Those before `first` have been given out. */
    struct event *held;
    size_t first, count, capacity;

    /* For receives. */
    uint32_t *worker_of_row;
    struct parcel *outgoing, *incoming; /* of messages */
    struct heap senders;                /* the incoming parcels, by their next message */
    struct event_queue receives;
    struct parcel merged; /* the slice's events */
};

struct slices *slices_create(struct timeline *timeline, const struct workers *workers,
                             struct slices_options options)
{
    const struct model *model = timeline_model(timeline);
    struct slices *slices = xcalloc(1, sizeof *slices);
    *slices = (struct slices){timeline,
                              model,
                              workers,
                              options,
                              .worker_of_row = xcalloc(model->row_count, sizeof(uint32_t)),
                              .outgoing = parcels_create(workers->size),
                              .incoming = parcels_create(workers->size)};
    if (!options.events)
        slices->options.events = DEFAULT_EVENTS;

    for (size_t row = 0; row < model->row_count; row++)
        slices->worker_of_row[row] = model->nodes[model->rows[row].node].worker;
    return slices;
}

void slices_destroy(struct slices *slices)
{
    if (!slices)
        return;

    free(slices->held);
    free(slices->worker_of_row);
    parcels_destroy(slices->outgoing, slices->workers->size);
    parcels_destroy(slices->incoming, slices->workers->size);
    heap_clear(&slices->senders);
    event_queue_clear(&slices->receives);
    parcel_clear(&slices->merged);
    free(slices);
}

/* Moves the held events only when that gains as much room as they take. */
static void make_room(struct slices *slices)
{
    const size_t held = slices->count - slices->first;
    if (slices->first && slices->first >= held) {
        memmove(slices->held, slices->held + slices->first, held * sizeof *slices->held);
        slices->first = 0;
        slices->count = held;
    }

    if (slices->capacity - slices->count < READ_EVENTS) {
        slices->capacity += slices->capacity / 2 + READ_EVENTS;
        slices->held =
            must_have(reallocarray(slices->held, slices->capacity, sizeof *slices->held));
    }
}

/* A slice ends between two instants, so the events must be of at least two. */
static bool holds_enough(const struct slices *slices)
{
    return slices->count - slices->first >= slices->options.events &&
           slices->held[slices->first].time < slices->held[slices->count - 1].time;
}

/* Gives the latest horizon that this worker can serve, or FAILED. */
static uint64_t read_on(struct slices *slices, struct error *error)
{
    if (!slices->has_begun && timeline_rewind_own(slices->timeline, slices->workers, error))
        return FAILED;
    slices->has_begun = true;

    while (!slices->has_ended && !holds_enough(slices)) {
        make_room(slices);

        size_t count;
        if (timeline_read(slices->timeline, slices->held + slices->count, READ_EVENTS, &count,
                          error))
            return FAILED;
        slices->count += count;
        slices->has_ended = count == 0;
    }

    if (!holds_enough(slices))
        return UINT64_MAX;

    const struct event *events = slices->held + slices->first;
    const struct event *last = events + slices->options.events - 1;
    while (last->time == events->time)
        last++;
    return last->time;
}

/* Takes the held events before the horizon. */
static struct slice cut(struct slices *slices, uint64_t horizon)
{
    size_t low = slices->first, high = slices->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (slices->held[middle].time < horizon)
            low = middle + 1;
        else
            high = middle;
    }

    const struct slice slice = {slices->held + slices->first, low - slices->first, horizon};
    slices->first = low;
    return slice;
}

static const struct event *next_message_in(const struct parcel *parcel)
{
    return (const void *)(parcel->bytes + parcel->taken);
}

/* Orders the parcels by their next message's time and row. */
static void queue_sender(struct slices *slices, uint32_t worker)
{
    if (!parcel_left(&slices->incoming[worker]))
        return;

    const struct event *message = next_message_in(&slices->incoming[worker]);
    heap_push(&slices->senders,
              (struct heap_entry){message->time, (uint64_t)message->row << 32 | worker});
}

static void exchange_messages(struct slices *slices, const struct slice *own)
{
    for (const struct event *event = own->events; event < own->events + own->count; event++) {
        if (event->kind != EVENT_MESSAGE)
            continue;

        const uint32_t worker = slices->worker_of_row[event->message.to];
        if (worker != slices->workers->rank)
            PARCEL_PUT(&slices->outgoing[worker], *event);
    }

    workers_exchange(slices->workers, slices->outgoing, slices->incoming);
    for (uint32_t worker = 0; worker < slices->workers->size; worker++)
        queue_sender(slices, worker);
}

static void give_receives_until(struct slices *slices, uint64_t time)
{
    while (event_queue_first_time(&slices->receives) <= time) {
        const struct event receive = event_queue_pop(&slices->receives);
        PARCEL_PUT(&slices->merged, receive);
    }
}

static inline void give(struct slices *slices, const struct event *event)
{
    give_receives_until(slices, event->time);
    PARCEL_PUT(&slices->merged, *event);

    if (event->kind == EVENT_MESSAGE &&
        slices->worker_of_row[event->message.to] == slices->workers->rank) {
        const struct event receive = event_receive_of(event);
        event_queue_push(&slices->receives, &receive);
    }
}

static void give_incoming_message(struct slices *slices)
{
    const uint32_t worker = (uint32_t)heap_first(&slices->senders).index;
    heap_pop(&slices->senders);

    give(slices, next_message_in(&slices->incoming[worker]));
    slices->incoming[worker].taken += sizeof(struct event);
    queue_sender(slices, worker);
}

/* Within an instant a run has its counters first, then its threads by row, then its profile. */
static inline bool incoming_comes_before(const struct slices *slices, const struct event *event)
{
    if (!slices->senders.count)
        return false;

    const struct heap_entry message = heap_first(&slices->senders);
    if (message.time != event->time)
        return message.time < event->time;
    if (event_is_of_profile(event))
        return true;
    return !slices->model->rows[event->row].of_counters && message.index >> 32 < event->row;
}

static void add_receives(struct slices *slices, struct slice *slice)
{
    exchange_messages(slices, slice);
    parcel_reset(&slices->merged);

    for (size_t i = 0; i < slice->count; i++) {
        while (incoming_comes_before(slices, &slice->events[i]))
            give_incoming_message(slices);
        give(slices, &slice->events[i]);
    }

    while (slices->senders.count)
        give_incoming_message(slices);
    give_receives_until(slices, slice->horizon - 1);

    slice->events = (const void *)slices->merged.bytes;
    slice->count = slices->merged.length / sizeof(struct event);
}

int slices_next(struct slices *slices, struct slice *slice, struct error *error)
{
    const uint64_t offered = read_on(slices, error);
    const uint64_t horizon = workers_least(slices->workers, offered);
    if (horizon == FAILED) {
        workers_agree(slices->workers, offered == FAILED ? -1 : 0, error);
        return -1;
    }

    *slice = cut(slices, horizon);
    if (slices->options.receives)
        add_receives(slices, slice);
    return 0;
}
