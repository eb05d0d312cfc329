/* The report is the same for any number of workers, on a made-up job that gives every pass work. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/analysis.h"
#include "tests/tools/unit.h"

enum { NODES = 4, FUNCTIONS = 5, STEP_NS = 1000000, LEVEL_TYPE = TYPE_FIRST_LEVEL };
enum { SOLVE, SEND, BARRIER, POLL };

/* A node counts reads, writes and two kinds of energy. All threads share their counters. */
enum { NODE_COUNTERS = 4, THREAD_COUNTERS = 3 };

struct job {
    uint32_t ranks, steps;
    bool scatters; /* it only sends, and to another rank in each step */
    struct event *events;
    size_t event_count;
    struct tables *tables;
};

static void add_counter(struct model *model, const char *name, const char *unit,
                        struct counter counter)
{
    counter.name = xstrdup(name);
    counter.unit = xstrdup(unit);
    counter.channel = xstrdup("imc0");
    *APPEND(model->counters, model->counter_count) = counter;
}

static void add_counters(struct model *model)
{
    for (uint32_t node = 0; node < NODES; node++) {
        struct counter counter = {
            .node = node, .row = (uint32_t)model->row_count, .scale = 64, .period_ns = STEP_NS};
        struct row *const row = model_add_row(model, 2, node + 1, 1, node);
        row->of_counters = true;
        row->name = xprintf("n%u counters", node);

        counter.kind = COUNTER_READ;
        add_counter(model, "skx_unc_imc0::RD", "B", counter);
        counter.kind = COUNTER_WRITE;
        add_counter(model, "skx_unc_imc0::WR", "B", counter);
        counter.scale = 1.1e-6;
        counter.kind = COUNTER_PACKAGE_ENERGY;
        add_counter(model, "package", "J", counter);
        counter.kind = COUNTER_OTHER;
        add_counter(model, "blade", "J", counter);
    }

    static const char *const names[THREAD_COUNTERS] = {"cycles", "instructions", "cache-misses"};
    for (size_t i = 0; i < THREAD_COUNTERS; i++)
        add_counter(model, names[i], "", (struct counter){.kind = COUNTER_THREAD, .scale = 1});
}

/* Location and stack N are in function N, which the one before has called. The last is MPI's. */
static void add_code(struct model *model)
{
    struct code_table *const code = code_table_create();
    model->code = code;

    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        const struct code_function function = {
            .name = code_table_text(code, name),
            .object = code_table_text(code, i + 1 < FUNCTIONS ? "program" : "libmpi.so")};
        code_table_function(code, function);
        code_table_location(code,
                            (struct code_location){i, code_table_text(code, "f.c"), i + 1, NONE});
        code_table_stack(code, (struct stack_frame){.location = i, .caller = i ? i - 1 : NONE});
    }
}

/* The ranks go round the nodes, so that no worker's rows are adjacent. */
static struct model *describe(const struct job *job, const struct workers *workers)
{
    struct model *const model = xcalloc(1, sizeof *model);
    model->duration_ns = (uint64_t)job->steps * STEP_NS;
    add_code(model);

    for (uint32_t i = 0; i < NODES; i++) {
        const char name[] = {'n', (char)('0' + i), '\0'};
        model_node(model, name);
        model->nodes[i].socket_count = 1;
        model->nodes[i].worker = workers_owner(workers, i, NODES);
        model->nodes[i].core = (struct node_core_events){{1000, 1000, 6400}, "fills", "writes"};
    }

    for (uint32_t rank = 0; rank < job->ranks; rank++) {
        struct row *const row = model_add_row(model, 1, rank + 1, 1, rank % NODES);
        row->name = xprintf("rank %u", rank);
        row->cut_short = rank % 3 == 1;
        row->last_ns = model->duration_ns - STEP_NS / 2;
        *APPEND(model->sampled_threads, model->sampled_thread_count) = (struct sampled_thread){
            .node = row->node, .row = rank, .rank = rank, .program = "program"};
    }

    add_counters(model);
    model_region(model, REGION_USER, "solve");
    model_region(model, REGION_MPI, "MPI_Send");
    model_region(model, REGION_MPI, "MPI_Barrier");
    model_region(model, REGION_MPI, "MPI_Test");
    *APPEND(model->labels, model->label_count) =
        (struct label){.type = LEVEL_TYPE, .text = xstrdup("temperature")};
    return model;
}

static uint64_t luck(const struct job *job, uint64_t below)
{
    return hash_mix(job->event_count, below) % below;
}

static void put(struct job *job, struct event event)
{
    *APPEND(job->events, job->event_count) = event;
}

/* Of a thread whose counters take turns. */
static void put_sample(struct job *job, uint32_t row, uint32_t counter, uint64_t since,
                       uint64_t time, uint64_t count)
{
    const struct reading reading = {count + luck(job, count), READING_PARTIAL,
                                    READING_WHOLE_PPM - 1 - (uint32_t)luck(job, 999)};
    const struct estimate estimate = {.missed = (float)luck(job, 1000) / 7, .fills_interval = true};
    put(job,
        (struct event){time, row, EVENT_SAMPLE, .sample = {since, reading, counter, estimate}});
}

static void put_counters(struct job *job, uint32_t node, uint64_t start)
{
    const uint32_t row = job->ranks + node;
    for (uint32_t i = 0; i < NODE_COUNTERS; i++) {
        const struct reading reading = reading_whole(30000 + luck(job, 30000));
        put(job, (struct event){start + STEP_NS, row, EVENT_SAMPLE,
                                .sample = {start, reading, node * NODE_COUNTERS + i}});
    }

    put(job,
        (struct event){start, row, EVENT_VALUE, .value = {(int64_t)luck(job, 90), LEVEL_TYPE}});
    put(job,
        (struct event){start, NONE, EVENT_PROFILED, .profiled = {start + STEP_NS, 0, node, 1}});
}

static void put_code(struct job *job, uint32_t rank, enum event_kind kind, uint64_t time,
                     uint32_t location)
{
    put(job, (struct event){time, rank, kind,
                            .code = {.period_ns = STEP_NS,
                                     .weight = 1,
                                     .thread = rank,
                                     .location = location,
                                     .stack = location,
                                     .event = (enum core_event)luck(job, CORE_EVENTS),
                                     .amount = 1000 + luck(job, 1000)}});
}

static void put_call(struct job *job, uint32_t rank, uint32_t region, enum state state,
                     uint64_t since, uint64_t until)
{
    put(job, (struct event){since, rank, EVENT_STATE, .state = {until, state}});
    put(job, (struct event){since, rank, EVENT_ENTER, .region = region});
    put(job, (struct event){until, rank, EVENT_LEAVE, .region = region});
}

static void put_message(struct job *job, uint32_t rank, uint32_t to, uint64_t time)
{
    put(job, (struct event){time, rank, EVENT_MESSAGE,
                            .message = {.sent = time + 100,
                                        .posted = time,
                                        .received = time + 200 + luck(job, 9000),
                                        .bytes = luck(job, 100000),
                                        .to = to % job->ranks}});
}

static void put_step(struct job *job, uint32_t rank, uint64_t start)
{
    const uint64_t sends = start + STEP_NS / 2 + luck(job, STEP_NS / 4);
    const uint64_t waits = sends + 1000;

    put(job,
        (struct event){start + 1, rank, EVENT_TALLY, .tally = {3, 700, 100, 400, 0.43F, POLL}});
    for (uint32_t i = 0; i < THREAD_COUNTERS; i++)
        put_sample(job, rank, NODES * NODE_COUNTERS + i, start, sends, i < 2 ? 700000 : 900);
    put_call(job, rank, SOLVE, STATE_RUNNING, start, sends);
    put_call(job, rank, SEND, STATE_SEND, sends, waits);
    put_message(job, rank, rank + 1, sends);
    put_call(job, rank, BARRIER, STATE_SYNCHRONIZATION, waits, start + STEP_NS);

    put_code(job, rank, EVENT_ADDRESS, start + 1000, (uint32_t)luck(job, FUNCTIONS));
    put_code(job, rank, EVENT_CORE, start + 2000, (uint32_t)luck(job, FUNCTIONS));
    put_code(job, rank, EVENT_STACK, waits + 1, FUNCTIONS - 1);
}

/* In an instant the counters come first, then the threads by row, and then the profile. */
static uint64_t place_in_instant(const struct job *job, const struct event *event)
{
    if (event_is_of_profile(event))
        return NONE;
    return event->row >= job->ranks ? 0 : event->row + 1;
}

static int compare_events(const void *left, const void *right, void *job)
{
    const struct event *const a = *(const struct event *const *)left;
    const struct event *const b = *(const struct event *const *)right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (place_in_instant(job, a) != place_in_instant(job, b))
        return place_in_instant(job, a) < place_in_instant(job, b) ? -1 : 1;
    return a < b ? -1 : 1;
}

static void sort_events(struct job *job)
{
    const struct event **const order = xcalloc(job->event_count, sizeof(struct event *));
    for (size_t i = 0; i < job->event_count; i++)
        order[i] = &job->events[i];
    qsort_r(order, job->event_count, sizeof(struct event *), compare_events, job);

    struct event *const sorted = xcalloc(job->event_count, sizeof *sorted);
    for (size_t i = 0; i < job->event_count; i++)
        sorted[i] = *order[i];
    free(order);
    free(job->events);
    job->events = sorted;
}

static void make_events(struct job *job)
{
    for (uint32_t step = 0; step < job->steps; step++) {
        const uint64_t start = (uint64_t)step * STEP_NS;
        for (uint32_t node = 0; node < NODES; node++)
            put_counters(job, node, start);

        for (uint32_t rank = 0; rank < job->ranks; rank++) {
            if (job->scatters)
                put_message(job, rank, rank + step + 1, start);
            else
                put_step(job, rank, start);
        }
    }
    sort_events(job);
}

struct reader {
    struct source source;
    const struct job *job;
    size_t next;
};

static int read_events(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    struct reader *const reader = (struct reader *)source;
    (void)error;

    *count = MIN(capacity, reader->job->event_count - reader->next);
    memcpy(events, reader->job->events + reader->next, *count * sizeof *events);
    reader->next += *count;
    return 0;
}

static int rewind_events(struct source *source, const struct scope *scope, struct error *error)
{
    (void)scope;
    (void)error;
    ((struct reader *)source)->next = 0;
    return 0;
}

static void close_events(struct source *source)
{
    (void)source;
}

static int analyse(const struct workers *workers, void *context)
{
    struct job *const job = context;
    struct reader reader = {{read_events, rewind_events, close_events}, .job = job};
    struct timeline *const timeline = timeline_create(describe(job, workers), &reader.source);

    struct curve_point points[] = {{1, 80}, {9, 250}};
    const struct curves curves = {
        .of = {{.read_percent = 50, .points = points, .count = 2, .max_latency_ns = 250}},
        .count = 1};
    const struct pass_options options = {.curves = &curves,
                                         .target_curves = &curves,
                                         .with_plots = true,
                                         .slice_events = 3000,
                                         .workers = workers};

    struct error error = {""};
    struct analysis *const analysis = analysis_create(timeline_model(timeline), &options);
    const int result = analysis_run(analysis, timeline, &error);
    if (result == 0 && workers->rank == 0)
        job->tables = analysis_tables(analysis);

    analysis_destroy(analysis);
    timeline_close(timeline);
    return result;
}

static struct tables *tables_on(struct job *job, uint32_t workers)
{
    assert_int_equal(workers_run_threads(workers, analyse, job), 0);
    return job->tables;
}

/* Every bit of a number counts, although the report prints fewer. */
static void assert_same_cell(const struct table_row *row, const struct table_row *other,
                             size_t column)
{
    json_t *const value = table_cell_json(&row->cells[column]);
    json_t *const other_value = table_cell_json(&other->cells[column]);
    if (!json_equal(value, other_value))
        fail_msg("%s.%s differs", row->table->name, row->table->columns[column].key);

    json_decref(value);
    json_decref(other_value);
}

static void assert_same_on(struct job *job, uint32_t workers, const struct tables *expected)
{
    struct tables *const tables = tables_on(job, workers);
    assert_true(json_equal(tables->plots, expected->plots));

    for (size_t i = 0; i < tables->count; i++) {
        const struct table *const table = &tables->all[i];
        if (table->row_count != expected->all[i].row_count)
            fail_msg("%s has other rows", table->name);

        for (size_t row = 0; row < table->row_count; row++)
            for (size_t column = 0; column < table->column_count; column++)
                assert_same_cell(table->rows[row], expected->all[i].rows[row], column);
    }
    tables_destroy(tables);
}

static void assert_every_pass_had_work(const struct tables *tables)
{
    static const char *const figures[][2] = {{"counters", "estimated_percent"},
                                             {"sockets", "mean_stress"},
                                             {"channels", "limit_gbs"},
                                             {"regions", "stddev_seconds"},
                                             {"regions", "thread_gbs_high"},
                                             {"functions", "exclusive_package_joules"},
                                             {"call_sites", "seconds"},
                                             {"region_counters", "counted_seconds"},
                                             {"region_energy", "joules"},
                                             {"levels", "mean"},
                                             {"computation", "cycles_seconds"},
                                             {"verdict", "socket_threads"},
                                             {"prediction", "covered_percent"},
                                             {"region_efficiency", "seconds"},
                                             {"cut_short", "line"},
                                             {"messages", "bytes"},
                                             {"waits", "seconds"},
                                             {"payload", "off_node_bytes"},
                                             {"core_events", "estimated_read_bytes_high"}};

    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (!(table_sum(tables_find(tables, figures[i][0]), figures[i][1]) > 0))
            fail_msg("there is no %s.%s", figures[i][0], figures[i][1]);

    assert_true(json_array_size(json_object_get(tables->plots, "spots")) > 0);
    assert_true(json_array_size(json_object_get(tables->plots, "flame")) > 0);
}

TEST(test_every_figure_is_the_same_for_any_number_of_workers)
{
    struct job job = {.ranks = 12, .steps = 400};
    make_events(&job);
    struct tables *const alone = tables_on(&job, 1);
    assert_every_pass_had_work(alone);

    assert_same_on(&job, 2, alone);
    assert_same_on(&job, 3, alone);
    assert_same_on(&job, 11, alone);
    tables_destroy(alone);
    free(job.events);
}

TEST(test_the_same_pairs_of_ranks_are_given_up_on_any_number_of_workers)
{
    struct job job = {.ranks = 600, .steps = 450, .scatters = true};
    make_events(&job);
    struct tables *const alone = tables_on(&job, 1);

    const struct table *const pairs = tables_find(alone, "messages");
    assert_true(pairs->row_count < (size_t)job.ranks * job.steps);
    assert_true(table_sum(pairs, "count") == job.ranks * job.steps);

    assert_same_on(&job, 3, alone);
    tables_destroy(alone);
    free(job.events);
}

TEST(test_a_fixed_sum_keeps_small_and_large_addends_and_says_when_it_is_unknown)
{
    struct fixed_sum sum = {0}, other = {0};
    fixed_sum_add(&sum, 0x1p70);
    fixed_sum_add(&sum, 0.25);
    fixed_sum_add(&other, -0x1p70);
    fixed_sum_add(&other, -1);
    fixed_sum_join(&sum, other);
    assert_true(fixed_sum_value(sum) == -0.75);

    fixed_sum_add(&other, INFINITY);
    fixed_sum_join(&sum, other);
    fixed_sum_join(&sum, other);
    assert_true(isnan(fixed_sum_value(sum)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_figure_is_the_same_for_any_number_of_workers),
        cmocka_unit_test(test_the_same_pairs_of_ranks_are_given_up_on_any_number_of_workers),
        cmocka_unit_test(
            test_a_fixed_sum_keeps_small_and_large_addends_and_says_when_it_is_unknown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
