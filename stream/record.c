#include "stream/record.h"

#include <sys/param.h>

/* A reading is encoded as its count, with its status in the bits below. */
enum { STATUS_BITS = 3, STATUS_MASK = (1 << STATUS_BITS) - 1 };

const uint8_t record_field_counts[RECORD_UNKNOWN + 1] = {
    [RECORD_THREAD] = 2,    [RECORD_END] = 1,        [RECORD_CPU] = 2,        [RECORD_ENTER] = 2,
    [RECORD_LEAVE] = 2,     [RECORD_SWITCH] = 2,     [RECORD_LOST] = 2,       [RECORD_SAMPLE] = 3,
    [RECORD_STALL] = 2,     [RECORD_POLLS] = 2,      [RECORD_HIDDEN] = 3,     [RECORD_CALL] = 3,
    [RECORD_SEND] = 4,      [RECORD_RECEIVE] = 3,    [RECORD_POST] = 4,       [RECORD_DONE] = 1,
    [RECORD_DONE_FROM] = 3, [RECORD_CANCELLED] = 1,  [RECORD_COLLECTIVE] = 4, [RECORD_TRANSFER] = 1,
    [RECORD_COMM] = 5,      [RECORD_TALLY] = 6,      [RECORD_NAME] = 3,       [RECORD_FREED] = 2,
    [RECORD_UNSENT] = 4,    [RECORD_SYNC_POINT] = 1, [RECORD_OWN_TIME] = 4,   [RECORD_STARTED] = 2,
    [RECORD_FINISHED] = 1,  [RECORD_ACCESS] = 2,     [RECORD_UNKNOWN] = 1};

size_t records_measure(const uint8_t *bytes, size_t length, uint64_t *ticks)
{
    const uint8_t *at = bytes;
    struct record record = {0};

    while (at < bytes + length) {
        const uint8_t *next = record_get(at, bytes + length, &record);
        if (!next)
            break;

        if (record_is_timed(record.kind))
            *ticks += record.timed.time + record_length(&record);
        at = next;
    }
    return (size_t)(at - bytes);
}

uint8_t *record_put(uint8_t *at, const struct record *record)
{
    unsigned field_count = record_field_counts[record->kind];
    if (record->kind == RECORD_CALL && record->call.number <= RECORD_FOLDED_CALL_MAX) {
        *at++ = (uint8_t)(RECORD_FIRST_CALL + record->call.number);
        field_count--;
    } else {
        *at++ = (uint8_t)record->kind;
    }

    for (unsigned i = 0; i < field_count; i++)
        at = varint_put(at, record->numbers[i]);

    /* ThreadSanitizer would see a memcpy, but not the atomics by which a block passes from thread
     * to thread, and would fail the program for a race. */
    volatile uint8_t *copy = at;
    const uint8_t *bytes = record->bytes;
    const uint64_t length = record_byte_count(record);
    for (uint64_t i = 0; i < length; i++)
        copy[i] = bytes[i];
    return at + length;
}

uint8_t *reading_put(uint8_t *at, const struct reading *reading)
{
    const uint64_t count = reading_has_count(reading) ? reading->count : 0;

    at = varint_put(at, count << STATUS_BITS | reading->status);
    return reading->status == READING_PARTIAL ? varint_put(at, reading->counted_ppm) : at;
}

const uint8_t *reading_get(const uint8_t *at, const uint8_t *end, struct reading *reading)
{
    uint64_t word;
    at = varint_get(at, end, &word);
    if (!at || (word & STATUS_MASK) >= READING_STATUSES)
        return NULL;

    *reading = (struct reading){.status = word & STATUS_MASK};
    if (!reading_has_count(reading))
        return at;

    uint64_t ppm = READING_WHOLE_PPM;
    if (reading->status == READING_PARTIAL)
        at = varint_get(at, end, &ppm);
    reading->count = word >> STATUS_BITS;
    reading->counted_ppm = (uint32_t)MIN(ppm, READING_WHOLE_PPM);
    return at;
}

struct record record_of_sample(uint64_t time, uint64_t missed_deadlines,
                               const struct reading *readings, size_t count,
                               uint8_t bytes[RECORD_BYTES_MAX])
{
    uint8_t *at = bytes;
    for (size_t i = 0; i < count && i < RECORD_READINGS_MAX; i++)
        at = reading_put(at, &readings[i]);

    return (struct record){.kind = RECORD_SAMPLE,
                           .sample = {time, missed_deadlines, (uint64_t)(at - bytes)},
                           .bytes = bytes};
}

void tally_add(struct tally *sum, const struct tally *more)
{
    if (!sum->count || more->least < sum->least)
        sum->least = more->least;
    if (more->most > sum->most)
        sum->most = more->most;

    sum->count += more->count;
    sum->ticks += more->ticks;
    sum->squares += more->squares;
}

void tally_count(struct tally *sum, uint64_t ticks)
{
    tally_add(sum, &(struct tally){1, ticks, ticks, ticks, (double)ticks * (double)ticks});
}

struct record tally_record(uint64_t subject, const struct tally *tally)
{
    return (struct record){
        .kind = RECORD_TALLY,
        .tally = {subject, tally->count, tally->ticks, tally->least, tally->most, tally->squares}};
}

struct tally tally_of_record(const struct record *record)
{
    return (struct tally){record->tally.count, record->tally.ticks, record->tally.least,
                          record->tally.most, record->tally.squares};
}
