#include "formats/open.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "formats/format.h"
#include "formats/native/index/window_plan.h"
#include "formats/native/run.h"
#include "timeline/filters/estimate.h"
#include "timeline/filters/interleave.h"

/* Neither Paraver nor OTF2 has a place for a rank besides the task. In a trace that holds a
 * selection of the ranks, only a thread's name still has the task that it had in the run. */
static void recover_ranks(struct model *model)
{
    static const char start[] = "THREAD 1.";

    for (struct row *row = model->rows; row < model->rows + model->row_count; row++) {
        unsigned long task = 0;
        if (!strncmp(row->name, start, strlen(start)))
            task = strtoul(row->name + strlen(start), NULL, 10);
        if (!task || task >= NONE)
            task = row->task;
        row->rank = (uint32_t)task - 1;
        if (row->of_device && row->thread > 1)
            row->rank = row[-1].rank;
    }

    for (size_t i = 0; i < model->sampled_thread_count; i++) {
        struct sampled_thread *thread = &model->sampled_threads[i];
        if (thread->row != NONE && !model->rows[thread->row].of_counters)
            thread->rank = model->rows[thread->row].rank;
    }
}

/* The run may be NULL. Two profiles would count the time twice. */
static enum samples_wanted samples_of_trace(const struct timeline_input *input,
                                            const struct run *run)
{
    if (!input->profile || (run && run_has_profile(run)))
        return SAMPLES_NONE;
    return input->extrae_as_is ? SAMPLES_NOT_EXTRAE : SAMPLES_ALL;
}

static struct source *open_trace(const struct timeline_input *input, const struct run *run,
                                 struct model *model, struct foreign_clock *clock,
                                 struct error *error)
{
    struct source *trace =
        format_read(input->foreign, samples_of_trace(input, run), model, clock, error);
    if (trace) {
        recover_ranks(model);
        model->start_real_ns = clock->start_real_ns;
    }
    return trace;
}

/* The trace that another tracer was to leave with the run, if it did. The caller frees it. */
static char *find_trace_of_run(const struct run *run, struct model *model)
{
    char *path = run_foreign_path(run);
    if (!path || access(path, F_OK) == 0)
        return path;

    model_warn(model, "the application's trace, %s, is not there: only the counters are read",
               path);
    model->partial = true;
    free(path);
    return NULL;
}

/* Takes the run. */
static struct source *open_both(struct run *run, const struct timeline_input *input,
                                struct model *model, struct foreign_clock *clock,
                                struct error *error)
{
    struct source *trace = open_trace(input, run, model, clock, error);
    if (!trace) {
        run_close(run);
        return NULL;
    }

    for (size_t i = 0; i < model->row_count; i++)
        model->rows[i].of_other_tracer = true;

    uint64_t delay_ns;
    struct source *own = run_import(run, input, clock, &delay_ns, error);
    if (own)
        return interleave_create(trace, delay_ns, own, model);

    trace->close(trace);
    return NULL;
}

/* A foreign trace cannot be read in parts, so with one each worker reads all of the run too. */
static struct run *scan_for_workers(struct timeline_input *input, struct model *model,
                                    struct error *error)
{
    if (input->foreign)
        input->workers = NULL;

    struct run *run = run_open(input, model, error);
    if (!run || !input->workers || input->workers->size == 1 || input->counters_only)
        return run;

    char *foreign = run_foreign_path(run);
    if (!foreign)
        return run;

    free(foreign);
    run_close(run);
    model_free(model);
    input->workers = NULL;
    return run_open(input, model, error);
}

/* The input loses its workers if they cannot share the reading. */
static struct source *open_run(struct timeline_input *given, struct model *model,
                               struct foreign_clock *clock, struct error *error)
{
    struct run *run = scan_for_workers(given, model, error);
    if (!run)
        return NULL;

    struct timeline_input input = *given;
    char *found = NULL;
    if (!input.foreign && !input.counters_only) {
        found = find_trace_of_run(run, model);
        input.foreign = found;
    }

    uint64_t no_delay_ns;
    struct source *source = input.foreign ? open_both(run, &input, model, clock, error)
                                          : run_import(run, &input, NULL, &no_delay_ns, error);
    free(found);
    return source;
}

/* The same. For a window it may take several attempts, as window_plan.h explains. */
static struct source *open_part_of_run(struct timeline_input *input, struct model *model,
                                       struct foreign_clock *clock, struct error *error)
{
    if (input->foreign || (!input->from_ns && !input->to_ns))
        return open_run(input, model, clock, error);

    input->window_plan = window_plan_create(input->from_ns, input->to_ns);
    struct source *source = open_run(input, model, clock, error);
    while (!source && window_plan_has_missed(input->window_plan)) {
        window_plan_retry(input->window_plan);
        model_free(model);
        free(clock->anchors);
        *clock = (struct foreign_clock){0};
        error->text[0] = '\0';
        source = open_run(input, model, clock, error);
    }

    window_plan_destroy(input->window_plan);
    input->window_plan = NULL;
    return source;
}

struct timeline *timeline_open(const struct timeline_input *input, struct error *error)
{
    struct model *model = xcalloc(1, sizeof *model);
    struct foreign_clock clock = {0};
    struct timeline_input own = *input;
    struct source *source = input->run_count ? open_part_of_run(&own, model, &clock, error)
                                             : open_trace(input, NULL, model, &clock, error);
    free(clock.anchors);

    const struct workers *workers = input->workers ? input->workers : &workers_alone;
    if (workers_agree(workers, source ? 0 : -1, error) || !source) {
        if (source)
            source->close(source);
        model_free(model);
        free(model);
        return NULL;
    }

    const bool shares_files = input->run_count && own.workers;
    for (size_t i = 0; !shares_files && i < model->node_count; i++)
        model->nodes[i].worker = workers_owner(workers, i, model->node_count);

    /* Means are divided by it. */
    if (!model->duration_ns)
        model->duration_ns = 1;

    model_drop_double_counts(model);
    struct timeline *timeline = timeline_create(model, source);
    estimate_add_filter(timeline);
    return timeline;
}
