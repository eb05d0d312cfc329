/* The traffic and energy of each channel, socket and node. A socket's id is its index in the
 * layout. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/cell_text.h"
#include "analysis/pass.h"
#include "analysis/quality.h"

/* A channel is silent below this share of its socket's busiest, if that one has so many bytes. */
#define SILENT_SHARE 1e-3
#define BUSY_BYTES 1e6

static const struct table_definition nodes_table = {
    .name = "nodes",
    .position = 60,
    .columns = {{"node", UNIT_TEXT},
                {"sockets", UNIT_COUNT},
                {"measured_sockets", UNIT_COUNT},
                AMOUNT_COLUMNS(""),
                {"mean_gbs", UNIT_GBS},
                {"peak_gbs", UNIT_GBS},
                {"write_percent", UNIT_PERCENT},
                {"socket_imbalance_percent", UNIT_PERCENT},
                {"package_watts", UNIT_WATTS},
                {"dram_watts", UNIT_WATTS}},
};

static const struct table_definition sockets_table = {
    .name = "sockets",
    .position = 70,
    .columns = {{"node", UNIT_TEXT},
                {"socket", UNIT_COUNT},
                {"memory_status", UNIT_KEYWORD},
                {"energy_status", UNIT_KEYWORD},
                AMOUNT_COLUMNS(""),
                {"mean_gbs", UNIT_GBS},
                {"peak_gbs", UNIT_GBS},
                {"write_percent", UNIT_PERCENT},
                {"channels", UNIT_COUNT},
                {"channel_imbalance_percent", UNIT_PERCENT},
                {"coverage_percent", UNIT_PERCENT},
                {"energy_coverage_percent", UNIT_PERCENT},
                {"package_watts", UNIT_WATTS},
                {"dram_watts", UNIT_WATTS},
                {"peak_package_watts", UNIT_WATTS},
                {"peak_dram_watts", UNIT_WATTS}},
};

/* In the released order of columns, it stands after those of attribution.c and latency.c. */
static const struct table_definition caveat_column = {
    .name = "sockets", .position = 73, .columns = {{"caveat", UNIT_TEXT}}};

static const struct table_definition channels_table = {
    .name = "channels",
    .position = 80,
    .columns = {{"node", UNIT_TEXT},
                {"socket", UNIT_COUNT},
                {"channel", UNIT_TEXT},
                {"hbm", UNIT_FLAG},
                {"status", UNIT_KEYWORD},
                BYTE_COLUMNS(""),
                {"mean_gbs", UNIT_GBS},
                {"peak_gbs", UNIT_GBS},
                {"write_percent", UNIT_PERCENT},
                {"coverage_percent", UNIT_PERCENT},
                {"silent", UNIT_FLAG},
                {"caveat", UNIT_TEXT}},
};

static bool has_hbm(const struct table_row *row)
{
    return table_has(row, "hbm_bytes");
}

static bool has_several_sockets(const struct table_row *row)
{
    return table_number(row, "measured_sockets") > 1;
}

static bool has_energy(const struct table_row *row)
{
    return !table_is(row, "energy_status", "not_measured");
}

static char *channel_status_text(const struct table_row *row)
{
    if (table_flag(row, "silent"))
        return xprintf("%s, silent", table_text(row, "status"));
    return cell_text(row, "status");
}

static const struct view traffic_view = {
    .title = "Memory traffic by socket",
    .table = "sockets",
    .position = 110,
    .legend = "Skew is how far the busiest channel is above their mean. Cover is the share of the "
              "time that was counted.",
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "bytes", .heading = "bytes"},
                {.key = "read_bytes", .heading = "read", .page_only = true},
                {.key = "write_bytes", .heading = "written", .page_only = true},
                {.key = "mean_gbs", .heading = "GB/s"},
                {.key = "peak_gbs", .heading = "peak"},
                {.key = "write_percent", .heading = "write %"},
                {.key = "channel_imbalance_percent", .heading = "skew %"},
                {.key = "coverage_percent", .heading = "cover %"},
                {.key = "memory_status", .heading = "status"}},
};

static const struct view hbm_view = {
    .title = "HBM traffic by socket",
    .table = "sockets",
    .position = 120,
    .shows = has_hbm,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "hbm_bytes", .heading = "bytes"}},
};

static const struct view nodes_view = {
    .title = "Memory traffic by node",
    .table = "nodes",
    .position = 130,
    .shows = has_several_sockets,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "bytes", .heading = "bytes"},
                {.key = "mean_gbs", .heading = "GB/s"},
                {.key = "peak_gbs", .heading = "peak"},
                {.key = "write_percent", .heading = "write %"},
                {.key = "socket_imbalance_percent", .heading = "socket imbalance %"}},
};

static const struct view energy_view = {
    .title = "Energy by socket",
    .table = "sockets",
    .position = 140,
    .shows = has_energy,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "package_joules", .heading = "package J"},
                {.key = "package_watts", .heading = "package W"},
                {.key = "dram_joules", .heading = "DRAM J"},
                {.key = "dram_watts", .heading = "DRAM W"},
                {.key = "energy_coverage_percent", .heading = "cover %"},
                {.key = "energy_status", .heading = "status"}},
};

static const struct view channels_view = {
    .title = "Memory traffic by channel",
    .table = "channels",
    .position = 200,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "channel", .heading = "channel"},
                {.key = "bytes", .heading = "bytes"},
                {.key = "mean_gbs", .heading = "GB/s"},
                {.key = "peak_gbs", .heading = "peak"},
                {.key = "write_percent", .heading = "write %", .page_only = true},
                {.key = "coverage_percent", .heading = "cover %", .page_only = true},
                {.key = "status", .heading = "status", .text = channel_status_text}},
};

struct counter_amount {
    uint128 sum;
    double remainder;
};

struct sockets {
    const struct model *model;
    const struct layout *layout;
    struct counter_amount *amounts; /* for each counter */
    double *peaks[RATE_KINDS];      /* by a rate's kind and index */
    struct map absences;            /* by absence_key, the model's first */
};

static uint64_t absence_key(uint32_t node, const char *what)
{
    return hash_text(hash_mix(0, node), what);
}

static void *create(const struct pass_input *input)
{
    struct sockets *const sockets = xcalloc(1, sizeof *sockets);
    sockets->model = input->model;
    sockets->layout = input->layout;
    sockets->amounts = xcalloc(input->model->counter_count, sizeof *sockets->amounts);
    for (enum rate_kind kind = 0; kind < RATE_KINDS; kind++)
        sockets->peaks[kind] = xcalloc(rate_index_count(kind, input->layout), sizeof(double));

    for (size_t i = input->model->absence_count; i > 0; i--) {
        const struct absence *const absence = &input->model->absences[i - 1];
        index_put(&sockets->absences, absence_key(absence->node, absence->what), i - 1);
    }
    return sockets;
}

static void destroy(void *state)
{
    struct sockets *const sockets = state;
    for (enum rate_kind kind = 0; kind < RATE_KINDS; kind++)
        free(sockets->peaks[kind]);
    map_clear(&sockets->absences);
    free(sockets->amounts);
    free(sockets);
}

static void take_sample(void *state, const struct event *event)
{
    struct sockets *const sockets = state;
    const uint32_t counter = event->sample.counter;
    struct counter_amount *const amount = &sockets->amounts[counter];
    if (sockets->layout->counters[counter].amount != AMOUNT_NONE)
        amount->sum +=
            amount_of_sample(&sockets->model->counters[counter], event, &amount->remainder);
}

static void take_rate(void *state, const struct rate *rate)
{
    struct sockets *const sockets = state;
    double *const peak = &sockets->peaks[rate->kind][rate->index];
    if (!rate->inflated)
        *peak = MAX(*peak, rate->value);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct sockets *const sockets = state;
    SPARSE_PUT(parcel, sockets->amounts, sockets->model->counter_count);
    for (enum rate_kind kind = 0; kind < RATE_KINDS; kind++)
        SPARSE_PUT(parcel, sockets->peaks[kind], rate_index_count(kind, sockets->layout));
}

static void join(void *state, struct parcel *parcel)
{
    struct sockets *const sockets = state;
    SPARSE_COPY(parcel, sockets->amounts);
    for (enum rate_kind kind = 0; kind < RATE_KINDS; kind++)
        SPARSE_COPY(parcel, sockets->peaks[kind]);
}

/* What some counters add up to. */
struct total {
    struct amounts amounts;
    struct measured measured;
    struct quality memory, energy;
};

static void add_to_total(struct total *total, enum amount kind, const struct sockets *sockets,
                         const struct tables *tables, uint32_t counter)
{
    const struct table_row *const row = tables_row(tables, "counters", counter);
    const bool is_energy = kind == AMOUNT_PACKAGE || kind == AMOUNT_DRAM;
    total->amounts.of[kind] += sockets->amounts[counter].sum;
    total->measured.of[kind] |= table_has(row, "count");
    quality_add(is_energy ? &total->energy : &total->memory, row);
}

/* The traffic of those channels or sockets where it was measured. */
struct spread {
    double highest, sum;
    size_t count;
};

static void add_to_spread(struct spread *spread, const struct table_row *row)
{
    const double bytes = table_number(row, "bytes");
    if (isnan(bytes))
        return;

    spread->highest = fmax(spread->highest, bytes);
    spread->sum += bytes;
    spread->count++;
}

/* How far the busiest is above the mean. */
static double imbalance_percent(const struct spread *spread)
{
    if (spread->count < 2)
        return NAN;
    return 100 * (spread->highest * (double)spread->count / spread->sum - 1);
}

static void put_traffic(struct table_row *row, const struct model *model, const struct total *total,
                        double peak_gbs)
{
    amounts_put(row, "", &total->amounts, &total->measured);
    if (!table_has(row, "bytes"))
        return;

    const double reads = table_number(row, "read_bytes");
    const double writes = table_number(row, "write_bytes");
    table_put_number(row, "mean_gbs", table_number(row, "bytes") / (double)model->duration_ns);
    table_put_number(row, "peak_gbs", peak_gbs);
    table_put_number(row, "write_percent", 100 * writes / (reads + writes));
}

static void put_watts(struct table_row *row, const struct model *model)
{
    const double seconds = (double)model->duration_ns / 1e9;
    table_put_number(row, "package_watts", table_number(row, "package_joules") / seconds);
    table_put_number(row, "dram_watts", table_number(row, "dram_joules") / seconds);
}

static struct table_row *add_channel(struct tables *tables, const struct sockets *sockets,
                                     uint32_t index)
{
    const struct layout_channel *const channel = &sockets->layout->channels[index];
    const struct layout_socket *const socket = &sockets->layout->sockets[channel->socket];
    struct total total = {0};
    for (enum amount kind = 0; kind <= AMOUNT_MIXED; kind++)
        if (channel->counters[kind] != NONE)
            add_to_total(&total, kind, sockets, tables, channel->counters[kind]);

    struct table_row *const row = tables_add_row(tables, "channels", index);
    table_put_text(row, "node", sockets->model->nodes[socket->node].name);
    table_put_index(row, "socket", socket->number);
    table_put_text(row, "channel", channel->name);
    table_put_flag(row, "hbm", channel->hbm);
    table_put_text(row, "status", quality_status(&total.memory));
    put_traffic(row, sockets->model, &total, sockets->peaks[RATE_CHANNEL][index]);
    table_put_number(row, "coverage_percent", quality_coverage(&total.memory));
    table_put_text(row, "caveat", total.memory.caveat);
    return row;
}

/* Adds the socket's channels, and gives the spread of those that are not HBM. */
static struct spread add_channels(struct tables *tables, const struct sockets *sockets,
                                  const struct layout_socket *socket)
{
    struct spread ddr = {0};
    struct spread hbm = {0};
    for (uint32_t i = socket->first_channel; i < socket->end_channel; i++) {
        const struct table_row *const row = add_channel(tables, sockets, i);
        add_to_spread(sockets->layout->channels[i].hbm ? &hbm : &ddr, row);
    }

    for (uint32_t i = socket->first_channel; i < socket->end_channel; i++) {
        struct table_row *const row = tables_row(tables, "channels", i);
        const double busiest = sockets->layout->channels[i].hbm ? hbm.highest : ddr.highest;
        table_put_flag(row, "silent",
                       busiest >= BUSY_BYTES &&
                           table_number(row, "bytes") < SILENT_SHARE * busiest);
    }
    return ddr;
}

/* Where there are no counters, the status is the reason for that. */
static const char *status_on_node(const struct sockets *sockets, uint32_t node, const char *what,
                                  const struct quality *quality)
{
    const uint32_t absence = index_find(&sockets->absences, absence_key(node, what));
    if (quality->counter_count || absence == NONE)
        return quality_status(quality);
    return sockets->model->absences[absence].state;
}

static struct total add_socket(struct tables *tables, const struct sockets *sockets, uint32_t index)
{
    const struct model *const model = sockets->model;
    const struct layout_socket *const socket = &sockets->layout->sockets[index];
    const struct spread channels = add_channels(tables, sockets, socket);
    struct total total = {0};
    for (size_t i = 0; i < socket->counter_count; i++) {
        const uint32_t counter = socket->counters[i];
        add_to_total(&total, sockets->layout->counters[counter].amount, sockets, tables, counter);
    }

    struct table_row *const row = tables_add_row(tables, "sockets", index);
    table_put_text(row, "node", model->nodes[socket->node].name);
    table_put_index(row, "socket", socket->number);
    table_put_text(row, "caveat", total.memory.caveat ? total.memory.caveat : total.energy.caveat);

    put_traffic(row, model, &total, sockets->peaks[RATE_SOCKET][index]);
    table_put_text(row, "memory_status",
                   status_on_node(sockets, socket->node, "memory", &total.memory));
    table_put_number(row, "coverage_percent", quality_coverage(&total.memory));
    table_put_count(row, "channels", socket->end_channel - socket->first_channel);
    table_put_number(row, "channel_imbalance_percent", imbalance_percent(&channels));

    put_watts(row, model);
    table_put_text(row, "energy_status",
                   status_on_node(sockets, socket->node, "energy", &total.energy));
    table_put_number(row, "energy_coverage_percent", quality_coverage(&total.energy));
    if (total.measured.of[AMOUNT_PACKAGE])
        table_put_number(row, "peak_package_watts", sockets->peaks[RATE_PACKAGE][index]);
    if (total.measured.of[AMOUNT_DRAM])
        table_put_number(row, "peak_dram_watts", sockets->peaks[RATE_DRAM][index]);
    return total;
}

static void add_node(struct tables *tables, const struct sockets *sockets, uint32_t index)
{
    const struct layout_node *const node = &sockets->layout->nodes[index];
    struct total total = {0};
    struct spread spread = {0};
    for (uint32_t i = node->first_socket; i < node->end_socket; i++) {
        const struct total of_socket = add_socket(tables, sockets, i);
        amounts_add(&total.amounts, &of_socket.amounts);
        measured_add(&total.measured, &of_socket.measured);
        add_to_spread(&spread, tables_row(tables, "sockets", i));
    }

    struct table_row *const row = tables_add_row(tables, "nodes", index);
    table_put_text(row, "node", sockets->model->nodes[index].name);
    table_put_count(row, "sockets", node->end_socket - node->first_socket);
    table_put_count(row, "measured_sockets", spread.count);
    put_traffic(row, sockets->model, &total, sockets->peaks[RATE_NODE][index]);
    table_put_number(row, "socket_imbalance_percent", imbalance_percent(&spread));
    put_watts(row, sockets->model);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    for (uint32_t i = 0; i < input->model->node_count; i++)
        add_node(tables, state, i);
}

const struct pass sockets_pass = {
    .tables = {&nodes_table, &sockets_table, &caveat_column, &channels_table},
    .views = {&traffic_view, &hbm_view, &nodes_view, &energy_view, &channels_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_SAMPLE] = take_sample},
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
