#include "analysis/waits/causes.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/prefetch.h"
#include "analysis/sparse.h"

/* The threads share this many entries of history, and as many parts of paths. */
enum { ENTRIES_IN_ALL = 1 << 19, ENTRIES_MIN = 16, PATH_MAX_PARTS = 256 };

/* So many entries and parts are worth prefetching. */
enum { RECENT_ENTRIES = 6 };

/* A cause that is this many times smaller than a wait's largest is taken for noise. */
#define NOISE_RATIO 16

struct thread_work {
    struct history history;
    struct path *path;
    uint64_t met_group_ns, met_job_ns; /* its latest collectives */
    uint32_t met_group;
};

/* By how much a partner's time for one cause exceeds that of the thread that waits for it. */
struct excess {
    double ns;
    uint32_t rank, code;
};

struct causes {
    const struct model *model;
    uint32_t history_capacity, path_limit;
    struct delays *delays;
    __int128 *total_ns; /* for each code */
    size_t code_count;

    struct excess excesses[2 * HISTORY_MAX]; /* of the wait at hand */
    size_t excess_count;

    struct thread_work threads[]; /* for each row */
};

struct causes *causes_create(const struct model *model, size_t code_count, struct delays *delays)
{
    struct causes *const causes =
        xcalloc(1, sizeof *causes + model->row_count * sizeof *causes->threads);
    causes->model = model;
    causes->delays = delays;
    causes->code_count = code_count;
    causes->total_ns = xcalloc(code_count, sizeof *causes->total_ns);

    const size_t each = MAX(ENTRIES_IN_ALL / (model->row_count + 1), ENTRIES_MIN);
    causes->history_capacity = (uint32_t)MIN(each, HISTORY_MAX);
    causes->path_limit = (uint32_t)MIN(2 * each, PATH_MAX_PARTS);
    return causes;
}

void causes_end(struct causes *causes, uint32_t row)
{
    struct thread_work *const thread = &causes->threads[row];
    history_clear(&thread->history);
    path_release(thread->path);
    thread->path = NULL;
}

void causes_restart(struct causes *causes, uint32_t row)
{
    struct thread_work *const thread = &causes->threads[row];
    for (uint32_t i = 0; thread->path && i < thread->path->count; i++)
        if (thread->path->parts[i].code != NONE)
            causes->total_ns[thread->path->parts[i].code] -= thread->path->parts[i].ns;

    causes_end(causes, row);
}

void causes_destroy(struct causes *causes)
{
    for (uint32_t row = 0; row < causes->model->row_count; row++)
        if (causes->threads[row].history.entries || causes->threads[row].path)
            causes_end(causes, row);
    free(causes->total_ns);
    free(causes);
}

void causes_work(struct causes *causes, uint32_t row, uint32_t code, struct stretch stretch)
{
    struct thread_work *const thread = &causes->threads[row];
    const struct history_entry entry = {.since = stretch.since,
                                        .until = stretch.until,
                                        .ns = stretch.ns,
                                        .rank = causes->model->rows[row].rank,
                                        .code = code};
    history_add(&thread->history, &entry, causes->history_capacity);

    const struct path_part part = {.ns = stretch.ns, .code = code};
    thread->path = path_extend(thread->path, part, causes->path_limit);
    causes->total_ns[code] += stretch.ns;
}

void causes_arrive(struct causes *causes, uint32_t row)
{
    history_seal(&causes->threads[row].history);
}

/* The later of two times at which threads were level, of those before `limit`. */
static uint64_t later_before(uint64_t a, uint64_t b, uint64_t limit)
{
    return MAX(a < limit ? a : 0, b < limit ? b : 0);
}

struct past *causes_past(const struct causes *causes, uint32_t row, uint64_t time,
                         uint64_t level_ns, uint32_t group)
{
    const struct thread_work *const thread = &causes->threads[row];
    level_ns = later_before(level_ns, thread->met_job_ns, time);
    if (group == thread->met_group)
        level_ns = later_before(level_ns, thread->met_group_ns, time);

    const uint32_t first = history_first_after(&thread->history, level_ns);
    struct past *const past = past_create(thread->history.count - first);
    for (uint32_t i = 0; i < past->entry_count; i++)
        past->entries[i] = thread->history.entries[first + i];

    past->path = path_share(thread->path);
    past->level_ns = level_ns;
    past->met_group_ns = thread->met_group_ns;
    return past;
}

/* The latest time before the arrival at which the two threads are known to have been level: when
 * one ended a wait of the other, or both were in one collective. */
static uint64_t find_level(const struct thread_work *waiter, const struct arrival *partner)
{
    const struct past *const past = partner->past;
    const uint64_t level_ns = later_before(past->level_ns, waiter->met_job_ns, partner->time);
    if (waiter->met_group_ns != past->met_group_ns)
        return level_ns;
    return later_before(level_ns, past->met_group_ns, partner->time);
}

/* The two ranks count as one, which sets the waiter's own code against the partner's, and against
 * what either has already waited for the other. */
static struct excess *find_excess(struct causes *causes, const struct history_entry *entry,
                                  uint32_t own_rank, uint32_t partner_rank)
{
    const bool is_of_pair = entry->rank == own_rank || entry->rank == partner_rank;
    for (size_t i = 0; i < causes->excess_count; i++) {
        struct excess *const excess = &causes->excesses[i];
        if (excess->code != entry->code)
            continue;

        const bool also_of_pair = excess->rank == own_rank || excess->rank == partner_rank;
        if (excess->rank == entry->rank || (is_of_pair && also_of_pair))
            return excess;
    }
    return NULL;
}

/* Takes the waiter's time from the partner's. */
static void compare_histories(struct causes *causes, uint32_t row, const struct arrival *partner,
                              uint64_t since)
{
    const uint32_t own_rank = causes->model->rows[row].rank;
    const uint32_t partner_rank = causes->model->rows[partner->row].rank;

    const struct history past = {.entries = partner->past->entries,
                                 .count = partner->past->entry_count};
    for (uint32_t i = history_first_after(&past, since); i < past.count; i++) {
        const struct history_entry *const entry = &past.entries[i];
        struct excess *excess = find_excess(causes, entry, own_rank, partner_rank);
        if (!excess) {
            excess = &causes->excesses[causes->excess_count++];
            *excess = (struct excess){.rank = entry->rank, .code = entry->code};
        }

        excess->ns += history_entry_ns_within(entry, since, partner->time);
        if (entry->rank == partner_rank)
            excess->rank = partner_rank;
    }

    const struct history *const history = &causes->threads[row].history;
    for (uint32_t i = history_first_after(history, since); i < history->count; i++) {
        const struct history_entry *const entry = &history->entries[i];
        struct excess *const excess = find_excess(causes, entry, own_rank, partner_rank);
        if (excess)
            excess->ns -= history_entry_ns_within(entry, since, partner->time);
    }
}

/* Leaves at least one excess, and gives their sum. */
static double keep_large_excesses(struct causes *causes, uint32_t partner_rank)
{
    double largest = 0;
    for (size_t i = 0; i < causes->excess_count; i++)
        largest = MAX(largest, causes->excesses[i].ns);

    if (largest <= 0) {
        causes->excesses[0] = (struct excess){.ns = 1, .rank = partner_rank, .code = NONE};
        causes->excess_count = 1;
        return 1;
    }

    size_t kept = 0;
    double sum = 0;
    for (size_t i = 0; i < causes->excess_count; i++) {
        if (causes->excesses[i].ns * NOISE_RATIO < largest)
            continue;

        sum += causes->excesses[i].ns;
        causes->excesses[kept++] = causes->excesses[i];
    }
    causes->excess_count = kept;
    return sum;
}

void causes_wait(struct causes *causes, uint32_t row, struct stretch stretch,
                 const struct arrival *partner, uint64_t now)
{
    struct thread_work *const thread = &causes->threads[row];
    const uint32_t partner_rank = causes->model->rows[partner->row].rank;
    causes->excess_count = 0;
    if (partner->past)
        compare_histories(causes, row, partner, find_level(thread, partner));
    const double scale = (double)stretch.ns / keep_large_excesses(causes, partner_rank);

    /* The last cause gets what rounding leaves, so that the delays add up to the waits. */
    uint64_t left_ns = stretch.ns;
    for (size_t i = 0; i < causes->excess_count; i++) {
        const struct excess *const cause = &causes->excesses[i];
        const bool is_last = i + 1 == causes->excess_count;
        const uint64_t share = is_last ? left_ns : MIN((uint64_t)(cause->ns * scale), left_ns);
        if (!share)
            continue;
        left_ns -= share;

        const struct bounded_sum delay = {.owner = cause->rank,
                                          .detail = cause->code,
                                          .amount = share,
                                          .extra = cause->rank == partner_rank ? share : 0};
        delays_add(causes->delays, now, delay);

        const struct history_entry entry = {.since = stretch.since,
                                            .until = stretch.until,
                                            .ns = share,
                                            .rank = cause->rank,
                                            .code = cause->code};
        history_add(&thread->history, &entry, causes->history_capacity);
    }
    history_seal(&thread->history);

    path_release(thread->path);
    thread->path = partner->past ? path_share(partner->past->path) : NULL;
}

void causes_meet(struct causes *causes, uint32_t row, uint64_t time, uint32_t group,
                 bool of_whole_job)
{
    struct thread_work *const thread = &causes->threads[row];
    history_seal(&thread->history);
    thread->met_group_ns = time;
    thread->met_group = group;
    if (!of_whole_job)
        return;

    thread->history.needed_since = time;
    thread->met_job_ns = time;
}

void causes_prefetch(const struct causes *causes, uint32_t later_row, uint32_t sooner_row)
{
    __builtin_prefetch(&causes->threads[later_row].history);
    __builtin_prefetch(&causes->threads[later_row].path);
    __builtin_prefetch(&causes->model->rows[later_row].rank);

    const struct thread_work *const thread = &causes->threads[sooner_row];
    if (!thread->path || !thread->history.entries)
        return;

    const uint32_t first = thread->history.count - MIN(thread->history.count, RECENT_ENTRIES - 1);
    prefetch_bytes(&thread->history.entries[first], RECENT_ENTRIES * sizeof(struct history_entry));
    prefetch_bytes(thread->path, sizeof *thread->path + RECENT_ENTRIES * sizeof(struct path_part));
}

double causes_total_ns(const struct causes *causes, uint32_t code)
{
    return (double)causes->total_ns[code];
}

struct path *causes_path(const struct causes *causes, uint32_t row)
{
    return causes->threads[row].path;
}

void causes_pack(const struct causes *causes, struct parcel *parcel)
{
    SPARSE_PUT(parcel, causes->total_ns, causes->code_count);
}

static void add_total(void *sum, const void *more)
{
    __int128 addend;
    memcpy(&addend, more, sizeof addend);
    *(__int128 *)sum += addend;
}

void causes_join(struct causes *causes, struct parcel *parcel)
{
    SPARSE_ADD(parcel, causes->total_ns, add_total);
}
