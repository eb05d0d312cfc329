#include "analysis/efficiency/jobs.h"

#include <stdlib.h>

#include "common/heap.h"

/* The life of a row or a rank. */
struct life {
    uint64_t first_ns, last_ns;
    uint32_t index;
};

static int compare_by_start(const void *left, const void *right)
{
    const struct life *const a = left;
    const struct life *const b = right;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* A binary tree in an array, with the root at 1 and a leaf for each slot. A leaf has the time at
 * which the slot's last thread ended, 0 if it had none, and UINT64_MAX while that one is active.
 * Each other node has the least of its leaves. */
struct slot_tree {
    uint64_t *ended_ns;
    size_t first_leaf;
};

static struct slot_tree create_slot_tree(size_t slot_count)
{
    size_t leaves = 1;
    while (leaves < slot_count)
        leaves *= 2;
    return (struct slot_tree){xcalloc(2 * leaves, sizeof(uint64_t)), leaves};
}

static void set_slot(struct slot_tree tree, uint32_t slot, uint64_t ended_ns)
{
    size_t node = tree.first_leaf + slot;
    tree.ended_ns[node] = ended_ns;

    for (node /= 2; node; node /= 2)
        tree.ended_ns[node] = MIN(tree.ended_ns[2 * node], tree.ended_ns[2 * node + 1]);
}

/* The first slot that this life can take over. A runtime lets a thread go only some time after its
 * team has ended, so that thread need only have ended before this one is last active. */
static uint32_t find_slot(struct slot_tree tree, const struct life *life)
{
    size_t node = 1;
    while (node < tree.first_leaf) {
        node *= 2;
        if (tree.ended_ns[node] >= MAX(life->last_ns, 1))
            node++;
    }
    return (uint32_t)(node - tree.first_leaf);
}

/* `lives` has room for the rank's rows. Gives the life of the rank. */
static struct life assign_slots(struct jobs *jobs, const struct accounts *accounts, uint32_t index,
                                struct life *lives)
{
    const struct rank_account *const rank = &accounts->ranks[index];
    size_t count = 0;
    for (uint32_t row = rank->first_row; row < rank->first_row + rank->row_count; row++) {
        const struct thread *const thread = &accounts->tracked[row];
        jobs->slot_of_row[row] = NONE;
        if (thread->has_states && thread->was_active)
            lives[count++] = (struct life){thread->first_active_ns, thread->last_active_ns, row};
    }
    qsort(lives, count, sizeof *lives, compare_by_start);

    struct life whole = {.first_ns = UINT64_MAX, .index = index};
    const struct slot_tree tree = create_slot_tree(count);
    struct heap active = {0}; /* the rows, by when they are last active */
    uint32_t slots = 0;
    for (const struct life *life = lives; life < lives + count; life++) {
        for (; active.count && heap_first(&active).time <= life->first_ns; heap_pop(&active)) {
            const uint64_t row = heap_first(&active).index;
            set_slot(tree, jobs->slot_of_row[row], accounts->threads[row].ended_ns);
        }

        const uint32_t slot = find_slot(tree, life);
        set_slot(tree, slot, UINT64_MAX);
        heap_push(&active, (struct heap_entry){life->last_ns, life->index});

        slots = MAX(slots, slot + 1);
        jobs->slot_of_row[life->index] = slot;
        whole.first_ns = MIN(whole.first_ns, life->first_ns);
        whole.last_ns = MAX(whole.last_ns, life->last_ns);
    }

    heap_clear(&active);
    free(tree.ended_ns);
    jobs->slot_count[index] = slots;
    return whole;
}

static uint64_t task_key(uint32_t application, uint32_t task)
{
    return (uint64_t)application << 32 | task;
}

/* For each rank the largest group that it is in, which is its MPI_COMM_WORLD; or NONE. */
static uint32_t *find_worlds(const struct accounts *accounts)
{
    const struct model *const model = accounts->model;
    uint32_t *const worlds = xcalloc(accounts->rank_count, sizeof *worlds);
    struct map rank_of_task = {0};

    for (size_t i = 0; i < accounts->rank_count; i++) {
        const struct row *const row = &model->rows[accounts->ranks[i].first_row];
        index_put(&rank_of_task, task_key(row->application, row->task), i);
        worlds[i] = NONE;
    }

    for (uint32_t g = 0; g < model->group_count; g++) {
        const struct group *const group = &model->groups[g];
        for (size_t i = 0; i < group->size; i++) {
            const uint32_t rank =
                index_find(&rank_of_task, task_key(group->application, group->tasks[i]));
            if (rank == NONE)
                continue;
            if (worlds[rank] == NONE || model->groups[worlds[rank]].size < group->size)
                worlds[rank] = g;
        }
    }

    map_clear(&rank_of_task);
    return worlds;
}

static uint32_t add_job(struct jobs *jobs)
{
    *APPEND(jobs->windows, jobs->count) = (struct job_window){
        .first_ns = UINT64_MAX, .begin_ns = UINT64_MAX, .hidden_ns = UINT64_MAX};
    return (uint32_t)jobs->count - 1;
}

static void add_rank(struct job_window *window, const struct rank_account *rank,
                     const struct life *life)
{
    window->first_ns = MIN(window->first_ns, life->first_ns);
    window->last_ns = MAX(window->last_ns, life->last_ns);
    window->begin_ns = MIN(window->begin_ns, rank->has_init ? rank->begin_ns : life->first_ns);
    window->end_ns = MAX(window->end_ns, rank->has_finalize ? rank->end_ns : life->last_ns);
    window->hidden_ns = MIN(window->hidden_ns, rank->hidden_ns + rank->counted_start_up_ns);
}

/* Ranks of one world are one job. Without worlds, those are that overlap in time. */
static void assign_jobs(struct jobs *jobs, const struct accounts *accounts,
                        const struct life *lives)
{
    uint32_t *const worlds = find_worlds(accounts);
    struct map job_of_world = {0};

    bool has_init = false;
    for (size_t i = 0; i < accounts->rank_count; i++)
        has_init |= accounts->ranks[i].has_init;

    for (const struct life *life = lives; life < lives + accounts->rank_count; life++) {
        const struct rank_account *const rank = &accounts->ranks[life->index];
        const uint32_t world = worlds[life->index];
        const bool has_mpi = world != NONE || accounts->threads[rank->first_row].called_mpi_ns;

        jobs->of_rank[life->index] = NONE;
        if (!jobs->slot_count[life->index] || (has_init && !has_mpi))
            continue;

        uint32_t job = index_find(&job_of_world, world);
        if (job == NONE || (world == NONE && jobs->windows[job].last_ns < life->first_ns)) {
            job = add_job(jobs);
            index_put(&job_of_world, world, job);
        }

        jobs->of_rank[life->index] = job;
        add_rank(&jobs->windows[job], rank, life);
    }

    map_clear(&job_of_world);
    free(worlds);
}

struct jobs jobs_find(const struct accounts *accounts)
{
    const size_t row_count = accounts->model->row_count;
    struct jobs jobs = {.of_rank = xcalloc(accounts->rank_count, sizeof *jobs.of_rank),
                        .slot_count = xcalloc(accounts->rank_count, sizeof *jobs.slot_count),
                        .slot_of_row = xcalloc(row_count, sizeof *jobs.slot_of_row)};
    struct life *const ranks = xcalloc(accounts->rank_count, sizeof *ranks);
    struct life *const rows = xcalloc(row_count, sizeof *rows);

    for (uint32_t i = 0; i < accounts->rank_count; i++)
        ranks[i] = assign_slots(&jobs, accounts, i, rows);
    qsort(ranks, accounts->rank_count, sizeof *ranks, compare_by_start);
    assign_jobs(&jobs, accounts, ranks);

    free(rows);
    free(ranks);
    return jobs;
}

void jobs_free(struct jobs *jobs)
{
    free(jobs->windows);
    free(jobs->of_rank);
    free(jobs->slot_count);
    free(jobs->slot_of_row);
}
