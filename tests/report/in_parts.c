/* in_parts INPUT WORKERS CURVES: the report's JSON and then its plots, from an
 * analysis by so many workers. Unlike uncover-report, it also shares a foreign trace, and uses more
 * workers than there are nodes. One worker asks for the tables while the events come, which must
 * change nothing. SLICE_EVENTS in the environment sets the size of the slices. */
#include <err.h>
#include <stdlib.h>

#include "analysis/analysis.h"
#include "common/text.h"
#include "formats/open.h"
#include "report/render.h"
#include "timeline/curves_file.h"

enum { EVENTS_BETWEEN_TABLES = 7, TABLES_MAX = 20, CPU_GHZ = 2 };

struct job {
    struct timeline_input input;
    struct pass_options options;
};

static void run_with_early_tables(struct analysis *analysis, struct timeline *timeline)
{
    struct error error;
    if (timeline_rewind(timeline, &(struct scope){.receives = true}, &error))
        errx(1, "%s", error.text);

    static struct event events[SOURCE_BATCH_MIN];
    size_t taken = 0;
    size_t count;
    do {
        if (timeline_read(timeline, events, COUNT_OF(events), &count, &error))
            errx(1, "%s", error.text);

        for (size_t i = 0; i < count; i++) {
            analysis_take(analysis, &events[i], 1);
            taken++;
            if (taken % EVENTS_BETWEEN_TABLES == 0 && taken / EVENTS_BETWEEN_TABLES <= TABLES_MAX)
                tables_destroy(analysis_tables(analysis));
        }
    } while (count);

    analysis_finish(analysis);
}

static int analyse(const struct workers *workers, void *context)
{
    struct job job = *(const struct job *)context;
    job.input.workers = workers;
    job.options.workers = workers;

    struct error error = {""};
    struct timeline *const timeline = timeline_open(&job.input, &error);
    if (!timeline)
        errx(1, "%s", error.text);

    struct analysis *const analysis = analysis_create(timeline_model(timeline), &job.options);
    if (workers->size == 1)
        run_with_early_tables(analysis, timeline);
    else if (analysis_run(analysis, timeline, &error))
        errx(1, "%s", error.text);

    if (workers->rank == 0) {
        struct tables *const tables = analysis_tables(analysis);
        render_json(stdout, tables);
        json_dumpf(tables->plots, stdout, JSON_COMPACT);
        tables_destroy(tables);
    }

    analysis_destroy(analysis);
    timeline_close(timeline);
    return 0;
}

static struct curves *load(const char *path)
{
    struct error error;
    struct curves *const curves = curves_load(path, CPU_GHZ, &error);
    if (!curves)
        errx(1, "%s", error.text);
    return curves;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: in_parts INPUT WORKERS CURVES");

    struct curves *const curves = load(argv[3]);
    struct job job = {
        .input = {.runs = &argv[1], .run_count = 1, .profile = true, .profiler_messages = true},
        .options = {.curves = curves, .cpu_ghz = CPU_GHZ, .with_plots = true}};

    const char *const slice_events = getenv("SLICE_EVENTS");
    if (slice_events)
        job.options.slice_events = strtoul(slice_events, NULL, 10);
    if (text_ends_with(argv[1], ".prv"))
        job.input = (struct timeline_input){.foreign = argv[1], .profile = true};

    const int result = workers_run_threads((uint32_t)strtoul(argv[2], NULL, 10), analyse, &job);

    curves_free(curves);
    return result;
}
