#include "analysis/waits/pool.h"

#include <stdlib.h>

#include "common/alloc.h"

enum { BLOCK_ITEMS = 256 };

void pool_grow(struct pool *pool)
{
    char *const block = xcalloc(BLOCK_ITEMS, pool->item_size);
    *APPEND(pool->blocks, pool->block_count) = block;
    for (size_t i = BLOCK_ITEMS; i > 0; i--)
        pool_give_back(pool, block + (i - 1) * pool->item_size);
}

void pool_clear(struct pool *pool)
{
    for (size_t i = 0; i < pool->block_count; i++)
        free(pool->blocks[i]);
    free(pool->blocks);
    *pool = (struct pool){.item_size = pool->item_size};
}
