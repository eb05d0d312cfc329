#include "formats/native/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "formats/native/decoder.h"
#include "formats/native/index/window_plan.h"
#include "formats/native/profile_scan.h"
#include "formats/native/profile_source.h"
#include "formats/native/scan_run.h"
#include "timeline/filters/interleave.h"

struct run {
    struct source source;
    struct model *model;
    struct scan *scan;
    struct run_layout *layout;
    struct run_clocks clocks;
    struct survey *survey;
    struct matching *matching;
    struct decoder *decoder;
};

struct run *run_open(const struct timeline_input *input, struct model *model, struct error *error)
{
    struct scan *scan = scan_run(input, model, error);
    if (!scan)
        return NULL;

    struct run *run = xcalloc(1, sizeof *run);
    run->model = model;
    run->scan = scan;
    return run;
}

void run_close(struct run *run)
{
    if (!run)
        return;

    decoder_destroy(run->decoder);
    matching_destroy(run->matching);
    survey_destroy(run->survey);
    free(run->clocks.nodes);
    run_layout_destroy(run->layout);
    scan_destroy(run->scan);
    free(run);
}

char *run_foreign_path(const struct run *run)
{
    const struct scan_node *node = &run->scan->nodes[0];
    const char *name = fact_text(node->fact, "foreign");
    if (!name[0])
        return NULL;
    if (name[0] == '/')
        return xstrdup(name);

    /* The node's path is DIRECTORY/raw/NAME.stream. */
    const char *raw = strrchr(node->path, '/') - strlen("raw");
    return xprintf("%.*s%s", (int)(raw - node->path), node->path, name);
}

bool run_has_profile(const struct run *run)
{
    for (size_t i = 0; i < run->scan->node_count; i++)
        if (profile_scan_is_there(run->scan->nodes[i].path))
            return true;
    return false;
}

/* The lowest and the highest rank, or -1 for the highest unless all processes of the application
 * are ranks of one job. */
struct rank_range {
    int64_t lowest, highest;
};

static struct rank_range find_ranks(const struct scan *scan)
{
    struct rank_range range = {.lowest = INT32_MAX, .highest = -1};
    struct map ranks = {0};
    uint64_t world = 0;

    for (size_t i = 0; i < scan->process_count; i++) {
        const struct scan_process *process = &scan->processes[i];
        if (process->helper >= 0)
            continue;

        if (process->rank < 0 || (ranks.count && process->world != world) ||
            map_get(&ranks, (uint64_t)process->rank)) {
            range.highest = -1;
            break;
        }

        world = process->world;
        xmap_put(&ranks, (uint64_t)process->rank, 1);
        range.lowest = MIN(range.lowest, process->rank);
        range.highest = MAX(range.highest, process->rank);
    }

    map_clear(&ranks);
    return range;
}

bool run_keep_share(struct run *run, uint32_t share, uint32_t share_count)
{
    /* The profile's samples of other shares are told apart only by their ranks. And how much of the
     * time a failed helper covers depends on the lives of all threads. */
    struct scan *scan = run->scan;
    const struct rank_range range = find_ranks(scan);
    if (range.highest < 0 || run->model->partial)
        return share == 0;

    size_t kept = 0;
    for (size_t i = 0; i < scan->stream_count; i++) {
        const struct scan_process *process = &scan->processes[scan->streams[i].process];
        const int64_t place = process->helper >= 0 ? 0 : process->rank - range.lowest;
        if (place * share_count / (range.highest - range.lowest + 1) == share)
            scan->streams[kept++] = scan->streams[i];
    }

    scan->stream_count = kept;
    return share == 0 || kept;
}

const struct run_layout *run_layout_of(const struct run *run)
{
    return run->layout;
}

/* Fails if reading the run's files or a temporary one ever did. */
static int check_files(const struct run *run, struct error *error)
{
    if (chunk_index_check(run->scan->chunks, error))
        return -1;
    return run->survey->matches ? matches_check(run->survey->matches, error) : 0;
}

static int rewind_events(struct source *source, const struct scope *scope, struct error *error)
{
    struct run *run = (struct run *)source;
    decoder_destroy(run->decoder);
    run->decoder = decoder_create(run->layout, run->clocks.nodes, run->matching, run->model, scope);
    return check_files(run, error);
}

static int read_events(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    struct run *run = (struct run *)source;
    if (!run->decoder && rewind_events(source, &(struct scope){0}, error))
        return -1;

    *count = decoder_read(run->decoder, events, capacity, UINT64_MAX);
    return check_files(run, error);
}

static void close_source(struct source *source)
{
    run_close((struct run *)source);
}

static int take_steps(struct run *run, const struct timeline_input *input,
                      const struct foreign_clock *foreign, struct error *error)
{
    struct model *model = run->model;
    run->layout = run_layout_create(run->scan, model, error);
    if (!run->layout)
        return -1;

    /* Between nodes, the matches also show whether the clocks are right. */
    const bool needs_matches = !input->no_messages || run->scan->node_count > 1;
    struct aligner *aligner = align_begin(run->layout, input, foreign, model);
    run->survey = survey_create(run->layout, align_rough_clocks(aligner), model, needs_matches);
    if (align_finish(aligner, &run->survey->precedence, &run->clocks, error))
        return -1;

    /* The only times in the model so far are the foreign trace's. */
    model->duration_ns += run->clocks.foreign_delay_ns;
    for (size_t i = 0; i < model->row_count; i++)
        if (model->rows[i].last_ns)
            model->rows[i].last_ns += run->clocks.foreign_delay_ns;

    run->matching =
        matching_create(run->layout, run->survey, &run->clocks, model, !input->no_messages);
    return workers_agree(run->scan->workers, check_files(run, error), error);
}

static int check_window(const struct run *run, struct window_plan *plan, struct error *error)
{
    if (!plan)
        return 0;

    for (size_t i = 0; i < run->scan->node_count; i++) {
        const struct scan_node *node = &run->scan->nodes[i];
        window_plan_check(plan, node->path, node->range, &run->clocks.nodes[i],
                          run->model->clock_error_ns);
    }
    return window_plan_has_missed(plan) ? error_set(error, "the window lies elsewhere") : 0;
}

struct source *run_import(struct run *run, const struct timeline_input *input,
                          const struct foreign_clock *foreign, uint64_t *delay_ns,
                          struct error *error)
{
    if (take_steps(run, input, foreign, error) || check_window(run, input->window_plan, error)) {
        run_close(run);
        return NULL;
    }

    *delay_ns = run->clocks.foreign_delay_ns;
    run->source = (struct source){read_events, rewind_events, close_source};
    if (!input->profile)
        return &run->source;

    struct source *profile =
        profile_source_create(run->layout, run->clocks.nodes, run->model, error);
    if (profile)
        return interleave_create(&run->source, 0, profile, NULL);

    run_close(run);
    return NULL;
}
