#include "report/command.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "analysis/comparison.h"
#include "analysis/prediction/needs.h"
#include "common/atomic_output.h"
#include "common/text.h"
#include "formats/open.h"
#include "report/follow.h"
#include "report/page_file.h"
#include "report/render.h"
#include "report/request.h"
#include "summary/run_summary.h"
#include "timeline/curves_file.h"
#include "timeline/filters/phase.h"
#include "timeline/filters/window.h"

enum { EXIT_USAGE = 2 };

/* Workers wait for each other wherever their ranks did. With fewer ranks, that takes a worker
 * longer than the work between the waits. */
enum { RANKS_A_THREAD_MIN = 32 };

/* What a run is held against. Each may be NULL. */
struct references {
    struct curves *curves, *target_curves;
    struct ceilings *ceilings;
};

struct reporter {
    const struct request *request;
    const struct workers *workers;
    struct references references;
};

/* The analysis of one run or trace. */
struct task {
    const struct request *request;
    const struct references *references;
    struct timeline_input input;
    struct tables *tables;
    struct error *error;
};

static bool is_trace(char **paths, size_t count)
{
    struct stat status;
    return count == 1 && !(stat(*paths, &status) == 0 && S_ISDIR(status.st_mode));
}

static void take_inputs(struct timeline_input *input, char **paths, size_t count, bool as_trace)
{
    input->profile = true;
    input->tells_running = true;
    input->profiler_messages = true;

    if (as_trace) {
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
                       const struct workers *workers, struct error *error)
{
    const bool has_window = request->input.from_ns || request->input.to_ns;
    const int result = has_window ? window_add_filter(timeline, request->input.from_ns,
                                                      request->input.to_ns, error)
                                  : 0;
    if (workers_agree(workers, result, error))
        return -1;
    return request->region ? phase_add_filter(timeline, request->region, workers, error) : 0;
}

/* Opens the part that was asked for. NULL on failure. */
static struct timeline *open_part(const struct task *task, const struct workers *workers,
                                  struct error *error)
{
    struct timeline_input input = task->input;
    input.workers = workers;

    struct timeline *const timeline = timeline_open(&input, error);
    if (!timeline)
        return NULL;

    const int result = choose_part(task->request, timeline, workers, error);
    if (workers_agree(workers, result, error) == 0)
        return timeline;

    if (error->text[0])
        error_format(error, "%s: %s", input.foreign ? input.foreign : *input.runs, error->text);
    timeline_close(timeline);
    return NULL;
}

static bool is_streamed(const struct request *request)
{
    return request->folded || (request->csv && request->csv->shape == TABLE_STREAMED);
}

static void start_streaming(const struct request *request, struct pass_options *options)
{
    if (request->folded) {
        options->streamed_table = "stacks";
        options->stream_row = print_folded_stack;
    } else {
        options->streamed_table = request->csv->name;
        options->stream_row = print_streamed_row;
        render_csv(stdout, request->csv);
    }
}

static int analyse_timeline(struct task *task, struct timeline *timeline,
                            const struct workers *workers, struct error *error)
{
    const struct request *const request = task->request;
    struct pass_options options = {.curves = task->references->curves,
                                   .ceilings = task->references->ceilings,
                                   .target_curves = task->references->target_curves,
                                   .core = request->core,
                                   .stated = request->stated,
                                   .cpu_ghz = request->cpu_ghz,
                                   .with_plots = request->html != NULL,
                                   .workers = workers};
    if (request->predict &&
        workers_agree(workers, prediction_check(timeline_model(timeline), &options, error), error))
        return -1;
    if (is_streamed(request))
        start_streaming(request, &options);

    struct analysis *const analysis = analysis_create(timeline_model(timeline), &options);
    const int result = analysis_run(analysis, timeline, error);
    if (result == 0 && workers->rank == 0)
        task->tables = analysis_tables(analysis);

    analysis_destroy(analysis);
    return result;
}

/* Of the workers that share a task, only the first changes its tables, and only one its error. */
static int analyse_as_worker(const struct workers *workers, void *context)
{
    struct task *const task = context;
    struct error error = {""};

    struct timeline *const timeline = open_part(task, workers, &error);
    const int result = timeline ? analyse_timeline(task, timeline, workers, &error) : -1;
    timeline_close(timeline);

    if (result && error.text[0])
        *task->error = error;
    return result;
}

static uint32_t count_thread_workers(const struct timeline_input *input, uint32_t wanted)
{
    const uint32_t count = timeline_count_threads(input, wanted);
    const uint32_t ranks = !wanted && count > 1 ? timeline_peek_ranks(input) : 0;
    return ranks ? MIN(count, ranks / RANKS_A_THREAD_MIN) : count;
}

/* Analyses a trace, or one run's directories. Only the first worker gets tables. */
static int analyse(const struct reporter *reporter, char **paths, size_t count,
                   struct tables **tables, struct error *error)
{
    const struct request *const request = reporter->request;
    struct task task = {.request = request,
                        .references = &reporter->references,
                        .input = request->input,
                        .error = error};

    /* The ranks only share runs, even where one of them does not find the directory. */
    take_inputs(&task.input, paths, count, reporter->workers->size == 1 && is_trace(paths, count));
    if (task.input.foreign && access(task.input.foreign, F_OK))
        return error_set(error, "cannot open %s: %m", task.input.foreign);

    uint32_t threads = 1;
    if (reporter->workers->size == 1 && !is_streamed(request))
        threads = count_thread_workers(&task.input, request->threads);

    const int result = threads > 1 ? workers_run_threads(threads, analyse_as_worker, &task)
                                   : analyse_as_worker(reporter->workers, &task);
    *tables = task.tables;
    return result;
}

static int check_profile(const struct tables *tables, struct error *error)
{
    if (!tables_find(tables, "functions")->row_count)
        return error_set(error, "--folded: there is no profile, or it has no samples");
    return 0;
}

/* Keeps only the first run's report while it reads the others. */
static int compare(const struct reporter *reporter, struct tables **comparison, struct error *error)
{
    const struct request *const request = reporter->request;
    struct tables *base = NULL;
    int result = 0;
    if (reporter->workers->rank == 0)
        *comparison = comparison_create();

    for (size_t i = 0; result == 0 && i < request->path_count; i++) {
        struct tables *tables = NULL;
        result = analyse(reporter, &request->paths[i], 1, &tables, error);
        if (!base)
            base = tables;

        if (tables)
            comparison_add(*comparison, request->paths[i], tables, base);
        if (tables != base)
            tables_destroy(tables);
    }

    tables_destroy(base);
    return result;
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

static int summarise(const struct request *request, struct tables **tables, struct error *error)
{
    const uint32_t threads = request->threads ? request->threads : workers_count_cpus();
    *tables = run_summary_tables(request->paths, request->path_count, threads, error);
    return *tables ? 0 : -1;
}

static int follow(const struct request *request, struct error *error)
{
    /* The job may not have made its directory yet. */
    if (is_trace(request->paths, request->path_count) && access(*request->paths, F_OK) == 0)
        return error_set(error, "--follow: %s is not a run directory", *request->paths);

    struct timeline_input input = request->input;
    input.from_ns = input.to_ns = 0; /* they are for the report at the end */
    take_inputs(&input, request->paths, request->path_count, false);
    return follow_run(&input, stdout, error);
}

static int print(const struct request *request, const struct tables *tables, struct error *error)
{
    if (request->html)
        return page_file_write(request->html, &(struct page){tables, request->paths[0]}, error);
    if (request->folded)
        return check_profile(tables, error);

    if (request->csv)
        print_csv(tables_find(tables, request->csv->name), tables_find(tables, "warnings"));
    else if (request->json)
        render_json(stdout, tables);
    else if (request->brief)
        render_text_brief(stdout, tables);
    else if (request->all)
        render_text(stdout, tables);
    else if (request->summary)
        render_text_summary(stdout, tables);
    else
        render_text_short(stdout, tables);
    return 0;
}

static int report(const struct request *request, const struct workers *workers, struct error *error)
{
    struct reporter reporter = {.request = request, .workers = workers};
    int result =
        workers_agree(workers, load_references(request, &reporter.references, error), error);
    if (result == 0 && request->follow)
        result = follow(request, error);

    struct tables *tables = NULL;
    if (result == 0 && request->compare)
        result = compare(&reporter, &tables, error);
    else if (result == 0 && request->summary)
        result = summarise(request, &tables, error);
    else if (result == 0)
        result = analyse(&reporter, request->paths, request->path_count, &tables, error);

    ceilings_release(reporter.references.ceilings);
    curves_free(reporter.references.curves);
    curves_free(reporter.references.target_curves);

    if (result == 0 && tables)
        result = print(request, tables, error);
    tables_destroy(tables);
    return result;
}

/* A foreign trace has no file for each node, and streamed rows must come in the order of time. */
static bool can_share(const struct request *request)
{
    if (request->help || request->version || request->follow || request->summary ||
        is_streamed(request))
        return false;
    if (!request->compare)
        return !is_trace(request->paths, request->path_count);

    for (size_t i = 0; i < request->path_count; i++)
        if (is_trace(&request->paths[i], 1))
            return false;
    return true;
}

static int answer(const struct request *request, const struct workers *workers, struct error *error)
{
    /* The first rank decides, as the others may see other files. */
    bool is_shared = workers->size > 1 && can_share(request);
    workers_broadcast(workers, &is_shared, sizeof is_shared);
    if (!is_shared && workers->rank > 0)
        return 0;

    const struct workers alone = {.size = 1, .threads = request->threads};
    if (request->help)
        request_print_help(request);
    else if (request->version)
        puts("uncover-report " PACKAGE_VERSION);
    else if (report(request, is_shared ? workers : &alone, error))
        return -1;

    if (fflush(stdout) || ferror(stdout))
        return error_set(error, "cannot write the report: %m");
    return 0;
}

int report_command(int argc, char **argv, const struct workers *workers)
{
    struct request request = {.known = analysis_empty_tables()};
    struct error error = {""};
    int status = EXIT_SUCCESS;

    signal(SIGXFSZ, SIG_IGN);
    if (workers->rank > 0)
        atomic_output_delay_signals();

    if (request_parse(&request, argc, argv, &error)) {
        if (workers->rank == 0)
            print_message("", error.text, "; see --help");
        status = EXIT_USAGE;
    } else if (answer(&request, workers, &error)) {
        if (error.text[0])
            print_message("", error.text, "");
        status = EXIT_FAILURE;
    }

    tables_destroy(request.known);
    return status;
}
