/* Finds channels that counted more than their kind of hardware can move. */
#include <math.h>
#include <stdlib.h>

#include "analysis/pass.h"

/* Memory can be overclocked, and a reading's time is not exactly that of its count. A channel may
 * therefore pass its limit by this factor, and run ahead of that by so much time. */
#define LIMIT_FACTOR 1.1
#define AHEAD_NS_MAX 1e7

static const struct table_definition channel_columns = {
    .name = "channels",
    .position = 85,
    .columns = {{"limit_gbs", UNIT_GBS}, {"impossible", UNIT_FLAG}}};

struct channel_limit {
    double gbs;      /* 0 if unknown */
    double ahead_ns; /* that it would take to move what was counted too early */
    bool exceeded;
};

struct channel_limits {
    size_t count;
    struct channel_limit of[];
};

static void *create(const struct pass_input *input)
{
    const struct layout *const layout = input->layout;
    struct channel_limits *const limits =
        xcalloc(1, sizeof *limits + layout->channel_count * sizeof *limits->of);
    limits->count = layout->channel_count;

    for (size_t i = 0; i < limits->count; i++) {
        const uint32_t socket = layout->channels[i].socket;
        if (!pass_has_node(input, layout->sockets[socket].node))
            continue;

        const struct processor *const processor = socket_processor(input->model, layout, socket);
        if (processor && !layout->channels[i].hbm)
            limits->of[i].gbs = processor->channel_gbs;
    }
    return limits;
}

static void take_rate(void *state, const struct rate *rate)
{
    struct channel_limits *const limits = state;
    if (rate->kind != RATE_CHANNEL || rate->inflated || limits->of[rate->index].gbs == 0)
        return;

    struct channel_limit *const limit = &limits->of[rate->index];
    const double excess = rate->value / (LIMIT_FACTOR * limit->gbs) - 1;
    limit->ahead_ns = fmax(limit->ahead_ns + excess * (double)(rate->until - rate->since), 0);
    limit->exceeded |= limit->ahead_ns > AHEAD_NS_MAX;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct channel_limits *const limits = state;
    SPARSE_PUT(parcel, limits->of, limits->count);
}

static void join(void *state, struct parcel *parcel)
{
    struct channel_limits *const limits = state;
    SPARSE_COPY(parcel, limits->of);
}

static void warn(struct tables *tables, const struct table_row *channel, size_t count)
{
    tables_add_sentence(
        tables, "warnings",
        "%zu channel%s counted more than the hardware can move, such as %.80s of %.255s with %.3g "
        "GB/s where %.3g is the most: the figures cannot be right; run uncover-info --self-test "
        "there",
        count, count == 1 ? "" : "s", table_text(channel, "channel"), table_text(channel, "node"),
        fmax(table_number(channel, "peak_gbs"), table_number(channel, "mean_gbs")),
        table_number(channel, "limit_gbs"));
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct channel_limits *const limits = state;
    const struct table_row *first = NULL;
    size_t count = 0;

    for (uint32_t i = 0; i < limits->count; i++) {
        const struct channel_limit *const limit = &limits->of[i];
        struct table_row *const row = tables_row(tables, "channels", i);
        if (limit->gbs == 0 || !table_has(row, "bytes"))
            continue;

        /* The mean tells of a short run, unless that has counts from before it was cut. */
        const bool mean_exceeds =
            !input->model->cut_out && table_number(row, "mean_gbs") > LIMIT_FACTOR * limit->gbs;
        const bool impossible = limit->exceeded || mean_exceeds;
        table_put_number(row, "limit_gbs", limit->gbs);
        table_put_flag(row, "impossible", impossible);

        count += impossible;
        if (impossible && !first)
            first = row;
    }

    if (first)
        warn(tables, first, count);
}

const struct pass channel_limits_pass = {
    .tables = {&channel_columns},
    .create = create,
    .destroy = free,
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
