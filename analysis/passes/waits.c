/* Who waits for whom, what causes it, the critical path, and what an ideal network would give.
 * The work is in waits/, and waits/replay.h says how workers share it. */
#include <stdlib.h>

#include "analysis/waits/steps.h"
#include "analysis/waits/wait_findings.h"
#include "analysis/waits/work.h"

static const struct table_definition efficiency_columns = {
    .name = "efficiency",
    .position = 25,
    .columns = {{"serialisation", UNIT_PERCENT},
                {"transfer", UNIT_PERCENT},
                {"ideal_seconds", UNIT_SECONDS},
                {"no_replay_reason", UNIT_TEXT}},
};

static const struct table_definition thread_columns = {
    .name = "threads",
    .position = 121,
    .columns = {{"waited_seconds", UNIT_SECONDS},
                {"late_arrivals", UNIT_COUNT},
                {"kept_waiting_seconds", UNIT_SECONDS}},
};

static const struct table_definition waits_table = {
    .name = "waits",
    .position = 140,
    .columns = {{"kind", UNIT_KEYWORD},
                {"rank", UNIT_COUNT},
                {"for_rank", UNIT_COUNT},
                {"call", UNIT_TEXT},
                {"seconds", UNIT_SECONDS},
                {"count", UNIT_COUNT}},
};

static const struct table_definition delays_table = {
    .name = "delays",
    .position = 141,
    .columns = {{"rank", UNIT_COUNT},
                {"name", UNIT_TEXT},
                {"caused_seconds", UNIT_SECONDS},
                {"direct_seconds", UNIT_SECONDS},
                {"percent", UNIT_PERCENT},
                {"kind", UNIT_KEYWORD}},
};

static const struct table_definition critical_path_table = {
    .name = "critical_path",
    .position = 142,
    .columns = {{"name", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"seconds", UNIT_SECONDS},
                {"percent", UNIT_PERCENT},
                {"mean_seconds", UNIT_SECONDS},
                {"imbalance_seconds", UNIT_SECONDS}},
};

static bool was_late(const struct table_row *row)
{
    return table_number(row, "kept_waiting_seconds") > 0;
}

static const struct view late_view = {
    .title = "Ranks that arrive last at collectives",
    .table = "threads",
    .position = 190,
    .shows = was_late,
    .highest_first = "kept_waiting_seconds",
    .rows_max = 5,
    .columns = {{.key = "rank", .heading = "rank"},
                {.key = "node", .heading = "node"},
                {.key = "late_arrivals", .heading = "times last"},
                {.key = "kept_waiting_seconds", .heading = "others waited"},
                {.key = "waited_seconds", .heading = "it waited"},
                {.key = "useful_seconds", .heading = "it computed"}},
};

static const struct view waits_view = {
    .title = "Who waits for whom",
    .table = "waits",
    .position = 191,
    .rows_max = 8,
    .columns = {{.key = "rank", .heading = "rank"},
                {.key = "for_rank", .heading = "waits for"},
                {.key = "call", .heading = "in"},
                {.key = "kind", .heading = "kind"},
                {.key = "count", .heading = "times"},
                {.key = "seconds", .heading = "time"}},
};

static const struct view delays_view = {
    .title = "What causes the waiting",
    .table = "delays",
    .position = 192,
    .rows_max = 8,
    .legend = "An estimate. What is not direct was passed on by ranks that had waited themselves.",
    .columns = {{.key = "name", .heading = "code"},
                {.key = "rank", .heading = "on rank"},
                {.key = "caused_seconds", .heading = "waiting caused"},
                {.key = "direct_seconds", .heading = "directly"},
                {.key = "percent", .heading = "% of all"}},
};

static const struct view critical_path_view = {
    .title = "Critical path",
    .table = "critical_path",
    .position = 193,
    .rows_max = 8,
    .legend = "The longest chain of work without waiting. Imbalance is the time on it less the "
              "ranks' mean: what spreading that code evenly could save.",
    .columns = {{.key = "name", .heading = "code"},
                {.key = "seconds", .heading = "time"},
                {.key = "percent", .heading = "% of path"},
                {.key = "mean_seconds", .heading = "mean of ranks"},
                {.key = "imbalance_seconds", .heading = "imbalance"}},
};

static const char *const kind_names[] = {
    [WAIT_LATE_SENDER] = "late_sender",   [WAIT_LATE_RECEIVER] = "late_receiver",
    [WAIT_COLLECTIVE] = "collective",     [WAIT_LATE_BROADCAST] = "late_broadcast",
    [WAIT_EARLY_REDUCE] = "early_reduce", [WAIT_FINALIZE] = "finalize"};

struct waits {
    const struct model *model;
    struct wait_sums *sums;
    struct delays *delays;
    struct causes *causes;
    struct replay *replay;
    struct call_tracker *tracker; /* the replay's */
    struct work *work;
};

static void *create(const struct pass_input *input)
{
    if (input->options.without_messages)
        return NULL;

    struct waits *const waits = xcalloc(1, sizeof *waits);
    waits->model = input->model;
    waits->sums = wait_sums_create(input->model);
    waits->delays = delays_create(input->model, input->workers);
    waits->causes = causes_create(input->model, work_code_count(input->model), waits->delays);
    waits->replay = replay_create(input, waits->causes, waits->sums, waits->delays);
    waits->tracker = replay_tracker(waits->replay);
    waits->work = work_create(input, waits->tracker);
    return waits;
}

static void destroy(void *state)
{
    struct waits *const waits = state;
    work_destroy(waits->work);
    replay_destroy(waits->replay);
    causes_destroy(waits->causes);
    delays_destroy(waits->delays);
    wait_sums_destroy(waits->sums);
    free(waits);
}

static struct call_tracker *tracker_of(const void *state)
{
    return ((const struct waits *)state)->tracker;
}

static void take_state(void *state, const struct event *event)
{
    call_tracker_take_state(tracker_of(state), event);
}

static void take_enter(void *state, const struct event *event)
{
    call_tracker_take_enter(tracker_of(state), event);
}

static void take_leave(void *state, const struct event *event)
{
    call_tracker_take_leave(tracker_of(state), event);
}

static void take_collective(void *state, const struct event *event)
{
    call_tracker_take_collective(tracker_of(state), event);
}

static void take_message(void *state, const struct event *event)
{
    call_tracker_take_message(tracker_of(state), event);
}

static void take_receive(void *state, const struct event *event)
{
    call_tracker_take_receive(tracker_of(state), event);
}

static void take_span(void *state, const struct span *span)
{
    work_take_span(((struct waits *)state)->work, span);
}

static void take_address(void *state, const struct event *event)
{
    work_take_address(((struct waits *)state)->work, event);
}

static void prefetch(const void *state, uint32_t later_row, uint32_t sooner_row)
{
    (void)sooner_row;
    call_tracker_prefetch(tracker_of(state), later_row);
}

static void end_slice(void *state, uint64_t horizon_ns)
{
    replay_end_slice(((struct waits *)state)->replay, horizon_ns);
}

static void finish(void *state)
{
    replay_finish(((struct waits *)state)->replay);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct waits *const waits = state;
    replay_pack(waits->replay, parcel);
    causes_pack(waits->causes, parcel);
    delays_pack(waits->delays, parcel);
    wait_sums_pack(waits->sums, parcel);
}

static void join(void *state, struct parcel *parcel)
{
    struct waits *const waits = state;
    replay_join(waits->replay, parcel);
    causes_join(waits->causes, parcel);
    delays_join(waits->delays, parcel);
    wait_sums_join(waits->sums, parcel);
}

static void fill_threads(const struct waits *waits, struct tables *tables)
{
    const struct table *const threads = tables_find(tables, "threads");
    for (size_t i = 0; i < threads->row_count; i++) {
        struct table_row *const row = threads->rows[i];
        const struct caller_sums *const sums = &replay_threads(waits->replay)[row->id].sums;
        table_put_seconds(row, "waited_seconds", sums->waited_ns);
        table_put_count(row, "late_arrivals", sums->late_arrivals);
        table_put_seconds(row, "kept_waiting_seconds", sums->kept_waiting_ns);
    }
}

static void fill_efficiency(const struct step_sums *steps, struct tables *tables)
{
    struct table_row *const row = tables_row(tables, "efficiency", 0);
    if (!steps->thread_count) {
        table_put_text(row, "no_replay_reason", "there are no MPI calls");
        return;
    }
    if (steps->obstacle) {
        table_put_text(row, "no_replay_reason", steps->obstacle);
        tables_add_sentence(tables, "warnings", "serialisation and transfer are unknown%s: %s",
                            steps->lacks_events ? ", and waits and their causes may be missing"
                                                : "",
                            steps->obstacle);
        return;
    }

    table_put_number(row, "serialisation", 100 * steps->most_outside_ns / steps->ideal_ns);
    table_put_number(row, "transfer", 100 * steps->ideal_ns / steps->elapsed_ns);
    table_put_number(row, "ideal_seconds", steps->ideal_ns / 1e9);
}

static void fill_waits(const struct waits *waits, struct tables *tables)
{
    struct bounded_sums by_rank = wait_sums_by_rank(waits->sums);
    struct bounded_sum *const sums = bounded_sums_highest_first(&by_rank);
    const size_t count = by_rank.count;
    bounded_sums_clear(&by_rank);

    for (size_t i = 0; i < count; i++) {
        const union waiter waiter = {.owner = sums[i].owner};
        struct table_row *const row = tables_add_row(tables, "waits", NONE);
        table_put_text(row, "kind", kind_names[waiter.kind]);
        table_put_count(row, "rank", waiter.rank);
        table_put_index(row, "for_rank", sums[i].detail);
        table_put_text(row, "call", work_describe(waits->model, waiter.call).name);
        table_put_seconds(row, "seconds", sums[i].amount);
        table_put_count(row, "count", sums[i].extra);
    }
    free(sums);
}

static void put_code(struct table_row *row, const struct model *model, uint32_t code)
{
    const struct code_description description = work_describe(model, code);
    table_put_text(row, "name", description.name);
    table_put_text(row, "kind", description.kind);
}

static void fill_delays(const struct waits *waits, struct tables *tables)
{
    struct bounded_sums delays = delays_sum(waits->delays);
    struct bounded_sum *const sums = bounded_sums_highest_first(&delays);
    const size_t count = delays.count;
    bounded_sums_clear(&delays);

    double all_ns = 0;
    for (size_t i = 0; i < count; i++)
        all_ns += (double)sums[i].amount;

    for (size_t i = 0; i < count; i++) {
        struct table_row *const row = tables_add_row(tables, "delays", NONE);
        put_code(row, waits->model, sums[i].detail);
        table_put_count(row, "rank", sums[i].owner);
        table_put_seconds(row, "caused_seconds", sums[i].amount);
        table_put_seconds(row, "direct_seconds", sums[i].extra);
        table_put_number(row, "percent", 100 * (double)sums[i].amount / all_ns);
    }
    free(sums);
}

static int compare_longest_first(const void *left, const void *right)
{
    const struct path_part *const a = left;
    const struct path_part *const b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return a->code < b->code ? -1 : 1;
}

/* It sorts the path's parts by their time. */
static void fill_critical_path(const struct waits *waits, const struct step_sums *steps,
                               struct tables *tables)
{
    struct path *const path = steps->critical_path;
    qsort(path->parts, path->count, sizeof *path->parts, compare_longest_first);
    double all_ns = 0;
    for (size_t i = 0; i < path->count; i++)
        all_ns += (double)path->parts[i].ns;

    const double threads_at_once = (double)steps->thread_count / (double)steps->step_count;
    for (const struct path_part *part = path->parts; part < path->parts + path->count; part++) {
        struct table_row *const row = tables_add_row(tables, "critical_path", NONE);
        put_code(row, waits->model, part->code);
        table_put_seconds(row, "seconds", part->ns);
        table_put_number(row, "percent", 100 * (double)part->ns / all_ns);
        if (part->code == NONE)
            continue;

        const double mean_ns = causes_total_ns(waits->causes, part->code) / threads_at_once;
        table_put_number(row, "mean_seconds", mean_ns / 1e9);
        table_put_number(row, "imbalance_seconds", MAX((double)part->ns - mean_ns, 0) / 1e9);
    }
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct waits *const waits = state;
    const struct step_sums steps = steps_sum(waits->replay, input->model);

    fill_threads(waits, tables);
    fill_efficiency(&steps, tables);
    fill_waits(waits, tables);
    fill_delays(waits, tables);
    if (steps.critical_path && steps.thread_count > 1)
        fill_critical_path(waits, &steps, tables);

    /* Time in a call whose partner is missing would pass for a cause. */
    if (!steps.lacks_events)
        wait_findings_add(tables, steps.thread_ns / 1e9);
    path_release(steps.critical_path);
}

const struct pass waits_pass = {
    .tables = {&efficiency_columns, &thread_columns, &waits_table, &delays_table,
               &critical_path_table},
    .views = {&late_view, &waits_view, &delays_view, &critical_path_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_STATE] = take_state,
             [EVENT_ENTER] = take_enter,
             [EVENT_LEAVE] = take_leave,
             [EVENT_COLLECTIVE] = take_collective,
             [EVENT_MESSAGE] = take_message,
             [EVENT_RECEIVE] = take_receive,
             [EVENT_ADDRESS] = take_address},
    .take_span = take_span,
    .take_remote_message = take_message,
    .prefetch = prefetch,
    .end_slice = end_slice,
    .finish = finish,
    .pack = pack,
    .join = join,
    .fill = fill,
};
