#include "analysis/attribution/nestings.h"

#include <stdlib.h>
#include <sys/param.h>

struct thread_nestings {
    uint32_t *of_frame; /* each includes the frame's own region */
    uint32_t known, capacity;
};

struct nestings {
    const struct model *model;
    const struct thread *threads;
    struct thread_nestings *of_thread;
    struct nesting *all;
    size_t count;
    struct map index;
};

struct nestings *nestings_create(const struct pass_input *input)
{
    struct nestings *const nestings = xcalloc(1, sizeof *nestings);
    nestings->model = input->model;
    nestings->threads = input->threads;
    nestings->of_thread = xcalloc(input->model->row_count, sizeof *nestings->of_thread);
    return nestings;
}

void nestings_destroy(struct nestings *nestings)
{
    if (!nestings)
        return;

    for (size_t row = 0; row < nestings->model->row_count; row++)
        free(nestings->of_thread[row].of_frame);
    free(nestings->of_thread);
    free(nestings->all);
    map_clear(&nestings->index);
    free(nestings);
}

struct nesting nestings_get(const struct nestings *nestings, uint32_t number)
{
    return nestings->all[number];
}

/* A recursion adds nothing. */
static uint32_t nest(struct nestings *nestings, uint32_t outer, uint32_t region)
{
    const uint64_t key = (uint64_t)outer << 32 | region;
    const uint32_t known = index_find(&nestings->index, key);
    if (known != NONE)
        return known;

    for (uint32_t around = outer; around != NONE; around = nestings->all[around].outer)
        if (nestings->all[around].region == region)
            return outer;

    index_put(&nestings->index, key, nestings->count);
    *APPEND(nestings->all, nestings->count) = (struct nesting){region, outer};
    return (uint32_t)nestings->count - 1;
}

/* The nesting of those of the thread's regions that lie around this one, but for MPI calls. The
 * thread that starts a parallel region may enter it after its workers, or leave it before them. */
static uint32_t nest_around(struct nestings *nestings, const struct thread *thread, uint32_t region)
{
    uint32_t nesting = NONE;

    for (uint32_t i = 0; i < thread->depth && thread->frames[i].region != region; i++)
        if (nestings->model->regions[thread->frames[i].region].kind != REGION_MPI)
            nesting = nest(nestings, nesting, thread->frames[i].region);
    return nesting;
}

static bool is_inside(const struct thread *thread, uint32_t region)
{
    for (uint32_t i = 0; i < thread->depth; i++)
        if (thread->frames[i].region == region)
            return true;
    return false;
}

/* What lies around a thread's outermost region. A parallel region is mostly started by the first
 * thread of its process, and otherwise by one that has it inside another region. */
static uint32_t find_inherited(struct nestings *nestings, uint32_t row)
{
    const struct model *const model = nestings->model;
    const uint32_t region = nestings->threads[row].frames[0].region;
    if (model->regions[region].kind != REGION_OPENMP || model->rows[row].thread == 1)
        return NONE;

    const uint32_t first = row - (model->rows[row].thread - 1);
    const bool first_started_it = is_inside(&nestings->threads[first], region);

    for (uint32_t other = first + 1;
         !first_started_it && other < model->row_count && model->rows[other].thread > 1; other++) {
        const struct thread *const thread = &nestings->threads[other];
        if (!is_inside(thread, region) || thread->frames[0].region == region)
            continue;

        return nest_around(nestings, thread, region);
    }
    return nest_around(nestings, &nestings->threads[first], region);
}

uint32_t nestings_find(struct nestings *nestings, uint32_t row, uint32_t depth)
{
    const struct thread *const thread = &nestings->threads[row];
    struct thread_nestings *const own = &nestings->of_thread[row];
    if (!depth)
        return thread->depth ? find_inherited(nestings, row) : NONE;

    if (own->capacity < thread->capacity) {
        own->capacity = thread->capacity;
        own->of_frame =
            must_have(reallocarray(own->of_frame, own->capacity, sizeof *own->of_frame));
    }

    for (; own->known < depth; own->known++) {
        const uint32_t outer =
            own->known ? own->of_frame[own->known - 1] : find_inherited(nestings, row);
        own->of_frame[own->known] = nest(nestings, outer, thread->frames[own->known].region);
    }
    return own->of_frame[depth - 1];
}

void nestings_prefetch(const struct nestings *nestings, uint32_t row)
{
    __builtin_prefetch(&nestings->of_thread[row]);
}

void nestings_enter(struct nestings *nestings, uint32_t row)
{
    struct thread_nestings *const own = &nestings->of_thread[row];
    own->known = MIN(own->known, nestings->threads[row].depth - 1);
}
