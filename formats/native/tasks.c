#include "formats/native/tasks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

enum { RANKS_MAX = 1 << 22, RANKS_NAMED_MAX = 4 };

#define UNTRACED_CAUSES                                                                            \
    "LD_PRELOAD was replaced, the environment was cleaned, MPI is linked statically, or a "        \
    "container hides uncover"

static bool is_rank(const struct scan_process *process)
{
    return process->helper < 0 && process->rank >= 0 && process->rank < process->size &&
           process->size <= RANKS_MAX;
}

/* Jobs with one world and size look the same. */
struct job_index {
    struct map takers; /* by world, size and rank: how many processes have had that rank */
    struct map jobs;   /* by world, size and how many such jobs came before */
};

/* A rank that is taken already belongs to a later job that looks the same. */
static struct mpi_job *find_or_add_job(struct tasks *tasks, struct job_index *index,
                                       const struct scan_process *process)
{
    const uint32_t size = (uint32_t)process->size;
    const uint64_t look = hash_mix(process->world, size);
    const uint64_t rank_key = hash_mix(look, (uint64_t)process->rank);
    const uint64_t earlier = map_get(&index->takers, rank_key);
    xmap_put(&index->takers, rank_key, earlier + 1);

    const uint32_t known = index_find(&index->jobs, hash_mix(look, earlier));
    if (known != NONE)
        return &tasks->jobs[known];

    index_put(&index->jobs, hash_mix(look, earlier), tasks->job_count);
    struct mpi_job *job = APPEND(tasks->jobs, tasks->job_count);
    *job = (struct mpi_job){process->world, size, tasks->count + 1,
                            xcalloc(size, sizeof *job->processes)};
    for (uint32_t rank = 0; rank < size; rank++)
        job->processes[rank] = NONE;

    tasks->count += size;
    return job;
}

static void number_processes(struct tasks *tasks, const struct scan *scan)
{
    struct job_index index = {0};
    for (uint32_t i = 0; i < scan->process_count; i++) {
        const struct scan_process *process = &scan->processes[i];
        tasks->job_of[i] = NONE;
        if (!is_rank(process))
            continue;

        struct mpi_job *job = find_or_add_job(tasks, &index, process);
        job->processes[process->rank] = i;
        tasks->job_of[i] = (uint32_t)(job - tasks->jobs);
        tasks->task_of[i] = job->first_task + (uint32_t)process->rank;
    }
    map_clear(&index.takers);
    map_clear(&index.jobs);

    for (uint32_t i = 0; i < scan->process_count; i++) {
        if (tasks->job_of[i] == NONE && scan->processes[i].helper < 0) {
            tasks->count++;
            tasks->task_of[i] = tasks->count;
        }
    }
}

/* Ranks for a warning: the first few, and how many there are. */
struct rank_list {
    char text[128];
    size_t count;
};

static void list_rank(struct rank_list *list, uint32_t rank)
{
    list->count++;
    if (list->count > RANKS_NAMED_MAX)
        return;

    const size_t length = strlen(list->text);
    snprintf(list->text + length, sizeof list->text - length, "%s%u", length ? ", " : "", rank);
}

static void warn_of_ranks(struct model *model, const struct rank_list *list, const char *what)
{
    if (!list->count)
        return;

    model->partial = true;
    if (list->count > RANKS_NAMED_MAX)
        model_warn(model, "ranks %s and %zu more %s", list->text, list->count - RANKS_NAMED_MAX,
                   what);
    else
        model_warn(model, "rank%s %s %s", list->count > 1 ? "s" : "", list->text, what);
}

/* A launcher may well start a program that has no MPI, so this makes no run partial. */
static void warn_of_ranks_without_mpi(const struct tasks *tasks, const struct scan *scan,
                                      struct model *model)
{
    const int64_t launched = fact_number(scan->nodes[0].fact, "launched");
    int64_t with_mpi = 0;
    for (size_t i = 0; i < tasks->job_count; i++)
        with_mpi += tasks->jobs[i].size;

    if (with_mpi >= launched)
        return;

    char *who = with_mpi ? xprintf("only %" PRId64 " of %" PRId64 " ranks", with_mpi, launched)
                         : xstrdup("no rank");
    model_warn(model, "%s recorded MPI; if the program uses it, perhaps " UNTRACED_CAUSES, who);
    free(who);
}

static void warn_of_dropped_records(const struct scan *scan, struct model *model)
{
    uint64_t dropped = 0;
    for (size_t i = 0; i < scan->process_count; i++)
        dropped += scan->processes[i].dropped;

    if (dropped) {
        model_warn(model, "%" PRIu64 " records were dropped because no buffer came free in time",
                   dropped);
        model->partial = true;
    }
}

static void warn_of_faults(const struct tasks *tasks, const struct scan *scan, struct model *model)
{
    struct rank_list missing = {0}, unfinished = {0}, dropping = {0};

    for (const struct mpi_job *job = tasks->jobs; job < tasks->jobs + tasks->job_count; job++) {
        for (uint32_t rank = 0; rank < job->size; rank++) {
            const uint32_t process = job->processes[rank];
            if (process == NONE)
                list_rank(&missing, rank);
            if (process != NONE && !scan->processes[process].finalized)
                list_rank(&unfinished, rank);
            if (process != NONE && scan->processes[process].dropped)
                list_rank(&dropping, rank);
        }
    }

    if (!model->running && !model->is_one_node) {
        warn_of_ranks(
            model, &missing,
            "left no data: not run under uncover, a node's file is missing, " UNTRACED_CAUSES);
        warn_of_ranks_without_mpi(tasks, scan, model);
    }
    if (!model->running)
        warn_of_ranks(model, &unfinished, "did not finish MPI_Finalize");
    warn_of_dropped_records(scan, model);
    warn_of_ranks(model, &dropping, "lost records that way");
}

struct tasks *tasks_create(const struct scan *scan, struct model *model)
{
    struct tasks *tasks = xcalloc(1, sizeof *tasks);
    tasks->job_of = xcalloc(scan->process_count, sizeof *tasks->job_of);
    tasks->task_of = xcalloc(scan->process_count, sizeof *tasks->task_of);

    number_processes(tasks, scan);
    warn_of_faults(tasks, scan, model);
    return tasks;
}

void tasks_destroy(struct tasks *tasks)
{
    if (!tasks)
        return;

    for (size_t i = 0; i < tasks->job_count; i++)
        free(tasks->jobs[i].processes);
    free(tasks->jobs);
    free(tasks->job_of);
    free(tasks->task_of);
    free(tasks);
}
