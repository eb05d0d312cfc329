#include "formats/native/matching.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/heap.h"
#include "common/quantity.h"

struct reader {
    struct cursor cursor;
    bool in_call, hidden, has_end; /* what the last timed record was */
};

struct process {
    struct communicators communicators;
    uint32_t threads_left;
};

/* One pass over the records. */
struct pass {
    struct matching *result;
    const struct run_layout *layout;
    const struct node_clock *clocks;
    struct model *model;
    struct map *cancellations; /* by send_key: an enum cancel_outcome; kept from pass to pass */

    struct reader *readers; /* by thread */
    struct process *processes;
    struct matcher *matcher;
    struct map flights; /* by the pair of nodes: the index in the result */

    uint64_t messages, cancelled_sends, receives, missed_deadlines;
    uint64_t backward, backward_ns; /* messages that arrive too early, and the worst by how much */
};

static void add_flight(struct pass *pass, uint32_t from, uint32_t to, int64_t ns)
{
    struct matching *result = pass->result;
    const uint64_t key = (uint64_t)from << 32 | to;
    const uint32_t index = index_find(&pass->flights, key);

    if (index == NONE) {
        index_put(&pass->flights, key, result->flight_count);
        *APPEND(result->flights, result->flight_count) = (struct flight){from, to, ns};
    } else if (ns < result->flights[index].shortest_ns) {
        result->flights[index].shortest_ns = ns;
    }

    if (ns < 0) {
        pass->backward++;
        pass->backward_ns = MAX(pass->backward_ns, (uint64_t)-ns);
    }
}

static void take_match(void *context, const struct message_end *send,
                       const struct message_end *receive)
{
    struct pass *pass = context;
    const struct run_thread *sender = &pass->layout->threads[send->stream];
    const struct run_thread *receiver = &pass->layout->threads[receive->stream];
    const uint64_t received = MAX(receive->received, receive->begin);

    /* On one node only threads that race on one tag can be paired backward. */
    pass->messages++;
    if (sender->node != receiver->node)
        add_flight(pass, sender->node, receiver->node, (int64_t)received - (int64_t)send->begin);

    if (pass->result->matches && !(send->hidden && receive->hidden)) {
        struct match *match = spill_at(pass->result->matches, send->number, true);
        match->posted = receive->begin;
        match->received = MAX(received, send->begin);
        match->to = receiver->row;
    }
}

/* A RECORD_UNSENT knows its send by these. `ticks` are at the end of the send's call. */
static uint64_t send_key(uint32_t process, uint64_t ticks, uint64_t peer, uint64_t tag)
{
    return hash_mix(hash_mix(hash_mix(process, ticks), peer), tag);
}

static void take_send(struct pass *pass, struct envelope envelope, struct message_end end)
{
    struct matching *result = pass->result;
    end.number = result->send_count;
    result->send_count++;
    if (result->matches) {
        struct match *match = spill_at(result->matches, end.number, true);
        *match = (struct match){.to = NONE, .node = pass->layout->threads[end.stream].node};
    }

    uint64_t outcome = CANCEL_NO;
    if (pass->cancellations->count) {
        const struct cursor *cursor = &pass->readers[end.stream].cursor;
        const struct record *record = &cursor->record;
        outcome = map_get(pass->cancellations, send_key(envelope.from, cursor->ticks,
                                                        record->send.peer, record->send.tag));
    }

    if (outcome == CANCEL_YES) {
        pass->cancelled_sends++;
        return;
    }
    if (outcome == CANCEL_UNKNOWN)
        matcher_doubt_sends(pass->matcher, envelope);
    matcher_send(pass->matcher, envelope, &end);
}

static void take_unsent(struct pass *pass, uint32_t process, const struct record *record)
{
    const uint64_t key =
        send_key(process, record->unsent.call_end, record->unsent.peer, record->unsent.tag);
    const bool certain = record->unsent.outcome == CANCEL_YES;
    xmap_put(pass->cancellations, key, certain ? CANCEL_YES : CANCEL_UNKNOWN);
}

static void take_communicator(struct pass *pass, const struct run_thread *thread,
                              const struct record *record)
{
    const struct communicator communicator =
        communicators_add(&pass->processes[thread->process].communicators,
                          pass->layout->tasks->job_of[thread->process], record);
    run_names_add_member(pass->result->names, pass->layout, thread, communicator,
                         record->comm.own_rank);

    struct model *model = pass->model;
    const uint32_t group = run_names_group(pass->result->names, communicator);
    if (group != NONE)
        index_put(&model->communicator_groups, communicator.identity, group);
    if (!model->world_communicator)
        model->world_communicator = communicator.identity;
}

static inline __attribute__((always_inline)) struct envelope
envelope_of(const struct pass *pass, uint32_t self, const struct record *record)
{
    return communicators_envelope(&pass->processes[self].communicators, pass->layout->tasks, self,
                                  record);
}

/* Takes the record that `advance` stopped at. */
static void take_in_order(struct pass *pass, uint32_t index)
{
    const struct reader *reader = &pass->readers[index];
    const struct cursor *cursor = &reader->cursor;
    const struct record *record = &cursor->record;
    const uint32_t self = pass->layout->threads[index].process;
    struct matcher *matcher = pass->matcher;
    const struct message_end end = {.begin = cursor->begin,
                                    .received = cursor->finish,
                                    .stream = index,
                                    .hidden = reader->hidden};

    switch (record->kind) {
    case RECORD_SEND:
        take_send(pass, envelope_of(pass, self, record), end);
        break;

    case RECORD_RECEIVE:
        pass->receives++;
        matcher_receive(matcher, envelope_of(pass, self, record), &end);
        break;

    case RECORD_POST:
        matcher_post(matcher, envelope_of(pass, self, record), record->post.request, cursor->begin,
                     cursor->finish);
        break;

    case RECORD_DONE:
        pass->receives++;
        matcher_complete(matcher, self, record->done.request, MATCH_ANY, MATCH_ANY, &end);
        break;

    case RECORD_DONE_FROM: {
        const struct envelope found = envelope_of(pass, self, record);
        pass->receives++;
        matcher_complete(matcher, self, record->done_from.request, found.from, found.tag, &end);
        break;
    }

    case RECORD_CANCELLED:
        matcher_complete(matcher, self, record->cancelled.request, MATCH_ANY, MATCH_ANY, NULL);
        break;

    case RECORD_FREED:
        if (record->freed.outcome == CANCEL_NO)
            pass->receives++;
        matcher_abandon(matcher, self, record->freed.request, record->freed.outcome != CANCEL_NO);
        break;

    case RECORD_UNSENT:
        take_unsent(pass, self, record);
        break;

    default:
        take_communicator(pass, &pass->layout->threads[index], record);
    }
}

static bool is_about_messages(enum record_kind kind)
{
    return (kind >= RECORD_SEND && kind <= RECORD_CANCELLED) || kind == RECORD_FREED ||
           kind == RECORD_UNSENT;
}

/* Takes the thread's records up to the next whose order among the threads matters: one of a
 * message or of a communicator. False at the stream's end. */
static bool advance(struct pass *pass, uint32_t index)
{
    const struct run_thread *thread = &pass->layout->threads[index];
    struct run_names *names = pass->result->names;
    struct reader *reader = &pass->readers[index];
    const struct record *record = &reader->cursor.record;

    while (cursor_next(&reader->cursor)) {
        const enum record_kind kind = record->kind;
        if (record_is_timed(kind)) {
            reader->in_call = (kind == RECORD_CALL || kind == RECORD_HIDDEN) && thread->row != NONE;
            reader->hidden = kind == RECORD_HIDDEN;
            reader->has_end = kind == RECORD_END;
        }

        if ((is_about_messages(kind) && reader->in_call) || kind == RECORD_COMM)
            return true;

        if (kind == RECORD_LOST)
            matcher_retire(pass->matcher, thread->process);
        else if (kind == RECORD_SAMPLE)
            pass->missed_deadlines += record->sample.missed_deadlines;
        else
            run_names_add_record(names, thread->process, record);
    }

    struct process *process = &pass->processes[thread->process];
    process->threads_left--;
    if (!process->threads_left)
        matcher_retire(pass->matcher, thread->process);
    return false;
}

static void read_records(struct pass *pass)
{
    const struct run_layout *layout = pass->layout;
    for (size_t i = 0; i < layout->thread_count; i++)
        pass->processes[layout->threads[i].process].threads_left++;
    for (uint32_t i = 0; i < layout->scan->process_count; i++)
        if (layout->scan->processes[i].no_messages || !pass->processes[i].threads_left)
            matcher_retire(pass->matcher, i);

    struct heap heap = {0};
    for (uint32_t i = 0; i < layout->thread_count; i++) {
        cursor_open(&pass->readers[i].cursor, layout, &layout->threads[i], pass->clocks);
        if (advance(pass, i))
            heap_push(&heap, (struct heap_entry){pass->readers[i].cursor.begin, i});
    }

    while (heap.count) {
        const uint32_t i = (uint32_t)heap_first(&heap).index;
        take_in_order(pass, i);
        if (advance(pass, i))
            heap_replace_first(&heap, (struct heap_entry){pass->readers[i].cursor.begin, i});
        else
            heap_pop(&heap);
    }
    heap_clear(&heap);
}

struct thread_end matching_find_end(const struct scan *scan, const struct run_thread *thread,
                                    const struct cursor *cursor, bool has_end)
{
    const struct scan_process *process = &scan->processes[thread->process];
    struct thread_end end = {.ns = cursor->finish};
    if (thread->row == NONE)
        return end;

    uint64_t process_end = scan->nodes[thread->node].last.ticks;
    if (process->ended)
        process_end = process->ended;
    else if (process->gone)
        process_end = process->gone;
    if (!has_end)
        end.ns = MAX(end.ns, node_clock_ns(&cursor->clock, process_end));

    end.open_call_ns = node_clock_ns(&cursor->clock, thread->stream->open_since);
    end.in_call = thread->stream->open_since && end.open_call_ns >= cursor->finish &&
                  end.open_call_ns <= end.ns;
    return end;
}

static bool ended_in_order(const struct pass *pass, size_t index)
{
    const struct run_thread *thread = &pass->layout->threads[index];
    const struct scan_process *process = &pass->layout->scan->processes[thread->process];
    if (pass->readers[index].has_end || process->finalized)
        return true;
    if (tasks_job(pass->layout->tasks, thread->process))
        return false;

    /* To exec or _exit is no fault, unless a command then failed. */
    const bool node_failed = pass->layout->scan->nodes[thread->node].has_failure;
    return process->ended || (process->gone && !node_failed && !pass->result->ends[index].in_call);
}

static void describe_end(struct pass *pass, size_t index)
{
    const struct run_thread *thread = &pass->layout->threads[index];
    const struct reader *reader = &pass->readers[index];
    const struct thread_end end =
        matching_find_end(pass->layout->scan, thread, &reader->cursor, reader->has_end);
    struct model *model = pass->model;
    pass->result->ends[index] = end;
    model->duration_ns = MAX(model->duration_ns, end.ns);

    const struct sampled_counters *sampled = &pass->layout->helper_counters[thread->process];
    for (size_t i = 0; i < sampled->count; i++) {
        struct row *row = &model->rows[model->counters[sampled->counters[i]].row];
        row->last_ns = MAX(row->last_ns, end.ns);
    }
    if (thread->row == NONE)
        return;

    struct row *row = &model->rows[thread->row];
    row->cut_short = !ended_in_order(pass, index);
    row->last_ns = pass->readers[index].cursor.finish;
    if (end.in_call) {
        run_names_add_call(pass->result->names, thread->stream->open_call);
        row->open_region = run_names_call(pass->result->names, thread->stream->open_call);
        row->last_ns = end.open_call_ns;
    }
}

static void describe_messages(const struct pass *pass)
{
    struct model *model = pass->model;
    const uint64_t sends = pass->result->send_count - pass->cancelled_sends;
    const uint64_t unmatched_sends = sends - pass->messages;
    const uint64_t unmatched_receives = pass->receives - pass->messages;

    model->messages += pass->messages;
    model->unmatched_sends += unmatched_sends;
    model->unmatched_receives += unmatched_receives;
    const bool expects_all = !model->reduction.messages && !model->running && !model->is_one_node;
    if ((unmatched_sends || unmatched_receives) && expects_all)
        model_warn(model,
                   "%" PRIu64 " sends and %" PRIu64 " receives are unmatched, and are not drawn",
                   unmatched_sends, unmatched_receives);

    model->clock_error_ns = MAX(model->clock_error_ns, pass->backward_ns);
    if (pass->backward)
        model_warn(model,
                   "%" PRIu64 " messages seem to arrive up to %s before they are sent, which is "
                   "clock error; they are drawn as arriving at once",
                   pass->backward, duration_text(pass->backward_ns).text);
}

static void complete_model(struct pass *pass)
{
    const struct scan *scan = pass->layout->scan;
    struct model *model = pass->model;

    for (size_t i = 0; i < pass->layout->thread_count; i++)
        describe_end(pass, i);
    for (size_t i = 0; i < scan->node_count; i++) {
        const uint64_t last_ns = node_clock_ns(&pass->clocks[i], scan->nodes[i].last.ticks);
        model->duration_ns = MAX(model->duration_ns, last_ns);
    }

    model->missed_deadlines += pass->missed_deadlines;
    describe_messages(pass);
    run_names_finish(pass->result->names);
}

static void open_pass(struct pass *pass)
{
    const size_t process_count = pass->layout->scan->process_count;
    pass->readers = xcalloc(pass->layout->thread_count, sizeof *pass->readers);
    pass->processes = xcalloc(process_count, sizeof *pass->processes);
    pass->matcher = matcher_create(process_count, take_match, pass);

    pass->result->send_count = 0;
    pass->result->flight_count = 0;
}

static void close_pass(struct pass *pass)
{
    for (size_t i = 0; i < pass->layout->thread_count; i++)
        cursor_close(&pass->readers[i].cursor);
    for (size_t i = 0; i < pass->layout->scan->process_count; i++)
        communicators_clear(&pass->processes[i].communicators);

    matcher_destroy(pass->matcher);
    map_clear(&pass->flights);
    free(pass->readers);
    free(pass->processes);
}

struct matching *matching_create(const struct run_layout *layout, struct run_clocks *clocks,
                                 struct model *model, bool with_messages)
{
    struct matching *result = xcalloc(1, sizeof *result);
    result->names = run_names_create(model, layout->scan->process_count);
    result->ends = xcalloc(layout->thread_count, sizeof *result->ends);
    if (with_messages)
        result->matches = spill_create(sizeof(struct match));

    struct map cancellations = {0};
    for (bool again = true; again;) {
        const size_t known_cancellations = cancellations.count;
        struct pass pass = {result, layout, clocks->nodes, model, .cancellations = &cancellations};
        open_pass(&pass);
        read_records(&pass);

        /* A send is known to be cancelled only after it was paired, so those pairs do not count. */
        again = cancellations.count > known_cancellations;
        if (!again && pass.backward)
            again = align_delay_nodes(clocks, result->flights, result->flight_count, model);
        if (!again)
            complete_model(&pass);
        close_pass(&pass);
    }

    map_clear(&cancellations);
    return result;
}

void matching_destroy(struct matching *matching)
{
    if (!matching)
        return;

    run_names_destroy(matching->names);
    spill_destroy(matching->matches);
    free(matching->ends);
    free(matching->flights);
    free(matching);
}

bool *matching_nodes_to_read(const struct matching *matching, const struct run_layout *layout,
                             const struct scope *scope)
{
    bool *reads = xcalloc(layout->scan->node_count, sizeof *reads);
    for (size_t i = 0; i < layout->scan->node_count; i++)
        reads[i] = !scope->nodes || scope->nodes[layout->model_nodes[i]];

    for (size_t i = 0; scope->nodes && scope->receives && i < matching->flight_count; i++) {
        const struct flight *flight = &matching->flights[i];
        if (scope->nodes[layout->model_nodes[flight->to]])
            reads[flight->from] = true;
    }
    return reads;
}
