#include "formats/native/survey.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/heap.h"
#include "formats/native/index/repeat.h"
#include "formats/native/pairing.h"

/* The records that all nodes together take in a round, and the limits of one node's turn. */
enum { ROUND_RECORDS = 1 << 18, TURN_RECORDS_MIN = 1 << 12, TURN_RECORDS_MAX = 1 << 14 };

struct reader {
    struct cursor cursor;
    uint64_t call;    /* that the next records belong to */
    uint32_t repeats; /* in an outline: how many the next record stands for; else 0 */
    bool in_call, hidden, has_end;
};

struct process {
    struct communicators communicators;
    uint32_t threads_left;
};

/* Its times count from the end of its first MPI_Init, which keeps the nodes in step however wrong
 * their real-time clocks are. */
struct node_turns {
    struct heap heap; /* of its threads, by their next record */
    uint64_t start;
    double ns_a_tick;
    uint64_t last_turn_ns; /* the length of the run that its last turn covered */
};

/* One pass over the records. */
struct pass {
    struct survey *result;
    const struct run_layout *layout;
    const struct scan *scan;

    struct reader *readers; /* by thread */
    struct process *processes;
    struct node_turns *nodes;
    struct pairing *pairing;
    struct gatherer *gatherer; /* or NULL */
    uint64_t missed_deadlines;
};

static void take_communicator(struct pass *pass, uint32_t index)
{
    const struct run_thread *thread = &pass->layout->threads[index];
    const struct record *record = &pass->readers[index].cursor.record;
    const struct communicator communicator =
        communicators_add(&pass->processes[thread->process].communicators,
                          pass->layout->tasks->job_of[thread->process], record);
    run_names_note_member(pass->result->names, thread, communicator, record->comm.own_rank);
}

/* Takes the record that `advance` stopped at. */
static void take_in_order(struct pass *pass, uint32_t index)
{
    const struct reader *reader = &pass->readers[index];
    const enum record_kind kind = reader->cursor.record.kind;
    const struct communicators *communicators =
        &pass->processes[pass->layout->threads[index].process].communicators;

    if (pairing_needs(kind)) {
        pairing_take(pass->pairing, index, &reader->cursor, communicators, reader->hidden,
                     reader->repeats);
        return;
    }

    if (kind == RECORD_COMM)
        take_communicator(pass, index);
    if (!pass->gatherer || !reader->in_call)
        return;

    if (kind == RECORD_COLLECTIVE && reader->repeats)
        gatherer_count_collectives(pass->gatherer, index, &reader->cursor.record, reader->repeats);
    else
        gatherer_take_record(pass->gatherer, index, &reader->cursor, communicators, reader->call);
}

static void take_gap(struct pass *pass, uint32_t process, enum record_kind kind)
{
    if (kind == RECORD_LOST)
        pairing_retire(pass->pairing, process);
    if (pass->gatherer)
        gatherer_miss_collectives(pass->gatherer, process);
}

static void end_thread(struct pass *pass, uint32_t index)
{
    struct reader *reader = &pass->readers[index];
    pass->result->last_records[index] =
        (struct last_record){reader->cursor.finish, reader->has_end};
    cursor_close(&reader->cursor);

    const uint32_t process = pass->layout->threads[index].process;
    pass->processes[process].threads_left--;
    if (!pass->processes[process].threads_left)
        pairing_retire(pass->pairing, process);
}

static inline bool needs_order(const struct pass *pass, const struct reader *reader,
                               enum record_kind kind)
{
    if (kind == RECORD_COMM)
        return true;
    return reader->in_call && (pairing_needs(kind) || (pass->gatherer && gatherer_needs(kind)));
}

/* Takes the thread's records up to the next whose order among the threads matters: one of a
 * message, a communicator or a collective. False at the stream's end. */
static bool advance(struct pass *pass, uint32_t index)
{
    const struct run_thread *thread = &pass->layout->threads[index];
    struct reader *reader = &pass->readers[index];
    const struct record *record = &reader->cursor.record;

    reader->repeats = 0;
    while (cursor_next(&reader->cursor)) {
        const enum record_kind kind = record->kind;
        if (record_is_timed(kind)) {
            reader->in_call = (kind == RECORD_CALL || kind == RECORD_HIDDEN) && thread->row != NONE;
            reader->call = record->call.number;
            reader->hidden = kind == RECORD_HIDDEN;
            reader->has_end = kind == RECORD_END;
        } else if (needs_order(pass, reader, kind)) {
            return true;
        }

        reader->repeats = kind == RECORD_UNKNOWN ? repeat_count(record) : 0;
        if (kind == RECORD_LOST || kind == RECORD_SWITCH)
            take_gap(pass, thread->process, kind);
        else if (kind == RECORD_SAMPLE)
            pass->missed_deadlines += record->sample.missed_deadlines;
        else
            run_names_note_record(pass->result->names, thread, record);
    }

    end_thread(pass, index);
    return false;
}

static void open_processes(struct pass *pass)
{
    const struct scan *scan = pass->scan;
    for (size_t i = 0; i < pass->layout->thread_count; i++)
        if (scan_is_own(scan, pass->layout->threads[i].node))
            pass->processes[pass->layout->threads[i].process].threads_left++;

    for (uint32_t i = 0; i < scan->process_count; i++) {
        const bool is_silent = scan->processes[i].no_messages || !pass->processes[i].threads_left;
        if (is_silent && scan_is_own(scan, scan->processes[i].node))
            pairing_retire(pass->pairing, i);
    }
}

static void open_threads(struct pass *pass)
{
    const struct run_layout *layout = pass->layout;
    struct node_clock *clocks = xcalloc(pass->scan->node_count, sizeof *clocks);
    for (size_t i = 0; i < pass->scan->node_count; i++) {
        const struct scan_node *node = &pass->scan->nodes[i];
        clocks[i] = node_clock_of_ticks(node->first.ticks);
        pass->nodes[i].start = UINT64_MAX;
        pass->nodes[i].ns_a_tick = (double)(node->last.monotonic_ns - node->first.monotonic_ns) /
                                   (double)(node->last.ticks - node->first.ticks);
    }

    for (uint32_t i = 0; i < layout->thread_count; i++) {
        if (!scan_is_own(pass->scan, layout->threads[i].node))
            continue;

        struct cursor *cursor = &pass->readers[i].cursor;
        cursor_open(cursor, layout, &layout->threads[i], clocks);
        if (!advance(pass, i))
            continue;

        struct node_turns *node = &pass->nodes[layout->threads[i].node];
        heap_push(&node->heap, (struct heap_entry){cursor->begin, i});
        node->start = MIN(node->start, cursor->finish);
    }
    free(clocks);
}

/* Of a node that has records left. */
static uint64_t next_ns(const struct node_turns *node)
{
    const uint64_t ticks = MAX(heap_first(&node->heap).time, node->start) - node->start;
    return (uint64_t)MIN((double)ticks * node->ns_a_tick, (double)TIME_MAX);
}

static void take_turn(struct pass *pass, uint32_t index)
{
    struct node_turns *node = &pass->nodes[index];
    const uint64_t begin_ns = next_ns(node);
    const size_t share = MIN(ROUND_RECORDS / pass->scan->node_count, TURN_RECORDS_MAX);

    for (size_t left = MAX(share, TURN_RECORDS_MIN); left > 0 && node->heap.count; left--) {
        const uint32_t thread = (uint32_t)heap_first(&node->heap).index;
        take_in_order(pass, thread);

        if (advance(pass, thread))
            heap_replace_first(&node->heap,
                               (struct heap_entry){pass->readers[thread].cursor.begin, thread});
        else
            heap_pop(&node->heap);
    }

    if (node->heap.count)
        node->last_turn_ns = next_ns(node) - begin_ns;
    if (pass->gatherer)
        gatherer_end_turn(pass->gatherer, index);
}

/* A node sits a round out if it is beyond where another is likely to get to. So none is ahead by
 * more than a turn, and few ends of messages wait. False if no node has records left. */
static bool run_round(struct pass *pass)
{
    uint64_t horizon_ns = UINT64_MAX;
    for (size_t i = 0; i < pass->scan->node_count; i++)
        if (pass->nodes[i].heap.count)
            horizon_ns = MIN(horizon_ns, next_ns(&pass->nodes[i]) + pass->nodes[i].last_turn_ns);

    horizon_ns = workers_least(pass->scan->workers, horizon_ns);
    if (horizon_ns == UINT64_MAX)
        return false;

    for (uint32_t i = 0; i < pass->scan->node_count; i++)
        if (pass->nodes[i].heap.count && next_ns(&pass->nodes[i]) <= horizon_ns)
            take_turn(pass, i);

    pairing_end_round(pass->pairing);
    if (pass->gatherer)
        gatherer_end_round(pass->gatherer);
    return true;
}

static void close_pass(struct pass *pass)
{
    const struct workers *workers = pass->scan->workers;
    const struct pairing_counts counts = pairing_counts(pass->pairing);
    pass->result->counts.sends = workers_sum(workers, counts.sends);
    pass->result->counts.receives = workers_sum(workers, counts.receives);
    pass->result->counts.messages = workers_sum(workers, counts.messages);
    pass->result->counts.missed_deadlines = workers_sum(workers, pass->missed_deadlines);

    pairing_destroy(pass->pairing);
    if (pass->gatherer)
        gatherer_finish(pass->gatherer);

    for (size_t i = 0; i < pass->scan->process_count; i++)
        communicators_clear(&pass->processes[i].communicators);
    for (size_t i = 0; i < pass->scan->node_count; i++)
        heap_clear(&pass->nodes[i].heap);

    free(pass->readers);
    free(pass->processes);
    free(pass->nodes);
}

static void run_pass(struct survey *result, const struct run_layout *layout,
                     const struct node_clock *clocks, struct map *cancellations)
{
    const struct scan *scan = layout->scan;
    struct pass pass = {result,
                        layout,
                        scan,
                        .readers = xcalloc(layout->thread_count, sizeof *pass.readers),
                        .processes = xcalloc(scan->process_count, sizeof *pass.processes),
                        .nodes = xcalloc(scan->node_count, sizeof *pass.nodes)};
    if (clocks)
        pass.gatherer = gatherer_create(layout, clocks, result->names->model, &result->precedence);
    pass.pairing = pairing_create(layout, result->matches, pass.gatherer, cancellations);

    open_processes(&pass);
    open_threads(&pass);
    while (run_round(&pass))
        continue;
    close_pass(&pass);
}

static void share_last_records(struct survey *survey, const struct run_layout *layout)
{
    const struct scan *scan = layout->scan;
    struct parcel mine = {0};
    for (size_t i = 0; i < layout->thread_count; i++)
        if (scan_is_own(scan, layout->threads[i].node))
            PARCEL_PUT(&mine, survey->last_records[i]);

    struct parcel *all = workers_share(scan->workers, &mine);
    for (size_t i = 0; i < layout->thread_count; i++)
        PARCEL_TAKE(&all[scan->nodes[layout->threads[i].node].worker], survey->last_records[i]);

    parcels_destroy(all, scan->workers->size);
    parcel_clear(&mine);
}

struct survey *survey_create(const struct run_layout *layout, const struct node_clock *clocks,
                             struct model *model, bool with_matches)
{
    const struct scan *scan = layout->scan;
    struct survey *survey = xcalloc(1, sizeof *survey);
    survey->names = run_names_create(layout, model);
    survey->last_records = xcalloc(layout->thread_count, sizeof *survey->last_records);

    /* A send is known to be cancelled only after it was paired, so those pairs do not count. */
    struct map cancellations = {0};
    size_t known;
    do {
        known = cancellations.count;
        matches_destroy(survey->matches);
        survey->matches = with_matches ? matches_create(scan->node_count) : NULL;
        precedence_close(&survey->precedence);
        precedence_open(&survey->precedence, scan->node_count);

        run_pass(survey, layout, clocks, &cancellations);
    } while (workers_sum(scan->workers, cancellations.count - known));
    map_clear(&cancellations);

    precedence_share(&survey->precedence, scan->workers);
    run_names_settle(survey->names);
    share_last_records(survey, layout);
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;

    run_names_destroy(survey->names);
    matches_destroy(survey->matches);
    precedence_close(&survey->precedence);
    free(survey->last_records);
    free(survey);
}
