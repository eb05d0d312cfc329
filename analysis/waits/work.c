#include "analysis/waits/work.h"

#include <stdlib.h>
#include <string.h>

/* A sample speaks for the time within this many periods of it. */
enum { PERIODS_NEAR = 2 };

/* A gap of up to this is taken for a loss of the CPU: between samples of one function within a
 * span, and at a span's edge. */
enum { GAP_MAX_NS = 50000000, EDGE_GAP_MAX_NS = 10000000 };

struct last_sample {
    uint64_t time;
    uint32_t code, period_ns; /* a period of 0 if there was none */
};

struct work {
    const struct model *model;
    const struct thread *threads;
    struct call_tracker *tracker;
    struct last_sample *samples; /* for each row; NULL without a profile */
};

static uint32_t first_function(const struct model *model)
{
    return (uint32_t)model->region_count + PSEUDO_REGIONS;
}

size_t work_code_count(const struct model *model)
{
    return first_function(model) + (model->code ? model->code->function_count : 0);
}

struct code_description work_describe(const struct model *model, uint32_t code)
{
    static const char *const kinds[] = {
        [REGION_MPI] = "mpi", [REGION_USER] = "user", [REGION_OPENMP] = "openmp"};

    if (code < model->region_count)
        return (struct code_description){.name = model->regions[code].name,
                                         .kind = kinds[model->regions[code].kind]};
    if (code == pseudo_region(model, PSEUDO_POLLING))
        return (struct code_description){.name = "(polling)", .kind = "polling"};
    if (code == pseudo_region(model, PSEUDO_OUTSIDE))
        return (struct code_description){.name = "(outside regions)", .kind = "outside"};
    if (code == NONE)
        return (struct code_description){.name = "(other)", .kind = "other"};

    const struct code_function *const function =
        &model->code->functions[code - first_function(model)];
    return (struct code_description){.name = function->name, .kind = "function"};
}

struct work *work_create(const struct pass_input *input, struct call_tracker *tracker)
{
    struct work *const work = xcalloc(1, sizeof *work);
    work->model = input->model;
    work->threads = input->threads;
    work->tracker = tracker;
    if (input->model->code)
        work->samples = xcalloc(input->model->row_count, sizeof *work->samples);
    return work;
}

void work_destroy(struct work *work)
{
    free(work->samples);
    free(work);
}

static void add_work(struct work *work, uint32_t row, uint32_t code, uint64_t since, uint64_t until)
{
    if (until > since)
        call_tracker_add_work(work->tracker, row, code, since, until);
}

/* A region that the user has named keeps that name. */
static bool is_named_by_samples(const struct model *model, uint32_t region)
{
    if (region < model->region_count)
        return model->regions[region].kind == REGION_OPENMP;
    return region == pseudo_region(model, PSEUDO_OUTSIDE);
}

void work_take_span(struct work *work, const struct span *span)
{
    if (!call_tracker_take_span(work->tracker, span))
        return;

    const struct last_sample *const last = work->samples ? &work->samples[span->row] : NULL;
    if (!last || !last->period_ns || !is_named_by_samples(work->model, span->region)) {
        add_work(work, span->row, span->region, span->since, span->until);
        return;
    }

    /* Most short spans have no sample. The latest one is right for them on average. */
    const uint64_t since = MAX(span->since, last->time);
    const uint64_t sampled_ns = MIN(since - span->since, EDGE_GAP_MAX_NS);
    const uint64_t reach_ns = MAX(sampled_ns, (uint64_t)PERIODS_NEAR * last->period_ns);
    const bool is_short = span->until <= since + reach_ns;
    const bool is_recent = since <= last->time + GAP_MAX_NS;
    add_work(work, span->row, is_short && is_recent ? last->code : span->region, since,
             span->until);
}

/* Inlined code counts as the function that holds it, unless that is only `main`. */
static uint32_t function_of(const struct code_table *code, uint32_t index)
{
    const struct code_location *location = &code->locations[index];
    while (location->inlined_into != NONE) {
        const struct code_location *const outer = &code->locations[location->inlined_into];
        if (strcmp(code->functions[outer->function].name, "main") == 0)
            break;
        location = outer;
    }
    return location->function;
}

void work_take_address(struct work *work, const struct event *event)
{
    if (event->row == NONE)
        return;

    struct span span;
    if (!thread_span(&work->threads[event->row], event->row, work->model, event->time, &span))
        return;
    if (span.until < event->time || !is_named_by_samples(work->model, span.region))
        return;
    if (!call_tracker_take_span(work->tracker, &span))
        return;

    struct last_sample *const last = &work->samples[event->row];
    const struct last_sample sample = {.time = event->time,
                                       .code = first_function(work->model) +
                                               function_of(work->model->code, event->code.location),
                                       .period_ns = event->code.period_ns};

    /* A longer gap is time asleep or in the kernel, which no sample names. */
    const uint64_t since = MAX(span.since, last->time);
    uint64_t reach_ns = (uint64_t)PERIODS_NEAR * sample.period_ns;
    if (last->code == sample.code)
        reach_ns = MAX(reach_ns, last->time > span.since ? GAP_MAX_NS : EDGE_GAP_MAX_NS);
    const uint64_t named_since = sample.time - MIN(reach_ns, sample.time - since);

    add_work(work, event->row, span.region, since, named_since);
    add_work(work, event->row, sample.code, named_since, sample.time);
    *last = sample;
}
