#include "formats/native/cursor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/space.h"
#include "stream/packing.h"

enum {
    RECORD_MAX = RECORD_HEAD_MAX + RECORD_BYTES_MAX,

    /* With the smallest buffer, a packed chunk is read and unpacked three times. */
    BUFFER_MIN = PACKING_LENGTH_MAX / 3 + 2 * RECORD_HEAD_MAX,
    BUFFER_MAX = 64 << 10,
    ALL_BUFFERS = 32 << 20 /* of a process; shared among the threads, down to BUFFER_MIN each */
};

enum filling { FILLED, FILLING_MALFORMED, FILLING_FAILED };

void cursor_open(struct cursor *cursor, const struct run_layout *layout,
                 const struct run_thread *thread, const struct node_clock *clocks)
{
    const struct workers *workers = layout->scan->workers;
    const size_t processes = workers->are_ranks ? workers->size : 1;
    const size_t share = MIN(processes * ALL_BUFFERS / layout->thread_count, BUFFER_MAX);

    *cursor = (struct cursor){.clock = clocks[thread->node],
                              .capacity_limit = (uint32_t)MAX(share, BUFFER_MIN),
                              .chunks = layout->scan->chunks,
                              .chunk = {.next = thread->stream->first_chunk}};
}

void cursor_close(struct cursor *cursor)
{
    free(cursor->buffer);
}

/* Makes the buffer stand for as many of the chunk's records from its position on as it may hold.
 * Gives that many bytes. */
static size_t size_buffer(struct cursor *cursor, size_t chunk_bytes)
{
    const size_t left = space_after(chunk_bytes, cursor->position);
    const uint32_t length = (uint32_t)MIN(left, cursor->capacity_limit);
    if (length > cursor->capacity) {
        cursor->capacity = length;
        cursor->buffer = must_have(realloc(cursor->buffer, length));
    }

    cursor->at = cursor->buffer;
    cursor->end = length ? cursor->buffer + length : cursor->buffer;
    cursor->chunk_goes_on = length < left;
    return length;
}

static enum filling fill_buffer(struct cursor *cursor)
{
    const struct chunk_place *chunk = &cursor->chunk;
    if (!chunk->is_packed) {
        const size_t length = size_buffer(cursor, chunk->length);
        const uint64_t offset = chunk->offset + cursor->position;
        if (!chunk_index_read(cursor->chunks, chunk->file, cursor->buffer, length, offset))
            return FILLING_FAILED;
        return FILLED;
    }

    size_t chunk_bytes;
    const uint8_t *records = chunk_index_unpack(cursor->chunks, chunk, &chunk_bytes);
    if (!records)
        return FILLING_FAILED;

    const size_t length = size_buffer(cursor, chunk_bytes);
    if (!length)
        return FILLING_MALFORMED;

    memcpy(cursor->buffer, records + cursor->position, length);
    return FILLED;
}

/* Moves the position to the first record that the buffer does not have whole. False if that record
 * is malformed. */
static bool move_within_chunk(struct cursor *cursor)
{
    if (!cursor->chunk_goes_on || cursor->end - cursor->at >= RECORD_MAX)
        return false;

    const bool fills_buffer = cursor->at == cursor->buffer && cursor->at != cursor->end;
    if (fills_buffer)
        cursor->capacity_limit = RECORD_MAX;
    cursor->position += (uint32_t)((uintptr_t)cursor->at - (uintptr_t)cursor->buffer);
    return true;
}

/* False if there is none yet. */
static bool move_to_next_chunk(struct cursor *cursor)
{
    struct chunk_place *chunk = &cursor->chunk;

    /* In a growing run, the last chunk may have got a successor. */
    if (!chunk->next && cursor->chunk_number)
        chunk->next = chunk_index_get(cursor->chunks, cursor->chunk_number).next;
    if (!chunk->next)
        return false;

    cursor->chunk_number = chunk->next;
    *chunk = chunk_index_get(cursor->chunks, chunk->next);
    cursor->ticks = chunk->base;
    cursor->position = 0;
    return true;
}

/* Gives a RECORD_LOST, and goes on with the next chunk, or else with the start of this one. */
static bool report_loss(struct cursor *cursor, bool skips_chunk)
{
    cursor->at = cursor->end = cursor->buffer;
    cursor->chunk_goes_on = !skips_chunk;
    cursor->record = (struct record){.kind = RECORD_LOST};
    return true;
}

/* Of many short-lived threads, only those that are being read have a buffer. */
static bool report_end(struct cursor *cursor)
{
    free(cursor->buffer);
    cursor->at = cursor->end = cursor->buffer = NULL;
    cursor->capacity = 0;
    cursor->chunk_goes_on = false;
    return false;
}

bool cursor_refill(struct cursor *cursor)
{
    for (;;) {
        if (cursor->at != cursor->end || cursor->chunk_goes_on) {
            if (!move_within_chunk(cursor))
                return report_loss(cursor, true);
        } else if (!move_to_next_chunk(cursor)) {
            return report_end(cursor);
        } else if (cursor->chunk.after_gap) {
            return report_loss(cursor, false);
        }

        const enum filling filling = fill_buffer(cursor);
        if (filling == FILLING_MALFORMED)
            return report_loss(cursor, true);
        if (filling == FILLING_FAILED) {
            cursor->chunk.next = 0;
            cursor->chunk_number = 0;
            return report_end(cursor);
        }
        if (cursor->at == cursor->end)
            continue;

        const uint8_t *next = record_get(cursor->at, cursor->end, &cursor->record);
        if (next) {
            cursor->at = next;
            return true;
        }
    }
}
