/* Unsigned LEB128 numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Needs space for 10 bytes. Gives the address after the number. */
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);

    *at++ = (uint8_t)value;
    return at;
}

/* Gives the address after the number, or NULL if it is cut short or malformed. */
static inline const uint8_t *varint_get(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
    /* Most numbers have one byte. */
    if (__builtin_expect(at < end && *at < 0x80, 1)) {
        *value = *at;
        return at + 1;
    }

    uint64_t sum = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        const uint8_t byte = *at++;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = sum;
            return at;
        }
    }
    return NULL;
}
