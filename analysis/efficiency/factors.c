#include "analysis/efficiency/factors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Libraries have threads without a row too. Those matter only above both of these shares of the
 * traced threads' time. */
#define UNSEEN_SHARE_OF_CPU 0.25
#define UNSEEN_SHARE_OF_WALL 0.02

/* The sums over one job's ranks, in ns. */
struct job_sums {
    double elapsed, threads, ranks;
    double useful, most_useful;   /* of threads */
    double outside, most_outside; /* of ranks: outside MPI */
    double file, serial, lock;
    uint32_t busiest_rank;
    bool has_mpi, has_teams;
};

/* One thread's part in what is being rated. */
struct contribution {
    uint32_t job, region, row;
    bool has_team;
    const struct times *times;
};

struct rating {
    const struct accounts *accounts;
    const struct jobs *jobs;
    struct times *slots; /* for the rank that is being added */
};

/* The program's other files cannot be told from computing, so MPI's count as they do. */
static double occupied_ns(const struct times *times)
{
    return (double)(times_useful_ns(times) + times->file_ns);
}

/* `scale` extends a rank's times from what it showed to what its job did. */
static void add_rank(struct job_sums *sums, const struct rating *rating,
                     const struct contribution *list, size_t count, double scale)
{
    const uint32_t rank = rating->accounts->threads[list->row].rank;
    const uint32_t first_row = rating->accounts->ranks[rank].first_row;
    const uint32_t slot_count = rating->jobs->slot_count[rank];
    const bool has_team = list->has_team;

    memset(rating->slots, 0, slot_count * sizeof *rating->slots);
    for (size_t i = 0; i < count; i++)
        times_add(&rating->slots[rating->jobs->slot_of_row[list[i].row]], list[i].times);

    double threads = 0, outside = 0, most_mpi = 0;
    for (const struct times *slot = rating->slots; slot < rating->slots + slot_count; slot++) {
        if (!has_team && !slot->elapsed_ns)
            continue;

        const double useful = scale * occupied_ns(slot);
        threads++;
        sums->useful += useful;
        sums->most_useful = fmax(sums->most_useful, useful);
        sums->file += scale * (double)slot->file_ns;
        sums->lock += scale * (double)slot->lock_ns;
        outside = fmax(outside, useful + scale * (double)(slot->openmp_ns + slot->mpi_ns));
        most_mpi = fmax(most_mpi, scale * (double)slot->mpi_ns);
    }
    outside -= most_mpi;

    if (has_team && list->row == first_row) {
        const struct times *const first = list->times;
        const double counted = (double)(first->counted_ns + first->counted_parallel_ns);
        sums->serial += (threads - 1) * scale * fmax((double)first->serial_ns - counted, 0);
    }

    if (outside > sums->most_outside) {
        sums->most_outside = outside;
        sums->busiest_rank = rating->accounts->model->rows[first_row].rank;
    }
    sums->outside += outside;
    sums->threads += threads;
    sums->ranks++;
    sums->has_mpi |= most_mpi > 0;
    sums->has_teams |= threads > 1;
}

/* The sums over jobs, in ns of thread time. */
struct totals {
    double available, useful, most_useful, outside, most_outside, file, serial, lock;
    double worst_imbalance;
    struct factors factors;
};

static void add_job(struct totals *totals, const struct job_sums *job)
{
    if (job->ranks == 0)
        return;

    const double mean_outside = job->outside / job->ranks;
    totals->available += job->threads * job->elapsed;
    totals->useful += job->useful;
    totals->most_useful += job->threads * job->most_useful;
    totals->outside += job->threads * mean_outside;
    totals->most_outside += job->threads * job->most_outside;
    totals->file += job->file;
    totals->serial += job->serial;
    totals->lock += job->lock;

    struct factors *const factors = &totals->factors;
    factors->seconds += job->elapsed / 1e9;
    factors->thread_count += (uint32_t)job->threads;
    factors->has_mpi |= job->has_mpi;
    factors->has_teams |= job->has_teams;

    const double imbalance = job->threads * (job->most_outside - mean_outside);
    if (imbalance >= totals->worst_imbalance) {
        totals->worst_imbalance = imbalance;
        factors->busiest_rank = job->busiest_rank;
        factors->busiest_seconds = job->most_outside / 1e9;
        factors->mean_seconds = mean_outside / 1e9;
    }
}

static struct factors divide(const struct totals *totals, struct obstacle obstacle)
{
    const double percent = obstacle.reason ? NAN : 100;
    const double mpi_percent = obstacle.spares_mpi ? 100 : percent;
    struct factors factors = totals->factors;

    factors.obstacle = obstacle;
    factors.parallel = percent * totals->useful / totals->available;
    factors.load_balance = percent * totals->useful / totals->most_useful;
    factors.communication = percent * totals->most_useful / totals->available;
    factors.mpi_parallel = mpi_percent * totals->outside / totals->available;
    factors.mpi_load_balance = mpi_percent * totals->outside / totals->most_outside;
    factors.mpi_communication = mpi_percent * totals->most_outside / totals->available;
    factors.io = percent * totals->file / totals->available;
    factors.serial = percent * totals->serial / totals->available;
    factors.openmp_locks = percent * totals->lock / totals->available;
    return factors;
}

/* Waiting that the trace cannot show would count as useful. */
static struct obstacle find_obstacle(const struct accounts *accounts, const struct jobs *jobs)
{
    bool has_workers = false, has_own_threads = false, has_teams = false, has_openmp_waits = false;
    bool has_mpi = false, only_first_call_mpi = true, uses_accelerator = false;
    double traced_ns = 0, sampled_ns = 0, unseen_ns = 0;

    for (uint32_t row = 0; row < accounts->model->row_count; row++) {
        const struct thread_account *const thread = &accounts->threads[row];
        const struct rank_account *const rank = &accounts->ranks[thread->rank];
        if (jobs->of_rank[thread->rank] == NONE || jobs->slot_of_row[row] == NONE)
            continue;

        const bool calls_mpi = thread->called_mpi_ns || thread->total.mpi_ns;
        if (row == rank->first_row) {
            sampled_ns += (double)rank->sampled_ns;
            unseen_ns += (double)rank->unseen_ns;
        } else {
            has_own_threads |= !thread->was_idle && !rank->is_from_extrae;
            only_first_call_mpi &= !calls_mpi;
        }

        traced_ns += (double)thread->in_window.elapsed_ns;
        has_workers |= thread->was_idle;
        has_teams |= rank->has_parallel_regions;
        has_openmp_waits |= thread->total.openmp_ns > 0;
        has_mpi |= calls_mpi;
        uses_accelerator |= rank->uses_accelerator;
    }

    struct obstacle obstacle = {.spares_mpi = has_mpi && only_first_call_mpi};
    if (uses_accelerator)
        obstacle.reason = "the program uses an accelerator, whose work is not rated";
    else if (has_own_threads ||
             unseen_ns > fmax(UNSEEN_SHARE_OF_CPU * sampled_ns, UNSEEN_SHARE_OF_WALL * traced_ns))
        obstacle.reason = "the program has threads of its own, whose waits are not seen";
    else if (!has_workers && !has_teams && !has_openmp_waits && !has_mpi)
        obstacle.reason = "neither MPI calls nor OpenMP teams were seen";
    else if (has_workers && !has_openmp_waits && accounts->model->command)
        obstacle.reason = "the waits of OpenMP's threads were not recorded";
    return obstacle;
}

/* Gives how many threads the rank has contributed. */
static size_t list_rank(const struct rating *rating, const struct rank_account *rank,
                        struct contribution *list)
{
    size_t count = 0;
    for (uint32_t row = rank->first_row; row < rank->first_row + rank->row_count; row++)
        if (rating->jobs->slot_of_row[row] != NONE)
            list[count++] = (struct contribution){
                .row = row, .has_team = true, .times = &rating->accounts->threads[row].in_window};
    return count;
}

struct factors factors_of_run(const struct accounts *accounts, const struct jobs *jobs)
{
    const size_t row_count = accounts->model->row_count;
    const struct rating rating = {accounts, jobs, xcalloc(row_count, sizeof *rating.slots)};
    struct contribution *const list = xcalloc(row_count, sizeof *list);
    struct job_sums *const sums = xcalloc(jobs->count, sizeof *sums);

    for (size_t i = 0; i < accounts->rank_count; i++) {
        const uint32_t job = jobs->of_rank[i];
        if (job == NONE)
            continue;

        const struct rank_account *const rank = &accounts->ranks[i];
        const struct job_window *const window = &jobs->windows[job];
        const double length = (double)window->end_ns - (double)window->begin_ns;
        const double shown = length - (double)(rank->hidden_ns + rank->counted_start_up_ns);
        sums[job].elapsed = length - (double)window->hidden_ns;

        /* One that hid most of what the others showed says too little about that time. */
        if (shown > 0 && 2 * shown >= sums[job].elapsed)
            add_rank(&sums[job], &rating, list, list_rank(&rating, rank, list),
                     sums[job].elapsed / shown);
    }

    struct totals totals = {0};
    for (size_t job = 0; job < jobs->count; job++)
        add_job(&totals, &sums[job]);

    free(sums);
    free(list);
    free(rating.slots);
    return divide(&totals, find_obstacle(accounts, jobs));
}

static int compare_contributions(const void *left, const void *right)
{
    const struct contribution *const a = left;
    const struct contribution *const b = right;
    if (a->region != b->region)
        return a->region < b->region ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

/* In the order of regions, jobs and rows. The caller frees them. */
static struct contribution *list_regions(const struct accounts *accounts, const struct jobs *jobs,
                                         size_t *count)
{
    struct contribution *const list = xcalloc(accounts->region_count, sizeof *list);
    *count = 0;

    for (size_t i = 0; i < accounts->region_count; i++) {
        const struct region_account *const account = &accounts->regions[i];
        const uint32_t job = jobs->of_rank[accounts->threads[account->row].rank];
        if (job != NONE && jobs->slot_of_row[account->row] != NONE &&
            accounts_region_counts(accounts, account))
            list[(*count)++] = (struct contribution){job, account->region, account->row,
                                                     account->has_team, &account->times};
    }

    qsort(list, *count, sizeof *list, compare_contributions);
    return list;
}

/* Takes the contributions of one job to one region, and gives the one after them. */
static const struct contribution *add_job_in_region(struct totals *totals,
                                                    const struct rating *rating,
                                                    const struct contribution *first,
                                                    const struct contribution *end)
{
    const struct thread_account *const threads = rating->accounts->threads;
    const struct contribution *next = first;
    struct job_sums sums = {0};

    while (next < end && next->region == first->region && next->job == first->job) {
        const struct contribution *const of_rank = next;
        while (next < end && next->region == first->region &&
               threads[next->row].rank == threads[of_rank->row].rank) {
            sums.elapsed = fmax(sums.elapsed, (double)next->times->elapsed_ns);
            next++;
        }
        add_rank(&sums, rating, of_rank, (size_t)(next - of_rank), 1);
    }

    sums.elapsed = fmax(sums.elapsed, sums.most_useful);
    add_job(totals, &sums);
    return next;
}

static struct obstacle find_region_obstacle(const struct accounts *accounts, uint32_t region,
                                            const struct factors *of_run)
{
    if (accounts->is_incomplete[region])
        return (struct obstacle){.reason = "there are too many regions and threads"};
    if (accounts->model->reduced && accounts->has_tallies)
        return (struct obstacle){
            .reason = "the trace does not say in which regions its counted calls were"};
    return of_run->obstacle;
}

struct factors *factors_of_regions(const struct accounts *accounts, const struct jobs *jobs,
                                   const struct factors *of_run)
{
    const struct model *const model = accounts->model;
    const struct rating rating = {accounts, jobs, xcalloc(model->row_count, sizeof *rating.slots)};
    struct factors *const factors = xcalloc(model->region_count, sizeof *factors);

    size_t count;
    struct contribution *const list = list_regions(accounts, jobs, &count);
    const struct contribution *const end = list + count;

    for (const struct contribution *next = list; next < end;) {
        const uint32_t region = next->region;
        struct totals totals = {0};
        while (next < end && next->region == region)
            next = add_job_in_region(&totals, &rating, next, end);

        factors[region] = divide(&totals, find_region_obstacle(accounts, region, of_run));
    }

    free(list);
    free(rating.slots);
    return factors;
}
