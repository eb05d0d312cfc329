#include "analysis/thread_tracker.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/sparse.h"

struct thread *threads_create(const struct model *model, uint32_t worker)
{
    struct thread *const threads = xcalloc(model->row_count, sizeof *threads);
    for (size_t row = 0; row < model->row_count; row++) {
        if (model->nodes[model->rows[row].node].worker != worker)
            continue;

        threads[row].socket = NONE;
        threads[row].of_counters = model->rows[row].of_counters;
    }
    return threads;
}

void threads_destroy(struct thread *threads, const struct model *model)
{
    for (size_t row = 0; row < model->row_count; row++)
        free(threads[row].frames);
    free(threads);
}

void threads_pack(const struct thread *threads, const struct model *model, struct parcel *parcel)
{
    SPARSE_PUT(parcel, threads, model->row_count);
}

static void copy_without_frames(void *copy, const void *original)
{
    struct thread *const thread = copy;
    *thread = *(const struct thread *)original;
    thread->frames = NULL;
    thread->depth = thread->capacity = 0;
}

void threads_join(struct thread *threads, struct parcel *parcel)
{
    SPARSE_ADD(parcel, threads, copy_without_frames);
}

struct activity *threads_node_activity(const struct thread *threads, const struct model *model)
{
    struct activity *const nodes = xcalloc(model->node_count, sizeof *nodes);
    for (size_t i = 0; i < model->node_count; i++)
        nodes[i].first_ns = UINT64_MAX;

    for (size_t row = 0; row < model->row_count; row++) {
        if (!threads[row].was_active)
            continue;

        struct activity *const node = &nodes[model->rows[row].node];
        node->first_ns = MIN(node->first_ns, threads[row].first_active_ns);
        node->last_ns = MAX(node->last_ns, threads[row].last_active_ns);
    }
    return nodes;
}

void thread_grow_stack(struct thread *thread)
{
    thread->capacity = MAX(2 * thread->capacity, 2);
    thread->frames =
        must_have(reallocarray(thread->frames, thread->capacity, sizeof *thread->frames));
}
