/* Attributes each socket's bytes and joules to the regions that its threads were in. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/attribution/attributor.h"
#include "analysis/attribution/nestings.h"
#include "analysis/attribution/shares.h"
#include "common/quantity.h"

/* A region is resolved if its mean call lasts so many periods. */
#define RESOLVING_PERIODS 2

static const struct table_definition run_columns = {
    .name = "run", .position = 11, .columns = {{"period_seconds", UNIT_SECONDS}}};

static const struct table_definition socket_columns = {
    .name = "sockets", .position = 71, .columns = {AMOUNT_COLUMNS("idle_")}};

static const struct table_definition region_columns = {
    .name = "regions",
    .position = 101,
    .columns = {AMOUNT_COLUMNS(""),
                AMOUNT_COLUMNS("exclusive_"),
                {"resolved", UNIT_FLAG},
                {"socket_gbs", UNIT_GBS}},
};

static const struct table_definition range_columns = {
    .name = "regions", .position = 109, .columns = {SHARE_RANGE_COLUMNS}};

static const struct table_definition load_columns = {
    .name = "regions", .position = 405, .columns = {SHARE_LOAD_COLUMNS}};

static bool has_amounts(const struct table_row *row)
{
    return table_has(row, "bytes") || table_has(row, "hbm_bytes") ||
           table_has(row, "package_joules");
}

static const struct view regions_view = {
    .title = "Traffic and energy by region",
    .table = "regions",
    .position = 160,
    .shows = has_amounts,
    .highest_first = "bytes",
    .legend = "Figures are estimates, and include nested regions. The own share of the traffic "
              "does not, and has its range in brackets. GB/s is the whole socket's, while the "
              "region runs. A ~ marks a region "
              "whose calls are shorter than two sampling periods. An MPI function's bytes are "
              "memory traffic too, and not its payload.",
    .columns = {{.key = "name", .heading = "region", .marked_unless = "resolved"},
                {.key = "calls", .heading = "calls", .page_only = true},
                {.key = "seconds", .heading = "time"},
                {.key = "bytes", .heading = "DRAM bytes"},
                {.key = "read_bytes", .heading = "read", .page_only = true},
                {.key = "write_bytes", .heading = "written", .page_only = true},
                {.key = "exclusive_bytes", .heading = "own DRAM bytes", .page_only = true},
                {.key = "exclusive_bytes_low", .heading = "own %", .text = share_range_text},
                {.key = "hbm_bytes", .heading = "HBM"},
                {.key = "socket_gbs", .heading = "GB/s"},
                {.key = "package_joules", .heading = "package J"},
                {.key = "dram_joules", .heading = "DRAM J"}},
};

struct charged_thread {
    struct socket_range sockets; /* that its time counts on */
    uint64_t charged_until;
    uint32_t last_region;
};

struct results {
    const struct nestings *nestings;
    struct share *shares; /* for each region and pseudo-region */
    struct amounts *idle; /* for each socket */
    uint32_t idle_region;
    uint64_t stopped_ns; /* the longest stop of the job */
};

struct attribution {
    struct pass_input input;
    struct boundaries *boundaries;
    struct attributor *attributor;
    struct nestings *nestings;
    struct charged_thread *threads;
    uint64_t *charged_until; /* for each socket of a node without threads */
    bool *waits;             /* for each region and pseudo-region */
    size_t share_count;
    struct results results;
};

static void take_portion(void *state, uint32_t socket, const struct portion *portion)
{
    const struct results *const results = state;
    if (portion->code == NONE) {
        results->idle[socket].of[portion->which] += portion->amount;
        share_take(&results->shares[results->idle_region], portion);
        return;
    }

    share_take(&results->shares[portion->code], portion);
    for (uint32_t around = portion->context; around != NONE;) {
        const struct nesting nesting = nestings_get(results->nestings, around);
        if (nesting.region != portion->code)
            share_take_nested(&results->shares[nesting.region], portion);
        around = nesting.outer;
    }
}

static struct results results_create(const struct attribution *attribution)
{
    const size_t socket_count = attribution->input.layout->socket_count;
    return (struct results){.nestings = attribution->nestings,
                            .shares = xcalloc(attribution->share_count, sizeof(struct share)),
                            .idle = xcalloc(socket_count, sizeof(struct amounts)),
                            .idle_region = pseudo_region(attribution->input.model, PSEUDO_IDLE)};
}

static void results_free(struct results *results)
{
    free(results->shares);
    free(results->idle);
}

/* Adds all that the attribution has, as if its run ended now. */
static void results_add(struct results *results, const struct attribution *attribution)
{
    for (size_t i = 0; i < attribution->share_count; i++)
        share_add(&results->shares[i], &attribution->results.shares[i]);
    results->stopped_ns = MAX(results->stopped_ns, attribution->results.stopped_ns);

    for (uint32_t socket = 0; socket < attribution->input.layout->socket_count; socket++) {
        amounts_add(&results->idle[socket], &attribution->results.idle[socket]);
        attributor_preview(attribution->attributor, socket, attribution->boundaries,
                           &(struct portion_taker){take_portion, results});
    }
}

static void place_thread(struct attribution *attribution, uint32_t row)
{
    const struct pass_input *const input = &attribution->input;
    attribution->threads[row].sockets = layout_thread_sockets(
        input->layout, input->model->rows[row].node, input->threads[row].socket);
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    if (!layout_has_amounts(input->layout))
        return NULL;

    struct attribution *const attribution = xcalloc(1, sizeof *attribution);
    attribution->input = *input;
    attribution->share_count = model->region_count + PSEUDO_REGIONS;
    attribution->nestings = nestings_create(input);
    attribution->results = results_create(attribution);

    attribution->waits = xcalloc(attribution->share_count, sizeof *attribution->waits);
    attribution->waits[pseudo_region(model, PSEUDO_POLLING)] = true;

    attribution->boundaries = boundaries_create(model, input->layout);
    attribution->attributor = attributor_create(
        &(struct attributor_settings){.socket_count = input->layout->socket_count,
                                      .sockets = input->layout->sockets,
                                      .waits = attribution->waits,
                                      .taker = {take_portion, &attribution->results}});

    attribution->charged_until =
        xcalloc(input->layout->socket_count, sizeof *attribution->charged_until);
    attribution->threads = xcalloc(model->row_count, sizeof *attribution->threads);
    for (uint32_t row = 0; row < model->row_count; row++)
        if (pass_has_node(input, model->rows[row].node))
            place_thread(attribution, row);
    return attribution;
}

static void destroy(void *state)
{
    struct attribution *const attribution = state;
    attributor_destroy(attribution->attributor);
    boundaries_destroy(attribution->boundaries);
    nestings_destroy(attribution->nestings);
    results_free(&attribution->results);
    free(attribution->threads);
    free(attribution->charged_until);
    free(attribution->waits);
    free(attribution);
}

/* Adds what earlier intervals have not yet taken of the span. */
static void charge_thread(struct attribution *attribution, const struct span *span)
{
    struct charged_thread *const charged = &attribution->threads[span->row];
    const uint64_t begin = MAX(span->since, charged->charged_until);
    if (span->until <= begin)
        return;

    const struct thread *const thread = span->thread;
    const bool is_top = thread->depth && thread_top(thread)->region == span->region;
    const uint32_t depth_around = is_top ? thread->depth - 1 : thread->depth;
    const struct presence_sum presence = {
        .code = span->region,
        .context = nestings_find(attribution->nestings, span->row, depth_around),
        .ns = (double)(span->until - begin),
        .switches = span->region != charged->last_region};

    charged->charged_until = span->until;
    charged->last_region = span->region;
    for (uint32_t socket = charged->sockets.first; socket < charged->sockets.end; socket++)
        presences_add(attributor_presences(attribution->attributor, socket), &presence);
}

static void take_span(void *state, const struct span *span)
{
    struct attribution *const attribution = state;
    const struct socket_range sockets = attribution->threads[span->row].sockets;

    charge_thread(attribution, span);
    if (sockets.first < sockets.end)
        boundaries_see_job(attribution->boundaries, sockets.first, span->until);
}

static void take_entry(void *state, const struct event *event)
{
    const struct attribution *const attribution = state;
    const struct region *const region = &attribution->input.model->regions[event->region];

    attribution->waits[event->region] = region->kind == REGION_MPI;
    nestings_enter(attribution->nestings, event->row);
}

static void take_place(void *state, const struct event *event)
{
    place_thread(state, event->row);
}

/* Brings the time of the socket's threads up to the interval's end. */
static void charge_socket(struct attribution *attribution, const struct counted *counted)
{
    const struct layout *const layout = attribution->input.layout;
    const struct layout_node *const node = &layout->nodes[layout->sockets[counted->socket].node];

    /* A command without MPI, OpenMP or regions has no traced thread, but it runs all the time. */
    if (!node->thread_count && attribution->input.model->command) {
        const struct presence_sum command = {
            .code = pseudo_region(attribution->input.model, PSEUDO_OUTSIDE),
            .context = NONE,
            .ns = (double)(counted->until - attribution->charged_until[counted->socket])};
        presences_add(attributor_presences(attribution->attributor, counted->socket), &command);
        attribution->charged_until[counted->socket] = counted->until;
    }

    for (size_t i = 0; i < node->thread_count; i++) {
        const uint32_t row = node->threads[i];
        const struct thread *const thread = &attribution->input.threads[row];
        const struct socket_range sockets = attribution->threads[row].sockets;
        if (counted->socket < sockets.first || counted->socket >= sockets.end)
            continue;

        struct span span;
        if (thread_span(thread, row, attribution->input.model, counted->until, &span))
            charge_thread(attribution, &span);
    }
}

static void take_sample(void *state, const struct event *event)
{
    struct attribution *const attribution = state;
    struct counted counted;
    if (!boundaries_take(attribution->boundaries, event, &counted))
        return;

    if (counted.stopped)
        attribution->results.stopped_ns =
            MAX(attribution->results.stopped_ns, counted.until - counted.since);
    charge_socket(attribution, &counted);
    attributor_end_interval(attribution->attributor, &counted);
}

static void prefetch(const void *state, uint32_t later_row, uint32_t sooner_row)
{
    const struct attribution *const attribution = state;
    (void)sooner_row;
    __builtin_prefetch(&attribution->threads[later_row]);
    nestings_prefetch(attribution->nestings, later_row);
}

static void finish(void *state)
{
    const struct attribution *const attribution = state;
    attributor_finish(attribution->attributor, attribution->boundaries);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct attribution *const attribution = state;
    const struct results *const results = &attribution->results;

    PARCEL_PUT(parcel, results->stopped_ns);
    SPARSE_PUT(parcel, results->shares, attribution->share_count);
    SPARSE_PUT(parcel, results->idle, attribution->input.layout->socket_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct attribution *const attribution = state;
    struct results *const results = &attribution->results;

    uint64_t stopped_ns;
    PARCEL_TAKE(parcel, stopped_ns);
    results->stopped_ns = MAX(results->stopped_ns, stopped_ns);

    SPARSE_ADD(parcel, results->shares, share_add);
    SPARSE_COPY(parcel, results->idle);
}

/* Gives the longest period of the socket's counters, or NAN. */
static double put_socket(struct tables *tables, const struct layout *layout, uint32_t socket,
                         const struct amounts *idle)
{
    struct measured measured = {0};
    double period_seconds = NAN;

    for (size_t i = 0; i < layout->sockets[socket].counter_count; i++) {
        const uint32_t counter = layout->sockets[socket].counters[i];
        const struct table_row *const row = tables_row(tables, "counters", counter);
        measured.of[layout->counters[counter].amount] |= table_has(row, "count");
        period_seconds = fmax(period_seconds, table_number(row, "period_seconds"));
    }

    amounts_put(tables_row(tables, "sockets", socket), "idle_", idle, &measured);
    return period_seconds;
}

/* For a pseudo-region that has bytes or joules, and in which no traced thread spent time. */
static void add_timeless_row(struct tables *tables, uint32_t region, const char *name,
                             const char *kind)
{
    struct table_row *const row = tables_add_row(tables, "regions", region);
    table_put_text(row, "name", name);
    table_put_text(row, "kind", kind);
    table_put_count(row, "calls", 0);
    table_put_count(row, "counted_only_calls", 0);
    table_put_seconds(row, "seconds", 0);
    table_put_seconds(row, "exclusive_seconds", 0);
}

/* A thread whose socket is unknown counts on all of its node's. NAN without threads. */
static double mean_sockets_a_thread(const struct pass_input *input)
{
    double sockets = 0, threads = 0;
    for (uint32_t row = 0; row < input->model->row_count; row++) {
        const uint32_t node = input->model->rows[row].node;
        const struct socket_range range =
            layout_thread_sockets(input->layout, node, input->threads[row].socket);
        if (!input->threads[row].was_active)
            continue;

        threads += range.end > range.first;
        for (uint32_t socket = range.first; socket < range.end; socket++)
            sockets +=
                input->layout->sockets[socket].number != NONE || range.end == range.first + 1;
    }
    return sockets / threads;
}

static void put_region(struct table_row *row, const struct share *share, double period_seconds,
                       double sockets_a_thread)
{
    struct amounts inclusive = share->exclusive;
    amounts_add(&inclusive, &share->nested);

    amounts_put(row, "", &inclusive, &share->measured);
    share_put(row, share);
    share_put_load(row, share, 0, sockets_a_thread);

    const double periods = table_number(row, "mean_seconds") / period_seconds;
    if (!isnan(periods))
        table_put_flag(row, "resolved", periods >= RESOLVING_PERIODS);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct attribution *const attribution = state;
    struct results results = results_create(attribution);
    results_add(&results, attribution);
    shares_narrow(results.shares, attribution->share_count);

    double period_seconds = NAN;
    for (uint32_t i = 0; i < input->layout->socket_count; i++)
        period_seconds =
            fmax(period_seconds, put_socket(tables, input->layout, i, &results.idle[i]));
    table_put_number(tables_row(tables, "run", 0), "period_seconds", period_seconds);

    const uint32_t outside = pseudo_region(input->model, PSEUDO_OUTSIDE);
    if (measured_any(&results.shares[outside].measured) && !tables_row(tables, "regions", outside))
        add_timeless_row(tables, outside, "(outside regions)", "outside");
    if (!isnan(period_seconds))
        add_timeless_row(tables, results.idle_region, "(idle)", "idle");

    const struct table *const regions = tables_find(tables, "regions");
    const double sockets_a_thread = mean_sockets_a_thread(input);
    for (size_t i = 0; i < regions->row_count; i++)
        put_region(regions->rows[i], &results.shares[regions->rows[i]->id], period_seconds,
                   sockets_a_thread);

    if (results.stopped_ns)
        tables_add_sentence(
            tables, "warnings",
            "the job seems to have been stopped or suspended, for up to %s at a time: "
            "what flowed meanwhile counts as idle",
            duration_text(results.stopped_ns).text);
    results_free(&results);
}

const struct pass region_attribution_pass = {
    .tables = {&run_columns, &socket_columns, &region_columns, &range_columns, &load_columns},
    .views = {&regions_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_ENTER] = take_entry, [EVENT_PLACE] = take_place, [EVENT_SAMPLE] = take_sample},
    .take_span = take_span,
    .prefetch = prefetch,
    .finish = finish,
    .pack = pack,
    .join = join,
    .fill = fill,
};
