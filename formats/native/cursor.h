/* Reads one thread's records in order, with their times on the timeline, through a small buffer. */
#pragma once

#include "formats/native/clocks/node_clock.h"
#include "formats/native/run_layout.h"
#include "stream/record.h"

/* Only the cursor's functions change it. */
struct cursor {
    struct record record;   /* RECORD_LOST also stands for chunks that are missing or damaged */
    uint64_t begin, finish; /* of the last timed record, in ns; they never go back */
    uint64_t ticks;         /* at its finish */
    struct node_clock clock;

    /* private */
    const uint8_t *at, *end; /* in the buffer, which has a part of the chunk's records */
    uint8_t *buffer;
    uint32_t capacity, capacity_limit;
    uint32_t position;  /* of the buffer's start among those records */
    bool chunk_goes_on; /* beyond the buffer */
    struct chunk_index *chunks;
    uint64_t chunk_number;
    struct chunk_place chunk;
};

/* `clocks` has one for each node. A failure to read ends the records, and is kept by the scan's
 * chunk index. */
void cursor_open(struct cursor *cursor, const struct run_layout *layout,
                 const struct run_thread *thread, const struct node_clock *clocks);

/* Also takes a zeroed cursor. */
void cursor_close(struct cursor *cursor);

/* For cursor_next: reads the record that the buffer does not have whole. */
bool cursor_refill(struct cursor *cursor);

static inline __attribute__((always_inline)) uint64_t cursor_move_on(struct cursor *cursor,
                                                                     uint64_t ticks)
{
    cursor->ticks += ticks;
    const uint64_t ns = node_clock_ns(&cursor->clock, cursor->ticks);
    return ns > cursor->finish ? ns : cursor->finish;
}

/* Reads the next record. False at the end of the stream, until the scan finds more chunks. */
static inline __attribute__((always_inline)) bool cursor_next(struct cursor *cursor)
{
    struct record *record = &cursor->record;
    const uint8_t *next = NULL;
    if (cursor->at != cursor->end)
        next = record_get(cursor->at, cursor->end, record);

    if (next)
        cursor->at = next;
    else if (!cursor_refill(cursor))
        return false;

    if (record_is_timed(record->kind)) {
        cursor->begin = cursor_move_on(cursor, record->timed.time);
        cursor->finish = cursor->begin;
        if (record_is_span(record->kind))
            cursor->finish = cursor_move_on(cursor, record->span.length);
    }
    return true;
}
