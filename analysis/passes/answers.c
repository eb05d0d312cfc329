/* The second and third answers: whether memory is the limit, and the largest loss with its cause.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/cell_text.h"
#include "analysis/code.h"
#include "analysis/findings.h"
#include "analysis/pass.h"

/* Of the time. A smaller loss is not worth a cause. */
#define LOSS_PERCENT_MIN 3

enum { NAME_BYTES_MAX = 60 };

static const struct table_definition memory_table = {
    .name = "memory_answer", .shape = TABLE_INTERNAL, .columns = {{"text", UNIT_TEXT}}};

static const struct table_definition loss_table = {
    .name = "loss_answer", .shape = TABLE_INTERNAL, .columns = {{"text", UNIT_TEXT}}};

/* One line for each answer that is known. */
static const struct table_definition brief_table = {
    .name = "brief", .shape = TABLE_INTERNAL, .columns = {{"text", UNIT_TEXT}}};

static const struct view memory_view = {.title = "Is memory the limit?",
                                        .table = "memory_answer",
                                        .position = 14,
                                        .style = VIEW_PARAGRAPHS,
                                        .audience = VIEW_IN_BOTH};

static const struct view loss_view = {.title = "What is the largest loss?",
                                      .table = "loss_answer",
                                      .position = 15,
                                      .style = VIEW_PARAGRAPHS,
                                      .audience = VIEW_IN_BOTH};

/* The row with the highest value among those of that kind, or NULL. */
static const struct table_row *highest_of_kind(const struct tables *tables, const char *name,
                                               const char *key, const char *kind)
{
    const struct table *const table = tables_find(tables, name);
    const struct table_row *best = NULL;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct table_row *const row = table->rows[i];
        if (!table_has(row, key) || !table_is(row, "kind", kind))
            continue;

        if (!best || table_number(row, key) > table_number(best, key))
            best = row;
    }
    return best;
}

/* Why no traffic was counted. */
static const char *memory_absence(const struct model *model)
{
    for (size_t i = 0; i < model->absence_count; i++)
        if (strcmp(model->absences[i].what, "memory") == 0)
            return model->absences[i].reason;
    return "the run has no readings of memory counters";
}

static void describe_estimated_reads(struct tables *tables)
{
    const double bytes = table_sum(tables_find(tables, "core_events"), "estimated_read_bytes");
    const double seconds = table_number(tables_row(tables, "run", 0), "seconds");
    if (bytes > 0)
        tables_add_sentence(tables, "memory_answer",
                            "By the cores' own events, all threads together read about %s GB/s.",
                            cell_figure_text(bytes / seconds / 1e9, UNIT_GBS).text);
}

static void answer_without_verdict(struct tables *tables, const struct model *model)
{
    const struct table_row *const busiest = highest_of_kind(tables, "sockets", "mean_gbs", "");
    if (!busiest && tables_row(tables, "stated_traffic", 0))
        return;

    if (!busiest) {
        tables_add_sentence(tables, "memory_answer", "Unknown: %s.", memory_absence(model));
        describe_estimated_reads(tables);
        tables_add_sentence(
            tables, "memory_answer",
            "Without counters, --bytes judges a function by your own count of its bytes.");
        return;
    }

    const struct table_row *const silence = findings_find(tables, "silent_node");
    if (silence && table_number(busiest, "mean_gbs") == 0) {
        tables_add_sentence(tables, "memory_answer", "Unknown. %s", table_text(silence, "text"));
        return;
    }

    tables_add_sentence(tables, "memory_answer",
                        "Unknown: the busiest socket moves %.3g GB/s, but the run has no ceilings "
                        "to hold that against. Run 'uncover-info --calibrate' once on an idle node "
                        "of that kind. Later runs find the result; for this one, give its file to "
                        "--machine.",
                        table_number(busiest, "mean_gbs"));
    tables_add_sentence(tables, "brief",
                        "memory: no verdict without ceilings; see uncover-info --calibrate");
}

static void answer_memory(struct tables *tables, const struct model *model)
{
    const struct table_row *finding = findings_find(tables, "no_verdict");
    const struct table_row *const verdict = findings_find(tables, "verdict");
    const struct table_row *const attained = findings_find(tables, "attained_bandwidth");
    const bool has_bound = *table_text(tables_row(tables, "verdict", 0), "bound");
    if (verdict && has_bound)
        finding = verdict;
    else if (attained)
        finding = attained;

    if (!finding || !highest_of_kind(tables, "sockets", "mean_gbs", "")) {
        answer_without_verdict(tables, model);
        return;
    }

    const char *const text = table_text(finding, "text");
    const char *const advice = strstr(text, ". ");
    const size_t length = advice ? (size_t)(advice - text) + 1 : strlen(text);
    tables_add_sentence(tables, "memory_answer", "%s", text);
    tables_add_sentence(tables, "brief", "memory: %.*s", (int)length, text);
}

enum cause { CAUSE_NONE, CAUSE_DELAY, CAUSE_CALL };

struct loss {
    const char *name;
    double percent; /* of the time between MPI_Init and MPI_Finalize; NAN if unknown */
    enum cause cause;
};

/* The losses are disjoint, and add up to what the parallel efficiency lacks. */
static struct loss largest_loss(const struct table_row *efficiency)
{
    const double mpi_parallel = table_number(efficiency, "mpi_parallel");
    const double communication = table_number(efficiency, "mpi_communication");
    const double transfer = table_number(efficiency, "transfer");
    const double serial = table_number(efficiency, "serial");
    const double locks = table_number(efficiency, "openmp_locks");
    const double openmp = mpi_parallel - table_number(efficiency, "parallel");

    const struct loss losses[] = {
        {"Load imbalance between ranks", communication - mpi_parallel, CAUSE_DELAY},
        {"Waiting for ranks that take turns", transfer - communication, CAUSE_DELAY},
        {"The transfer of messages", 100 - transfer, CAUSE_CALL},
        {"Communication", isnan(transfer) ? 100 - communication : NAN, CAUSE_CALL},
        {"Work by one thread outside parallel regions", serial, CAUSE_NONE},
        {"Waiting for OpenMP's locks and critical sections", locks, CAUSE_NONE},
        {"Waiting for other threads in parallel regions", openmp - serial - locks, CAUSE_NONE}};

    struct loss largest = {0};
    for (size_t i = 0; i < COUNT_OF(losses); i++)
        if (losses[i].percent > largest.percent)
            largest = losses[i];
    return largest;
}

/* Like the two below, it gives a sentence with a space before it, which the caller frees. */
static char *describe_delay(const struct tables *tables)
{
    const struct table *const delays = tables_find(tables, "delays");
    for (size_t i = 0; i < delays->row_count; i++) {
        const struct table_row *const delay = delays->rows[i];
        if (table_is(delay, "kind", "mpi"))
            continue;

        char *const name = table_is(delay, "kind", "outside")
                               ? xstrdup("unnamed work")
                               : code_short_name(table_text(delay, "name"), NAME_BYTES_MAX);
        char *const text =
            xprintf(" About %.0f %% of the waiting begins in %s on rank %.0f.",
                    table_number(delay, "percent"), name, table_number(delay, "rank"));
        free(name);
        return text;
    }
    return xstrdup("");
}

static char *describe_call(const struct tables *tables)
{
    const struct table_row *call = highest_of_kind(tables, "critical_path", "seconds", "mpi");
    if (!call)
        call = highest_of_kind(tables, "regions", "seconds", "mpi");
    if (!call)
        return xstrdup("");

    /* The sites come by falling time. */
    const char *const name = table_text(call, "name");
    const struct table *const sites = tables_find(tables, "call_sites");
    for (size_t i = 0; i < sites->row_count; i++) {
        if (!table_is(sites->rows[i], "call", name))
            continue;

        char *const caller =
            code_short_name(table_text(sites->rows[i], "function"), NAME_BYTES_MAX);
        char *const text = xprintf(" The costliest call is %.60s, chiefly from %s.", name, caller);
        free(caller);
        return text;
    }
    return xprintf(" The costliest call is %.60s.", name);
}

static char *describe_cause(const struct tables *tables, enum cause cause)
{
    switch (cause) {
    case CAUSE_DELAY:
        return describe_delay(tables);
    case CAUSE_CALL:
        return describe_call(tables);
    default:
        return xstrdup("");
    }
}

static void answer_loss(struct tables *tables)
{
    const struct table_row *const efficiency = tables_row(tables, "efficiency", 0);
    if (!table_has(efficiency, "mpi_parallel")) {
        const char *const reason = table_text(efficiency, "unknown_reason");
        tables_add_sentence(tables, "loss_answer", "Unknown: %s.",
                            *reason ? reason : "no thread was traced");
        return;
    }

    const struct loss loss = largest_loss(efficiency);
    if (loss.percent < LOSS_PERCENT_MIN) {
        tables_add_sentence(tables, "loss_answer",
                            "None that was measured takes %d %% of the time.", LOSS_PERCENT_MIN);
        tables_add_sentence(tables, "brief", "largest loss: under %d %% of the time",
                            LOSS_PERCENT_MIN);
        return;
    }

    const double seconds = table_number(efficiency, "seconds") * loss.percent / 100;
    const double run_seconds = table_number(tables_row(tables, "run", 0), "seconds");
    const char *const sharing = findings_find(tables, "shared_cores")
                                    ? " Threads share cores, which may be behind it."
                                    : "";
    char *const cause = describe_cause(tables, loss.cause);

    const struct table_row *const answer = tables_add_sentence(
        tables, "loss_answer", "%s costs %s (%.0f %%).%s%s", loss.name, seconds_text(seconds).text,
        100 * seconds / run_seconds, cause, sharing);
    tables_add_sentence(tables, "brief", "largest loss: %s", table_text(answer, "text"));
    free(cause);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)state;
    answer_memory(tables, input->model);
    answer_loss(tables);
}

const struct pass answers_pass = {
    .tables = {&memory_table, &loss_table, &brief_table},
    .views = {&memory_view, &loss_view},
    .fill = fill,
};
