/* The lines that open the report: what ran, and how its time divides. Also the two small tables
 * that end the short report. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/cell_text.h"
#include "analysis/code.h"
#include "analysis/pass.h"
#include "common/clock.h"
#include "common/text.h"

enum { COMMAND_BYTES_MAX = 140, NAME_BYTES_MAX = 44, LINE_BYTES = 400 };

/* Of the run's time. Smaller parts are not named. */
#define PART_PERCENT_MIN 0.5

static const struct table_definition overview_table = {
    .name = "overview", .shape = TABLE_INTERNAL, .columns = {{"text", UNIT_TEXT}}};

static const struct view overview_view = {
    .table = "overview", .position = 5, .style = VIEW_PARAGRAPHS, .audience = VIEW_IN_BOTH};

static bool was_counted(const struct table_row *row)
{
    return table_has(row, "bytes") || table_has(row, "package_joules");
}

static bool was_called(const struct table_row *row)
{
    return table_number(row, "calls") > 0;
}

static char *name_text(const struct table_row *row)
{
    return code_short_name(table_text(row, "name"), NAME_BYTES_MAX);
}

static const struct view sockets_view = {
    .title = "Sockets",
    .table = "sockets",
    .position = 105,
    .audience = VIEW_IN_SHORT,
    .shows = was_counted,
    .highest_first = "bytes",
    .columns = {{.key = "node", .heading = "node"},
                {.key = "socket", .heading = "socket"},
                {.key = "bytes", .heading = "traffic"},
                {.key = "mean_gbs", .heading = "GB/s"},
                {.key = "peak_gbs", .heading = "peak"},
                {.key = "package_watts", .heading = "package W"},
                {.key = "dram_watts", .heading = "DRAM W"},
                {.key = "memory_status", .heading = "status"}},
};

static const struct view regions_view = {
    .title = "Regions and MPI calls, summed over threads",
    .table = "regions",
    .position = 106,
    .audience = VIEW_IN_SHORT,
    .shows = was_called,
    .highest_first = "seconds",
    .columns = {{.key = "name", .heading = "region", .text = name_text},
                {.key = "calls", .heading = "calls"},
                {.key = "seconds", .heading = "time"},
                {.key = "percent", .heading = "%"},
                {.key = "bytes", .heading = "traffic"}},
};

struct line {
    char text[LINE_BYTES];
};

/* Appends the words, after the separator unless they are the first. */
static void extend(struct line *line, const char *separator, const char *words)
{
    const size_t length = strlen(line->text);
    if (*words)
        snprintf(line->text + length, sizeof line->text - length, "%s%s", length ? separator : "",
                 words);
}

static struct quantity count_text(double count, const char *noun)
{
    struct quantity words;
    snprintf(words.text, sizeof words.text, "%u %s%s", (unsigned)count, noun,
             count == 1 ? "" : "s");
    return words;
}

/* Such as "2 ranks x 4 threads on 1 node". */
static struct line size_of_job(const struct tables *tables)
{
    const struct table_row *const run = tables_row(tables, "run", 0);
    const double ranks = table_number(run, "ranks");
    const double threads = table_number(tables_row(tables, "efficiency", 0), "threads");
    struct line line = {0};

    if (ranks > 0)
        extend(&line, "", count_text(ranks, "rank").text);
    if (ranks > 0 && threads >= ranks && fmod(threads, ranks) == 0)
        extend(&line, " x ", count_text(threads / ranks, "thread").text);
    else if (threads > ranks)
        extend(&line, " with ", count_text(threads, "thread").text);

    extend(&line, " on ", count_text((double)tables_find(tables, "nodes")->row_count, "node").text);
    return line;
}

static void describe_command(struct tables *tables, const char *command)
{
    if (!*command)
        return;

    char *const shown = text_shortened(command, COMMAND_BYTES_MAX);
    tables_add_sentence(tables, "overview", "Command: %s", shown);
    if (strcmp(shown, command) != 0)
        tables_add_sentence(tables, "details", "The whole command: %s", command);
    free(shown);
}

static void describe_failure(struct tables *tables, const struct command_exits *exits)
{
    char who[32] = "the command";
    if (exits->rank != NONE && exits->count > 1)
        snprintf(who, sizeof who, "rank %u", exits->rank);

    char others[48] = "";
    if (exits->failures > 1)
        snprintf(others, sizeof others, ", and %u more failed", exits->failures - 1);

    if (exits->signal)
        tables_add_sentence(tables, "overview", "FAILED: %s was ended by signal %d (%s)%s.", who,
                            exits->signal, strsignal(exits->signal), others);
    else
        tables_add_sentence(tables, "overview", "FAILED: %s ended with status %d%s.", who,
                            exits->status, others);
}

static void describe_run(struct tables *tables, const struct model *model)
{
    const struct table_row *const run = tables_row(tables, "run", 0);
    describe_command(tables, table_text(run, "command"));

    char date[64] = "";
    const time_t start = (time_t)(model->start_real_ns / NS_PER_S);
    struct tm local;
    if (start && localtime_r(&start, &local))
        strftime(date, sizeof date, ", from %Y-%m-%d %H:%M %Z", &local);
    tables_add_sentence(tables, "overview", "%s: %s, %s%s%s.", model->running ? "RUNNING" : "Run",
                        size_of_job(tables).text, seconds_text(table_number(run, "seconds")).text,
                        model->running ? " so far" : "", date);

    struct line machine = {0};
    extend(&machine, "", table_text(run, "cpu"));
    extend(&machine, "; ", table_text(run, "mpi_library"));
    if (*machine.text)
        tables_add_sentence(tables, "overview", "On: %s.", machine.text);

    if (model->exits.failures)
        describe_failure(tables, &model->exits);
    if (model->partial)
        tables_add_sentence(tables, "overview",
                            "PARTIAL: it did not end in order, or data is missing.");
}

/* In seconds of an average thread. NAN if unknown. */
struct time_part {
    const char *name;
    double seconds;
};

static void describe_parts(struct tables *tables, const struct time_part *parts, size_t count)
{
    const double run_seconds = table_number(tables_row(tables, "run", 0), "seconds");
    struct line line = {0};

    for (const struct time_part *part = parts; part < parts + count; part++) {
        const double percent = 100 * part->seconds / run_seconds;
        if (!(percent >= PART_PERCENT_MIN))
            continue;

        char words[128];
        snprintf(words, sizeof words, "%s %s (%.0f %%)", part->name,
                 seconds_text(part->seconds).text, percent);
        extend(&line, ", ", words);
    }

    if (*line.text)
        tables_add_sentence(tables, "overview", "Time: %s.", line.text);
}

static void describe_time(struct tables *tables)
{
    const struct table_row *const efficiency = tables_row(tables, "efficiency", 0);
    const struct table_row *const run = tables_row(tables, "run", 0);
    if (!table_has(efficiency, "mpi_parallel")) {
        const double mpi_seconds = table_sum(tables_find(tables, "threads"), "mpi_seconds");
        const struct time_part mpi = {"MPI", mpi_seconds / table_number(run, "ranks")};
        if (isfinite(mpi.seconds))
            describe_parts(tables, &mpi, 1);
        return;
    }

    const double seconds = table_number(efficiency, "seconds");
    const double outside_mpi = seconds * table_number(efficiency, "mpi_parallel") / 100;
    const double useful = seconds * table_number(efficiency, "parallel") / 100;
    const double io = seconds * table_number(efficiency, "io") / 100;
    const bool has_hidden = table_number(efficiency, "hidden") >= PART_PERCENT_MIN;

    const struct time_part parts[] = {{"computing", useful - io},
                                      {"outside MPI", isnan(useful) ? outside_mpi : NAN},
                                      {"MPI", seconds - outside_mpi},
                                      {"OpenMP waits", outside_mpi - useful},
                                      {"MPI-IO", io},
                                      {has_hidden ? "start, end and untraced" : "start and end",
                                       table_number(run, "seconds") - seconds}};
    describe_parts(tables, parts, COUNT_OF(parts));
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)state;
    describe_run(tables, input->model);
    describe_time(tables);
}

const struct pass overview_pass = {
    .tables = {&overview_table},
    .views = {&overview_view, &sockets_view, &regions_view},
    .fill = fill,
};
