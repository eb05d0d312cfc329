/* What the model says about the run as a whole, and about what could not be measured. */
#include "analysis/pass.h"

static const struct table_definition run_table = {
    .name = "run",
    .position = 10,
    .shape = TABLE_ONE_ROW,
    .columns = {{"command", UNIT_TEXT},
                {"seconds", UNIT_SECONDS},
                {"partial", UNIT_FLAG},
                {"reduced", UNIT_FLAG},
                {"alignment", UNIT_KEYWORD},
                {"clock_error_seconds", UNIT_SECONDS},
                {"messages", UNIT_COUNT},
                {"missed_deadlines", UNIT_COUNT}},
};

static const struct table_definition later_run_columns = {
    .name = "run",
    .position = 551,
    .columns = {{"running", UNIT_FLAG},
                {"ranks", UNIT_COUNT},
                {"cpu", UNIT_TEXT},
                {"mpi_library", UNIT_TEXT},
                {"failed_commands", UNIT_COUNT},
                {"failed_rank", UNIT_COUNT},
                {"exit_status", UNIT_COUNT},
                {"exit_signal", UNIT_COUNT}},
};

static const struct table_definition warnings_table = {
    .name = "warnings", .position = 40, .shape = TABLE_LIST, .columns = {{"text", UNIT_TEXT}}};

static const struct table_definition absences_table = {
    .name = "absences",
    .position = 50,
    .columns = {{"node", UNIT_TEXT},
                {"what", UNIT_KEYWORD},
                {"state", UNIT_KEYWORD},
                {"reason", UNIT_TEXT}},
};

static const struct view warnings_view = {.title = "Warnings",
                                          .table = "warnings",
                                          .position = 30,
                                          .style = VIEW_ITEMS,
                                          .audience = VIEW_IN_BOTH,
                                          .option_for_rest = "--json"};

static size_t count_ranks(const struct model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->row_count; i++)
        count += !model->rows[i].of_counters && model->rows[i].thread == 1;

    /* A rank without MPI and regions has no row. */
    for (size_t i = 0; i < model->footprint_count; i++)
        if (model->footprints[i].rank != NONE && model->footprints[i].rank >= count)
            count = model->footprints[i].rank + (size_t)1;
    return count;
}

static void put_exits(struct table_row *row, const struct model *model)
{
    const struct command_exits *const exits = &model->exits;
    if (!exits->count)
        return;

    table_put_count(row, "failed_commands", exits->failures);
    if (exits->failures)
        table_put_index(row, "failed_rank", exits->rank);

    /* A command whose end is not recorded may have failed. */
    const bool all_ended = !model->running && !model->partial;
    if (exits->signal)
        table_put_count(row, "exit_signal", (uint32_t)exits->signal);
    else if (exits->failures || all_ended)
        table_put_count(row, "exit_status", (uint32_t)exits->status);
}

static void add_run(struct tables *tables, const struct model *model)
{
    static const char *const alignments[] = {
        [ALIGNED_ONE_CLOCK] = "one_clock", [ALIGNED_ROUND_TRIPS] = "round_trips",
        [ALIGNED_ANCHORS] = "anchors",     [ALIGNED_REAL_TIME] = "real_time",
        [ALIGNED_BY_HAND] = "by_hand",     [ALIGNED_COMMUNICATION] = "communication"};

    struct table_row *const row = tables_add_row(tables, "run", 0);
    table_put_text(row, "command", model->command);
    table_put_seconds(row, "seconds", model->duration_ns);
    table_put_flag(row, "partial", model->partial);
    table_put_flag(row, "reduced", model->reduced);
    table_put_count(row, "messages", model->messages);
    table_put_flag(row, "running", model->running);
    table_put_count(row, "ranks", count_ranks(model));
    table_put_text(row, "cpu", model->cpu_name);
    table_put_text(row, "mpi_library", model->mpi_library);
    put_exits(row, model);

    /* A foreign trace does not say how it aligned its nodes, or which deadlines it missed. */
    if (model->alignment != ALIGNED_ONE_CLOCK || model->node_count == 1) {
        table_put_text(row, "alignment", alignments[model->alignment]);
        table_put_seconds(row, "clock_error_seconds", model->clock_error_ns);
    }
    for (size_t i = 0; i < model->counter_count; i++)
        if (model->counters[i].period_ns)
            table_put_count(row, "missed_deadlines", model->missed_deadlines);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)state;
    const struct model *const model = input->model;
    add_run(tables, model);

    for (size_t i = 0; i < model->warning_count; i++)
        tables_add_sentence(tables, "warnings", "%s", model->warnings[i]);

    for (size_t i = 0; i < model->absence_count; i++) {
        const struct absence *const absence = &model->absences[i];
        struct table_row *const row = tables_add_row(tables, "absences", NONE);
        table_put_text(row, "node", model->nodes[absence->node].name);
        table_put_text(row, "what", absence->what);
        table_put_text(row, "state", absence->state);
        table_put_text(row, "reason", absence->reason);
    }
}

const struct pass run_pass = {
    .tables = {&run_table, &later_run_columns, &warnings_table, &absences_table},
    .views = {&warnings_view},
    .fill = fill,
};
