/* Attributes each socket's bytes and joules to the functions that the profile found its threads in.
 */
#include <math.h>
#include <stdlib.h>

#include "analysis/attribution/attributor.h"
#include "analysis/attribution/shares.h"
#include "analysis/code.h"
#include "analysis/pass.h"
#include "common/clock.h"

/* How far the seconds that a thinned profile leaves out may differ from those that it keeps. */
#define EXTRAPOLATION_DOUBT 0.1

/* A thread that has no sample for longer than this is taken to sleep. */
#define GAP_NS_MAX (25 * NS_PER_MS)

static const struct table_definition function_columns = {
    .name = "functions",
    .position = 97,
    .columns = {AMOUNT_COLUMNS("exclusive_"),
                SHARE_RANGE_COLUMNS,
                {"socket_gbs", UNIT_GBS},
                SHARE_LOAD_COLUMNS},
};

static bool has_amounts(const struct table_row *row)
{
    return table_number(row, "exclusive_bytes") > 0 ||
           table_number(row, "exclusive_hbm_bytes") > 0 ||
           table_number(row, "exclusive_package_joules") > 0;
}

static const struct view traffic_view = {
    .title = "Traffic and energy by function",
    .table = "functions",
    .position = 155,
    .shows = has_amounts,
    .highest_first = "exclusive_bytes",
    .legend = "Figures are estimates, without the functions that are called. The share of the "
              "traffic has its "
              "range in brackets. GB/s is the whole socket's, while the function runs.",
    .columns = {{.key = "name", .heading = "function"},
                {.key = "exclusive_seconds", .heading = "time"},
                {.key = "exclusive_bytes", .heading = "bytes"},
                {.key = "exclusive_bytes_low", .heading = "%", .text = share_range_text},
                {.key = "exclusive_read_bytes", .heading = "read", .page_only = true},
                {.key = "exclusive_write_bytes", .heading = "written", .page_only = true},
                {.key = "exclusive_hbm_bytes", .heading = "HBM"},
                {.key = "socket_gbs", .heading = "GB/s"},
                {.key = "exclusive_package_joules", .heading = "package J"},
                {.key = "exclusive_dram_joules", .heading = "DRAM J"}},
};

/* These are numbered on from the last function. */
enum { REMAINDER_IDLE, REMAINDER_UNPROFILED, REMAINDERS };

/* A node's latest stretches of profile that follow each other without a gap. */
struct coverage {
    uint64_t since, until;
    uint32_t weight, period_ns;
};

struct last_sample {
    uint64_t time;
    uint32_t function;
};

struct results {
    uint32_t function_count;
    size_t count; /* with the remainders */
    struct share *shares;

    /* A long run's profile leaves out whole seconds. What was counted in them is divided as in the
     * seconds around them, each of which stands for its weight less one of them. */
    struct amounts left_out;
    struct share *models;
};

struct attribution {
    struct pass_input input;
    struct boundaries *boundaries;
    struct attributor *attributor;
    struct coverage *coverage;        /* for each node */
    struct last_sample *last_samples; /* for each sampled thread */
    bool *waits;
    struct results results;
};

/* A portion's code is a function, or function_count more for the gaps between its samples. Its
 * context is the weight of the samples. */
static void take_portion(void *state, uint32_t socket, const struct portion *portion)
{
    const struct results *const results = state;
    const size_t index = portion->code == NONE ? results->function_count + REMAINDER_IDLE
                                               : portion->code % results->function_count;
    (void)socket;
    share_take(&results->shares[index], portion);

    const uint32_t repeats =
        portion->context > 1 && portion->context != NONE ? portion->context - 1 : 0;
    if (!repeats)
        return;

    const struct portion repeated = {.which = portion->which,
                                     .amount = portion->amount * repeats,
                                     .low = portion->low * repeats,
                                     .high = portion->high * repeats,
                                     .traffic_ns = portion->traffic_ns * repeats};
    share_take(&results->models[index], &repeated);
}

static struct results results_create(const struct code_table *code)
{
    const size_t count = code->function_count + REMAINDERS;
    return (struct results){.function_count = (uint32_t)code->function_count,
                            .count = count,
                            .shares = xcalloc(count, sizeof(struct share)),
                            .models = xcalloc(count, sizeof(struct share))};
}

static void results_free(struct results *results)
{
    free(results->shares);
    free(results->models);
}

/* Adds all that the attribution has, as if its run ended now. */
static void results_add(struct results *results, const struct attribution *attribution)
{
    amounts_add(&results->left_out, &attribution->results.left_out);
    for (size_t i = 0; i < results->count; i++) {
        share_add(&results->shares[i], &attribution->results.shares[i]);
        share_add(&results->models[i], &attribution->results.models[i]);
    }

    for (uint32_t socket = 0; socket < attribution->input.layout->socket_count; socket++)
        attributor_preview(attribution->attributor, socket, attribution->boundaries,
                           &(struct portion_taker){take_portion, results});
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    if (!model->code || !layout_has_amounts(input->layout))
        return NULL;

    struct attribution *const attribution = xcalloc(1, sizeof *attribution);
    attribution->input = *input;
    attribution->results = results_create(model->code);
    attribution->coverage = xcalloc(model->node_count, sizeof *attribution->coverage);
    attribution->last_samples =
        xcalloc(model->sampled_thread_count, sizeof *attribution->last_samples);

    attribution->waits = xcalloc(2 * model->code->function_count, sizeof *attribution->waits);
    for (size_t i = 0; i < model->code->function_count; i++) {
        const struct code_function *const function = &model->code->functions[i];
        attribution->waits[i] = code_is_of_mpi(function) || code_is_of_openmp(function);
        attribution->waits[model->code->function_count + i] = true;
    }

    attribution->boundaries = boundaries_create(model, input->layout);
    attribution->attributor = attributor_create(
        &(struct attributor_settings){.socket_count = input->layout->socket_count,
                                      .sockets = input->layout->sockets,
                                      .waits = attribution->waits,
                                      .lateness_ns = GAP_NS_MAX,
                                      .taker = {take_portion, &attribution->results}});
    return attribution;
}

static void destroy(void *state)
{
    struct attribution *const attribution = state;
    attributor_destroy(attribution->attributor);
    boundaries_destroy(attribution->boundaries);
    results_free(&attribution->results);
    free(attribution->coverage);
    free(attribution->last_samples);
    free(attribution->waits);
    free(attribution);
}

static void take_stretch(void *state, const struct event *event)
{
    const struct attribution *const attribution = state;
    struct coverage *const coverage = &attribution->coverage[event->profiled.node];

    if (event->time > coverage->until)
        coverage->since = event->time;
    coverage->until = event->profiled.end;
    coverage->weight = event->profiled.weight;
}

static void add_sample(struct attribution *attribution, const struct event *event, uint64_t time,
                       uint32_t code, bool switched)
{
    const uint32_t node = attribution->input.model->sampled_threads[event->code.thread].node;
    const struct socket_range sockets =
        layout_thread_sockets(attribution->input.layout, node, event->code.socket);
    const struct presence_sum presence = {code, event->code.weight, event->code.period_ns,
                                          switched};

    for (uint32_t socket = sockets.first; socket < sockets.end; socket++) {
        attributor_add_sample(attribution->attributor, socket, time, &presence);
        boundaries_see_job(attribution->boundaries, socket, time);
    }
}

/* Between two samples that are far apart, the thread was in the kernel or did not run. Page faults
 * move bytes for a function and a wait does not, so the fit finds a second rate for that time. */
static void fill_gap(struct attribution *attribution, const struct event *event,
                     const struct last_sample *last, uint32_t function)
{
    const uint64_t period = event->code.period_ns;
    const uint64_t middle = last->time + (event->time - last->time) / 2;

    for (uint64_t time = last->time + period; time + period / 2 < event->time; time += period) {
        const uint32_t nearest = time < middle ? last->function : function;
        add_sample(attribution, event, time, attribution->results.function_count + nearest, false);
    }
}

static void take_address(void *state, const struct event *event)
{
    struct attribution *const attribution = state;
    struct last_sample *const last = &attribution->last_samples[event->code.thread];
    const uint32_t function =
        code_outermost(attribution->input.model->code, event->code.location)->function;

    attribution->coverage[event_node(event, attribution->input.model)].period_ns =
        event->code.period_ns;
    if (last->time && event->time - last->time <= GAP_NS_MAX)
        fill_gap(attribution, event, last, function);
    add_sample(attribution, event, event->time, function, function != last->function);
    *last = (struct last_sample){event->time, function};
}

static void take_core_sample(void *state, const struct event *event)
{
    const struct attribution *const attribution = state;
    const struct model *const model = attribution->input.model;
    if (event->code.event != CORE_FILLS)
        return;

    const uint32_t function = code_outermost(model->code, event->code.location)->function;
    const struct socket_range sockets = layout_thread_sockets(
        attribution->input.layout, event_node(event, model), event->code.socket);
    for (uint32_t socket = sockets.first; socket < sockets.end; socket++)
        attributor_add_fill(attribution->attributor, socket, function);
}

/* A profile that is not thinned begins before the job and ends after it, so its edges lack nothing.
 */
static bool is_profiled(const struct coverage *coverage, const struct counted *counted)
{
    if (coverage->weight == 1)
        return counted->since < coverage->until;

    /* At the edges of a burst the samples on one side are missing, which would look like idle time.
     */
    return coverage->weight && counted->since >= coverage->since + coverage->period_ns &&
           counted->until + coverage->period_ns <= coverage->until;
}

static void set_aside(struct attribution *attribution, const struct coverage *coverage,
                      struct counted *counted)
{
    struct results *const results = &attribution->results;
    struct share *const unprofiled =
        &results->shares[results->function_count + REMAINDER_UNPROFILED];

    /* A longer gap means that the profile has ended. The weight can double from one burst to the
     * next. */
    const bool thinned =
        coverage->weight > 1 && counted->since < coverage->until + 2 * NS_PER_S * coverage->weight;

    for (enum amount kind = 0; kind < AMOUNTS; kind++) {
        const double amount = (double)counted->amounts[kind];
        if (thinned)
            results->left_out.of[kind] += counted->amounts[kind];
        else if (counted->measured.of[kind])
            share_take(unprofiled, &(struct portion){.which = kind,
                                                     .amount = counted->amounts[kind],
                                                     .low = amount,
                                                     .high = amount});
    }
    counted->measured = (struct measured){0};
}

static void take_sample(void *state, const struct event *event)
{
    struct attribution *const attribution = state;
    struct counted counted;
    if (!boundaries_take(attribution->boundaries, event, &counted))
        return;

    const struct coverage *const coverage =
        &attribution->coverage[attribution->input.layout->sockets[counted.socket].node];
    if (!counted.stopped && !is_profiled(coverage, &counted))
        set_aside(attribution, coverage, &counted);
    attributor_end_interval(attribution->attributor, &counted);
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

    PARCEL_PUT(parcel, results->left_out);
    SPARSE_PUT(parcel, results->shares, results->count);
    SPARSE_PUT(parcel, results->models, results->count);
}

static void join(void *state, struct parcel *parcel)
{
    struct attribution *const attribution = state;
    struct results *const results = &attribution->results;

    struct amounts left_out;
    PARCEL_TAKE(parcel, left_out);
    amounts_add(&results->left_out, &left_out);

    SPARSE_ADD(parcel, results->shares, share_add);
    SPARSE_ADD(parcel, results->models, share_add);
}

/* Each gets the step in the rounded running sum, so that the shares still add up exactly. */
static void extrapolate(struct results *results, enum amount kind)
{
    const uint128 left_out = results->left_out.of[kind];
    uint128 all = 0, passed = 0, given = 0;
    for (size_t i = 0; i < results->count; i++)
        all += results->models[i].exclusive.of[kind];

    for (size_t i = 0; all && left_out && i < results->count; i++) {
        const struct share *const model = &results->models[i];
        if (!model->measured.of[kind])
            continue;

        const double scale = (double)left_out / (double)all;
        passed += model->exclusive.of[kind];
        const uint128 due =
            passed == all ? left_out : MIN((uint128)((double)passed * scale), left_out);
        share_take(&results->shares[i],
                   &(struct portion){
                       .which = kind,
                       .amount = due - given,
                       .low = (double)model->low.of[kind] * scale * (1 - EXTRAPOLATION_DOUBT),
                       .high = (double)model->high.of[kind] * scale * (1 + EXTRAPOLATION_DOUBT)});
        given = due;
    }

    const double rest = (double)(left_out - given);
    if (rest > 0)
        share_take(&results->shares[results->function_count + REMAINDER_UNPROFILED],
                   &(struct portion){
                       .which = kind, .amount = left_out - given, .low = rest, .high = rest});
}

static void add_remainder(struct tables *tables, uint32_t id, const char *name, const char *kind)
{
    struct table_row *const row = tables_add_row(tables, "functions", id);
    table_put_text(row, "name", name);
    table_put_text(row, "kind", kind);
    table_put_count(row, "exclusive_samples", 0);
    table_put_seconds(row, "exclusive_seconds", 0);
    table_put_number(row, "exclusive_percent", 0);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const uint32_t function_count = (uint32_t)input->model->code->function_count;
    struct results results = results_create(input->model->code);
    results_add(&results, state);
    for (enum amount kind = 0; kind < AMOUNTS; kind++)
        extrapolate(&results, kind);
    shares_narrow(results.shares, results.count);

    const struct share *const idle = &results.shares[function_count + REMAINDER_IDLE];
    if (measured_any(&idle->measured))
        add_remainder(tables, function_count + REMAINDER_IDLE, "(idle)", "idle");
    if (measured_any(&results.shares[function_count + REMAINDER_UNPROFILED].measured))
        add_remainder(tables, function_count + REMAINDER_UNPROFILED, "(not profiled)", "outside");

    const struct table *const functions = tables_find(tables, "functions");
    for (size_t i = 0; i < functions->row_count; i++) {
        struct table_row *const row = functions->rows[i];
        struct share *const share = &results.shares[row->id];

        /* A function without time of its own has no bytes of its own, wherever it ran. */
        if (row->id < function_count && table_number(row, "exclusive_samples") == 0)
            share->measured = idle->measured;
        share_put(row, share);
        share_put_load(row, share, fixed_sum_value(results.models[row->id].traffic_ns), 1);
    }
    results_free(&results);
}

const struct pass function_attribution_pass = {
    .tables = {&function_columns},
    .views = {&traffic_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_PROFILED] = take_stretch,
             [EVENT_CORE] = take_core_sample,
             [EVENT_ADDRESS] = take_address,
             [EVENT_SAMPLE] = take_sample},
    .finish = finish,
    .pack = pack,
    .join = join,
    .fill = fill,
};
