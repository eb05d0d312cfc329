#include "analysis/waits/actions.h"

#include <stdlib.h>

struct actions *actions_create(size_t row_count)
{
    struct actions *const actions =
        xcalloc(1, sizeof *actions + row_count * sizeof *actions->queues);
    actions->pool.item_size = sizeof(struct action);
    actions->first_ready = NONE;
    actions->busy_rows = xcalloc(row_count, sizeof *actions->busy_rows);
    return actions;
}

void actions_destroy(struct actions *actions)
{
    pool_clear(&actions->pool);
    free(actions->busy_rows);
    free(actions);
}

void actions_wake(struct actions *actions, uint32_t row)
{
    struct action_queue *const queue = &actions->queues[row];
    if (queue->is_ready || !queue->first)
        return;

    queue->is_ready = true;
    queue->next_ready = NONE;
    if (actions->first_ready == NONE)
        actions->first_ready = row;
    else
        actions->queues[actions->last_ready].next_ready = row;
    actions->last_ready = row;
}

uint32_t actions_next_ready(struct actions *actions)
{
    const uint32_t row = actions->first_ready;
    if (row != NONE) {
        actions->first_ready = actions->queues[row].next_ready;
        actions->queues[row].is_ready = false;
    }
    return row;
}

void actions_forget_idle_rows(struct actions *actions)
{
    size_t kept = 0;
    for (size_t i = 0; i < actions->busy_count; i++) {
        struct action_queue *const queue = &actions->queues[actions->busy_rows[i]];
        queue->is_busy = queue->first != NULL;
        if (queue->is_busy)
            actions->busy_rows[kept++] = actions->busy_rows[i];
    }
    actions->busy_count = kept;
}
