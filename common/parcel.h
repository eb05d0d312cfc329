/* Bytes that one worker packs and another unpacks in the same order. Both run the same program on
 * the same kind of machine, so structures without pointers travel as they are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A zeroed parcel is empty. */
struct parcel {
    uint8_t *bytes; /* aligned as by malloc */
    size_t length, capacity;
    size_t taken;
    bool overrun; /* more was asked for than it held */
};

/* Makes room for so many more bytes. */
void parcel_reserve(struct parcel *parcel, size_t length);

/* Adds so many bytes for the caller to fill. They may move at the next addition. */
static inline void *parcel_extend(struct parcel *parcel, size_t length)
{
    if (parcel->capacity - parcel->length <= length)
        parcel_reserve(parcel, length);

    parcel->length += length;
    return parcel->bytes + parcel->length - length;
}

static inline void parcel_put(struct parcel *parcel, const void *bytes, size_t length)
{
    if (length)
        memcpy(parcel_extend(parcel, length), bytes, length);
}

static inline size_t parcel_left(const struct parcel *parcel)
{
    return parcel->length - parcel->taken;
}

/* Gives zeros if too few bytes are left. */
void parcel_take(struct parcel *parcel, void *bytes, size_t length);

/* For an lvalue of any type. */
#define PARCEL_PUT(parcel, value) parcel_put(parcel, &(value), sizeof(value))
#define PARCEL_TAKE(parcel, value) parcel_take(parcel, &(value), sizeof(value))

void parcel_put_number(struct parcel *parcel, uint64_t number);
uint64_t parcel_take_number(struct parcel *parcel);

/* The text may be NULL. The one that is taken belongs to the parcel. */
void parcel_put_text(struct parcel *parcel, const char *text);
const char *parcel_take_text(struct parcel *parcel);

/* Empties it, and keeps its memory for the next use. */
static inline void parcel_reset(struct parcel *parcel)
{
    *parcel = (struct parcel){.bytes = parcel->bytes, .capacity = parcel->capacity};
}

void parcel_clear(struct parcel *parcel);

/* An array of empty parcels, such as one for each worker. */
struct parcel *parcels_create(size_t count);
void parcels_destroy(struct parcel *parcels, size_t count);
