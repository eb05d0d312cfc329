/* A process's place on the board: its facts, and the blocks that its threads write to.
 * Uses libc alone, and is safe from any thread. Only pool_join changes errno. */
#pragma once

#include <pthread.h>

#include "stream/board.h"

struct pool {
    struct board *board;
    struct board_process *process;
    char path[PATH_MAX];
    uint8_t *blocks;
    uint32_t block_limit, blocks_allocated, next_block;
    uint32_t stuck_at;            /* blocks_freed + 1 when a stall last ran out of time, else 0 */
    _Atomic uint32_t blocks_held; /* by threads, now */
    _Atomic uint32_t stalls;      /* that have ended */
    _Atomic uint32_t thread_count;
    pthread_mutex_t lock;
};

/* Joins the board that is mapped from `path`. `helper` is -1 for an application process. */
MUST_CHECK int pool_join(struct pool *pool, struct board *board, const char *path, int32_t helper,
                         struct error *error);

/* Tells the keeper of changes to pool->process->facts. */
void pool_publish(struct pool *pool);

/* Marks the process's orderly end. Threads may go on writing. */
void pool_end(struct pool *pool);

/* Hands out an empty block. Where none is free, it waits for the keeper for a bounded time and sets
 * *stalled. NULL if there still is none; later calls then do not wait until one has been freed. */
struct block *pool_take(struct pool *pool, uint32_t thread, uint64_t base, bool *stalled);

/* Leaves a block to the keeper. */
void pool_give(struct pool *pool, struct block *block);
