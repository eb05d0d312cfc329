/* Where each socket and region ran on the bandwidth-latency curves. */
#include <math.h>
#include <stdlib.h>

#include "analysis/socket_ceilings.h"

static const struct table_definition socket_columns = {
    .name = "sockets",
    .position = 72,
    .columns = {{"mean_latency_ns", UNIT_NS},
                {"peak_latency_ns", UNIT_NS},
                {"mean_stress", UNIT_NUMBER},
                {"peak_stress", UNIT_NUMBER},
                {"mean_attained_percent", UNIT_PERCENT},
                {"peak_attained_percent", UNIT_PERCENT},
                {"beyond_curves_seconds", UNIT_SECONDS}},
};

static const struct table_definition region_columns = {
    .name = "regions", .position = 102, .columns = {{"attained_percent", UNIT_PERCENT}}};

static bool is_on_curves(const struct table_row *row)
{
    return table_has(row, "mean_stress");
}

static const struct view curves_view = {
    .title = "On the bandwidth-latency curves",
    .table = "sockets",
    .position = 150,
    .shows = is_on_curves,
    .legend = "Means are over time, each with its peak. Attained is the share of the curve's "
              "highest bandwidth.",
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "mean_latency_ns", .heading = "latency ns"},
                {.key = "peak_latency_ns", .heading = "peak"},
                {.key = "mean_stress", .heading = "stress"},
                {.key = "peak_stress", .heading = "peak"},
                {.key = "mean_attained_percent", .heading = "attained %"},
                {.key = "peak_attained_percent", .heading = "peak"}},
};

struct socket_sums {
    double ns, busy_ns;               /* with all channels counted; and with traffic too */
    double beyond_ns;                 /* above the curve's highest bandwidth */
    double latency, stress, attained; /* integrals over time */
    double peak_latency_ns, peak_stress, peak_attained;
};

struct latency {
    struct pass_input input;
    struct socket_sums sockets[];
};

static void *create(const struct pass_input *input)
{
    if (!first_curves(input))
        return NULL;

    struct latency *const latency =
        xcalloc(1, sizeof *latency + input->layout->socket_count * sizeof *latency->sockets);
    latency->input = *input;
    return latency;
}

static void take_rate(void *state, const struct rate *rate)
{
    struct latency *const latency = state;
    const struct curves *const curves = rate_curves(&latency->input, rate);
    if (!curves)
        return;

    struct socket_sums *const sums = &latency->sockets[rate->index];
    const double ns = (double)(rate->until - rate->since);
    sums->ns += ns;
    if (rate->value <= 0)
        return;

    const struct mess mess = curves_evaluate(curves, rate->read_gbs, rate->write_gbs);
    const double attained = rate->value / mess.max_gbs;
    sums->busy_ns += ns;
    sums->latency += ns * mess.latency_ns;
    sums->stress += ns * mess.stress;
    sums->attained += ns * attained;
    if (attained > 1)
        sums->beyond_ns += ns;
    if (rate->inflated)
        return;

    sums->peak_latency_ns = fmax(sums->peak_latency_ns, mess.latency_ns);
    sums->peak_stress = fmax(sums->peak_stress, mess.stress);
    sums->peak_attained = fmax(sums->peak_attained, attained);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct latency *const latency = state;
    SPARSE_PUT(parcel, latency->sockets, latency->input.layout->socket_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct latency *const latency = state;
    SPARSE_COPY(parcel, latency->sockets);
}

static void put_socket(struct table_row *row, const struct socket_sums *sums)
{
    if (sums->ns == 0)
        return;

    table_put_number(row, "mean_stress", sums->stress / sums->ns);
    table_put_number(row, "peak_stress", sums->peak_stress);
    table_put_number(row, "mean_attained_percent", 100 * sums->attained / sums->ns);
    table_put_number(row, "peak_attained_percent", 100 * sums->peak_attained);
    table_put_number(row, "beyond_curves_seconds", sums->beyond_ns / 1e9);
    if (sums->busy_ns == 0)
        return;

    table_put_number(row, "mean_latency_ns", sums->latency / sums->busy_ns);
    table_put_number(row, "peak_latency_ns", sums->peak_latency_ns);
}

/* A region is not tied to sockets, so it is held against their mean. NAN unless all have curves. */
static double mean_max_gbs(const struct pass_input *input, double read_percent)
{
    double sum = 0, count = 0;
    for (uint32_t i = 0; i < input->layout->socket_count; i++) {
        if (input->layout->sockets[i].number == NONE && !input->options.curves)
            continue;

        const struct curves *const curves = socket_curves(input, i);
        sum += curves ? curve_max_gbs(curves_nearest(curves, read_percent)) : NAN;
        count++;
    }
    return sum / count;
}

static void put_region(struct table_row *row, const struct pass_input *input)
{
    const double reads = table_number(row, "read_bytes");
    const double writes = table_number(row, "write_bytes");
    if (reads + writes > 0) {
        const double max_gbs = mean_max_gbs(input, 100 * reads / (reads + writes));
        table_put_number(row, "attained_percent", 100 * table_number(row, "socket_gbs") / max_gbs);
    }
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct latency *const latency = state;
    for (uint32_t i = 0; i < input->layout->socket_count; i++)
        put_socket(tables_row(tables, "sockets", i), &latency->sockets[i]);

    const struct table *const regions = tables_find(tables, "regions");
    for (size_t i = 0; i < regions->row_count; i++)
        put_region(regions->rows[i], input);
}

const struct pass latency_pass = {
    .tables = {&socket_columns, &region_columns},
    .views = {&curves_view},
    .create = create,
    .destroy = free,
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
