/* How the run and each region would do on other memory. See doc/prediction.md. */
#include <math.h>
#include <stdlib.h>

#include "analysis/prediction/needs.h"
#include "analysis/prediction/profet.h"
#include "analysis/prediction/series.h"
#include "analysis/socket_ceilings.h"

/* Each socket gets its share of the intervals, within these bounds. */
enum { ALL_INTERVALS = 1 << 18, INTERVALS_MIN = 128, INTERVALS_MAX = 4096 };

/* The share of the cycles that the model must cover for a figure, and for one without a warning. */
#define USABLE_PERCENT 50
#define COMPLETE_PERCENT 95

/* clang-format off */
#define CHANGE_COLUMNS(key) \
    {key, UNIT_PERCENT}, {key "_low", UNIT_PERCENT}, {key "_high", UNIT_PERCENT}
/* clang-format on */

static const struct table_definition prediction_table = {
    .name = "prediction",
    .position = 26,
    .shape = TABLE_ONE_ROW,
    .columns = {CHANGE_COLUMNS("ipc_change_percent"),
                CHANGE_COLUMNS("time_change_percent"),
                {"covered_percent", UNIT_PERCENT},
                {"cpu_ghz", UNIT_NUMBER},
                {"processor", UNIT_TEXT},
                {"rob", UNIT_NUMBER},
                {"ipc", UNIT_NUMBER},
                {"llc", UNIT_NUMBER},
                {"mshr", UNIT_NUMBER}},
};

static const struct table_definition region_columns = {
    .name = "regions",
    .position = 402,
    .columns = {CHANGE_COLUMNS("ipc_change_percent"), CHANGE_COLUMNS("time_change_percent")},
};

static bool is_predicted(const struct table_row *row)
{
    return table_has(row, "ipc_change_percent");
}

static char *ipc_text(const struct table_row *row)
{
    return xprintf("%+.1f (%+.1f to %+.1f)", table_number(row, "ipc_change_percent"),
                   table_number(row, "ipc_change_percent_low"),
                   table_number(row, "ipc_change_percent_high"));
}

static char *time_text(const struct table_row *row)
{
    return xprintf("%+.1f (%+.1f to %+.1f)", table_number(row, "time_change_percent"),
                   table_number(row, "time_change_percent_low"),
                   table_number(row, "time_change_percent_high"));
}

static const struct view regions_view = {
    .title = "Predicted change on the other memory",
    .table = "regions",
    .position = 185,
    .shows = is_predicted,
    .columns = {{.key = "name", .heading = "region"},
                {.key = "ipc_change_percent", .heading = "IPC %", .text = ipc_text},
                {.key = "time_change_percent", .heading = "time %", .text = time_text}},
};

struct prediction {
    struct pass_input input;
    double *factors[SERIES_EVENTS]; /* see preset_counter_factors */
    size_t terms[SERIES_EVENTS];    /* how many of those are not 0 */
    struct series **series;         /* for each socket; NULL if it cannot be modelled */
    uint32_t *marking_counters;     /* for each socket */

    /* Each reading's cycles a nanosecond, weighted by its cycles so that sleep hardly counts. */
    struct fixed_sum weighted_ghz, cycles;
};

static void *create(const struct pass_input *input)
{
    struct error unused;
    if (!input->options.target_curves || prediction_check(input->model, &input->options, &unused))
        return NULL;

    struct prediction *const pass = xcalloc(1, sizeof *pass);
    pass->input = *input;
    for (int event = 0; event < SERIES_EVENTS; event++) {
        pass->factors[event] = preset_counter_factors(input->model, (enum preset)event);
        for (size_t i = 0; i < input->model->counter_count; i++)
            pass->terms[event] += pass->factors[event][i] != 0;
    }

    const size_t sockets = input->layout->socket_count;
    const size_t intervals = MAX(MIN(ALL_INTERVALS / sockets, INTERVALS_MAX), INTERVALS_MIN);
    pass->series = xcalloc(sockets, sizeof(struct series *));
    pass->marking_counters = xcalloc(sockets, sizeof *pass->marking_counters);
    for (uint32_t socket = 0; socket < sockets; socket++) {
        pass->marking_counters[socket] = prediction_marking_counter(input->layout, socket);
        if (pass->marking_counters[socket] != NONE)
            pass->series[socket] = series_create(intervals);
    }
    return pass;
}

static void destroy(void *state)
{
    struct prediction *const pass = state;
    for (size_t i = 0; i < pass->input.layout->socket_count; i++)
        series_destroy(pass->series[i]);
    for (size_t i = 0; i < SERIES_EVENTS; i++)
        free(pass->factors[i]);
    free(pass->series);
    free(pass->marking_counters);
    free(pass);
}

/* To the socket, and to the regions that were open all the while. */
static void add_count(const struct prediction *pass, struct series *series, enum preset which,
                      const struct event *event, struct event_count count)
{
    const struct thread *const thread = &pass->input.threads[event->row];
    const uint64_t since = event->sample.since;
    const uint32_t outside = pseudo_region(pass->input.model, PSEUDO_OUTSIDE);

    series_add_count(series, NONE, which, since, event->time, count);
    if (!thread->depth)
        series_add_count(series, outside, which, since, event->time, count);
    for (uint32_t i = thread_distinct_frames(thread); i != NONE; i = thread->frames[i].outer)
        if (thread->frames[i].entered <= since)
            series_add_count(series, thread->frames[i].region, which, since, event->time, count);
}

/* A thread whose socket is unknown is shared evenly among its node's. */
static void take_count(struct prediction *pass, enum preset which, const struct event *event)
{
    const struct pass_input *const input = &pass->input;
    const struct reading *const reading = &event->sample.reading;
    const double count = pass->factors[which][event->sample.counter] * (double)reading->count;
    const double ns = (double)(event->time - event->sample.since) * reading_counted_share(reading);
    if (ns == 0)
        return;

    if (which == PRESET_CYCLES) {
        fixed_sum_add(&pass->weighted_ghz, count * count / ns);
        fixed_sum_add(&pass->cycles, count);
    }

    const struct socket_range sockets = layout_thread_sockets(
        input->layout, input->model->rows[event->row].node, input->threads[event->row].socket);
    const double ways = sockets.end - sockets.first;
    const struct event_count share = {.count = count / ways,
                                      .ns = ns / ways / (double)pass->terms[which]};
    for (uint32_t socket = sockets.first; socket < sockets.end; socket++)
        if (pass->series[socket])
            add_count(pass, pass->series[socket], which, event, share);
}

static void take_sample(void *state, const struct event *event)
{
    struct prediction *const pass = state;
    const uint32_t counter = event->sample.counter;
    const struct layout_counter *const place = &pass->input.layout->counters[counter];
    if (place->amount == AMOUNT_READ && pass->marking_counters[place->socket] == counter)
        series_mark(pass->series[place->socket], event->time);

    for (int which = 0; which < SERIES_EVENTS; which++)
        if (pass->factors[which][counter] != 0)
            take_count(pass, (enum preset)which, event);
}

static void take_rate(void *state, const struct rate *rate)
{
    const struct prediction *const pass = state;
    if (rate->kind == RATE_SOCKET && pass->series[rate->index])
        series_add_traffic(pass->series[rate->index], rate);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct prediction *const pass = state;
    const struct layout *const layout = pass->input.layout;
    PARCEL_PUT(parcel, pass->weighted_ghz);
    PARCEL_PUT(parcel, pass->cycles);

    for (uint32_t socket = 0; socket < layout->socket_count; socket++) {
        if (!pass->series[socket] || !pass_has_node(&pass->input, layout->sockets[socket].node))
            continue;

        sparse_put_key(parcel, socket);
        series_pack(pass->series[socket], parcel);
    }
    sparse_put_key(parcel, NONE);
}

static void join(void *state, struct parcel *parcel)
{
    struct prediction *const pass = state;
    struct fixed_sum weighted_ghz, cycles;
    PARCEL_TAKE(parcel, weighted_ghz);
    PARCEL_TAKE(parcel, cycles);
    fixed_sum_join(&pass->weighted_ghz, weighted_ghz);
    fixed_sum_join(&pass->cycles, cycles);

    for (uint32_t socket; sparse_take_key(parcel, &socket);)
        series_unpack(pass->series[socket], parcel);
}

/* For the run or a region. */
struct outcome {
    struct profet_cycles cycles;
    double counted_cycles, covered_cycles; /* all, and those of the intervals that were solved */
    double covered_ns;
};

/* A counter that took turns is estimated from its own share of the time. False if one never ran. */
static bool estimate_work(const struct event_count *events, struct profet_work *work)
{
    const struct event_count instructions = events[PRESET_INSTRUCTIONS];
    const struct event_count misses = events[PRESET_LLC_MISSES];
    const double ns = events[PRESET_CYCLES].ns;
    if (instructions.ns == 0 || misses.ns == 0)
        return false;

    *work = (struct profet_work){.cycles = events[PRESET_CYCLES].count,
                                 .instructions = instructions.count * ns / instructions.ns,
                                 .misses = fmax(misses.count, 0) * ns / misses.ns};
    return work->cycles > 0 && work->instructions > 0;
}

/* `latencies` are 0 for an interval that was not solved. */
static void add_work(struct outcome *outcome, const struct core *core,
                     const struct event_count *events, const struct profet_latencies *latencies)
{
    struct profet_work work;
    outcome->counted_cycles += events[PRESET_CYCLES].count;
    if (latencies->measured == 0 || !estimate_work(events, &work))
        return;

    profet_add_cycles(core, &work, latencies, &outcome->cycles);
    outcome->covered_cycles += work.cycles;
    outcome->covered_ns += events[PRESET_CYCLES].ns;
}

static struct profet_latencies solve(const struct profet_machine *machine,
                                     const struct series_interval *interval)
{
    struct profet_work work;
    if (interval->traffic_ns <= interval->flawed_ns || !estimate_work(interval->events, &work))
        return (struct profet_latencies){0};

    struct profet_latencies latencies;
    const double read_gbs = interval->read_bytes / interval->traffic_ns;
    const double write_gbs = interval->write_bytes / interval->traffic_ns;
    if (!profet_solve(machine, &work, read_gbs, write_gbs, &latencies))
        return (struct profet_latencies){0};
    return latencies;
}

static void predict_socket(const struct series *series, const struct profet_machine *machine,
                           bool silent, struct outcome *run, struct outcome *regions)
{
    struct profet_latencies *const latencies = xcalloc(series->interval_count, sizeof *latencies);
    for (size_t i = 0; i < series->interval_count; i++) {
        if (!silent)
            latencies[i] = solve(machine, &series->intervals[i]);
        add_work(run, &machine->core, series->intervals[i].events, &latencies[i]);
    }

    for (size_t i = 0; i < series->part_count; i++) {
        const struct series_part *const part = &series->parts[i];
        add_work(&regions[part->region], &machine->core, part->events, &latencies[part->interval]);
    }
    free(latencies);
}

static double covered_percent(const struct outcome *outcome)
{
    return outcome->counted_cycles > 0 ? 100 * outcome->covered_cycles / outcome->counted_cycles
                                       : 0;
}

/* Only the share of the time in which the threads ran changes. */
static double time_change_percent(double speedup, double running_share)
{
    return 100 * running_share * (1 / speedup - 1);
}

static void put_changes(struct table_row *row, const struct outcome *outcome, double running_ghz)
{
    if (covered_percent(outcome) < USABLE_PERCENT)
        return;

    double mean = 0, least = INFINITY, most = 0;
    for (size_t i = 0; i < PROFET_CASES; i++) {
        const double speedup = outcome->cycles.measured / outcome->cycles.target[i];
        mean += speedup / PROFET_CASES;
        least = fmin(least, speedup);
        most = fmax(most, speedup);
    }
    mean = fmin(fmax(mean, least), most); /* against rounding */

    table_put_number(row, "ipc_change_percent", 100 * (mean - 1));
    table_put_number(row, "ipc_change_percent_low", 100 * (least - 1));
    table_put_number(row, "ipc_change_percent_high", 100 * (most - 1));

    const double running = fmin(outcome->covered_cycles / outcome->covered_ns / running_ghz, 1);
    table_put_number(row, "time_change_percent", time_change_percent(mean, running));
    table_put_number(row, "time_change_percent_low", time_change_percent(most, running));
    table_put_number(row, "time_change_percent_high", time_change_percent(least, running));
}

static void put_machine(struct table_row *row, const struct profet_machine *machine,
                        const struct processor *processor)
{
    table_put_number(row, "cpu_ghz", machine->ghz);
    table_put_text(row, "processor", processor ? processor->name : NULL);
    table_put_number(row, "rob", machine->core.reorder_buffer);
    table_put_number(row, "ipc", machine->core.ipc_max);
    table_put_number(row, "llc", machine->core.llc_cycles);
    table_put_number(row, "mshr", machine->core.misses_max);
}

static void describe(struct tables *tables, const struct table_row *row)
{
    const double covered = table_number(row, "covered_percent");
    if (covered < COMPLETE_PERCENT)
        tables_add_sentence(tables, "warnings",
                            "%s %.0f %% of the threads' cycles: for the rest, counters were "
                            "silent or missing, or the traffic was far beyond the curves",
                            is_predicted(row) ? "the prediction covers only"
                                              : "there is no prediction, as it would cover",
                            covered);
    if (!is_predicted(row))
        return;

    char *const ipc = ipc_text(row);
    char *const time = time_text(row);
    tables_add_sentence(tables, "summary",
                        "Predicted change on the other memory, in percent: IPC %s, run time %s. "
                        "That is for cores at %.3g GHz with rob=%g,ipc=%g,llc=%g,mshr=%g.",
                        ipc, time, table_number(row, "cpu_ghz"), table_number(row, "rob"),
                        table_number(row, "ipc"), table_number(row, "llc"),
                        table_number(row, "mshr"));
    free(ipc);
    free(time);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct prediction *const pass = state;
    const double cycles = fixed_sum_value(pass->cycles);
    const double running_ghz = fixed_sum_value(pass->weighted_ghz) / cycles;
    struct table_row *const row = tables_add_row(tables, "prediction", 0);
    struct outcome run = {0};
    struct outcome *const regions =
        xcalloc(input->model->region_count + PSEUDO_REGIONS, sizeof *regions);

    for (uint32_t socket = 0; socket < input->layout->socket_count; socket++) {
        if (!pass->series[socket])
            continue;

        const struct profet_machine machine = {
            .core = prediction_core(input, socket),
            .ghz = input->options.cpu_ghz > 0 ? input->options.cpu_ghz : running_ghz,
            .measured = socket_curves(input, socket),
            .target = input->options.target_curves};
        const bool silent = table_number(tables_row(tables, "sockets", socket), "bytes") == 0;
        predict_socket(pass->series[socket], &machine, silent, &run, regions);
        if (!table_has(row, "rob"))
            put_machine(row, &machine, socket_processor(input->model, input->layout, socket));
    }

    /* Threads on sockets without a series count as not covered too. */
    run.counted_cycles = cycles;
    put_changes(row, &run, running_ghz);
    table_put_number(row, "covered_percent", fmin(covered_percent(&run), 100));
    describe(tables, row);

    const struct table *const table = tables_find(tables, "regions");
    for (size_t i = 0; i < table->row_count; i++)
        put_changes(table->rows[i], &regions[table->rows[i]->id], running_ghz);
    free(regions);
}

const struct pass prediction_pass = {
    .tables = {&prediction_table, &region_columns},
    .views = {&regions_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_SAMPLE] = take_sample},
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
