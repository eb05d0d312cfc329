/* The calls and the time of each region, summed over threads. A row's id is its region or
 * pseudo-region. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/pass.h"

static const struct table_definition regions_table = {
    .name = "regions",
    .position = 100,
    .columns = {{"name", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"calls", UNIT_COUNT},
                {"counted_only_calls", UNIT_COUNT},
                {"seconds", UNIT_SECONDS},
                {"min_seconds", UNIT_SECONDS},
                {"max_seconds", UNIT_SECONDS},
                {"mean_seconds", UNIT_SECONDS},
                {"stddev_seconds", UNIT_SECONDS},
                {"exclusive_seconds", UNIT_SECONDS}},
};

static const struct table_definition source_columns = {
    .name = "regions", .position = 114, .columns = {{"file", UNIT_TEXT}, {"line", UNIT_COUNT}}};

static const struct table_definition percent_column = {
    .name = "regions", .position = 550, .columns = {{"percent", UNIT_PERCENT}}};

static bool has_time(const struct table_row *row)
{
    return !table_is(row, "kind", "idle");
}

/* Such as "solve._omp_fn.0 (solver.c:12)". */
static char *name_with_source(const struct table_row *row)
{
    if (!table_has(row, "line"))
        return xstrdup(table_text(row, "name"));

    return xprintf("%s (%s:%.0f)", table_text(row, "name"), basename(table_text(row, "file")),
                   table_number(row, "line"));
}

static const struct view time_view = {
    .title = "Time by region",
    .table = "regions",
    .position = 170,
    .shows = has_time,
    .legend = "Times are summed over threads, and include nested regions.",
    .columns = {{.key = "name", .heading = "region", .text = name_with_source},
                {.key = "calls", .heading = "calls"},
                {.key = "seconds", .heading = "time"},
                {.key = "percent", .heading = "%"},
                {.key = "exclusive_seconds", .heading = "own time", .page_only = true},
                {.key = "min_seconds", .heading = "min"},
                {.key = "mean_seconds", .heading = "mean"},
                {.key = "max_seconds", .heading = "max"},
                {.key = "stddev_seconds", .heading = "std dev", .page_only = true}},
};

struct calls {
    uint64_t count;
    uint64_t counted_only; /* of those, the calls that the trace counts and does not show */
    uint64_t least_ns, most_ns;
    bool lost_squares;    /* the trace does not have all of them */
    uint128 squares;      /* the sum of the squared durations */
    uint128 ns;           /* of all calls */
    uint128 outermost_ns; /* the same without calls inside a call of the same region */
};

struct region_sums {
    struct calls calls;
    uint128 exclusive_ns; /* as entries and exits show it */
    __int128_t moved_ns;  /* what calls that are not shown add to that */
    uint128 recursive_ns; /* of such calls, that `outermost_ns` has twice */
};

struct regions {
    const struct model *model;
    const struct thread *threads;
    size_t count;
    struct region_sums sums[];
};

static void *create(const struct pass_input *input)
{
    const size_t count = input->model->region_count + PSEUDO_REGIONS;
    struct regions *const regions = xcalloc(1, sizeof *regions + count * sizeof *regions->sums);
    regions->model = input->model;
    regions->threads = input->threads;
    regions->count = count;
    return regions;
}

static inline void add_calls(struct calls *sum, const struct calls *more)
{
    if (!more->count)
        return;

    sum->least_ns = sum->count ? MIN(sum->least_ns, more->least_ns) : more->least_ns;
    sum->most_ns = MAX(sum->most_ns, more->most_ns);
    sum->count += more->count;
    sum->counted_only += more->counted_only;
    sum->lost_squares |= more->lost_squares;
    sum->squares += more->squares;
    sum->ns += more->ns;
    sum->outermost_ns += more->outermost_ns;
}

static void take_span(void *state, const struct span *span)
{
    struct regions *const regions = state;
    regions->sums[span->region].exclusive_ns += span->until - span->since;
}

static void take_exit(void *state, const struct event *event)
{
    struct regions *const regions = state;
    const struct frame *const frame = thread_top(&regions->threads[event->row]);
    const uint64_t ns = event->time - frame->entered;

    const struct calls call = {.count = 1,
                               .least_ns = ns,
                               .most_ns = ns,
                               .squares = (uint128)ns * ns,
                               .ns = ns,
                               .outermost_ns = frame->recursive ? 0 : ns};
    add_calls(&regions->sums[frame->region].calls, &call);
}

/* A device has no spans, so its own time follows from its calls. */
static void take_device_exit(void *state, const struct event *event)
{
    struct regions *const regions = state;
    const struct thread *const device = &regions->threads[event->row];
    const struct frame *const frame = thread_top(device);

    take_exit(state, event);
    regions->sums[frame->region].moved_ns += event->time - frame->entered;
    if (device->depth > 1)
        regions->sums[frame[-1].region].moved_ns -= event->time - frame->entered;
}

static void take_tally(void *state, const struct event *event)
{
    struct regions *const regions = state;
    const uint64_t ns = event->tally.ns;
    const double squares = (double)event->tally.squares * (double)ns * (double)ns;
    const bool has_squares = squares > 0 && squares < 0x1p127;

    const struct calls tallied = {.count = event->tally.calls,
                                  .counted_only = event->tally.calls,
                                  .least_ns = event->tally.least_ns,
                                  .most_ns = event->tally.most_ns,
                                  .lost_squares = ns && !has_squares,
                                  .squares = has_squares ? (uint128)rint(squares) : 0,
                                  .ns = ns,
                                  .outermost_ns = ns};
    add_calls(&regions->sums[event->tally.region].calls, &tallied);
}

static void take_own_time(void *state, const struct event *event)
{
    struct regions *const regions = state;
    uint32_t region = event->own_time.region;
    if (region == NONE)
        region = pseudo_region(regions->model, PSEUDO_POLLING);

    regions->sums[region].moved_ns += event->own_time.ns;
    regions->sums[region].recursive_ns += event->own_time.recursive_ns;
    regions->sums[pseudo_region(regions->model, PSEUDO_OUTSIDE)].moved_ns -= event->own_time.ns;
}

static void add_sums(void *sum, const void *addend)
{
    struct region_sums *const sums = sum;
    const struct region_sums *const more = addend;

    add_calls(&sums->calls, &more->calls);
    sums->exclusive_ns += more->exclusive_ns;
    sums->moved_ns += more->moved_ns;
    sums->recursive_ns += more->recursive_ns;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct regions *const regions = state;
    SPARSE_PUT(parcel, regions->sums, regions->count);
}

static void join(void *state, struct parcel *parcel)
{
    struct regions *const regions = state;
    SPARSE_ADD(parcel, regions->sums, add_sums);
}

/* Calls that are not shown are reported some time after they ended, so a part of a run may have
 * their correction without their time. */
static uint128 own_ns(const struct region_sums *sums)
{
    const __int128_t ns = (__int128_t)sums->exclusive_ns + sums->moved_ns;
    return ns > 0 ? (uint128)ns : 0;
}

static uint128 whole_ns(const struct region_sums *sums)
{
    if (!sums->calls.count)
        return own_ns(sums);
    return sums->calls.outermost_ns - MIN(sums->recursive_ns, sums->calls.outermost_ns);
}

static void put_name(struct table_row *row, const struct model *model, uint32_t region)
{
    static const char *const kinds[] = {
        [REGION_MPI] = "mpi", [REGION_USER] = "user", [REGION_OPENMP] = "openmp"};

    if (region < model->region_count) {
        table_put_text(row, "name", model->regions[region].name);
        table_put_text(row, "kind", kinds[model->regions[region].kind]);
        table_put_text(row, "file", model->regions[region].file);
        if (model->regions[region].file)
            table_put_count(row, "line", model->regions[region].line);
    } else {
        const bool polling = region == pseudo_region(model, PSEUDO_POLLING);
        table_put_text(row, "name", polling ? "(polling)" : "(outside regions)");
        table_put_text(row, "kind", polling ? "polling" : "outside");
    }
}

static void put_times(struct table_row *row, const struct region_sums *sums)
{
    const struct calls *const all = &sums->calls;
    table_put_count(row, "calls", all->count);
    table_put_count(row, "counted_only_calls", all->counted_only);
    table_put_seconds(row, "seconds", whole_ns(sums));
    table_put_seconds(row, "exclusive_seconds", own_ns(sums));
    if (!all->count)
        return;

    const double mean_ns = (double)all->ns / (double)all->count;
    table_put_number(row, "mean_seconds", mean_ns / 1e9);
    if (all->lost_squares)
        return;

    const double variance = (double)all->squares / (double)all->count - mean_ns * mean_ns;
    table_put_seconds(row, "min_seconds", all->least_ns);
    table_put_seconds(row, "max_seconds", all->most_ns);
    table_put_number(row, "stddev_seconds", sqrt(fmax(variance, 0)) / 1e9);
}

struct timed_region {
    uint128 ns;
    uint32_t region;
};

static int compare_longest_first(const void *left, const void *right)
{
    const struct timed_region *const a = left;
    const struct timed_region *const b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return a->region < b->region ? -1 : 1;
}

/* The share of all threads' time that each region has, with those nested in it. */
static void put_shares(struct tables *tables)
{
    const struct table *const regions = tables_find(tables, "regions");
    const double all_seconds = table_sum(regions, "exclusive_seconds");
    for (size_t i = 0; i < regions->row_count; i++)
        table_put_number(regions->rows[i], "percent",
                         100 * table_number(regions->rows[i], "seconds") / all_seconds);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct regions *const regions = state;
    struct timed_region *const order = xcalloc(regions->count, sizeof *order);
    size_t count = 0;
    for (uint32_t i = 0; i < regions->count; i++) {
        const struct region_sums *const sums = &regions->sums[i];
        if (sums->calls.count || sums->exclusive_ns)
            order[count++] =
                (struct timed_region){.ns = MAX(whole_ns(sums), own_ns(sums)), .region = i};
    }
    qsort(order, count, sizeof *order, compare_longest_first);

    for (size_t i = 0; i < count; i++) {
        struct table_row *const row = tables_add_row(tables, "regions", order[i].region);
        put_name(row, input->model, order[i].region);
        put_times(row, &regions->sums[order[i].region]);
    }
    free(order);
    put_shares(tables);
}

const struct pass regions_pass = {
    .tables = {&regions_table, &source_columns, &percent_column},
    .views = {&time_view},
    .create = create,
    .destroy = free,
    .take =
        {[EVENT_LEAVE] = take_exit, [EVENT_TALLY] = take_tally, [EVENT_OWN_TIME] = take_own_time},
    .take_span = take_span,
    .take_device_exit = take_device_exit,
    .pack = pack,
    .join = join,
    .fill = fill,
};
