/* report_phases RUN WORKERS
 * Reports on the run with so many threads, and prints for each the CPU seconds of its phases:
 * opening, events and joining, tables, text, and JSON. A thread that waits for others takes no CPU
 * time, so this also holds for more workers than there are CPUs. The number of collectives goes to
 * standard error. */
#include <err.h>
#include <stdlib.h>
#include <time.h>

#include "analysis/analysis.h"
#include "formats/open.h"
#include "report/render.h"

enum phase { OPENING, EVENTS, TABLES, TEXT, JSON, PHASES };

struct job {
    char *run;
    double (*seconds)[PHASES]; /* for each worker: its CPU time at the end of each phase */
};

/* The first worker's own functions, and how often it has called them. */
static struct workers counted;
static uint64_t collectives;

static void count_gather(const struct workers *workers, uint64_t mine, uint64_t *all)
{
    collectives++;
    counted.gather(workers, mine, all);
}

static void count_exchange(const struct workers *workers, const struct parcel *outgoing,
                           struct parcel *incoming)
{
    collectives++;
    counted.exchange(workers, outgoing, incoming);
}

static double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void print_report(const struct analysis *analysis, double *seconds)
{
    FILE *const out = must_have(fopen("/dev/null", "we"));
    struct tables *const tables = analysis_tables(analysis);
    seconds[TABLES] = thread_seconds();

    render_text_short(out, tables);
    seconds[TEXT] = thread_seconds();

    render_json(out, tables);
    seconds[JSON] = thread_seconds();

    tables_destroy(tables);
    fclose(out);
}

static int analyse(const struct workers *given, void *context)
{
    const struct job *const job = context;
    double *const seconds = job->seconds[given->rank];

    /* A worker that is alone must not read on a second thread. */
    struct workers own = *given;
    own.threads = 1;
    if (own.rank == 0) {
        counted = own;
        own.gather = count_gather;
        own.exchange = count_exchange;
    }

    const struct workers *const workers = &own;
    const struct timeline_input input = {
        .runs = &job->run, .run_count = 1, .profile = true, .workers = workers};

    struct error error = {""};
    struct timeline *const timeline = timeline_open(&input, &error);
    if (!timeline)
        errx(1, "%s", error.text);
    seconds[OPENING] = thread_seconds();

    struct analysis *const analysis =
        analysis_create(timeline_model(timeline), &(struct pass_options){.workers = workers});
    if (analysis_run(analysis, timeline, &error))
        errx(1, "%s", error.text);
    for (enum phase phase = EVENTS; phase < PHASES; phase++)
        seconds[phase] = thread_seconds();

    if (workers->rank == 0)
        print_report(analysis, seconds);
    analysis_destroy(analysis);
    timeline_close(timeline);
    return 0;
}

int main(int argc, char **argv)
{
    const uint32_t count = argc == 3 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    if (!count)
        errx(2, "usage: report_phases RUN WORKERS");

    struct job job = {.run = argv[1], .seconds = xcalloc(count, sizeof *job.seconds)};
    const int result = workers_run_threads(count, analyse, &job);
    fprintf(stderr, "%ju collectives\n", (uintmax_t)collectives);

    for (uint32_t rank = 0; rank < count; rank++) {
        const double *const ends = job.seconds[rank];
        for (enum phase phase = OPENING; phase < PHASES; phase++)
            printf("%.4f%c", ends[phase] - (phase == OPENING ? 0 : ends[phase - 1]),
                   phase + 1 < PHASES ? ' ' : '\n');
    }

    free(job.seconds);
    return result;
}
