/* Each counter's total and peak, and how well it was read. A row's id is its counter. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/pass.h"
#include "analysis/quality.h"

static const struct table_definition counters_table = {
    .name = "counters",
    .position = 90,
    .columns = {{"node", UNIT_TEXT},
                {"socket", UNIT_COUNT},
                {"channel", UNIT_TEXT},
                {"name", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"status", UNIT_KEYWORD},
                {"count", UNIT_COUNT},
                {"total", UNIT_NUMBER},
                {"unit", UNIT_TEXT},
                {"mean_per_second", UNIT_NUMBER},
                {"peak_per_second", UNIT_NUMBER},
                {"coverage_percent", UNIT_PERCENT},
                {"good_samples", UNIT_COUNT},
                {"multiplexed_samples", UNIT_COUNT},
                {"not_counted_samples", UNIT_COUNT},
                {"failed_samples", UNIT_COUNT},
                {"invalid_samples", UNIT_COUNT},
                {"late_samples", UNIT_COUNT},
                {"period_seconds", UNIT_SECONDS},
                {"longest_interval_seconds", UNIT_SECONDS},
                {"caveat", UNIT_TEXT}},
};

static const struct table_definition estimate_columns = {
    .name = "counters",
    .position = 91,
    .columns = {{"estimated_percent", UNIT_PERCENT},
                {"total_low", UNIT_NUMBER},
                {"total_high", UNIT_NUMBER}},
};

static const struct table_definition gauge_column = {
    .name = "counters", .position = 503, .columns = {{"gauge", UNIT_FLAG}}};

static const char *const sample_keys[READING_STATUSES] = {[READING_OK] = "good_samples",
                                                          [READING_PARTIAL] = "multiplexed_samples",
                                                          [READING_NOT_COUNTED] =
                                                              "not_counted_samples",
                                                          [READING_FAILED] = "failed_samples",
                                                          [READING_INVALID] = "invalid_samples"};

static bool is_other(const struct table_row *row)
{
    return table_is(row, "kind", "other") || table_is(row, "kind", "thread") ||
           table_is(row, "kind", "network_out") || table_is(row, "kind", "network_in");
}

static bool is_flawed(const struct table_row *row)
{
    if (table_is(row, "status", "estimated") && table_number(row, "failed_samples") == 0 &&
        table_number(row, "invalid_samples") == 0)
        return false;

    for (enum reading_status status = 0; status < READING_STATUSES; status++)
        if (status != READING_OK && table_number(row, sample_keys[status]) > 0)
            return true;
    return !table_is(row, "status", "measured");
}

static const struct view other_view = {
    .title = "Other counters",
    .table = "counters",
    .position = 210,
    .shows = is_other,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "name", .heading = "counter"},
                {.key = "total", .heading = "total"},
                {.key = "unit", .heading = "unit"},
                {.key = "mean_per_second", .heading = "a second"},
                {.key = "peak_per_second", .heading = "peak", .page_only = true}},
};

static const struct view flawed_view = {
    .title = "Counters with missing or flawed readings",
    .table = "counters",
    .position = 220,
    .shows = is_flawed,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "name", .heading = "counter"},
                {.key = "coverage_percent", .heading = "cover %"},
                {.key = "multiplexed_samples", .heading = "muxed"},
                {.key = "not_counted_samples", .heading = "not counted"},
                {.key = "failed_samples", .heading = "failed"},
                {.key = "invalid_samples", .heading = "invalid"},
                {.key = "status", .heading = "status", .page_only = true}},
};

struct counter_sums {
    uint128 count;
    uint64_t samples[READING_STATUSES], late_samples;
    bool has_samples;
    uint64_t first_ns, last_ns;
    uint64_t longest_ns;
    uint128 sampled_ns;
    struct fixed_sum counted_ns, estimated_ns;
    struct fixed_sum missed, margin; /* see struct estimate */
    double peak_per_ns;
};

struct counters {
    const struct model *model;
    uint64_t *read_until;    /* for each row: the last reading of a counter of threads */
    uint128 threads_read_ns; /* the time in which threads read any counter */
    struct counter_sums sums[];
};

static void *create(const struct pass_input *input)
{
    const size_t count = input->model->counter_count;
    struct counters *const counters = xcalloc(1, sizeof *counters + count * sizeof *counters->sums);
    counters->model = input->model;
    counters->read_until = xcalloc(input->model->row_count, sizeof *counters->read_until);
    return counters;
}

static void destroy(void *state)
{
    struct counters *const counters = state;
    free(counters->read_until);
    free(counters);
}

/* 0 if it is unknown, or if samples were joined into longer ones. */
static uint64_t configured_period_ns(const struct model *model, uint32_t counter)
{
    return model->reduction.interval_ns ? 0 : model->counters[counter].period_ns;
}

static void extend_times(struct counter_sums *sums, uint64_t first_ns, uint64_t last_ns)
{
    sums->first_ns = sums->has_samples ? MIN(sums->first_ns, first_ns) : first_ns;
    sums->last_ns = MAX(sums->last_ns, last_ns);
    sums->has_samples = true;
}

static void take_sample(void *state, const struct event *event)
{
    struct counters *const counters = state;
    struct counter_sums *const sums = &counters->sums[event->sample.counter];
    const struct reading *const reading = &event->sample.reading;
    const uint64_t ns = event->time - event->sample.since;

    extend_times(sums, event->sample.since, event->time);

    const bool only_starts_counting = !ns && !reading->count;
    if (only_starts_counting)
        return;

    if (counters->model->counters[event->sample.counter].kind == COUNTER_THREAD) {
        uint64_t *const read_until = &counters->read_until[event->row];
        counters->threads_read_ns += event->time - MAX(event->sample.since, *read_until);
        *read_until = event->time;
    }

    const uint64_t period_ns = configured_period_ns(counters->model, event->sample.counter);
    if (period_ns && ns > period_ns + period_ns / 2)
        sums->late_samples++;
    sums->samples[reading->status]++;
    sums->longest_ns = MAX(sums->longest_ns, ns);
    sums->sampled_ns += ns;
    if (!sample_has_value(event))
        return;

    fixed_sum_add(&sums->missed, event->sample.estimate.missed);
    fixed_sum_add(&sums->margin, event->sample.estimate.margin);
    if (event->sample.estimate.fills_interval)
        fixed_sum_add(&sums->estimated_ns, (double)ns * (1 - reading_counted_share(reading)));

    sums->count += reading->count;
    fixed_sum_add(&sums->counted_ns, (double)ns * reading_counted_share(reading));
    if (ns && !model_inflates(counters->model, event->sample.since)) {
        const double per_ns = rate_of_sample(counters->model, event);
        sums->peak_per_ns = MAX(sums->peak_per_ns, per_ns);
    }
}

/* A counter of threads has samples on many nodes. */
static void add_sums(void *sum, const void *addend)
{
    struct counter_sums *const sums = sum;
    const struct counter_sums *const more = addend;

    sums->count += more->count;
    for (enum reading_status status = 0; status < READING_STATUSES; status++)
        sums->samples[status] += more->samples[status];
    sums->late_samples += more->late_samples;
    sums->peak_per_ns = MAX(sums->peak_per_ns, more->peak_per_ns);

    extend_times(sums, more->first_ns, more->last_ns);
    sums->longest_ns = MAX(sums->longest_ns, more->longest_ns);
    sums->sampled_ns += more->sampled_ns;

    fixed_sum_join(&sums->counted_ns, more->counted_ns);
    fixed_sum_join(&sums->estimated_ns, more->estimated_ns);
    fixed_sum_join(&sums->missed, more->missed);
    fixed_sum_join(&sums->margin, more->margin);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct counters *const counters = state;
    PARCEL_PUT(parcel, counters->threads_read_ns);
    SPARSE_PUT(parcel, counters->sums, counters->model->counter_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct counters *const counters = state;
    uint128 threads_read_ns;
    PARCEL_TAKE(parcel, threads_read_ns);

    counters->threads_read_ns += threads_read_ns;
    SPARSE_ADD(parcel, counters->sums, add_sums);
}

/* `part_ns` as a share of the time from the counter's first to its last sample, and of the time
 * that its node's threads ran before and after that. For a counter of threads, which may take turns
 * with others, it is a share of the time in which any was read. */
static double percent_of_time(double part_ns, const struct counters *counters, uint32_t index,
                              const struct activity *nodes)
{
    const struct counter *const counter = &counters->model->counters[index];
    const struct counter_sums *const sums = &counters->sums[index];

    double ns = (double)MAX(sums->sampled_ns, counters->threads_read_ns);
    if (counter->kind != COUNTER_THREAD && sums->has_samples) {
        const struct activity *const node = &nodes[counter->node];
        ns = (double)(MAX(sums->last_ns, node->last_ns) - MIN(sums->first_ns, node->first_ns));
    }
    return ns > 0 ? fmin(100, 100 * part_ns / ns) : 0;
}

/* As configured, else the mean interval, else NAN. */
static double period_ns(const struct counters *counters, uint32_t index)
{
    const uint64_t configured_ns = configured_period_ns(counters->model, index);
    if (configured_ns)
        return (double)configured_ns;

    uint64_t samples = 0;
    for (enum reading_status status = 0; status < READING_STATUSES; status++)
        samples += counters->sums[index].samples[status];
    return (double)counters->sums[index].sampled_ns / (double)samples;
}

static void add_counter(struct tables *tables, const struct counters *counters, uint32_t index,
                        const struct activity *nodes)
{
    const struct model *const model = counters->model;
    const struct counter *const counter = &model->counters[index];
    const struct counter_sums *const sums = &counters->sums[index];
    const bool counted = sums->samples[READING_OK] || sums->samples[READING_PARTIAL];

    struct table_row *const row = tables_add_row(tables, "counters", index);
    table_put_text(row, "name", counter->name);
    table_put_text(row, "kind", counter_kind_names[counter->kind]);
    table_put_text(row, "unit", counter->unit);
    table_put_text(row, "caveat", counter->caveat);
    table_put_flag(row, "gauge", counter->gauge);

    if (counter->kind != COUNTER_THREAD) {
        table_put_text(row, "node", model->nodes[counter->node].name);
        table_put_index(row, "socket", counter->socket);
        table_put_text(row, "channel", counter->channel);
        table_put_number(row, "peak_per_second", counted ? sums->peak_per_ns * 1e9 : NAN);
        table_put_number(row, "period_seconds", period_ns(counters, index) / 1e9);
    }

    if (counted) {
        const double missed = fixed_sum_value(sums->missed);
        const double margin = fixed_sum_value(sums->margin);
        const double total = ((double)sums->count + missed) * counter->scale;
        table_put_count(row, "count", sums->count);
        table_put_number(row, "total", total);
        table_put_number(row, "total_low", total - fmin(margin, missed) * counter->scale);
        table_put_number(row, "total_high", total + margin * counter->scale);
        table_put_number(row, "mean_per_second", total * 1e9 / (double)model->duration_ns);
    }

    for (enum reading_status status = 0; status < READING_STATUSES; status++)
        table_put_count(row, sample_keys[status], sums->samples[status]);
    if (counter->period_ns)
        table_put_count(row, "late_samples", sums->late_samples);
    table_put_seconds(row, "longest_interval_seconds", sums->longest_ns);
    table_put_number(row, "coverage_percent",
                     percent_of_time(fixed_sum_value(sums->counted_ns), counters, index, nodes));
    table_put_number(row, "estimated_percent",
                     percent_of_time(fixed_sum_value(sums->estimated_ns), counters, index, nodes));

    struct quality quality = {0};
    quality_add(&quality, row);
    table_put_text(row, "status", quality_status(&quality));
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    struct activity *const nodes = threads_node_activity(input->threads, input->model);
    for (uint32_t i = 0; i < input->model->counter_count; i++)
        add_counter(tables, state, i, nodes);
    free(nodes);
}

const struct pass counters_pass = {
    .tables = {&counters_table, &gauge_column, &estimate_columns},
    .views = {&other_view, &flawed_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_SAMPLE] = take_sample},
    .pack = pack,
    .join = join,
    .fill = fill,
};
