/* The threads' own counters in each region, and the ratios that follow from them. */
#include <math.h>
#include <stdlib.h>

#include "analysis/pass.h"
#include "analysis/presets.h"

static const struct table_definition region_columns = {
    .name = "regions",
    .position = 103,
    .columns = {{"ipc", UNIT_NUMBER}, {"flop_per_byte", UNIT_NUMBER}}};

static const struct table_definition flop_rate_column = {
    .name = "regions", .position = 406, .columns = {{"thread_gflops", UNIT_NUMBER}}};

static const struct table_definition region_counters_table = {
    .name = "region_counters",
    .position = 110,
    .columns = {{"region", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"counter", UNIT_TEXT},
                {"count", UNIT_COUNT},
                {"counted_seconds", UNIT_SECONDS}},
};

static bool has_ratios(const struct table_row *row)
{
    return table_has(row, "ipc") || table_has(row, "flop_per_byte") ||
           table_has(row, "attained_percent");
}

static const struct view intensity_view = {
    .title = "Intensity by region",
    .table = "regions",
    .position = 180,
    .shows = has_ratios,
    .columns = {{.key = "name", .heading = "region", .marked_unless = "resolved"},
                {.key = "ipc", .heading = "instructions/cycle"},
                {.key = "flop_per_byte", .heading = "FLOP/byte"},
                {.key = "attained_percent", .heading = "attained %"}},
};

struct count {
    uint128 count;
    double ns; /* for which the counter counted */
};

struct count_sum {
    uint128 count;
    struct fixed_sum ns;
};

struct thread_counters {
    const struct model *model;
    const struct thread *threads;
    uint32_t *counters; /* those of threads */
    size_t counter_count;
    struct map slot_of_counter;
    struct count_sum **counts; /* by region and slot; NULL for a region in which none was read */
    size_t region_count;
};

static void *create(const struct pass_input *input)
{
    struct thread_counters *const pass = xcalloc(1, sizeof *pass);
    pass->model = input->model;
    pass->threads = input->threads;
    pass->region_count = input->model->region_count + PSEUDO_REGIONS;
    pass->counts = xcalloc(pass->region_count, sizeof(struct count_sum *));

    for (uint32_t i = 0; i < input->model->counter_count; i++) {
        if (input->model->counters[i].kind != COUNTER_THREAD)
            continue;

        index_put(&pass->slot_of_counter, i, pass->counter_count);
        *APPEND(pass->counters, pass->counter_count) = i;
    }
    return pass;
}

static void destroy(void *state)
{
    struct thread_counters *const pass = state;
    for (size_t i = 0; i < pass->region_count; i++)
        free(pass->counts[i]);
    map_clear(&pass->slot_of_counter);
    free(pass->counts);
    free(pass->counters);
    free(pass);
}

static struct count_sum *counts_of(struct thread_counters *pass, uint32_t region)
{
    if (!pass->counts[region])
        pass->counts[region] = xcalloc(pass->counter_count, sizeof(struct count_sum));
    return pass->counts[region];
}

static void add_count(struct thread_counters *pass, uint32_t region, uint32_t slot,
                      struct count more)
{
    struct count_sum *const sum = &counts_of(pass, region)[slot];
    sum->count += more.count;
    fixed_sum_add(&sum->ns, more.ns);
}

/* A thread's counters are read just before it enters or leaves a region. */
static void take_sample(void *state, const struct event *event)
{
    struct thread_counters *const pass = state;
    const struct reading *const reading = &event->sample.reading;
    const uint32_t slot = index_find(&pass->slot_of_counter, event->sample.counter);
    if (slot == NONE || !reading_has_count(reading))
        return;

    const struct thread *const thread = &pass->threads[event->row];
    const double ns = (double)(event->time - event->sample.since);
    const struct count count = {.count = reading->count, .ns = reading_counted_share(reading) * ns};
    if (!thread->depth)
        add_count(pass, pseudo_region(pass->model, PSEUDO_OUTSIDE), slot, count);
    for (uint32_t i = thread_distinct_frames(thread); i != NONE; i = thread->frames[i].outer)
        if (thread->frames[i].entered <= event->sample.since)
            add_count(pass, thread->frames[i].region, slot, count);
}

static void add_sum(void *total, const void *addend)
{
    struct count_sum *const sum = total;
    const struct count_sum *const more = addend;
    sum->count += more->count;
    fixed_sum_join(&sum->ns, more->ns);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct thread_counters *const pass = state;
    for (uint32_t region = 0; region < pass->region_count; region++) {
        if (!pass->counts[region])
            continue;

        sparse_put_key(parcel, region);
        SPARSE_PUT(parcel, pass->counts[region], pass->counter_count);
    }
    sparse_put_key(parcel, NONE);
}

static void join(void *state, struct parcel *parcel)
{
    struct thread_counters *const pass = state;
    for (uint32_t region; sparse_take_key(parcel, &region);)
        SPARSE_ADD(parcel, counts_of(pass, region), add_sum);
}

/* The count of a preset: that of its first counter which was read, or the sum of its terms. */
static struct count find_count(const struct thread_counters *pass, const struct count *counts,
                               enum preset preset)
{
    double sum = 0;
    double least_ns = INFINITY;
    for (size_t slot = 0; slot < pass->counter_count; slot++) {
        const char *const name = pass->model->counters[pass->counters[slot]].name;
        const double factor = preset_factor(preset, name);
        if (factor == 0)
            continue;

        if (preset_is_term(name)) {
            sum += factor * (double)counts[slot].count;
            least_ns = fmin(least_ns, counts[slot].ns);
        } else if (counts[slot].ns > 0) {
            return counts[slot];
        }
    }

    const bool is_plausible =
        isfinite(least_ns) && sum >= 0 && sum < (double)UINT64_MAX * UINT32_MAX;
    return is_plausible ? (struct count){.count = (uint128)sum, .ns = least_ns} : (struct count){0};
}

/* Multiplexed counters have counted different work, and are not scaled up to make a ratio. */
static bool cover_same_time(double ns, double other_ns)
{
    return ns > 0 && fabs(ns - other_ns) <= 0.01 * fmax(ns, other_ns);
}

static void put_ratios(struct table_row *row, const struct thread_counters *pass,
                       const struct count *counts)
{
    const struct count instructions = find_count(pass, counts, PRESET_INSTRUCTIONS);
    const struct count cycles = find_count(pass, counts, PRESET_CYCLES);
    if (cover_same_time(instructions.ns, cycles.ns))
        table_put_number(row, "ipc", (double)instructions.count / (double)cycles.count);

    const struct count doubles = find_count(pass, counts, PRESET_DOUBLE_FLOP);
    const struct count singles = find_count(pass, counts, PRESET_SINGLE_FLOP);
    struct count flop = {.count = doubles.count + singles.count,
                         .ns = fmax(doubles.ns, singles.ns)};
    if (flop.ns == 0)
        flop = find_count(pass, counts, PRESET_FLOP);
    if (cover_same_time(flop.ns, table_number(row, "seconds") * 1e9)) {
        table_put_number(row, "flop_per_byte", (double)flop.count / table_number(row, "bytes"));
        table_put_number(row, "thread_gflops", (double)flop.count / flop.ns);
    }
}

static void add_counts(struct tables *tables, const struct table_row *region,
                       const struct thread_counters *pass, const struct count *counts)
{
    for (size_t slot = 0; slot < pass->counter_count; slot++) {
        if (counts[slot].ns == 0)
            continue;

        struct table_row *const row = tables_add_row(tables, "region_counters", NONE);
        table_put_text(row, "region", table_text(region, "name"));
        table_put_text(row, "kind", table_text(region, "kind"));
        table_put_text(row, "counter", pass->model->counters[pass->counters[slot]].name);
        table_put_count(row, "count", counts[slot].count);
        table_put_number(row, "counted_seconds", counts[slot].ns / 1e9);
    }
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)input;
    const struct thread_counters *const pass = state;
    const struct table *const regions = tables_find(tables, "regions");
    struct count *const counts = xcalloc(pass->counter_count, sizeof *counts);

    for (size_t i = 0; i < regions->row_count; i++) {
        const struct count_sum *const sums = pass->counts[regions->rows[i]->id];
        if (!sums)
            continue;

        for (size_t slot = 0; slot < pass->counter_count; slot++)
            counts[slot] = (struct count){sums[slot].count, fixed_sum_value(sums[slot].ns)};
        put_ratios(regions->rows[i], pass, counts);
        add_counts(tables, regions->rows[i], pass, counts);
    }
    free(counts);
}

const struct pass thread_counters_pass = {
    .tables = {&region_columns, &flop_rate_column, &region_counters_table},
    .views = {&intensity_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_SAMPLE] = take_sample},
    .pack = pack,
    .join = join,
    .fill = fill,
};
