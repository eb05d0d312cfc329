/* How each thread spent its time, and POP's efficiencies of the run and of each marked region.
 * analysis/efficiency/ works them out. A thread's id is its row in the model. */
#include <math.h>
#include <stdlib.h>

#include "analysis/efficiency/findings.h"

/* clang-format off */
#define FACTOR_COLUMNS \
    {"parallel", UNIT_PERCENT}, {"load_balance", UNIT_PERCENT}, {"communication", UNIT_PERCENT}, \
    {"seconds", UNIT_SECONDS}, {"mpi_parallel", UNIT_PERCENT}, {"openmp_parallel", UNIT_PERCENT}, \
    {"mpi_load_balance", UNIT_PERCENT}, {"mpi_communication", UNIT_PERCENT}, \
    {"threads", UNIT_COUNT}, {"io", UNIT_PERCENT}, {"serial", UNIT_PERCENT}, \
    {"openmp_locks", UNIT_PERCENT}, {"unknown_reason", UNIT_TEXT}
/* clang-format on */

static const struct table_definition efficiency_table = {
    .name = "efficiency",
    .position = 20,
    .shape = TABLE_ONE_ROW,
    .columns = {FACTOR_COLUMNS, {"start_up", UNIT_PERCENT}, {"hidden", UNIT_PERCENT}},
};

static const struct table_definition region_efficiency_table = {
    .name = "region_efficiency",
    .position = 115,
    .columns = {{"name", UNIT_TEXT}, FACTOR_COLUMNS},
};

static const struct table_definition threads_table = {
    .name = "threads",
    .position = 120,
    .columns = {{"name", UNIT_TEXT},
                {"rank", UNIT_COUNT},
                {"thread", UNIT_COUNT},
                {"node", UNIT_TEXT},
                {"socket", UNIT_COUNT},
                {"useful_seconds", UNIT_SECONDS},
                {"mpi_seconds", UNIT_SECONDS}},
};

static const struct table_definition later_thread_columns = {
    .name = "threads", .position = 139, .columns = {{"openmp_wait_seconds", UNIT_SECONDS}}};

static bool has_efficiency(const struct table_row *row)
{
    return table_has(row, "parallel");
}

static const struct view region_view = {
    .title = "Efficiency by region",
    .table = "region_efficiency",
    .position = 175,
    .shows = has_efficiency,
    .highest_first = "seconds",
    .legend = "Time is that of the thread that was in the region the longest.",
    .columns = {{.key = "name", .heading = "region"},
                {.key = "seconds", .heading = "time"},
                {.key = "parallel", .heading = "parallel"},
                {.key = "load_balance", .heading = "balance"},
                {.key = "communication", .heading = "comm."},
                {.key = "mpi_parallel", .heading = "MPI"},
                {.key = "openmp_parallel", .heading = "OpenMP"}},
};

static void *create(const struct pass_input *input)
{
    return accounts_create(input);
}

static void add_thread(struct tables *tables, const struct accounts *accounts, uint32_t index)
{
    const struct row *const thread = &accounts->model->rows[index];
    struct table_row *const row = tables_add_row(tables, "threads", index);
    table_put_text(row, "name", thread->name);
    table_put_count(row, "rank", thread->rank);
    table_put_count(row, "thread", thread->thread - 1);
    table_put_text(row, "node", accounts->model->nodes[thread->node].name);
    table_put_index(row, "socket", accounts->tracked[index].socket);

    const struct thread_account *const account = &accounts->threads[index];
    table_put_seconds(row, "mpi_seconds", account->called_mpi_ns);
    if (accounts->tracked[index].has_states) {
        table_put_seconds(row, "useful_seconds", times_useful_ns(&account->total));
        table_put_seconds(row, "openmp_wait_seconds", account->total.openmp_ns);
    }
}

static void put_factors(struct table_row *row, const struct factors *factors)
{
    table_put_number(row, "parallel", factors->parallel);
    table_put_number(row, "load_balance", factors->load_balance);
    table_put_number(row, "communication", factors->communication);
    table_put_number(row, "seconds", factors->thread_count ? factors->seconds : NAN);

    table_put_number(row, "mpi_parallel", factors->mpi_parallel);
    table_put_number(row, "openmp_parallel", 100 * (factors->parallel / factors->mpi_parallel));
    table_put_number(row, "mpi_load_balance", factors->mpi_load_balance);
    table_put_number(row, "mpi_communication", factors->mpi_communication);

    table_put_count(row, "threads", factors->thread_count);
    table_put_number(row, "io", factors->io);
    table_put_number(row, "serial", factors->serial);
    table_put_number(row, "openmp_locks", factors->openmp_locks);
    table_put_text(row, "unknown_reason", factors->obstacle.reason);
}

/* The shares of the ranks' time that the efficiencies leave out. */
static void put_left_out(struct table_row *row, const struct accounts *accounts,
                         const struct jobs *jobs)
{
    double all_ns = 0, start_up_ns = 0, hidden_ns = 0;

    for (size_t i = 0; i < accounts->rank_count; i++) {
        if (jobs->of_rank[i] == NONE)
            continue;

        const struct job_window *const window = &jobs->windows[jobs->of_rank[i]];
        const double ns = (double)window->last_ns - (double)window->first_ns;
        const double window_ns = (double)window->end_ns - (double)window->begin_ns;
        all_ns += ns;
        start_up_ns += ns - window_ns + (double)accounts->ranks[i].counted_start_up_ns;
        hidden_ns += (double)accounts->ranks[i].hidden_ns;
    }

    table_put_number(row, "start_up", 100 * start_up_ns / all_ns);
    table_put_number(row, "hidden", 100 * hidden_ns / all_ns);
}

static void warn_of_untraced_threads(struct tables *tables, const struct accounts *accounts)
{
    double all_ns = 0, untraced_ns = 0;
    for (size_t row = 0; row < accounts->model->row_count; row++) {
        all_ns += (double)accounts->threads[row].in_window.elapsed_ns;
        untraced_ns += (double)accounts->threads[row].untraced_ns;
    }

    const double percent = 100 * untraced_ns / all_ns;
    if (percent > 1)
        tables_add_sentence(
            tables, "warnings",
            "%.0f %% of the threads' time was not traced, and does not count as useful", percent);
}

static void add_regions(struct tables *tables, const struct accounts *accounts,
                        const struct jobs *jobs, const struct factors *of_run)
{
    struct factors *const factors = factors_of_regions(accounts, jobs, of_run);

    for (uint32_t i = 0; i < accounts->model->region_count; i++) {
        if (!factors[i].thread_count)
            continue;

        struct table_row *const row = tables_add_row(tables, "region_efficiency", i);
        table_put_text(row, "name", accounts->model->regions[i].name);
        put_factors(row, &factors[i]);
    }
    free(factors);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct accounts *const accounts = state;
    for (uint32_t i = 0; i < input->model->row_count; i++)
        if (input->threads[i].was_active || input->model->rows[i].cut_short)
            add_thread(tables, accounts, i);

    struct jobs jobs = jobs_find(accounts);
    const struct factors factors = factors_of_run(accounts, &jobs);
    struct table_row *const row = tables_add_row(tables, "efficiency", 0);
    put_factors(row, &factors);
    put_left_out(row, accounts, &jobs);

    add_regions(tables, accounts, &jobs, &factors);
    efficiency_add_findings(tables, &factors);
    warn_of_untraced_threads(tables, accounts);
    jobs_free(&jobs);
}

const struct pass threads_pass = {
    .tables = {&efficiency_table, &region_efficiency_table, &threads_table, &later_thread_columns},
    .views = {&region_view},
    .create = create,
    .destroy = accounts_destroy,
    .take = {[EVENT_STATE] = accounts_take_state,
             [EVENT_ENTER] = accounts_take_entry,
             [EVENT_LEAVE] = accounts_take_exit,
             [EVENT_TALLY] = accounts_take_tally,
             [EVENT_ADDRESS] = accounts_take_address,
             [EVENT_VALUE] = accounts_take_value},
    .take_span = accounts_take_span,
    .prefetch = accounts_prefetch,
    .pack = accounts_pack,
    .join = accounts_join,
    .fill = fill,
};
