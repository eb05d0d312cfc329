/* The record by which an outline says that its next send, receive or collective stands for several,
 * whose times are not known. It is of the kind that other readers skip. */
#pragma once

#include "stream/record.h"

enum { REPEAT_KIND = 1, REPEAT_BYTES_MAX = 11 };

static inline struct record repeat_record(uint64_t count, uint8_t bytes[REPEAT_BYTES_MAX])
{
    bytes[0] = REPEAT_KIND;
    const uint8_t *end = varint_put(bytes + 1, count);
    return (struct record){RECORD_UNKNOWN, .unknown = {(uint64_t)(end - bytes)}, .bytes = bytes};
}

/* Takes a RECORD_UNKNOWN. 0 if it is another one. */
static inline uint32_t repeat_count(const struct record *record)
{
    uint64_t count = 0;
    if (record->unknown.byte_count && record->bytes[0] == REPEAT_KIND)
        varint_get(record->bytes + 1, record->bytes + record->unknown.byte_count, &count);
    return count <= UINT32_MAX ? (uint32_t)count : 0;
}
