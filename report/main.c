#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "analysis/analysis.h"
#include "analysis/comparison.h"
#include "analysis/prediction/needs.h"
#include "common/text.h"
#include "formats/open.h"
#include "report/follow.h"
#include "report/page_file.h"
#include "report/render.h"
#include "report/request.h"
#include "timeline/curves_file.h"
#include "timeline/filters/phase.h"
#include "timeline/filters/window.h"

enum { EXIT_USAGE = 2 };

/* What a run is held against. Each may be NULL. */
struct references {
    struct curves *curves, *target_curves;
    struct ceilings *ceilings;
};

static void take_inputs(struct timeline_input *input, char **paths, size_t count)
{
    input->profile = true;
    input->tells_running = true;
    input->profiler_messages = true;

    struct stat status;
    const bool is_folder = stat(*paths, &status) == 0 && S_ISDIR(status.st_mode);
    if (count == 1 && !is_folder) {
        input->foreign = *paths;
    } else {
        input->runs = paths;
        input->run_count = count;
    }
}

static void print_message(const char *prefix, const char *text, const char *suffix)
{
    char *const line = text_line(text);
    fprintf(stderr, "uncover-report: %s%s%s\n", prefix, line, suffix);
    free(line);
}

/* CSV has no place for the warnings, so they follow on standard error. */
static void print_csv(const struct table *table, const struct table *warnings)
{
    if (table->shape != TABLE_STREAMED)
        render_csv(stdout, table);
    if (fflush(stdout))
        return;

    for (size_t i = 0; i < warnings->row_count; i++)
        print_message("warning: ", table_text(warnings->rows[i], "text"), "");
}

static void print_streamed_row(const struct table_row *row)
{
    render_csv_row(stdout, row);
}

static void print_folded_stack(const struct table_row *row)
{
    char *const stack = text_line(table_text(row, "stack"));
    printf("%s %.0f\n", stack, table_number(row, "samples"));
    free(stack);
}

static int choose_part(const struct request *request, struct timeline *timeline,
                       struct error *error)
{
    const bool has_window = request->from_ns || request->to_ns;
    if (has_window && window_add_filter(timeline, request->from_ns, request->to_ns, error))
        return -1;
    return request->region ? phase_add_filter(timeline, request->region, &workers_alone, error) : 0;
}

/* Opens the part that was asked for, of a trace or of one run's directories. NULL on failure. */
static struct timeline *open_part(const struct request *request, char **paths, size_t count,
                                  struct error *error)
{
    struct timeline_input input = request->input;
    take_inputs(&input, paths, count);

    struct stat status;
    if (input.foreign && stat(input.foreign, &status)) {
        error_format(error, "cannot open %s: %m", input.foreign);
        return NULL;
    }

    struct timeline *const timeline = timeline_open(&input, error);
    if (!timeline || choose_part(request, timeline, error) == 0)
        return timeline;

    error_format(error, "%s: %s", *paths, error->text);
    timeline_close(timeline);
    return NULL;
}

/* NULL on failure. */
static struct tables *analyse(const struct request *request, char **paths, size_t count,
                              const struct references *references, struct error *error)
{
    struct timeline *const timeline = open_part(request, paths, count, error);
    if (!timeline)
        return NULL;

    struct pass_options options = {.curves = references->curves,
                                   .ceilings = references->ceilings,
                                   .target_curves = references->target_curves,
                                   .core = request->core,
                                   .cpu_ghz = request->cpu_ghz,
                                   .with_plots = request->html != NULL};
    if (request->predict && prediction_check(timeline_model(timeline), &options, error)) {
        timeline_close(timeline);
        return NULL;
    }

    if (request->csv && request->csv->shape == TABLE_STREAMED) {
        options.streamed_table = request->csv->name;
        options.stream_row = print_streamed_row;
        render_csv(stdout, request->csv);
    } else if (request->folded) {
        options.streamed_table = "stacks";
        options.stream_row = print_folded_stack;
    }

    struct analysis *const analysis = analysis_create(timeline_model(timeline), &options);
    const int result = analysis_run(analysis, timeline, error);
    struct tables *const tables = result ? NULL : analysis_tables(analysis);

    analysis_destroy(analysis);
    timeline_close(timeline);
    return tables;
}

static int check_profile(const struct tables *tables, struct error *error)
{
    if (!tables_find(tables, "functions")->row_count)
        return error_set(error, "--folded: there is no profile, or it has no samples");
    return 0;
}

/* Keeps only the first run's report while it reads the others. NULL on failure. */
static struct tables *compare(const struct request *request, const struct references *references,
                              struct error *error)
{
    struct tables *comparison = comparison_create();
    struct tables *base = NULL;

    for (size_t i = 0; comparison && i < request->path_count; i++) {
        struct tables *const tables = analyse(request, &request->paths[i], 1, references, error);
        if (!base)
            base = tables;

        if (tables) {
            comparison_add(comparison, request->paths[i], tables, base);
        } else {
            tables_destroy(comparison);
            comparison = NULL;
        }
        if (tables != base)
            tables_destroy(tables);
    }

    tables_destroy(base);
    return comparison;
}

/* Loads the files that the options name. What it has loaded is the caller's, also on failure. */
static int load_references(const struct request *request, struct references *loaded,
                           struct error *error)
{
    if (request->curves) {
        loaded->curves = curves_load(request->curves, request->cpu_ghz, error);
        if (!loaded->curves)
            return -1;
    }
    if (request->predict) {
        loaded->target_curves = curves_load(request->predict, request->cpu_ghz, error);
        if (!loaded->target_curves)
            return -1;
    }
    if (request->machine) {
        loaded->ceilings = ceilings_load(request->machine, error);
        if (!loaded->ceilings)
            return -1;
    }
    return 0;
}

static int follow(const struct request *request, struct error *error)
{
    struct timeline_input input = request->input;
    take_inputs(&input, request->paths, request->path_count);
    if (input.foreign && access(input.foreign, F_OK) == 0)
        return error_set(error, "--follow: %s is not a run directory", input.foreign);

    /* The job may not have made its directory yet. */
    input.foreign = NULL;
    input.runs = request->paths;
    input.run_count = request->path_count;
    return follow_run(&input, stdout, error);
}

static int report(const struct request *request, struct error *error)
{
    struct references references = {0};
    struct tables *tables = NULL;
    bool is_ready = load_references(request, &references, error) == 0;
    if (is_ready && request->follow)
        is_ready = follow(request, error) == 0;

    if (is_ready && request->compare)
        tables = compare(request, &references, error);
    else if (is_ready)
        tables = analyse(request, request->paths, request->path_count, &references, error);

    ceilings_release(references.ceilings);
    curves_free(references.curves);
    curves_free(references.target_curves);
    if (!tables)
        return -1;

    int result = 0;
    if (request->html)
        result = page_file_write(request->html, &(struct page){tables, request->paths[0]}, error);
    else if (request->csv)
        print_csv(tables_find(tables, request->csv->name), tables_find(tables, "warnings"));
    else if (request->folded)
        result = check_profile(tables, error);
    else if (request->json)
        render_json(stdout, tables);
    else if (request->brief)
        render_text_brief(stdout, tables);
    else if (request->all)
        render_text(stdout, tables);
    else
        render_text_short(stdout, tables);

    tables_destroy(tables);
    return result;
}

static int answer(const struct request *request, struct error *error)
{
    if (request->help) {
        request_print_help(request);
    } else if (request->version) {
        puts("uncover-report " PACKAGE_VERSION);
    } else if (report(request, error)) {
        return -1;
    }

    if (fflush(stdout) || ferror(stdout))
        return error_set(error, "cannot write the report: %m");
    return 0;
}

int main(int argc, char **argv)
{
    struct request request = {.known = analysis_empty_tables()};
    struct error error;
    int status = EXIT_SUCCESS;
    signal(SIGXFSZ, SIG_IGN);

    if (request_parse(&request, argc, argv, &error)) {
        print_message("", error.text, "; see --help");
        status = EXIT_USAGE;
    } else if (answer(&request, &error)) {
        print_message("", error.text, "");
        status = EXIT_FAILURE;
    }

    tables_destroy(request.known);
    return status;
}
