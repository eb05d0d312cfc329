/* A map whose values are addresses. */
#pragma once

#include "common/index.h"

static inline void *address_in(uint64_t value)
{
    return (void *)(uintptr_t)value; // NOLINT(performance-no-int-to-ptr)
}

/* NULL if the key is not there. */
static inline void *address_find(const struct map *map, uint64_t key)
{
    return address_in(map_get(map, key));
}

static inline void address_put(struct map *map, uint64_t key, void *address)
{
    xmap_put(map, key, (uintptr_t)address);
}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
