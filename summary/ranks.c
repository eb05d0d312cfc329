#include "summary/ranks.h"

#include <stdlib.h>

extern const struct pass threads_pass;

struct process_figures {
    uint64_t world, size; /* of its MPI job; the size is 0 without one */
    uint64_t namesakes;   /* earlier jobs of its node that look the same */
    struct rank_account account;
};

struct thread_figures {
    struct thread_account account;
    struct thread tracked;
};

struct rank_times {
    struct model *model;
    struct process_figures *processes;
    struct thread_figures *threads; /* by row */
    uint64_t *job_sizes;            /* by group */
    size_t process_count, thread_count, job_count;
    struct map job_index;
};

static void serialize_process(struct codec codec, struct process_figures *process)
{
    codec_number(codec, &process->world);
    codec_number(codec, &process->size);
    codec_number(codec, &process->namesakes);

    struct rank_account *const account = &process->account;
    codec_flag(codec, &account->has_init);
    codec_flag(codec, &account->has_finalize);
    codec_flag(codec, &account->has_parallel_regions);
    codec_number(codec, &account->begin_ns);
    codec_number(codec, &account->end_ns);
    codec_number(codec, &account->hidden_ns);
    codec_number(codec, &account->counted_start_up_ns);
    codec_number(codec, &account->sampled_ns);
    codec_number(codec, &account->unseen_ns);
}

static void serialize_times(struct codec codec, struct times *times)
{
    codec_number(codec, &times->elapsed_ns);
    codec_number(codec, &times->running_ns);
    codec_number(codec, &times->serial_ns);
    codec_number(codec, &times->mpi_ns);
    codec_number(codec, &times->file_ns);
    codec_number(codec, &times->openmp_ns);
    codec_number(codec, &times->lock_ns);
    codec_number(codec, &times->counted_ns);
    codec_number(codec, &times->counted_parallel_ns);
}

static void serialize_thread(struct codec codec, struct thread_figures *thread)
{
    codec_flag(codec, &thread->tracked.has_states);
    codec_flag(codec, &thread->tracked.was_active);
    codec_flag(codec, &thread->account.was_idle);
    codec_number(codec, &thread->tracked.first_active_ns);
    codec_number(codec, &thread->tracked.last_active_ns);
    codec_number(codec, &thread->account.ended_ns);
    codec_number(codec, &thread->account.called_mpi_ns);
    codec_number(codec, &thread->account.untraced_ns);
    serialize_times(codec, &thread->account.total);
    serialize_times(codec, &thread->account.in_window);
}

static void write_process(struct codec codec, const struct accounts *accounts,
                          const struct rank_account *rank, const struct mpi_job *job,
                          const struct tasks *tasks)
{
    struct process_figures process = {.account = *rank};
    if (job) {
        process.world = job->world;
        process.size = job->size;
        for (const struct mpi_job *other = tasks->jobs; other < job; other++)
            process.namesakes += other->world == job->world && other->size == job->size;
    }

    codec_write_item(codec);
    serialize_process(codec, &process);

    for (uint32_t i = 0; i < rank->row_count; i++) {
        struct thread_figures thread = {.account = accounts->threads[rank->first_row + i],
                                        .tracked = accounts->tracked[rank->first_row + i]};
        codec_write_item(codec);
        serialize_thread(codec, &thread);
    }
    codec_end_list(codec);
}

void rank_times_write(struct codec codec, const struct accounts *accounts,
                      const struct run_layout *layout)
{
    for (size_t i = 0; i < layout->thread_count; i++) {
        const struct run_thread *const thread = &layout->threads[i];
        if (thread->row == NONE)
            continue;

        const struct rank_account *const rank =
            &accounts->ranks[accounts->threads[thread->row].rank];
        if (rank->first_row == thread->row)
            write_process(codec, accounts, rank, tasks_job(layout->tasks, thread->process),
                          layout->tasks);
    }
    codec_end_list(codec);
}

struct rank_times *rank_times_create(struct model *model)
{
    struct rank_times *const times = xcalloc(1, sizeof *times);
    times->model = model;
    return times;
}

void rank_times_destroy(struct rank_times *times)
{
    if (!times)
        return;

    map_clear(&times->job_index);
    free(times->processes);
    free(times->threads);
    free(times->job_sizes);
    free(times);
}

static void add_to_job(struct rank_times *times, const struct process_figures *process,
                       uint32_t task)
{
    struct model *const model = times->model;
    const uint64_t key = hash_mix(hash_mix(process->world, process->size), process->namesakes);
    if (index_find(&times->job_index, key) == NONE) {
        index_put(&times->job_index, key, times->job_count);
        *APPEND(times->job_sizes, times->job_count) = (uint32_t)process->size;
        APPEND(model->groups, model->group_count)->application = 1;
    }

    struct group *const group = &model->groups[index_find(&times->job_index, key)];
    *APPEND(group->tasks, group->size) = task;
}

static void read_process(struct rank_times *times, struct codec codec, uint32_t node)
{
    const uint32_t task = (uint32_t)times->process_count + 1;
    struct process_figures process = {.account = {.first_row = (uint32_t)times->thread_count}};
    serialize_process(codec, &process);

    while (codec_read_item(codec)) {
        struct thread_figures *const thread = APPEND(times->threads, times->thread_count);
        thread->account.rank = task - 1;
        thread->tracked.socket = NONE;
        serialize_thread(codec, thread);

        process.account.row_count++;
        model_add_row(times->model, 1, task, process.account.row_count, node);
    }
    if (!process.account.row_count)
        return;

    *APPEND(times->processes, times->process_count) = process;
    if (process.size)
        add_to_job(times, &process, task);
}

void rank_times_read(struct rank_times *times, struct codec codec, uint32_t node)
{
    while (codec_read_item(codec))
        read_process(times, codec, node);
}

struct rank_count rank_times_count(const struct rank_times *times)
{
    struct rank_count count = {.jobs = times->job_count, .without_mpi = times->process_count};

    for (size_t i = 0; i < times->job_count; i++) {
        const size_t present = times->model->groups[i].size;
        count.in_jobs += MAX(times->job_sizes[i], present);
        count.missing += times->job_sizes[i] - MIN(times->job_sizes[i], present);
        count.without_mpi -= present;
    }
    return count;
}

static void restore_ranks(struct accounts *accounts, const struct rank_times *times,
                          const uint64_t *starts_ns)
{
    for (size_t i = 0; i < times->process_count; i++) {
        struct rank_account *const rank = &accounts->ranks[i];
        *rank = times->processes[i].account;

        const uint64_t start_ns = starts_ns[times->model->rows[rank->first_row].node];
        if (rank->has_init)
            rank->begin_ns += start_ns;
        if (rank->has_finalize)
            rank->end_ns += start_ns;
    }
}

void rank_times_fill(struct rank_times *times, const uint64_t *starts_ns, struct tables *tables)
{
    const struct model *const model = times->model;
    struct thread *const tracked = xcalloc(model->row_count, sizeof *tracked);
    struct layout *const layout = layout_create(model);
    const struct pass_input input = {
        .model = model, .layout = layout, .workers = &workers_alone, .threads = tracked};
    struct accounts *const accounts = accounts_create(&input);
    restore_ranks(accounts, times, starts_ns);

    for (size_t row = 0; row < model->row_count; row++) {
        const uint64_t start_ns = starts_ns[model->rows[row].node];
        tracked[row] = times->threads[row].tracked;
        tracked[row].first_active_ns += start_ns;
        tracked[row].last_active_ns += start_ns;
        accounts->threads[row] = times->threads[row].account;
        accounts->threads[row].ended_ns += start_ns;
    }

    threads_pass.fill(accounts, &input, tables);
    accounts_destroy(accounts);
    layout_destroy(layout);
    free(tracked);
}
