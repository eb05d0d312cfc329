/* Items of one size that are made and dropped at a high rate. */
#pragma once

#include <string.h>

/* To start one, set `item_size` and zero the rest. An item is at least as large as a pointer. */
struct pool {
    size_t item_size;
    void *unused; /* a list, linked through each item's first bytes */
    char **blocks;
    size_t block_count;
};

void pool_grow(struct pool *pool);

/* The item's content is undefined. */
static inline void *pool_take(struct pool *pool)
{
    if (!pool->unused)
        pool_grow(pool);

    void *const item = pool->unused;
    memcpy(&pool->unused, item, sizeof pool->unused);
    __builtin_prefetch(pool->unused);
    return item;
}

static inline void pool_give_back(struct pool *pool, void *item)
{
    memcpy(item, &pool->unused, sizeof pool->unused);
    pool->unused = item;
}

/* Frees all items, whether they were given back or not. */
void pool_clear(struct pool *pool);
