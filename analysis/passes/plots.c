/* The series that the HTML page draws, thinned to a fixed size however large the run.
 * report/page/data.js describes their JSON. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/plot_json.h"
#include "analysis/socket_ceilings.h"

enum { CURVE_STEPS = 150, CURVES_DRAWN = 11 };

/* The members of a plot are sockets, channels or threads. The first four plots show the rates of
 * the kind with the same number. */
enum { PLOT_ACTIVITY = RATE_CHANNEL + 1, PLOTS };

/* Neighbours share a series where there are more members than series. With at most 10 bytes for a
 * number, all these together take less than 3 MB. */
static const struct shape {
    const char *key;
    uint32_t series_max, bins;
    bool with_peaks;
} shapes[PLOTS] = {
    [RATE_SOCKET] = {.key = "bandwidth", .series_max = 8, .bins = 4096, .with_peaks = true},
    [RATE_PACKAGE] = {.key = "package", .series_max = 4, .bins = 4096, .with_peaks = true},
    [RATE_DRAM] = {.key = "dram", .series_max = 4, .bins = 4096, .with_peaks = true},
    [RATE_CHANNEL] = {.key = "channels", .series_max = 48, .bins = 1024, .with_peaks = true},
    [PLOT_ACTIVITY] = {.key = "activity", .series_max = 48, .bins = 1024}};

/* An equal part of the run. */
struct bin {
    struct fixed_sum integral;
    uint64_t ns;
    double peak;
};

struct series {
    uint32_t first_member, last_member;
    struct bin *bins;
};

struct plot {
    struct series *series;
    size_t series_count;
    uint32_t *series_of_member; /* NONE for what is no member */
    uint64_t bin_ns;
};

/* The highest point that fell on a step of a curve, and the time spent on that step. */
struct spot {
    double gbs, latency_ns;
    uint128 ns;
};

struct plots {
    struct pass_input input;
    struct plot plots[PLOTS];
    struct spot spots[CURVES_MAX][CURVE_STEPS + 1];
};

static bool is_member(const struct pass_input *input, size_t kind, uint32_t index)
{
    static const size_t plot_of_amount[AMOUNTS] = {
        [AMOUNT_READ] = RATE_SOCKET, [AMOUNT_WRITE] = RATE_SOCKET,    [AMOUNT_MIXED] = RATE_SOCKET,
        [AMOUNT_HBM] = PLOTS,        [AMOUNT_PACKAGE] = RATE_PACKAGE, [AMOUNT_DRAM] = RATE_DRAM};
    if (kind == PLOT_ACTIVITY)
        return row_is_thread(&input->model->rows[index]);
    if (kind == RATE_CHANNEL)
        return true;

    const struct layout_socket *const socket = &input->layout->sockets[index];
    for (size_t i = 0; i < socket->counter_count; i++)
        if (plot_of_amount[input->layout->counters[socket->counters[i]].amount] == kind)
            return true;
    return false;
}

static uint64_t bin_ns(const struct model *model, size_t kind)
{
    return model->duration_ns / shapes[kind].bins + 1;
}

static void assign_series(struct plot *plot, const struct pass_input *input, size_t kind)
{
    const size_t count = kind == PLOT_ACTIVITY
                             ? input->model->row_count
                             : rate_index_count((enum rate_kind)kind, input->layout);
    size_t members = 0;
    for (uint32_t i = 0; i < count; i++)
        if (is_member(input, kind, i))
            members++;

    const size_t series_count = MIN(members, shapes[kind].series_max);
    plot->bin_ns = bin_ns(input->model, kind);
    plot->series_of_member = xcalloc(count, sizeof *plot->series_of_member);

    size_t assigned = 0;
    for (uint32_t i = 0; i < count; i++) {
        plot->series_of_member[i] = NONE;
        if (!members || !is_member(input, kind, i))
            continue;

        const size_t series = assigned * series_count / members;
        if (series == plot->series_count)
            *APPEND(plot->series, plot->series_count) = (struct series){
                .first_member = i, .bins = xcalloc(shapes[kind].bins, sizeof(struct bin))};
        plot->series[series].last_member = i;
        plot->series_of_member[i] = (uint32_t)series;
        assigned++;
    }
}

static void *create(const struct pass_input *input)
{
    if (!input->options.with_plots)
        return NULL;

    struct plots *const plots = xcalloc(1, sizeof *plots);
    plots->input = *input;
    for (size_t kind = 0; kind < PLOTS; kind++)
        assign_series(&plots->plots[kind], input, kind);
    return plots;
}

static void destroy(void *state)
{
    struct plots *const plots = state;
    for (struct plot *plot = plots->plots; plot < plots->plots + PLOTS; plot++) {
        for (size_t i = 0; i < plot->series_count; i++)
            free(plot->series[i].bins);
        free(plot->series);
        free(plot->series_of_member);
    }
    free(plots);
}

static void add_to_bin(void *sum, const void *addend)
{
    struct bin *const bin = sum;
    const struct bin *const more = addend;

    fixed_sum_join(&bin->integral, more->integral);
    bin->ns += more->ns;
    bin->peak = MAX(bin->peak, more->peak);
}

static void add_to_spot(void *sum, const void *addend)
{
    struct spot *const spot = sum;
    const struct spot *const more = addend;
    spot->ns += more->ns;

    const bool wins_tie = more->gbs == spot->gbs && more->latency_ns > spot->latency_ns;
    if (more->gbs > spot->gbs || wins_tie) {
        spot->gbs = more->gbs;
        spot->latency_ns = more->latency_ns;
    }
}

static void add_value(struct plots *plots, size_t kind, uint32_t member, uint64_t since,
                      uint64_t until, double value, double peak)
{
    const struct plot *const plot = &plots->plots[kind];
    if (plot->series_of_member[member] == NONE)
        return;

    struct bin *const bins = plot->series[plot->series_of_member[member]].bins;
    for (uint64_t i = since / plot->bin_ns; since < until && i < shapes[kind].bins; i++) {
        const uint64_t end = MIN(until, (i + 1) * plot->bin_ns);
        fixed_sum_add(&bins[i].integral, value * (double)(end - since));
        bins[i].ns += end - since;
        bins[i].peak = MAX(bins[i].peak, peak);
        since = end;
    }
}

static void take_state(void *state, const struct event *event)
{
    const double percent_not_computing = event->state.state == STATE_RUNNING ? 0 : 100;
    if (state_is_active(event->state.state) && event->state.state != STATE_UNKNOWN)
        add_value(state, PLOT_ACTIVITY, event->row, event->time, event->state.end,
                  percent_not_computing, 0);
}

static void take_rate(void *state, const struct rate *rate)
{
    struct plots *const plots = state;
    const bool unknown = rate->kind == RATE_SOCKET && !rate->complete && rate->value <= 0;
    if (rate->kind == RATE_NODE || unknown)
        return;
    add_value(plots, rate->kind, rate->index, rate->since, rate->until, rate->value,
              rate->inflated ? 0 : rate->value);

    const struct curves *const curves = rate_curves(&plots->input, rate);
    if (!curves || rate->value <= 0)
        return;

    const struct mess mess = curves_evaluate(curves, rate->read_gbs, rate->write_gbs);
    const size_t step = (size_t)(fmin(rate->value / mess.max_gbs, 1) * CURVE_STEPS);
    const struct spot spot = {
        .gbs = rate->value, .latency_ns = mess.latency_ns, .ns = rate->until - rate->since};
    add_to_spot(&plots->spots[mess.curve - curves->of][step], &spot);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct plots *const plots = state;
    for (size_t kind = 0; kind < PLOTS; kind++)
        for (size_t i = 0; i < plots->plots[kind].series_count; i++)
            SPARSE_PUT(parcel, plots->plots[kind].series[i].bins, shapes[kind].bins);

    for (size_t curve = 0; curve < CURVES_MAX; curve++)
        SPARSE_PUT(parcel, plots->spots[curve], CURVE_STEPS + 1);
}

static void join(void *state, struct parcel *parcel)
{
    struct plots *const plots = state;
    for (size_t kind = 0; kind < PLOTS; kind++)
        for (size_t i = 0; i < plots->plots[kind].series_count; i++)
            SPARSE_ADD(parcel, plots->plots[kind].series[i].bins, add_to_bin);

    for (size_t curve = 0; curve < CURVES_MAX; curve++)
        SPARSE_ADD(parcel, plots->spots[curve], add_to_spot);
}

static char *member_name(const struct pass_input *input, size_t kind, uint32_t member)
{
    if (kind == PLOT_ACTIVITY)
        return plot_thread_name(&input->model->rows[member]);

    if (kind == RATE_CHANNEL) {
        const struct layout_channel *const channel = &input->layout->channels[member];
        char *const socket = member_name(input, RATE_SOCKET, channel->socket);
        char *const name = xprintf("%s %s", socket, channel->name);
        free(socket);
        return name;
    }

    const struct layout_socket *const socket = &input->layout->sockets[member];
    const char *const node = input->model->nodes[socket->node].name;
    return socket->number == NONE ? xstrdup(node) : xprintf("%s socket %u", node, socket->number);
}

static json_t *name_json(const struct pass_input *input, size_t kind, const struct series *series)
{
    char *const first = member_name(input, kind, series->first_member);
    char *const last = member_name(input, kind, series->last_member);
    char *const both = xprintf("%s to %s", first, last);
    json_t *const json = plot_name(series->first_member == series->last_member ? first : both);
    free(first);
    free(last);
    free(both);
    return json;
}

/* The top of the highest curve of any of the series' sockets, or NAN. */
static double ceiling_gbs(const struct pass_input *input, const struct series *series)
{
    double gbs = NAN;
    for (uint32_t socket = series->first_member; socket <= series->last_member; socket++) {
        const struct curves *const curves = socket_curves(input, socket);
        for (size_t i = 0; curves && i < curves->count; i++)
            gbs = fmax(gbs, curve_max_gbs(&curves->of[i]));
    }
    return gbs;
}

static json_t *series_json(const struct pass_input *input, size_t kind, const struct series *series)
{
    json_t *const means = json_array();
    json_t *const peaks = json_array();
    for (const struct bin *bin = series->bins; bin < series->bins + shapes[kind].bins; bin++) {
        json_array_append_new(means, plot_number(fixed_sum_value(bin->integral) / (double)bin->ns));
        if (shapes[kind].with_peaks)
            json_array_append_new(peaks, plot_number(bin->ns > 0 ? bin->peak : NAN));
    }

    const double ceiling = kind == RATE_SOCKET ? ceiling_gbs(input, series) : NAN;
    return json_pack("{so sI so so so}", "name", name_json(input, kind, series), "binNs",
                     (json_int_t)bin_ns(input->model, kind), "mean", means, "peak", peaks,
                     "ceiling", plot_number(ceiling));
}

static json_t *curves_json(const struct curves *curves)
{
    json_t *const list = json_array();
    const size_t drawn = MIN(curves->count, CURVES_DRAWN);
    for (size_t i = 0; i < drawn; i++) {
        const struct curve *const curve = &curves->of[plot_spread_index(i, drawn, curves->count)];
        const size_t shown = MIN(curve->count, CURVE_STEPS);

        json_t *const points = json_array();
        for (size_t j = 0; j < shown; j++) {
            const struct curve_point *const point =
                &curve->points[plot_spread_index(j, shown, curve->count)];
            json_array_append_new(points, json_pack("[ff]", point->gbs, point->latency_ns));
        }
        json_array_append_new(list,
                              json_pack("{siso}", "reads", curve->read_percent, "points", points));
    }
    return list;
}

static json_t *spots_json(const struct plots *plots)
{
    json_t *const list = json_array();
    for (size_t curve = 0; curve < CURVES_MAX; curve++) {
        for (size_t step = 0; step <= CURVE_STEPS; step++) {
            const struct spot *const spot = &plots->spots[curve][step];
            if (spot->ns > 0)
                json_array_append_new(
                    list, json_pack("[fff]", spot->gbs, spot->latency_ns, (double)spot->ns / 1e9));
        }
    }
    return list;
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct plots *const plots = state;
    json_object_set_new(tables->plots, "ns", json_integer((json_int_t)input->model->duration_ns));

    for (size_t kind = 0; kind < PLOTS; kind++) {
        json_t *const list = json_array();
        for (size_t i = 0; i < plots->plots[kind].series_count; i++)
            json_array_append_new(list, series_json(input, kind, &plots->plots[kind].series[i]));
        json_object_set_new(tables->plots, shapes[kind].key, list);
    }

    const struct curves *const curves = first_curves(input);
    if (curves) {
        json_object_set_new(tables->plots, "curves", curves_json(curves));
        json_object_set_new(tables->plots, "spots", spots_json(plots));
    }
}

const struct pass plots_pass = {
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_STATE] = take_state},
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
