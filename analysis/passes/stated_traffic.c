/* A verdict on one function or region from the bytes that the user says it moves. It serves where
 * there are no memory counters. See doc/verdict.md. */
#include <math.h>
#include <stdlib.h>

#include "analysis/socket_ceilings.h"
#include "analysis/verdict/judgement.h"

static const struct table_definition stated_table = {
    .name = "stated_traffic",
    .position = 26,
    .shape = TABLE_ONE_ROW,
    .columns = {{"name", UNIT_TEXT},
                {"seconds", UNIT_SECONDS},
                {"thread_gbs", UNIT_GBS},
                {"socket_threads", UNIT_NUMBER},
                {"attainable_gbs", UNIT_GBS},
                {"bound", UNIT_KEYWORD},
                {"evidence", UNIT_TEXT},
                {"advice", UNIT_TEXT}},
};

static const struct table_row *row_named(const struct tables *tables, const char *table_name,
                                         const char *name)
{
    const struct table *const table = tables_find(tables, table_name);
    for (size_t i = 0; i < table->row_count; i++)
        if (table_is(table->rows[i], "name", name))
            return table->rows[i];
    return NULL;
}

/* Summed over threads. NAN if the run has no such code. */
static double seconds_of_code(const struct tables *tables, const char *name)
{
    const struct table_row *const region = row_named(tables, "regions", name);
    if (region)
        return table_number(region, "seconds");

    const struct table_row *const function = row_named(tables, "functions", name);
    if (!function)
        return NAN;

    /* An inlined function has no time of its own. */
    const double own_seconds = table_number(function, "exclusive_seconds");
    return own_seconds > 0 ? own_seconds : table_number(function, "seconds");
}

static double threads_a_socket(const struct model *model, const struct tables *tables)
{
    double sockets = 0;
    for (size_t node = 0; node < model->node_count; node++)
        sockets += fmax(model->nodes[node].socket_count, 1);

    const double threads = fmax(table_number(tables_row(tables, "efficiency", 0), "threads"),
                                table_number(tables_row(tables, "run", 0), "ranks"));
    return fmax(threads / sockets, 1);
}

/* The first that any node has for its DDR, or NULL. */
static const struct ceiling *first_ceiling(const struct pass_input *input)
{
    for (uint32_t node = 0; node < input->model->node_count; node++) {
        const struct ceilings *const ceilings = node_ceilings(input, node);
        const struct ceiling *const ceiling = ceilings ? ceilings_find(ceilings, 0, false) : NULL;
        if (ceiling)
            return ceiling;
    }
    return NULL;
}

static void refuse(struct tables *tables, struct table_row *row, const char *reason)
{
    table_put_text(row, "evidence", reason);
    tables_add_sentence(tables, "memory_answer", "--bytes gives no verdict on %s: %s.",
                        table_text(row, "name"), reason);
}

static void put_judgement(struct tables *tables, struct table_row *row,
                          const struct evidence *evidence, const struct judgement *judgement)
{
    table_put_number(row, "socket_threads", evidence->threads);
    table_put_number(row, "attainable_gbs", judgement->attainable_gbs);
    table_put_text(row, "bound", bound_keyword(judgement->bound));
    table_put_text(row, "evidence", judgement->reason);
    if (judgement->bound != BOUND_NOT_BANDWIDTH) /* whose advice needs counters */
        table_put_text(row, "advice", judgement->advice);

    const char *const name = table_text(row, "name");
    const char *const phrase = bound_phrase(judgement->bound);
    const char *const premise =
        evidence->threads > 1 ? ", and if a socket's threads run it together" : "";
    const char *const advice = table_text(row, "advice");

    tables_add_sentence(tables, "memory_answer", "By your count of its bytes%s, %s is %s: %s.%s%s",
                        premise, name, phrase, judgement->reason, *advice ? " " : "", advice);
    tables_add_sentence(tables, "brief", "memory: by your count of its bytes, %s is %s", name,
                        phrase);
}

static void put_verdict(struct tables *tables, struct table_row *row, struct evidence evidence)
{
    const double thread_gbs = evidence.thread_gbs.best;
    const double core_gbs = ceiling_attainable_gbs(evidence.ceiling, evidence.read_percent, 1);
    if (thread_gbs > CURVES_EXCESS_MAX * core_gbs) {
        char *const reason =
            xprintf("each thread would move %.3g GB/s, and one can draw only %.3g GB/s, so the "
                    "caches hold the data, the count is too high, or the calibration was disturbed",
                    thread_gbs, core_gbs);
        refuse(tables, row, reason);
        free(reason);
        return;
    }

    /* Threads that would move more than the socket can did not run the code together. */
    const double socket_gbs =
        ceiling_attainable_gbs(evidence.ceiling, evidence.read_percent, evidence.threads);
    const bool ran_together = thread_gbs * evidence.threads <= CURVES_EXCESS_MAX * socket_gbs;
    if (!ran_together)
        evidence.threads = 1;
    evidence.socket_gbs = thread_gbs * evidence.threads;

    const struct judgement judgement = judge(&evidence);
    if (!ran_together && judgement.bound != BOUND_BANDWIDTH)
        refuse(tables, row,
               "a socket's threads cannot all have run it at once, and how many did is unknown");
    else if (judgement.bound == BOUND_UNKNOWN)
        refuse(tables, row, judgement.reason);
    else
        put_judgement(tables, row, &evidence, &judgement);
    free(judgement.reason);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)state;
    const struct stated_traffic *const stated = &input->options.stated;
    if (!stated->name[0])
        return;

    struct table_row *const row = tables_add_row(tables, "stated_traffic", 0);
    table_put_text(row, "name", stated->name);

    const double seconds = seconds_of_code(tables, stated->name);
    if (!(seconds > 0)) {
        refuse(tables, row, "no function or region of that name took any time");
        return;
    }

    const double bytes = (double)stated->read_bytes + (double)stated->write_bytes;
    const double thread_gbs = bytes / seconds / 1e9;
    table_put_number(row, "seconds", seconds);
    table_put_number(row, "thread_gbs", thread_gbs);

    const struct ceiling *const ceiling = first_ceiling(input);
    if (!ceiling) {
        refuse(tables, row,
               "the run has no ceilings; run 'uncover-info --calibrate --save FILE' on an "
               "idle node, and add --machine FILE");
        return;
    }

    const struct evidence evidence = {.curves = ceiling->curves,
                                      .ceiling = ceiling,
                                      .read_percent = 100 * (double)stated->read_bytes / bytes,
                                      .threads = threads_a_socket(input->model, tables),
                                      .thread_gbs = {thread_gbs, thread_gbs, thread_gbs},
                                      .ipc = NAN,
                                      .uncounted_factor = 1};
    put_verdict(tables, row, evidence);
}

const struct pass stated_traffic_pass = {.tables = {&stated_table}, .fill = fill};
