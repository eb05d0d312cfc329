#include "summary/node_times.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "formats/native/clocks/fit.h"

struct caller {
    uint64_t entered_ns;
    uint32_t region;              /* of the last entry */
    uint32_t first_row;           /* of its rank */
    enum sync_kind is_in;         /* or SYNC_KINDS */
    bool has_entered[SYNC_KINDS]; /* in the first row, for the rank */
};

struct sync_finder {
    const struct model *model;
    struct caller *callers; /* by row */
    struct node_times times;
};

struct sync_finder *sync_finder_create(const struct model *model)
{
    struct sync_finder *const finder = xcalloc(1, sizeof *finder);
    finder->model = model;
    finder->callers = xcalloc(model->row_count, sizeof *finder->callers);

    /* Where calls are missing, the ranks' first ones need not be the same. */
    const bool lacks_calls = model->partial || model_hides_calls(model);
    for (uint32_t row = 0; row < model->row_count; row++)
        finder->callers[row] = (struct caller){.first_row = row + 1 - model->rows[row].thread,
                                               .is_in = SYNC_KINDS,
                                               .has_entered = {[SYNC_COLLECTIVE] = lacks_calls}};
    return finder;
}

static bool is_in_call(const struct sync_finder *finder, const struct caller *caller,
                       enum call_number call)
{
    const struct region *const region = &finder->model->regions[caller->region];
    return region->type == calls[call].type && region->value == calls[call].value;
}

static void enter_sync_call(struct sync_finder *finder, struct caller *caller, enum sync_kind kind)
{
    bool *const has_entered = &finder->callers[caller->first_row].has_entered[kind];
    if (!*has_entered)
        caller->is_in = kind;
    *has_entered = true;
}

static void add_sync_call(struct sync_call *sum, const struct sync_call *more)
{
    if (!more->ranks)
        return;

    if (!sum->ranks || more->first_exit_ns < sum->first_exit_ns)
        sum->first_exit_ns = more->first_exit_ns;
    sum->last_entry_ns = MAX(sum->last_entry_ns, more->last_entry_ns);
    sum->ranks += more->ranks;
}

static void take_collective(struct sync_finder *finder, struct caller *caller,
                            const struct event *event)
{
    const bool has_data = event->collective.sent_bytes > 0;
    if (event->collective.communicator != finder->model->world_communicator)
        return;

    if (is_in_call(finder, caller, CALL_Barrier) ||
        (has_data && is_in_call(finder, caller, CALL_Allreduce)))
        enter_sync_call(finder, caller, SYNC_COLLECTIVE);
}

static void take_event(struct sync_finder *finder, const struct event *event)
{
    struct caller *const caller = &finder->callers[event->row];

    if (event->kind == EVENT_ENTER) {
        caller->entered_ns = event->time;
        caller->region = event->region;
        if (is_in_call(finder, caller, CALL_Init) || is_in_call(finder, caller, CALL_Init_thread))
            enter_sync_call(finder, caller, SYNC_INIT);
    } else if (event->kind == EVENT_COLLECTIVE) {
        take_collective(finder, caller, event);
    } else if (event->kind == EVENT_LEAVE && caller->is_in != SYNC_KINDS) {
        const struct sync_call own = {caller->entered_ns, event->time, .ranks = 1};
        add_sync_call(&finder->times.syncs[caller->is_in], &own);
        caller->is_in = SYNC_KINDS;
    } else if (event->kind == EVENT_VALUE && event->value.type == TYPE_TRACING) {
        finder->callers[caller->first_row].has_entered[SYNC_COLLECTIVE] = true;
    }
}

void sync_finder_take(struct sync_finder *finder, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++)
        if (event->kind != EVENT_STATE && !event_is_of_profile(event))
            take_event(finder, event);
}

struct node_times sync_finder_finish(struct sync_finder *finder)
{
    struct node_times times = finder->times;
    times.start_real_ns = finder->model->start_real_ns;
    times.duration_ns = finder->model->duration_ns;

    free(finder->callers);
    free(finder);
    return times;
}

/* So that sums and differences of times cannot overflow. */
static void serialize_time(struct codec codec, uint64_t *ns, uint64_t most_ns)
{
    codec_number(codec, ns);
    *ns = MIN(*ns, most_ns);
}

void node_times_serialize(struct codec codec, struct node_times *times)
{
    serialize_time(codec, &times->start_real_ns, UINT64_C(1) << 62);
    serialize_time(codec, &times->duration_ns, TIME_MAX);

    for (enum sync_kind kind = 0; kind < SYNC_KINDS; kind++) {
        codec_number(codec, &times->syncs[kind].ranks);
        serialize_time(codec, &times->syncs[kind].last_entry_ns, TIME_MAX);
        serialize_time(codec, &times->syncs[kind].first_exit_ns, TIME_MAX);
    }
}

void node_times_add(struct node_times *sum, const struct node_times *more)
{
    sum->start_real_ns = more->start_real_ns;
    sum->duration_ns = MAX(sum->duration_ns, more->duration_ns);
    for (enum sync_kind kind = 0; kind < SYNC_KINDS; kind++)
        add_sync_call(&sum->syncs[kind], &more->syncs[kind]);
}

/* The best call in which all those ranks were seen, or SYNC_KINDS. */
static enum sync_kind choose_sync_call(const struct node_times *nodes, size_t count, uint64_t ranks)
{
    for (enum sync_kind kind = 0; ranks && kind < SYNC_KINDS; kind++) {
        uint64_t seen = 0;
        for (size_t i = 0; i < count; i++)
            seen += nodes[i].syncs[kind].ranks;
        if (seen == ranks)
            return kind;
    }
    return SYNC_KINDS;
}

/* Whether by the real-time clocks a rank left the call before another entered it. */
static bool refutes_clocks(const struct node_times *nodes, size_t count, enum sync_kind kind)
{
    struct sync_call all = {0};
    for (size_t i = 0; i < count; i++) {
        struct sync_call real = nodes[i].syncs[kind];
        if (real.last_entry_ns > real.first_exit_ns)
            return false; /* this MPI lets ranks leave early */

        real.last_entry_ns += nodes[i].start_real_ns;
        real.first_exit_ns += nodes[i].start_real_ns;
        add_sync_call(&all, &real);
    }
    return all.last_entry_ns > all.first_exit_ns;
}

/* Moves the starts so that all nodes leave the call when the first one does. Gives the error. */
static uint64_t line_up(int64_t *starts_ns, const struct node_times *nodes, size_t count,
                        enum sync_kind kind)
{
    const struct node_times *first = nodes;
    while (!first->syncs[kind].ranks)
        first++;

    const int64_t exit_ns = (int64_t)(first->start_real_ns + first->syncs[kind].first_exit_ns);
    uint64_t error_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sync_call *const call = &nodes[i].syncs[kind];
        const uint64_t drift_ns = (uint64_t)(CLOCK_DRIFT_MAX * (double)nodes[i].duration_ns);
        if (!call->ranks) {
            error_ns = MAX(error_ns, REAL_TIME_ERROR_NS);
            continue;
        }

        starts_ns[i] = exit_ns - (int64_t)call->first_exit_ns;
        error_ns = MAX(error_ns, call->first_exit_ns - call->last_entry_ns + drift_ns);
    }
    return error_ns;
}

uint64_t *node_times_align(const struct node_times *nodes, uint64_t ranks, struct model *model)
{
    const size_t count = model->node_count;
    int64_t *const real_ns = xcalloc(count, sizeof *real_ns);
    for (size_t i = 0; i < count; i++)
        real_ns[i] = (int64_t)nodes[i].start_real_ns;

    const enum sync_kind kind = choose_sync_call(nodes, count, ranks);
    if (kind != SYNC_KINDS && refutes_clocks(nodes, count, kind)) {
        model->alignment = ALIGNED_COMMUNICATION;
        model->clock_error_ns = line_up(real_ns, nodes, count, kind);
    } else if (count > 1) {
        model->alignment = ALIGNED_REAL_TIME;
        model->clock_error_ns = REAL_TIME_ERROR_NS;
    }

    int64_t zero_ns = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        zero_ns = MIN(zero_ns, real_ns[i]);
    model->start_real_ns = (uint64_t)MAX(zero_ns, 0);

    uint64_t *const starts_ns = xcalloc(count, sizeof *starts_ns);
    for (size_t i = 0; i < count; i++) {
        starts_ns[i] = (uint64_t)(real_ns[i] - zero_ns);
        model->duration_ns = MAX(model->duration_ns, starts_ns[i] + nodes[i].duration_ns);
    }

    free(real_ns);
    return starts_ns;
}
