/* Asks for memory that will be needed soon. An address need not be valid. */
#pragma once

#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

static inline void prefetch_bytes(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);

    /* Bytes that start within a line may reach into one more. */
    __builtin_prefetch((const char *)start + size - 1);
}
