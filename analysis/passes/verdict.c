/* Whether memory limits the run, each region and each function. See doc/verdict.md. */
#include <math.h>
#include <stdlib.h>

#include "analysis/code.h"
#include "analysis/presets.h"
#include "analysis/socket_ceilings.h"
#include "analysis/verdict/sentences.h"

/* clang-format off */
#define VERDICT_COLUMNS \
    {"bound", UNIT_KEYWORD}, {"attainable_gbs", UNIT_GBS}, {"attainable_percent", UNIT_PERCENT}, \
    {"latency_ns", UNIT_NS}, {"stress", UNIT_NUMBER}, {"evidence", UNIT_TEXT}, {"advice", UNIT_TEXT}
#define ROOFLINE_COLUMNS \
    {"roofline_gflops", UNIT_NUMBER}, {"roofline_percent", UNIT_PERCENT}, \
    {"roofline_limit", UNIT_KEYWORD}
/* clang-format on */

static const struct table_definition verdict_table = {
    .name = "verdict",
    .position = 25,
    .shape = TABLE_ONE_ROW,
    .columns = {VERDICT_COLUMNS,
                {"node", UNIT_TEXT},
                {"socket", UNIT_COUNT},
                {"socket_gbs", UNIT_GBS},
                {"socket_threads", UNIT_NUMBER},
                {"thread_gflops", UNIT_NUMBER},
                ROOFLINE_COLUMNS},
};

static const struct table_definition region_columns = {
    .name = "regions", .position = 410, .columns = {VERDICT_COLUMNS, ROOFLINE_COLUMNS}};

static const struct table_definition function_columns = {
    .name = "functions", .position = 411, .columns = {VERDICT_COLUMNS}};

static bool is_judged(const struct table_row *row)
{
    return table_has(row, "attainable_gbs");
}

static bool has_roofline(const struct table_row *row)
{
    return table_has(row, "roofline_gflops");
}

static char *bound_text(const struct table_row *row)
{
    if (table_is(row, "bound", bound_keyword(BOUND_NOT_BANDWIDTH)))
        return xstrdup("not bandwidth");
    return xstrdup(*table_text(row, "bound") ? table_text(row, "bound") : "cannot tell");
}

/* clang-format off */
#define VERDICT_VIEW_COLUMNS \
    {.key = "bound", .heading = "limit", .text = bound_text}, \
    {.key = "attainable_percent", .heading = "attainable %"}, \
    {.key = "socket_threads", .heading = "threads", .page_only = true}, \
    {.key = "thread_gbs", .heading = "GB/s a thread", .page_only = true}, \
    {.key = "latency_ns", .heading = "latency ns"}, \
    {.key = "stress", .heading = "stress"}, \
    {.key = "evidence", .heading = "evidence", .page_only = true}
/* clang-format on */

#define VERDICT_LEGEND                                                                             \
    "The share is the socket's traffic meanwhile, of what its busy threads can draw with that "    \
    "mix. --json and --csv give each row's evidence and what to try."

static const struct view functions_view = {
    .title = "Verdict by function",
    .table = "functions",
    .position = 152,
    .shows = is_judged,
    .highest_first = "exclusive_seconds",
    .rows_max = 10,
    .legend = VERDICT_LEGEND,
    .columns = {{.key = "name", .heading = "function"}, VERDICT_VIEW_COLUMNS},
};

static const struct view regions_view = {
    .title = "Verdict by region",
    .table = "regions",
    .position = 153,
    .shows = is_judged,
    .rows_max = 10,
    .legend = VERDICT_LEGEND,
    .columns = {{.key = "name", .heading = "region", .marked_unless = "resolved"},
                VERDICT_VIEW_COLUMNS},
};

static const struct view roofline_view = {
    .title = "Roofline by region",
    .table = "regions",
    .position = 182,
    .shows = has_roofline,
    .legend = "Rates are for one thread. The roof is the lower of a core's peak in double "
              "precision and what the thread's part of the bandwidth allows.",
    .columns = {{.key = "name", .heading = "region", .marked_unless = "resolved"},
                {.key = "flop_per_byte", .heading = "FLOP/byte"},
                {.key = "thread_gflops", .heading = "GFLOP/s"},
                {.key = "roofline_gflops", .heading = "roof"},
                {.key = "roofline_percent", .heading = "%"},
                {.key = "roofline_limit", .heading = "roof of"}},
};

struct socket_times {
    double traced_ns, sampled_ns; /* in which threads computed, by the trace and by the profile */
    double saturated_ns;
};

struct verdict {
    struct pass_input input;
    bool *waits; /* for each function of the profile */
    struct socket_times sockets[];
};

static void *create(const struct pass_input *input)
{
    if (!first_curves(input))
        return NULL;

    struct verdict *const pass =
        xcalloc(1, sizeof *pass + input->layout->socket_count * sizeof *pass->sockets);
    pass->input = *input;

    const struct code_table *const code = input->model->code;
    if (code) {
        pass->waits = xcalloc(code->function_count, sizeof *pass->waits);
        for (size_t i = 0; i < code->function_count; i++)
            pass->waits[i] =
                code_is_of_mpi(&code->functions[i]) || code_is_of_openmp(&code->functions[i]);
    }
    return pass;
}

static void destroy(void *state)
{
    struct verdict *const pass = state;
    free(pass->waits);
    free(pass);
}

static void take_span(void *state, const struct span *span)
{
    struct verdict *const pass = state;
    if (span->thread->state != STATE_RUNNING && span->thread->state != STATE_UNKNOWN)
        return;

    const struct socket_range sockets = layout_thread_sockets(
        pass->input.layout, pass->input.model->rows[span->row].node, span->thread->socket);
    for (uint32_t i = sockets.first; i < sockets.end; i++)
        pass->sockets[i].traced_ns +=
            (double)(span->until - span->since) / (sockets.end - sockets.first);
}

static void take_address(void *state, const struct event *event)
{
    struct verdict *const pass = state;
    const struct model *const model = pass->input.model;
    if (pass->waits[code_outermost(model->code, event->code.location)->function])
        return;

    const struct socket_range sockets = layout_thread_sockets(
        pass->input.layout, model->sampled_threads[event->code.thread].node, event->code.socket);
    for (uint32_t i = sockets.first; i < sockets.end; i++)
        pass->sockets[i].sampled_ns +=
            (double)code_sample_ns(event) / (sockets.end - sockets.first);
}

static void take_rate(void *state, const struct rate *rate)
{
    struct verdict *const pass = state;
    const struct curves *const curves = rate_curves(&pass->input, rate);
    if (!curves || rate->inflated || rate->value <= 0)
        return;

    const struct curve *const curve = curves_nearest(curves, 100 * rate->read_gbs / rate->value);
    if (rate->value >= SATURATED_SHARE * curve_max_gbs(curve))
        pass->sockets[rate->index].saturated_ns += (double)(rate->until - rate->since);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct verdict *const pass = state;
    SPARSE_PUT(parcel, pass->sockets, pass->input.layout->socket_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct verdict *const pass = state;
    SPARSE_COPY(parcel, pass->sockets);
}

/* The part of the evidence that comes from the machine. */
static struct evidence evidence_on(const struct pass_input *input, uint32_t socket,
                                   const struct doubts *doubts)
{
    return (struct evidence){.curves = socket_curves(input, socket),
                             .ceiling = socket_ceiling(input, socket, false),
                             .uncounted_factor =
                                 doubts->of_low_traffic ? INFINITY : doubts->uncounted_factor,
                             .uncounted_reason = doubts->of_low_traffic};
}

static double read_percent(double reads, double writes)
{
    return reads + writes > 0 ? 100 * reads / (reads + writes) : 100;
}

static void put_judgement(struct table_row *row, const struct evidence *evidence,
                          const struct judgement *judgement)
{
    table_put_text(row, "bound", bound_keyword(judgement->bound));
    table_put_number(row, "attainable_gbs", judgement->attainable_gbs);
    table_put_number(row, "attainable_percent",
                     100 * evidence->socket_gbs / judgement->attainable_gbs);
    table_put_number(row, "latency_ns", judgement->on_curves.latency_ns);
    table_put_number(row, "stress", judgement->on_curves.stress);
    table_put_text(row, "evidence", judgement->reason);
    table_put_text(row, "advice", judgement->advice);
    if (!table_has(row, "thread_gflops"))
        return;

    const double gflops = table_number(row, "thread_gflops");
    const struct roofline roofline = roofline_of(evidence, judgement, gflops);
    table_put_number(row, "roofline_gflops", roofline.gflops);
    table_put_number(row, "roofline_percent", 100 * gflops / roofline.gflops);
    table_put_text(row, "roofline_limit", roofline.limit);
}

/* A region's figures include nested regions; a function has only its own. */
static void judge_code(struct table_row *row, struct evidence evidence)
{
    const bool inclusive = table_has(row, "read_bytes");
    evidence.read_percent =
        read_percent(table_number(row, inclusive ? "read_bytes" : "exclusive_read_bytes"),
                     table_number(row, inclusive ? "write_bytes" : "exclusive_write_bytes"));
    evidence.socket_gbs = table_number(row, "socket_gbs");
    evidence.threads = fmax(table_number(row, "socket_threads"), 1);
    evidence.thread_gbs = (struct range){.best = table_number(row, "thread_gbs"),
                                         .low = table_number(row, "thread_gbs_low"),
                                         .high = table_number(row, "thread_gbs_high")};
    evidence.ipc = table_number(row, "ipc");

    const struct judgement judgement = judge(&evidence);
    put_judgement(row, &evidence, &judgement);
    free(judgement.reason);
}

/* `refusal` is why there is no verdict, or NULL. */
static void judge_table(const struct table *table, const struct evidence *machine,
                        const char *refusal)
{
    for (size_t i = 0; i < table->row_count; i++) {
        struct table_row *const row = table->rows[i];
        if (!table_has(row, "thread_gbs"))
            continue;

        if (refusal)
            table_put_text(row, "evidence", refusal);
        else
            judge_code(row, *machine);
    }
}

/* Over all threads. NAN unless it was counted all the time. */
static double preset_total(const struct model *model, const struct tables *tables,
                           enum preset preset)
{
    double *const factors = preset_counter_factors(model, preset);
    if (!factors)
        return NAN;

    double total = 0;
    for (uint32_t i = 0; i < model->counter_count; i++) {
        const struct table_row *const row = tables_row(tables, "counters", i);
        if (factors[i] != 0)
            total +=
                table_is(row, "status", "measured") ? factors[i] * table_number(row, "count") : NAN;
    }
    free(factors);
    return total;
}

static double total_flop(const struct model *model, const struct tables *tables)
{
    const double doubles = preset_total(model, tables, PRESET_DOUBLE_FLOP);
    const double singles = preset_total(model, tables, PRESET_SINGLE_FLOP);
    if (isnan(doubles) && isnan(singles))
        return preset_total(model, tables, PRESET_FLOP);
    return fmax(doubles, 0) + fmax(singles, 0);
}

/* Without the time in MPI, where a spinning rank has a high one. NAN if it was not counted. */
static double useful_ipc(const struct tables *tables)
{
    const struct table_row *const row = tables_row(tables, "computation", 0);
    const double instructions =
        table_number(row, "instructions") / table_number(row, "instructions_seconds");
    const double cycles = table_number(row, "cycles") / table_number(row, "cycles_seconds");
    return cycles > 0 ? instructions / cycles : NAN;
}

/* The socket whose verdict is the run's. */
struct deciding_socket {
    const struct table_row *row; /* NULL if no socket can be judged */
    struct evidence evidence;
    struct judgement judgement;
};

static struct evidence socket_evidence(const struct verdict *pass, const struct table_row *row,
                                       const struct doubts *doubts, double busy_ns)
{
    const double duration_ns = (double)pass->input.model->duration_ns;
    struct evidence evidence = evidence_on(&pass->input, row->id, doubts);
    evidence.socket_gbs = table_number(row, "mean_gbs");
    evidence.read_percent = 100 - table_number(row, "write_percent");
    evidence.threads = busy_ns > 0 ? fmax(busy_ns / duration_ns, 1) : NAN;
    evidence.saturated_share = pass->sockets[row->id].saturated_ns / duration_ns;

    const double thread_gbs = evidence.socket_gbs / fmax(evidence.threads, 1);
    evidence.thread_gbs = (struct range){thread_gbs, thread_gbs, thread_gbs};
    return evidence;
}

static bool decides_before(const struct deciding_socket *socket,
                           const struct deciding_socket *other)
{
    if (!other->row)
        return true;
    if (socket->judgement.bound != other->judgement.bound)
        return socket->judgement.bound > other->judgement.bound;
    return socket->evidence.socket_gbs > other->evidence.socket_gbs;
}

static struct deciding_socket judge_sockets(const struct verdict *pass, const struct tables *tables,
                                            const struct doubts *doubts, const double *busy_ns)
{
    const double ipc = useful_ipc(tables);
    struct deciding_socket deciding = {0};

    for (uint32_t i = 0; i < pass->input.layout->socket_count; i++) {
        struct deciding_socket socket = {.row = tables_row(tables, "sockets", i)};
        if (!table_has(socket.row, "mean_attained_percent") || socket_is_silent(socket.row))
            continue;

        socket.evidence = socket_evidence(pass, socket.row, doubts, busy_ns[i]);
        socket.evidence.ipc = ipc;
        socket.judgement = judge(&socket.evidence);
        if (decides_before(&socket, &deciding)) {
            free(deciding.judgement.reason);
            deciding = socket;
        } else {
            free(socket.judgement.reason);
        }
    }
    return deciding;
}

/* FLOP are not known by socket, so all sockets are taken to have the job's FLOP for each byte. */
static void put_run(struct table_row *row, const struct deciding_socket *socket,
                    const struct model *model, const struct tables *tables)
{
    double bytes = 0;
    for (uint32_t node = 0; node < model->node_count; node++)
        bytes += table_number(tables_row(tables, "nodes", node), "bytes");
    const double flop_per_byte = total_flop(model, tables) / bytes;

    table_put_text(row, "node", table_text(socket->row, "node"));
    table_put_count(row, "socket", (uint32_t)table_number(socket->row, "socket"));
    table_put_number(row, "socket_gbs", socket->evidence.socket_gbs);
    table_put_number(row, "socket_threads", socket->evidence.threads);
    table_put_number(row, "thread_gflops", flop_per_byte * socket->evidence.thread_gbs.best);
    put_judgement(row, &socket->evidence, &socket->judgement);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct verdict *const pass = state;
    double *const busy_ns = xcalloc(input->layout->socket_count, sizeof *busy_ns);
    for (size_t i = 0; i < input->layout->socket_count; i++)
        busy_ns[i] = fmax(pass->sockets[i].traced_ns, pass->sockets[i].sampled_ns);

    struct doubts doubts = doubts_find(input, tables, busy_ns);
    struct deciding_socket socket = {0};
    if (!doubts.of_all)
        socket = judge_sockets(pass, tables, &doubts, busy_ns);
    if (!socket.row && !doubts.of_all)
        doubts.of_all = xstrdup("no socket that has ceilings counted its traffic");

    struct table_row *const run = tables_add_row(tables, "verdict", 0);
    struct evidence machine = {0};
    if (socket.row) {
        put_run(run, &socket, input->model, tables);
        machine = evidence_on(input, socket.row->id, &doubts);
    } else {
        table_put_text(run, "evidence", doubts.of_all);
    }

    const char *const refusal = doubts.of_all ? doubts.of_all : doubts.of_code;
    judge_table(tables_find(tables, "regions"), &machine, refusal);
    judge_table(tables_find(tables, "functions"), &machine, refusal);
    verdict_add_sentences(tables, socket.row ? &socket.judgement : NULL, &doubts);

    free(socket.judgement.reason);
    doubts_free(&doubts);
    free(busy_ns);
}

const struct pass verdict_pass = {
    .tables = {&verdict_table, &region_columns, &function_columns},
    .views = {&functions_view, &regions_view, &roofline_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_ADDRESS] = take_address},
    .take_span = take_span,
    .take_rate = take_rate,
    .pack = pack,
    .join = join,
    .fill = fill,
};
