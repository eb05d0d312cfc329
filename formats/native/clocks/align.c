/* A node's ticks become its monotonic time, that becomes the reference time (rank 0's node's, or
 * the foreign trace's), and the earliest start becomes 0. */
#include "formats/native/clocks/align.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "formats/native/clocks/fit.h"
#include "formats/native/clocks/link_graph.h"

/* How fast a clock drifts that was compared only once. It is assumed where the run does not tell: a
 * bound that NTP keeps with ease. */
#define DRIFT_MAX 1e-4

/* Anchors can agree exactly and still all be late, by the time that it takes to write one. */
enum { ANCHOR_DELAY_NS = 1000 };

/* reference = to + (monotonic - from) * rate */
struct line {
    bool known;
    long double from, to, rate;
    double error_ns;
};

struct aligner {
    const struct run_layout *layout;
    const struct scan_node *nodes;
    size_t node_count;
    struct model *model;
    struct line *lines;        /* by node */
    struct node_clock *clocks; /* by node */

    const struct timeline_input *input;
    const struct foreign_clock *foreign; /* or NULL */
    uint32_t reference;
    long double real_zero; /* the real time of reference time 0 */
    bool is_anchored, needs_communication;
};

static long double reference_of(const struct line *line, uint64_t monotonic_ns)
{
    return line->to + ((long double)monotonic_ns - line->from) * line->rate;
}

static struct line line_through(const struct scan_node *node, const struct clock_pair *points,
                                size_t count)
{
    const struct clock_pair *early = &points[0], *late = &points[count - 1];
    const long double span = (long double)late->local_ns - early->local_ns;
    const long double gain = (long double)late->reference_ns - early->reference_ns - span;
    struct line line = {true, early->local_ns, early->reference_ns, 1,
                        fmax((double)early->error_ns, (double)late->error_ns)};

    if (count == 1) {
        const double life = (double)(node->last.monotonic_ns - node->first.monotonic_ns);
        line.error_ns += fmin(DRIFT_MAX * life, REAL_TIME_ERROR_NS);
    } else if (span > 0 && fabsl(gain) < span * 10 * DRIFT_MAX) {
        line.rate += gain / span;
    } else { /* too close together to tell a drift from their own errors */
        line.to += gain / 2;
        line.error_ns += (double)fabsl(gain) / 2;
    }
    return line;
}

/* The node of the first job's rank 0, or NONE if that left no data. */
static uint32_t node_of_first_rank(const struct run_layout *layout)
{
    if (!layout->tasks->job_count)
        return NONE;

    const uint32_t process = layout->tasks->jobs[0].processes[0];
    return process == NONE ? NONE : layout->scan->processes[process].node;
}

/* Runs of format 1 hold round trips to the node of rank 0. False if there are none. */
static bool use_round_trips(struct aligner *aligner)
{
    const struct run_layout *layout = aligner->layout;
    const uint32_t first = node_of_first_rank(layout);
    bool any = false;

    for (size_t i = 0; i < layout->scan->process_count; i++) {
        const struct scan_process *process = &layout->scan->processes[i];
        if (layout->tasks->job_of[i] != 0 || !process->round_trip_count || process->node == first)
            continue;

        aligner->lines[process->node] = line_through(
            &aligner->nodes[process->node], process->round_trips, process->round_trip_count);
        any = true;
    }
    if (!any)
        return false;

    if (first != NONE)
        aligner->lines[first] = (struct line){.known = true, .rate = 1};
    aligner->model->alignment = ALIGNED_ROUND_TRIPS;
    return true;
}

/* Anchors outside the node's life are those of another run. */
static bool is_in_life(const struct scan_node *node, uint64_t monotonic_ns)
{
    return monotonic_ns >= node->first.monotonic_ns &&
           (!node->has_end || monotonic_ns <= node->last.monotonic_ns);
}

/* False if no node has any. */
static bool use_anchors(struct aligner *aligner, const struct foreign_clock *foreign)
{
    const uint64_t error_ns = foreign->anchor_error_ns + ANCHOR_DELAY_NS;
    bool any = false;

    for (size_t n = 0; n < aligner->node_count; n++) {
        struct clock_pair points[2];
        size_t count = 0;
        for (size_t i = 0; i < foreign->anchor_count && count < COUNT_OF(points); i++) {
            const struct anchor *anchor = &foreign->anchors[i];
            if (anchor->node == aligner->layout->model_nodes[n] &&
                is_in_life(&aligner->nodes[n], anchor->node_ns))
                points[count++] = (struct clock_pair){anchor->node_ns, anchor->trace_ns, error_ns};
        }

        if (count) {
            aligner->lines[n] = line_through(&aligner->nodes[n], points, count);
            aligner->model->alignment = ALIGNED_ANCHORS;
            any = true;
        }
    }
    return any;
}

/* Aligns the remaining nodes, and gives the real time of reference time 0. */
static long double use_real_time(struct aligner *aligner)
{
    struct line *lines = aligner->lines;
    size_t known = 0;
    while (!lines[known].known)
        known++;

    const struct clock_reading *guide = &aligner->nodes[known].first;
    const long double real_zero = guide->real_ns - reference_of(&lines[known], guide->monotonic_ns);

    for (size_t n = 0; n < aligner->node_count; n++) {
        if (lines[n].known)
            continue;

        const struct clock_reading *first = &aligner->nodes[n].first;
        lines[n] = (struct line){true, first->monotonic_ns, first->real_ns - real_zero, 1,
                                 REAL_TIME_ERROR_NS};
        aligner->model->alignment = ALIGNED_REAL_TIME;
    }
    return real_zero;
}

/* Rounds, and keeps the result between 0 and 2^62. */
static int64_t bounded(long double value)
{
    return (int64_t)fmaxl(0, fminl(value + 0.5L, 0x1p62L));
}

static long double earliest_start(const struct aligner *aligner)
{
    long double start = INFINITY;
    for (size_t n = 0; n < aligner->node_count; n++)
        start =
            fminl(start, reference_of(&aligner->lines[n], aligner->nodes[n].first.monotonic_ns));
    return start;
}

static long double latest_end(const struct aligner *aligner)
{
    long double end = -INFINITY;
    for (size_t n = 0; n < aligner->node_count; n++)
        end = fmaxl(end, reference_of(&aligner->lines[n], aligner->nodes[n].last.monotonic_ns));
    return end;
}

/* Sets the clocks by the lines, so that reference time `zero` is the timeline's 0. */
static void set_clocks(struct aligner *aligner, long double zero)
{
    for (size_t n = 0; n < aligner->node_count; n++) {
        const struct scan_node *node = &aligner->nodes[n];
        const struct line *line = &aligner->lines[n];
        const long double ns_per_tick =
            (long double)(node->last.monotonic_ns - node->first.monotonic_ns) /
            (node->last.ticks - node->first.ticks);

        aligner->clocks[n] = (struct node_clock){
            .origin = node->first.ticks,
            .origin_ns = bounded(reference_of(line, node->first.monotonic_ns) - zero),
            .rate = bounded(ldexpl(ns_per_tick * line->rate, NODE_CLOCK_RATE_BITS)),
            .limit = TIME_MAX};
    }
}

/* Real time over monotonic time on the node. A larger difference than drift is a clock being set.
 */
static long double real_time_rate(const struct scan_node *node)
{
    const long double real = (long double)node->last.real_ns - node->first.real_ns;
    const long double monotonic = (long double)node->last.monotonic_ns - node->first.monotonic_ns;
    return fabsl(real - monotonic) < monotonic * CLOCK_DRIFT_MAX ? real / monotonic : 1;
}

/* Takes the fit out of a line that follows the real-time clock. The fit counts its times from
 * `zero`. False if the error is smaller by trusting that clock than by the fit's bounds. */
static bool apply_fit(struct line *line, const struct clock_fit *fit, long double zero)
{
    const long double start = zero + fit->first;
    line->to = start + (line->to - start - fit->offset) / (1 + (long double)fit->drift);
    line->rate /= 1 + (long double)fit->drift;

    const double last_offset = fit->offset + fit->drift * (fit->last - fit->first);
    const double assumed = REAL_TIME_ERROR_NS + fmax(fabs(fit->offset), fabs(last_offset));
    line->error_ns = fmin(fit->error, assumed);
    return fit->error <= assumed;
}

/* Makes the lines follow the real-time clocks, and sets the clocks by them. */
static void set_rough_clocks(struct aligner *aligner)
{
    const struct scan_node *nodes = aligner->nodes;
    const long double reference_rate = real_time_rate(&nodes[aligner->reference]);
    for (size_t n = 0; n < aligner->node_count; n++)
        aligner->lines[n].rate = real_time_rate(&nodes[n]) / reference_rate;

    set_clocks(aligner, earliest_start(aligner));
}

/* Corrects those lines by what the job's messages and collectives show. */
static void use_communication(struct aligner *aligner, struct precedence *precedence)
{
    const struct scan_node *nodes = aligner->nodes;
    const long double zero = earliest_start(aligner);

    struct clock_fit *fits = xcalloc(aligner->node_count, sizeof *fits);
    for (size_t n = 0; n < aligner->node_count; n++) {
        fits[n].first = (double)node_clock_ns(&aligner->clocks[n], nodes[n].first.ticks);
        fits[n].last = (double)node_clock_ns(&aligner->clocks[n], nodes[n].last.ticks);
    }

    clock_fit(precedence, aligner->reference, fits);

    aligner->model->alignment = ALIGNED_COMMUNICATION;
    for (size_t n = 0; n < aligner->node_count; n++)
        if (!apply_fit(&aligner->lines[n], &fits[n], zero))
            aligner->model->alignment = ALIGNED_REAL_TIME;
    free(fits);
}

/* Finds the reference time of time 0 of a foreign trace that has no anchors. */
static int place_foreign(struct aligner *aligner, long double *foreign_zero, struct error *error)
{
    const struct timeline_input *input = aligner->input;
    const struct foreign_clock *foreign = aligner->foreign;
    struct model *model = aligner->model;
    if (input->has_offset) {
        *foreign_zero = earliest_start(aligner) + input->offset_ns;
        model->alignment = ALIGNED_BY_HAND;
        return 0;
    }

    *foreign_zero = foreign->start_real_ns - aligner->real_zero;
    model->alignment = ALIGNED_REAL_TIME;
    model->clock_error_ns = REAL_TIME_ERROR_NS;

    if (!foreign->start_real_ns || *foreign_zero > latest_end(aligner) ||
        *foreign_zero + model->duration_ns < earliest_start(aligner))
        return error_set(error,
                         "cannot align %s with the run: it has no clock anchors or real time "
                         "from that run. Give the time of its start in the run with --offset",
                         input->foreign);
    return 0;
}

struct aligner *align_begin(const struct run_layout *layout, const struct timeline_input *input,
                            const struct foreign_clock *foreign, struct model *model)
{
    const size_t count = layout->scan->node_count;
    const uint32_t first = node_of_first_rank(layout);
    struct aligner *aligner = xcalloc(1, sizeof *aligner);
    *aligner = (struct aligner){.layout = layout,
                                .nodes = layout->scan->nodes,
                                .node_count = count,
                                .model = model,
                                .lines = xcalloc(count, sizeof *aligner->lines),
                                .clocks = xcalloc(count, sizeof *aligner->clocks),
                                .input = input,
                                .foreign = foreign,
                                .reference = first == NONE ? 0 : first};

    aligner->is_anchored = foreign && !input->has_offset && use_anchors(aligner, foreign);
    const bool is_measured = aligner->is_anchored || use_round_trips(aligner);
    if (!is_measured)
        aligner->lines[aligner->reference] = (struct line){.known = true, .rate = 1};
    aligner->real_zero = use_real_time(aligner);

    aligner->needs_communication = !is_measured && count > 1;
    if (aligner->needs_communication)
        set_rough_clocks(aligner);
    return aligner;
}

const struct node_clock *align_rough_clocks(const struct aligner *aligner)
{
    return aligner->needs_communication ? aligner->clocks : NULL;
}

int align_finish(struct aligner *aligner, struct precedence *precedence, struct run_clocks *clocks,
                 struct error *error)
{
    struct model *model = aligner->model;
    if (aligner->needs_communication)
        use_communication(aligner, precedence);

    /* With anchors, the reference time is the foreign trace's own. */
    int result = 0;
    long double foreign_zero = aligner->is_anchored ? 0 : earliest_start(aligner);
    if (aligner->foreign && !aligner->is_anchored)
        result = place_foreign(aligner, &foreign_zero, error);

    const long double zero = fminl(earliest_start(aligner), foreign_zero);
    set_clocks(aligner, zero);
    *clocks = (struct run_clocks){.nodes = aligner->clocks,
                                  .node_count = aligner->node_count,
                                  .foreign_delay_ns = (uint64_t)bounded(foreign_zero - zero),
                                  .may_delay = !aligner->foreign && !aligner->needs_communication};

    model->start_real_ns = (uint64_t)bounded(aligner->real_zero + zero);
    for (size_t n = 0; n < aligner->node_count; n++)
        model->clock_error_ns =
            MAX(model->clock_error_ns, (uint64_t)bounded(aligner->lines[n].error_ns));

    free(aligner->lines);
    free(aligner);
    return result;
}

bool align_delay_nodes(struct run_clocks *clocks, const struct flight *flights, size_t count,
                       struct model *model)
{
    /* Each flight demands that delay[sender] - delay[receiver] <= its shortest time. */
    struct link_graph *graph = link_graph_create(clocks->node_count, count);
    double *weights = xcalloc(count, sizeof *weights);
    for (size_t i = 0; i < count; i++) {
        link_graph_add(graph, flights[i].to, flights[i].from);
        weights[i] = (double)flights[i].shortest_ns;
    }

    double *delays = xcalloc(clocks->node_count, sizeof *delays);
    const bool solved = link_graph_solve(graph, LINKS_RAISE, weights, delays);
    for (size_t n = 0; solved && n < clocks->node_count; n++) {
        const uint64_t delay_ns = (uint64_t)fmin(delays[n], TIME_MAX);
        clocks->nodes[n].origin_ns += (int64_t)delay_ns;
        model->clock_error_ns = MAX(model->clock_error_ns, delay_ns);
    }

    link_graph_destroy(graph);
    free(weights);
    free(delays);
    return solved;
}
