#include "formats/paraver/write_shared.h"

#include <stdlib.h>

#include "common/heap.h"
#include "timeline/slices.h"

/* In each slice every worker sends to every other, which costs more between ranks. */
enum { THREAD_SLICE_EVENTS = 32768, RANK_SLICE_EVENTS = 131072 };

/* A range is merged and encoded in pieces of at least so many events, which stay in the cache. */
enum { PIECE_EVENTS = 2048 };

struct writing {
    const struct prv_file *file;
    const struct workers *workers;
    struct prv_encoder *encoder;
    uint64_t size; /* of the file, once all earlier ranges are written */

    struct parcel ends;                 /* the times of the slice's block ends */
    struct parcel *outgoing, *incoming; /* of events */
    struct heap senders;                /* the incoming parcels, by the time of their next event */
    struct parcel piece, bytes;
};

static int earliest_first(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Collective. Lists the block ends of all workers, in order, and gives their number. */
static size_t share_block_ends(struct writing *writing, const struct slice *slice)
{
    struct parcel *ends = &writing->ends;
    parcel_reset(ends);
    for (const struct event *event = slice->events; event < slice->events + slice->count; event++)
        if (prv_ends_block(writing->file, event))
            parcel_put_number(ends, event->time);

    struct parcel *all = workers_share(writing->workers, ends);
    parcel_reset(ends);
    for (uint32_t rank = 0; rank < writing->workers->size; rank++)
        parcel_put(ends, all[rank].bytes, all[rank].length);
    parcels_destroy(all, writing->workers->size);

    if (slice_is_last(slice))
        parcel_put_number(ends, UINT64_MAX);

    const size_t count = ends->length / sizeof(uint64_t);
    if (count)
        qsort(ends->bytes, count, sizeof(uint64_t), earliest_first);
    return count;
}

/* Moves the slice's events up to and at that time to the parcel. */
static void pack_until(struct slice *slice, uint64_t time, struct parcel *parcel)
{
    size_t low = 0, high = slice->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (slice->events[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return;

    parcel_put(parcel, slice->events, low * sizeof *slice->events);
    slice->events += low;
    slice->count -= low;
}

/* Collective. Gives each worker about as many blocks, and the first at least one if there is any.
 * So the events after the last block's end can wait in the first worker's next parcel. */
static void exchange_ranges(struct writing *writing, struct slice slice)
{
    const uint32_t size = writing->workers->size;
    const size_t count = share_block_ends(writing, &slice);
    const uint64_t *ends = (const void *)writing->ends.bytes;

    if (count) {
        for (uint32_t rank = 0; rank < size; rank++) {
            const size_t last = ((rank + 1) * count - 1) / size;
            pack_until(&slice, ends[last], &writing->outgoing[rank]);
        }
        workers_exchange(writing->workers, writing->outgoing, writing->incoming);
    }

    pack_until(&slice, UINT64_MAX, &writing->outgoing[0]);
}

static const struct event *next_event_in(const struct parcel *parcel)
{
    return (const void *)(parcel->bytes + parcel->taken);
}

/* Moves the earliest sender's events of one instant to the piece. Gives whether a block ends with
 * that instant, once the piece is long enough. */
static bool merge_next(struct writing *writing)
{
    const struct heap_entry first = heap_first(&writing->senders);
    struct parcel *parcel = &writing->incoming[first.index];
    const bool is_long = writing->piece.length >= PIECE_EVENTS * sizeof(struct event);
    bool ends_piece = false;

    do {
        const struct event *event = next_event_in(parcel);
        PARCEL_PUT(&writing->piece, *event);
        parcel->taken += sizeof *event;
        if (is_long && prv_ends_block(writing->file, event))
            ends_piece = true;
    } while (parcel_left(parcel) && next_event_in(parcel)->time == first.time);

    if (parcel_left(parcel))
        heap_replace_first(&writing->senders,
                           (struct heap_entry){next_event_in(parcel)->time, first.index});
    else
        heap_pop(&writing->senders);
    return ends_piece;
}

static void merge_piece(struct writing *writing)
{
    const struct heap *senders = &writing->senders;
    parcel_reset(&writing->piece);

    for (uint64_t last_time = UINT64_MAX; senders->count;) {
        const uint64_t time = heap_first(senders).time;
        if (time > last_time)
            break;
        if (merge_next(writing))
            last_time = time;
    }
}

static void encode_range(struct writing *writing)
{
    for (uint32_t rank = 0; rank < writing->workers->size; rank++) {
        const struct parcel *parcel = &writing->incoming[rank];
        if (parcel_left(parcel))
            heap_push(&writing->senders, (struct heap_entry){next_event_in(parcel)->time, rank});
    }

    while (writing->senders.count) {
        merge_piece(writing);
        prv_encode_events(writing->encoder, (void *)writing->piece.bytes,
                          writing->piece.length / sizeof(struct event), &writing->bytes);
    }
}

/* Collective. Gives the offset of this worker's range in the file. */
static uint64_t place_range(struct writing *writing)
{
    const struct workers *workers = writing->workers;
    uint64_t *lengths = xcalloc(workers->size, sizeof *lengths);
    workers_gather(workers, writing->bytes.length, lengths);

    uint64_t offset = 0;
    for (uint32_t rank = 0; rank < workers->size; rank++) {
        if (rank == workers->rank)
            offset = writing->size;
        writing->size += lengths[rank];
    }

    free(lengths);
    return offset;
}

static int write_slices(struct writing *writing, struct slices *slices, struct error *error)
{
    for (struct slice slice = {0}; !slice_is_last(&slice);) {
        if (slices_next(slices, &slice, error))
            return -1;

        exchange_ranges(writing, slice);
        encode_range(writing);

        const uint64_t offset = place_range(writing);
        const int result = prv_file_write(writing->file, &writing->bytes, offset, error);
        if (workers_agree(writing->workers, result, error))
            return -1;
    }
    return 0;
}

int prv_write_shared(struct timeline *timeline, const struct prv_file *file, uint64_t offset,
                     const struct workers *workers, struct error *error)
{
    struct writing writing = {.file = file,
                              .workers = workers,
                              .encoder = prv_encoder_create(file),
                              .size = offset,
                              .outgoing = parcels_create(workers->size),
                              .incoming = parcels_create(workers->size)};
    const size_t events = workers->are_ranks ? RANK_SLICE_EVENTS : THREAD_SLICE_EVENTS;
    struct slices *slices =
        slices_create(timeline, workers, (struct slices_options){.events = events});

    const int result = write_slices(&writing, slices, error);

    slices_destroy(slices);
    prv_encoder_destroy(writing.encoder);
    parcel_clear(&writing.ends);
    parcels_destroy(writing.outgoing, workers->size);
    parcels_destroy(writing.incoming, workers->size);
    heap_clear(&writing.senders);
    parcel_clear(&writing.piece);
    parcel_clear(&writing.bytes);
    return result;
}
