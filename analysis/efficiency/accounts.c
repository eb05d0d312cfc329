#include "analysis/efficiency/accounts.h"

#include <stdlib.h>

#include "analysis/prefetch.h"

enum { REGION_ACCOUNTS_MAX = 1 << 19, NODE_ACCOUNTS_MIN = 1 << 10 };

/* Each thread of an Extrae trace starts with this event. */
enum { TYPE_EXTRAE_TRACING_MODE = 40000018 };

struct region_traits {
    bool is_mpi, is_file, is_init, is_finalize, is_parallel, is_marked;
};

static bool is_call(const struct region *region, enum call_number call)
{
    return region->type == calls[call].type && region->value == calls[call].value;
}

static struct region_traits traits_of(const struct region *region)
{
    return (struct region_traits){.is_mpi = region->kind == REGION_MPI,
                                  .is_file = region->type == CALL_TYPE_IO,
                                  .is_init = is_call(region, CALL_Init) ||
                                             is_call(region, CALL_Init_thread) ||
                                             is_call(region, CALL_Session_init),
                                  .is_finalize = is_call(region, CALL_Finalize),
                                  .is_parallel = region->kind == REGION_OPENMP,
                                  .is_marked = region->kind == REGION_USER};
}

static bool starts_rank(const struct model *model, uint32_t row)
{
    return !row || model->rows[row].thread == 1;
}

static uint64_t rank_key(uint32_t node, uint32_t rank)
{
    return (uint64_t)node << 32 | rank;
}

/* All threads of a rank are on one node. */
static void list_ranks(struct accounts *accounts, const struct pass_input *input)
{
    const struct model *const model = accounts->model;
    for (uint32_t row = 0; row < model->row_count; row++)
        accounts->rank_count += starts_rank(model, row);
    accounts->ranks = xcalloc(accounts->rank_count, sizeof *accounts->ranks);

    for (uint32_t first = 0, end, rank = 0; first < model->row_count; first = end, rank++) {
        end = first + 1;
        while (end < model->row_count && !starts_rank(model, end))
            end++;

        if (pass_has_node(input, model->rows[first].node))
            accounts->ranks[rank] = (struct rank_account){
                .first_row = first, .row_count = end - first, .end_ns = UINT64_MAX};

        for (uint32_t i = first; i < end; i++) {
            const struct row *const row = &model->rows[i];
            if (!pass_has_node(input, row->node))
                continue;

            accounts->threads[i].rank = rank;
            if (model->sampled_thread_count && !row->of_counters)
                index_put(&accounts->rank_index, rank_key(row->node, row->rank), rank);
        }
    }
}

/* Each node has room of its own, so that what is kept does not depend on the other nodes. */
static void share_room(struct accounts *accounts, const struct layout *layout)
{
    size_t threads = 0;
    for (size_t node = 0; node < layout->node_count; node++)
        threads += layout->nodes[node].thread_count;

    accounts->room = xcalloc(layout->node_count, sizeof *accounts->room);
    for (size_t node = 0; node < layout->node_count; node++) {
        const size_t share =
            REGION_ACCOUNTS_MAX * layout->nodes[node].thread_count / MAX(threads, 1);
        accounts->room[node] = (uint32_t)MAX(share, NODE_ACCOUNTS_MIN);
    }
}

struct accounts *accounts_create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    struct accounts *const accounts = xcalloc(1, sizeof *accounts);
    accounts->model = model;
    accounts->tracked = input->threads;
    accounts->threads = xcalloc(model->row_count, sizeof *accounts->threads);
    accounts->is_incomplete = xcalloc(model->region_count, sizeof *accounts->is_incomplete);

    accounts->traits = xcalloc(model->region_count + PSEUDO_REGIONS, sizeof *accounts->traits);
    for (size_t i = 0; i < model->region_count; i++)
        accounts->traits[i] = traits_of(&model->regions[i]);

    list_ranks(accounts, input);
    share_room(accounts, input->layout);
    return accounts;
}

void accounts_destroy(void *state)
{
    struct accounts *const accounts = state;

    map_clear(&accounts->region_index);
    map_clear(&accounts->rank_index);
    free(accounts->room);
    free(accounts->traits);
    free(accounts->is_incomplete);
    free(accounts->regions);
    free(accounts->ranks);
    free(accounts->threads);
    free(accounts);
}

void times_add(struct times *sum, const struct times *more)
{
    sum->elapsed_ns += more->elapsed_ns;
    sum->running_ns += more->running_ns;
    sum->serial_ns += more->serial_ns;
    sum->mpi_ns += more->mpi_ns;
    sum->file_ns += more->file_ns;
    sum->openmp_ns += more->openmp_ns;
    sum->lock_ns += more->lock_ns;
    sum->counted_ns += more->counted_ns;
    sum->counted_parallel_ns += more->counted_parallel_ns;
}

static struct rank_account *rank_of(const struct accounts *accounts, uint32_t row)
{
    return &accounts->ranks[accounts->threads[row].rank];
}

bool accounts_region_counts(const struct accounts *accounts, const struct region_account *account)
{
    return account->after_init == rank_of(accounts, account->row)->has_init;
}

/* NULL if there is no room. */
static struct region_account *find_region_account(struct accounts *accounts, uint32_t region,
                                                  uint32_t row)
{
    const uint64_t key = (uint64_t)region << 32 | row;
    const uint32_t index = index_find(&accounts->region_index, key);
    if (index != NONE)
        return &accounts->regions[index];

    uint32_t *const room = &accounts->room[accounts->model->rows[row].node];
    if (!*room) {
        accounts->is_incomplete[region] = true;
        return NULL;
    }

    (*room)--;
    index_put(&accounts->region_index, key, accounts->region_count);
    struct region_account *const account = APPEND(accounts->regions, accounts->region_count);
    *account = (struct region_account){.region = region, .row = row};
    return account;
}

/* NULL if there is no room. */
static struct region_account *add_to_region(struct accounts *accounts, uint32_t region,
                                            uint32_t row, const struct times *times)
{
    struct region_account *const account = find_region_account(accounts, region, row);
    if (!account)
        return NULL;

    if (!accounts_region_counts(accounts, account))
        *account = (struct region_account){.region = region, .row = row, .after_init = true};
    times_add(&account->times, times);
    return account;
}

/* Gives the thread's unassigned time to the marked regions in the chain from `first_frame`. */
static void assign_to_own_regions(struct accounts *accounts, uint32_t row, uint32_t first_frame)
{
    struct thread_account *const thread = &accounts->threads[row];
    const struct frame *const frames = accounts->tracked[row].frames;
    const bool has_team = row == rank_of(accounts, row)->first_row && !thread->parallel_depth;

    for (uint32_t i = first_frame; thread->unassigned.elapsed_ns && i != NONE;
         i = frames[i].outer) {
        if (!accounts->traits[frames[i].region].is_marked)
            continue;

        struct region_account *const account =
            add_to_region(accounts, frames[i].region, row, &thread->unassigned);
        if (account && has_team)
            account->has_team = true;
    }
    thread->unassigned = (struct times){0};
}

/* A worker is also in the regions that its rank's first thread marked before it started the team.
 */
static void assign_to_team_regions(struct accounts *accounts, uint32_t row, struct times times)
{
    const struct thread *const first = &accounts->tracked[rank_of(accounts, row)->first_row];
    times.elapsed_ns = 0;

    for (uint32_t i = 0; i < first->depth; i++) {
        const struct frame *const frame = &first->frames[i];
        if (accounts->traits[frame->region].is_parallel)
            return;
        if (accounts->traits[frame->region].is_marked && !frame->recursive)
            add_to_region(accounts, frame->region, row, &times);
    }
}

/* Of a thread that is neither running nor in MPI. Extrae gives a host's calls of its accelerator
 * many states, whose time would otherwise be taken for MPI's. */
static bool waits_outside_mpi(const struct rank_account *rank, uint32_t state)
{
    if (rank->uses_accelerator)
        return state != STATE_NOT_TRACING;
    return state == STATE_SYNCHRONIZATION || state == STATE_FORK_JOIN;
}

/* Adds time in which the thread was as it is now. */
static inline void add_time(struct times *times, const struct accounts *accounts,
                            const struct span *span, uint64_t ns)
{
    const struct region_traits traits = accounts->traits[span->region];
    const uint32_t state = span->thread->state;
    times->elapsed_ns += ns;

    if (state == STATE_RUNNING) {
        times->running_ns += ns;
        if (!accounts->threads[span->row].parallel_depth)
            times->serial_ns += ns;
    } else if (traits.is_file) {
        times->file_ns += ns;
    } else if (traits.is_mpi || state == STATE_WAIT) {
        times->mpi_ns += ns;
    } else if (state == STATE_BLOCKED) {
        times->openmp_ns += ns;
        times->lock_ns += ns;
    } else if (waits_outside_mpi(rank_of(accounts, span->row), state)) {
        times->openmp_ns += ns;
    }
}

void accounts_take_span(void *state, const struct span *span)
{
    struct accounts *const accounts = state;
    struct thread_account *const thread = &accounts->threads[span->row];
    struct rank_account *const rank = &accounts->ranks[thread->rank];
    add_time(&thread->total, accounts, span, span->until - span->since);

    const uint64_t since = MAX(span->since, rank->begin_ns);
    const uint64_t until = MIN(span->until, rank->end_ns);
    if (until <= since)
        return;

    const uint64_t ns = until - since;
    const bool is_first = span->row == rank->first_row;
    if (accounts->tracked[rank->first_row].state == STATE_NOT_TRACING) {
        rank->hidden_ns += is_first ? ns : 0;
        return;
    }

    if (span->thread->state == STATE_NOT_TRACING)
        thread->untraced_ns += ns;
    add_time(&thread->in_window, accounts, span, ns);
    if (thread->marked_depth)
        add_time(&thread->unassigned, accounts, span, ns);

    if (!is_first && accounts->threads[rank->first_row].marked_depth) {
        struct times times = {0};
        add_time(&times, accounts, span, ns);
        assign_to_team_regions(accounts, span->row, times);
    }
}

void accounts_take_state(void *state, const struct event *event)
{
    struct accounts *const accounts = state;
    struct thread_account *const thread = &accounts->threads[event->row];

    if (event->state.state != STATE_NOT_CREATED)
        thread->ended_ns = event->state.end;
    if (event->state.state == STATE_IDLE)
        thread->was_idle = true;
}

void accounts_take_entry(void *state, const struct event *event)
{
    struct accounts *const accounts = state;
    struct thread_account *const thread = &accounts->threads[event->row];
    const struct region_traits traits = accounts->traits[event->region];

    if (traits.is_marked) {
        assign_to_own_regions(accounts, event->row,
                              thread_top(&accounts->tracked[event->row])->outer);
        thread->marked_depth++;
    } else if (traits.is_parallel) {
        thread->parallel_depth++;
        accounts->ranks[thread->rank].has_parallel_regions = true;
    } else if (traits.is_finalize && !rank_of(accounts, event->row)->is_from_extrae) {
        rank_of(accounts, event->row)->has_finalize = true;
        rank_of(accounts, event->row)->end_ns = event->time;
    }
}

/* Until now it was not known that the rank's time so far is its start-up. */
static void begin_window(struct accounts *accounts, struct rank_account *rank, uint64_t now)
{
    rank->has_init = true;
    rank->begin_ns = now;
    rank->hidden_ns = 0;
    rank->sampled_ns = rank->unseen_ns = 0;

    for (uint32_t i = 0; i < rank->row_count; i++) {
        struct thread_account *const thread = &accounts->threads[rank->first_row + i];
        thread->in_window = thread->unassigned = (struct times){0};
        thread->untraced_ns = 0;
    }
}

void accounts_take_exit(void *state, const struct event *event)
{
    struct accounts *const accounts = state;
    struct thread_account *const thread = &accounts->threads[event->row];
    const struct thread *const tracked = &accounts->tracked[event->row];
    const struct region_traits traits = accounts->traits[thread_top(tracked)->region];

    if (traits.is_marked) {
        assign_to_own_regions(accounts, event->row, thread_distinct_frames(tracked));
        thread->marked_depth--;
    } else if (traits.is_parallel) {
        thread->parallel_depth--;
    } else if (traits.is_mpi) {
        struct rank_account *const rank = rank_of(accounts, event->row);
        thread->called_mpi_ns += event->time - thread_top(tracked)->entered;
        if (traits.is_init && !rank->has_init && !rank->is_from_extrae)
            begin_window(accounts, rank, event->time);
    }
}

/* What the tally changes, given that the thread was shown as running or idle instead. */
static struct times times_of_tally(const struct accounts *accounts, const struct event *event)
{
    const struct region *const region = &accounts->model->regions[event->tally.region];
    const struct region_traits traits = accounts->traits[event->tally.region];
    const uint64_t ns = event->tally.ns;

    if (traits.is_file)
        return (struct times){.file_ns = ns, .counted_ns = ns};

    /* A run of polls that counts as waiting is already no part of the running time. */
    if (traits.is_mpi && accounts->tracked[event->row].state != STATE_WAIT)
        return (struct times){.mpi_ns = ns, .counted_ns = ns};

    if (region->wait_state != STATE_IDLE) {
        const uint64_t lock_ns = region->wait_state == STATE_BLOCKED ? ns : 0;
        return (struct times){.openmp_ns = ns, .lock_ns = lock_ns, .counted_ns = ns};
    }

    if (!traits.is_parallel)
        return (struct times){0};
    if (accounts->threads[event->row].was_idle)
        return (struct times){.running_ns = ns};
    return (struct times){.counted_parallel_ns = ns};
}

/* A tally does not say when its calls were, and may come after MPI_Finalize. */
void accounts_take_tally(void *state, const struct event *event)
{
    struct accounts *const accounts = state;
    struct thread_account *const thread = &accounts->threads[event->row];
    const struct region_traits traits = accounts->traits[event->tally.region];
    if (!event->tally.calls)
        return;

    const struct times times = times_of_tally(accounts, event);
    accounts->has_tallies = true;
    times_add(&thread->total, &times);
    if (traits.is_mpi)
        thread->called_mpi_ns += event->tally.ns;

    if (traits.is_init || traits.is_finalize) {
        rank_of(accounts, event->row)->counted_start_up_ns += event->tally.ns;
        thread->in_window.counted_ns += event->tally.ns;
        return;
    }

    times_add(&thread->in_window, &times);
    if (thread->marked_depth)
        times_add(&thread->unassigned, &times);
}

void accounts_take_value(void *state, const struct event *event)
{
    /* Extrae's MPI_Init is not where MPI starts, and BSC's tools take its traces whole. */
    if (event->value.type == TYPE_EXTRAE_TRACING_MODE)
        rank_of(state, event->row)->is_from_extrae = true;
    else if (type_is_accelerator_call(event->value.type) && event->value.value)
        rank_of(state, event->row)->uses_accelerator = true;
}

void accounts_take_address(void *state, const struct event *event)
{
    struct accounts *const accounts = state;
    const struct sampled_thread *const thread =
        &accounts->model->sampled_threads[event->code.thread];
    const uint32_t index = index_find(&accounts->rank_index, rank_key(thread->node, thread->rank));
    if (index == NONE)
        return;

    struct rank_account *const rank = &accounts->ranks[index];
    if (rank->has_finalize || accounts->tracked[rank->first_row].state == STATE_NOT_TRACING)
        return;

    const uint64_t ns = (uint64_t)event->code.period_ns * event->code.weight;
    if (thread->row != NONE)
        rank->sampled_ns += ns;
    else if (thread->tid != thread->pid)
        rank->unseen_ns += ns;
}

void accounts_prefetch(const void *state, uint32_t later_row, uint32_t sooner_row)
{
    const struct accounts *const accounts = state;
    prefetch_bytes(&accounts->threads[later_row], sizeof *accounts->threads);
    __builtin_prefetch(rank_of(accounts, sooner_row));
}

void accounts_pack(const void *state, struct parcel *parcel)
{
    const struct accounts *const accounts = state;
    PARCEL_PUT(parcel, accounts->has_tallies);
    SPARSE_PUT(parcel, accounts->threads, accounts->model->row_count);
    SPARSE_PUT(parcel, accounts->ranks, accounts->rank_count);
    SPARSE_PUT(parcel, accounts->is_incomplete, accounts->model->region_count);

    PARCEL_PUT(parcel, accounts->region_count);
    parcel_put(parcel, accounts->regions, accounts->region_count * sizeof *accounts->regions);
}

void accounts_join(void *state, struct parcel *parcel)
{
    struct accounts *const accounts = state;
    bool has_tallies;
    PARCEL_TAKE(parcel, has_tallies);
    accounts->has_tallies |= has_tallies;

    SPARSE_COPY(parcel, accounts->threads);
    SPARSE_COPY(parcel, accounts->ranks);
    SPARSE_COPY(parcel, accounts->is_incomplete);

    size_t count;
    PARCEL_TAKE(parcel, count);
    for (size_t i = 0; i < count; i++)
        parcel_take(parcel, APPEND(accounts->regions, accounts->region_count),
                    sizeof *accounts->regions);
}
