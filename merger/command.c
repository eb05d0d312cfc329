#include "merger/command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/atomic_output.h"
#include "common/scratch.h"
#include "common/text.h"
#include "formats/open.h"
#include "merger/request.h"
#include "merger/summary.h"
#include "timeline/filters/coarsen.h"
#include "timeline/filters/mess.h"
#include "timeline/filters/reuse_rows.h"
#include "timeline/filters/sample_rows.h"
#include "timeline/filters/select.h"
#include "timeline/filters/window.h"

enum { THREAD_WORKERS_MIN = 4 };

/* A relative name is in `folder`, if that is not NULL. */
static char *trace_path(const struct format *format, const char *folder, const char *name)
{
    char *complete = format_complete_name(format, name);
    if (!folder || name[0] == '/')
        return complete;

    char *path = xprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", complete);
    free(complete);
    return path;
}

/* 0, or the errno that says why no file can be made in the path's folder. */
static int check_folder_of(const char *path)
{
    char *folder = xprintf("%.*s.", (int)(basename(path) - path), path);
    const int failure = access(folder, W_OK) ? errno : 0;
    free(folder);
    return failure;
}

/* Without -o the trace goes in the run directory, or a converted one in the working directory.
 * The run's XML may name a Paraver trace in another folder, often that of another machine. */
static char *output_path(const struct merge_request *request, const struct model *model, bool speak)
{
    const struct format *format = request->format;
    if (request->output)
        return trace_path(format, NULL, request->output);

    const char *run = request->input.run_count ? request->input.runs[0] : NULL;
    const char *name = format == format_default() ? model->trace_name : NULL;
    if (!name || !*basename(name))
        return trace_path(format, run, "trace");

    char *path = trace_path(format, run, name);
    const int failure = strchr(name, '/') ? check_folder_of(path) : 0;
    if (!failure)
        return path;

    if (speak)
        fprintf(stderr,
                "uncover-merge: cannot write %s, which the XML names: %s; the trace goes to "
                "the run directory\n",
                path, strerror(failure));
    free(path);
    return trace_path(format, run, basename(name));
}

/* Collective. Each worker reads its own nodes. */
static int read_through(struct timeline *timeline, const struct workers *workers,
                        struct error *error)
{
    int result = workers->size > 1 ? timeline_rewind_own(timeline, workers, error) : 0;

    struct event events[SOURCE_BATCH_MIN];
    for (size_t count = 1; result == 0 && count;)
        result = timeline_read(timeline, events, COUNT_OF(events), &count, error);
    return workers_agree(workers, result, error);
}

/* Collective. */
static int write_trace(const struct merge_request *request, struct timeline *timeline,
                       const char *path, const struct workers *workers, struct error *error)
{
    int result = 0;
    if (request->input.foreign && format_paths_collide(path, request->input.foreign))
        result = error_set(
            error, "%s would replace the trace that is being read: choose another name with -o",
            path);
    if (workers_agree(workers, result, error))
        return -1;

    return format_write(request->format, timeline, path, workers, error);
}

/* It calls no collective, so it may fail on one worker alone. */
static int add_asked_filters(const struct merge_request *request, struct timeline *timeline,
                             const struct workers *workers, struct error *error)
{
    if ((request->ranks || request->nodes) &&
        select_add_filter(timeline, request->ranks, request->nodes, error))
        return -1;

    if ((request->input.from_ns || request->input.to_ns) &&
        window_add_filter(timeline, request->input.from_ns, request->input.to_ns, error))
        return -1;

    if (request->period_ns)
        coarsen_add_filter(timeline, request->period_ns);

    if (request->curves &&
        mess_add_filter(timeline, request->curves, request->cpu_ghz, workers, error))
        return -1;
    return 0;
}

/* Collective. */
static int add_filters(const struct merge_request *request, struct timeline *timeline,
                       const struct workers *workers, struct error *error)
{
    if (workers_agree(workers, add_asked_filters(request, timeline, workers, error), error))
        return -1;

    const size_t rows_max = request->format->rows_max;
    const bool has_too_many_rows = rows_max && timeline_model(timeline)->row_count > rows_max;
    if (has_too_many_rows && request->action != ASKS_TOTALS &&
        reuse_rows_add_filter(timeline, workers, error))
        return -1;

    /* Last, so that the other applications have the same numbers in every run. */
    sample_rows_add_filter(timeline);
    return 0;
}

static int merge(const struct merge_request *request, const struct workers *workers,
                 struct error *error)
{
    struct timeline_input input = request->input;
    input.workers = workers;

    struct timeline *timeline = timeline_open(&input, error);
    int result = timeline ? add_filters(request, timeline, workers, error) : -1;
    if (workers_agree(workers, result, error) || !timeline) {
        timeline_close(timeline);
        return -1;
    }

    const bool is_first = workers->rank == 0;
    struct summary *summary = summary_watch(timeline, is_first && isatty(STDERR_FILENO));

    char *path = NULL;
    if (request->action == ASKS_TOTALS) {
        result = read_through(timeline, workers, error);
    } else {
        path = output_path(request, timeline_model(timeline), is_first);
        result = write_trace(request, timeline, path, workers, error);
    }

    if (result == 0)
        summary_finish(summary, workers);
    if (result == 0 && is_first)
        summary_print(summary, path, stderr);

    free(path);
    timeline_close(timeline);
    return result;
}

/* Collective. The context is the request. Gives the exit status. */
static int run_worker(const struct workers *workers, void *context)
{
    struct error error = {""};
    if (merge(context, workers, &error) == 0)
        return 0;

    if (error.text[0])
        fprintf(stderr, "uncover-merge: %s\n", error.text);
    return 1;
}

/* Exchanging events adds about a third to the work of writing a trace. Too few workers do not gain
 * that back against one whose threads take turns to read. */
static uint32_t count_thread_workers(const struct merge_request *request)
{
    const uint32_t count = timeline_count_threads(&request->input, request->threads);
    return request->action == ASKS_TOTALS || count >= THREAD_WORKERS_MIN ? count : 1;
}

/* Gives the exit status. */
static int run_workers(struct merge_request *request, const struct workers *ranks)
{
    const bool is_shared = request->action == ASKS_TOTALS || request->format->write_shared;
    if (is_shared && ranks->size > 1)
        return run_worker(ranks, request);

    const uint32_t threads = is_shared ? count_thread_workers(request) : 1;
    if (threads > 1)
        return workers_run_threads(threads, run_worker, request);

    /* No file is made before all other ranks are ready to delay their signals. */
    workers_sum(ranks, 0);

    const struct workers alone = {.size = 1, .threads = request->threads};
    const int status = ranks->rank == 0 ? run_worker(&alone, request) : 0;
    return (int)workers_most(ranks, (uint64_t)status);
}

/* Gives the exit status. */
static int print_help_or_version(const struct merge_request *request)
{
    if (request->action == ASKS_HELP)
        merge_request_print_usage();
    else
        puts("uncover-merge " PACKAGE_VERSION);

    return fflush(stdout) || ferror(stdout) ? 1 : 0;
}

int merge_command(int argc, char **argv, const struct workers *workers)
{
    struct merge_request request;
    struct error error = {""};
    if (merge_request_parse(&request, argc, argv, &error)) {
        if (workers->rank == 0)
            fprintf(stderr, "uncover-merge: %s\nTry 'uncover-merge --help'.\n", error.text);
        return 2;
    }
    if (request.action == ASKS_HELP || request.action == ASKS_VERSION)
        return workers->rank == 0 ? print_help_or_version(&request) : 0;

    if (workers->rank > 0)
        atomic_output_delay_signals();
    signal(SIGXFSZ, SIG_IGN);

    if (request.output)
        scratch_keep_out_of_memory(request.output);
    else
        scratch_keep_out_of_memory(request.input.run_count ? request.input.runs[0] : ".");

    return run_workers(&request, workers);
}
