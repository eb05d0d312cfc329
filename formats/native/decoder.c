#include "formats/native/decoder.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/heap.h"
#include "formats/native/cursor.h"
#include "formats/native/details.h"

enum {
    STEP_EVENTS_MAX = RECORD_READINGS_MAX + 32,
    POLL_TALLIES_MAX = 8,
    CONSTRUCT_PARALLEL = 3 /* Extrae's value of TYPE_OPENMP_CONSTRUCT */
};

/* What a thread does at its next step. */
enum phase {
    PHASE_START,     /* read a record: its first, or one that may have been written since */
    PHASE_TIMED,     /* decode the timed record that the cursor holds */
    PHASE_UNTIMED,   /* the same for an untimed one */
    PHASE_SPAN_END,  /* end the span; the cursor is at the timed record after it */
    PHASE_OPEN_CALL, /* enter the call that it never left */
    PHASE_END,       /* leave what is still open */
    PHASE_DONE
};

struct thread {
    struct cursor cursor;
    uint64_t now;
    enum phase phase;
    bool has_record; /* the cursor is not at the end */
    uint32_t row, process, node;

    enum record_kind last_timed; /* 0 before the first */
    uint64_t span_end;
    uint32_t call_region; /* of the last call, or NONE */
    bool is_worker, paused, in_open_call;
    bool has_open_exit;    /* from its innermost region, which the next record may take back */
    enum state wait_state; /* of the OpenMP wait that it is in, else STATE_IDLE */

    bool sampling;
    uint64_t sampled_at;

    uint32_t *regions; /* that are open */
    size_t depth;
    struct event *polls; /* the tallies of a span of polls, until its end */
    size_t poll_count;
    enum state poll_state;
    uint64_t polls_closed_at; /* the end of the last span of polls that takes no more tallies */

    const struct scan_stream *stream;
    const struct thread_end *end;
};

struct decoder {
    const struct run_layout *layout;
    const struct run_names *names;
    const struct model *model;

    bool gives_requests;
    struct thread *threads;
    struct heap heap; /* of the threads, by their `now` */
    struct details *details;
    struct event *out;
};

static struct event *emit(struct decoder *decoder, const struct thread *thread,
                          enum event_kind kind)
{
    struct event *event = decoder->out++;
    event->time = thread->now;
    event->row = thread->row;
    event->kind = kind;
    return event;
}

static void emit_state(struct decoder *decoder, const struct thread *thread, uint64_t end,
                       enum state state)
{
    if (end == thread->now || thread->row == NONE)
        return;

    struct event *event = emit(decoder, thread, EVENT_STATE);
    event->state.end = end;
    event->state.state = state;
}

static void emit_value(struct decoder *decoder, const struct thread *thread, uint32_t type,
                       uint64_t value)
{
    struct event *event = emit(decoder, thread, EVENT_VALUE);
    event->value.type = type;
    event->value.value = (int64_t)(value & INT64_MAX);
}

static enum state state_between_calls(const struct thread *thread)
{
    if (thread->paused)
        return STATE_NOT_TRACING;
    if (thread->wait_state != STATE_IDLE)
        return thread->wait_state;
    return thread->is_worker && !thread->depth ? STATE_IDLE : STATE_RUNNING;
}

static void mark_construct(struct decoder *decoder, const struct thread *thread, uint32_t region,
                           uint64_t value)
{
    if (!thread->is_worker && decoder->model->regions[region].kind == REGION_OPENMP)
        emit_value(decoder, thread, TYPE_OPENMP_CONSTRUCT, value);
}

static void leave_innermost(struct decoder *decoder, struct thread *thread)
{
    thread->depth--;
    const uint32_t region = thread->regions[thread->depth];
    emit(decoder, thread, EVENT_LEAVE)->region = region;
    mark_construct(decoder, thread, region, 0);
}

/* A construct that is entered again at the instant of its exit goes on, to run a task. */
static void settle_exit(struct decoder *decoder, struct thread *thread)
{
    const struct record *next = &thread->cursor.record;
    const bool enters_now =
        thread->has_record && next->kind == RECORD_ENTER && thread->cursor.begin == thread->now;

    if (enters_now && run_names_region(decoder->names, thread->process, next->region.number) ==
                          thread->regions[thread->depth - 1])
        return;

    thread->has_open_exit = false;
    leave_innermost(decoder, thread);
}

/* Gives the state up to the next timed record, or to what ends the stream, and moves there. */
static inline void move_to_next(struct decoder *decoder, struct thread *thread)
{
    if (thread->has_open_exit)
        settle_exit(decoder, thread);

    enum state state = thread->last_timed ? state_between_calls(thread) : STATE_NOT_CREATED;
    if (thread->last_timed == RECORD_LOST ||
        (thread->has_record && thread->cursor.record.kind == RECORD_LOST))
        state = STATE_NOT_TRACING;

    uint64_t until;
    if (thread->has_record) {
        until = thread->cursor.begin;
        thread->phase = PHASE_TIMED;
    } else if (record_is_span(thread->last_timed)) {
        /* In a growing run, more records may have been written since the span began. */
        until = thread->now;
        thread->last_timed = RECORD_THREAD;
        thread->phase = PHASE_START;
    } else if (thread->end->in_call) {
        until = thread->end->open_call_ns;
        thread->phase = PHASE_OPEN_CALL;
    } else {
        until = thread->end->ns;
        thread->phase = thread->end->goes_on ? PHASE_START : PHASE_END;
    }

    /* A call that was open at a follower's horizon began before now. */
    until = MAX(until, thread->now);
    emit_state(decoder, thread, until, state);
    thread->now = until;
}

/* An exit also leaves the regions inside its own, one at a step. False while more are to be left.
 */
static bool decode_region(struct decoder *decoder, struct thread *thread,
                          const struct record *record)
{
    const uint32_t region =
        run_names_region(decoder->names, thread->process, record->region.number);
    if (region == NONE)
        return true;

    const enum state wait_state = decoder->model->regions[region].wait_state;
    if (wait_state != STATE_IDLE) {
        thread->wait_state = record->kind == RECORD_ENTER ? wait_state : STATE_IDLE;
        return true;
    }

    if (thread->has_open_exit) {
        thread->has_open_exit = false;
        return true;
    }

    if (record->kind == RECORD_ENTER) {
        *APPEND(thread->regions, thread->depth) = region;
        mark_construct(decoder, thread, region, CONSTRUCT_PARALLEL);
        emit(decoder, thread, EVENT_ENTER)->region = region;
        return true;
    }

    const bool is_innermost = thread->depth && thread->regions[thread->depth - 1] == region;
    if (is_innermost && decoder->model->regions[region].construct) {
        thread->has_open_exit = true;
        return true;
    }

    for (size_t level = thread->depth; level > 0; level--) {
        if (thread->regions[level - 1] == region) {
            leave_innermost(decoder, thread);
            return thread->depth < level;
        }
    }
    return true;
}

/* With no record, or for a thread that is not sampling, it only says that counting starts. */
static void decode_sample(struct decoder *decoder, struct thread *thread,
                          const struct record *record)
{
    const bool is_helper = thread->row == NONE;
    const struct sampled_counters *sampled =
        is_helper ? &decoder->layout->helper_counters[thread->process]
                  : &decoder->layout->thread_counters[thread->node];

    /* Two readings within one nanosecond cannot both end an interval. */
    const bool starts = !record || !thread->sampling;
    if (!starts && thread->now == thread->sampled_at)
        return;

    const uint8_t *at = starts ? NULL : record->bytes;
    for (size_t i = 0; i < MIN(sampled->count, RECORD_READINGS_MAX); i++) {
        struct event *event = emit(decoder, thread, EVENT_SAMPLE);
        event->sample.counter = sampled->counters[i];
        event->sample.since = starts ? thread->now : thread->sampled_at;
        event->sample.reading = reading_whole(0);
        if (is_helper)
            event->row = decoder->model->counters[sampled->counters[i]].row;

        if (at)
            at = reading_get(at, record->bytes + record->sample.byte_count, &event->sample.reading);
        if (!at && !starts)
            event->sample.reading = (struct reading){.status = READING_FAILED};
    }

    thread->sampling = true;
    thread->sampled_at = thread->now;
}

/* False while there are more regions to leave, whose exits may be among what was lost. */
static bool decode_loss(struct decoder *decoder, struct thread *thread)
{
    thread->wait_state = STATE_IDLE;
    if (thread->depth) {
        leave_innermost(decoder, thread);
        return false;
    }

    /* A helper's next sample counts from here; a thread's from some time unknown. */
    if (thread->row != NONE)
        thread->sampling = false;
    else if (thread->now > thread->sampled_at)
        decode_sample(decoder, thread, NULL);
    return true;
}

static void decode_cpu(struct decoder *decoder, const struct thread *thread, uint64_t cpu)
{
    const struct node *node = &decoder->model->nodes[decoder->layout->model_nodes[thread->node]];
    struct event *event = emit(decoder, thread, EVENT_PLACE);
    event->place.cpu = (uint32_t)cpu;
    event->place.socket = index_find(&node->socket_of_cpu, cpu);
}

static inline void enter_call(struct decoder *decoder, struct thread *thread, uint64_t call)
{
    const enum state state = call < CALL_COUNT ? calls[call].state : STATE_OTHER;
    emit_state(decoder, thread, thread->span_end, state);

    if (thread->in_open_call) {
        thread->in_open_call = false;
        return;
    }

    thread->call_region = run_names_call(decoder->names, call);
    if (thread->call_region != NONE)
        emit(decoder, thread, EVENT_ENTER)->region = thread->call_region;
}

/* False if the record takes another step. */
static inline bool decode_timed(struct decoder *decoder, struct thread *thread)
{
    const struct record *record = &thread->cursor.record;
    const enum record_kind kind = record->kind;
    thread->last_timed = kind;
    thread->span_end = thread->cursor.finish;

    if (kind == RECORD_CALL && thread->row != NONE) {
        enter_call(decoder, thread, record->call.number);
    } else if (kind == RECORD_SAMPLE) {
        decode_sample(decoder, thread, record);
    } else if (kind == RECORD_LOST) {
        return decode_loss(decoder, thread);
    } else if (thread->row == NONE) {
        thread->last_timed = RECORD_THREAD; /* a helper shows nothing else */
    } else if (kind == RECORD_ENTER || kind == RECORD_LEAVE) {
        return decode_region(decoder, thread, record);
    } else if (kind == RECORD_THREAD) {
        thread->is_worker = record->thread.role == THREAD_OPENMP_WORKER;
    } else if (kind == RECORD_SWITCH) {
        thread->paused = !record->tracing.on;
        emit_value(decoder, thread, TYPE_TRACING, !thread->paused);
    } else if (kind == RECORD_CPU) {
        decode_cpu(decoder, thread, record->cpu.number);
    } else if (kind == RECORD_STALL) {
        emit_state(decoder, thread, thread->span_end, STATE_IO);
        emit_value(decoder, thread, TYPE_FLUSH, 1);
    }
    return true;
}

static uint32_t region_of_subject(const struct decoder *decoder, const struct thread *thread,
                                  uint64_t subject)
{
    const uint64_t number = subject / 2;
    if (subject == TALLY_OF_REGION(number))
        return run_names_region(decoder->names, thread->process, number);
    return run_names_call(decoder->names, number);
}

static struct event *emit_own_time(struct decoder *decoder, const struct thread *thread,
                                   uint32_t region, int64_t ns)
{
    struct event *event = emit(decoder, thread, EVENT_OWN_TIME);
    event->own_time.region = region;
    event->own_time.ns = ns;
    event->own_time.recursive_ns = 0;
    return event;
}

static void decode_own_time(struct decoder *decoder, struct thread *thread,
                            const struct record *record)
{
    thread->polls_closed_at = thread->span_end;
    const uint32_t region = region_of_subject(decoder, thread, record->own_time.subject);
    if (region == NONE)
        return;

    const struct node_clock *clock = &thread->cursor.clock;
    const int64_t gained = (int64_t)node_clock_length_ns(clock, record->own_time.gained);
    const int64_t lost = (int64_t)node_clock_length_ns(clock, record->own_time.lost);
    struct event *event = emit_own_time(decoder, thread, region, gained - lost);
    event->own_time.recursive_ns = node_clock_length_ns(clock, record->own_time.recursive);
}

static void decode_tally(struct decoder *decoder, struct thread *thread,
                         const struct record *record)
{
    const uint32_t region = region_of_subject(decoder, thread, record->tally.subject);
    if (region == NONE)
        return;

    const struct node_clock *clock = &thread->cursor.clock;
    const double ticks = (double)record->tally.ticks;
    const double squares = record->tally.squares / (ticks * ticks + 1e-9);
    const struct event event = {
        thread->now, thread->row, EVENT_TALLY,
        .tally = {.calls = record->tally.count & INT64_MAX,
                  .ns = node_clock_length_ns(clock, record->tally.ticks),
                  .least_ns = node_clock_length_ns(clock, record->tally.least),
                  .most_ns = node_clock_length_ns(clock, record->tally.most),
                  .squares = squares >= 0 && squares <= 1 ? (float)squares : 1,
                  .region = region}};

    const bool of_polls =
        thread->last_timed == RECORD_POLLS && thread->polls_closed_at != thread->span_end;
    if (of_polls && thread->poll_count < POLL_TALLIES_MAX)
        *APPEND(thread->polls, thread->poll_count) = event;
    else
        *decoder->out++ = event;
}

static inline void decode_detail(struct decoder *decoder, const struct thread *thread,
                                 const struct record *record)
{
    const bool is_shown = thread->last_timed == RECORD_CALL && thread->call_region != NONE;
    const struct described_call call = {.thread = (uint32_t)(thread - decoder->threads),
                                        .region = is_shown ? thread->call_region : NONE,
                                        .begin = thread->now,
                                        .end = thread->span_end};
    bool has_event = false;

    if (record->kind == RECORD_SEND)
        has_event = details_decode_send(decoder->details, call, record, decoder->out);
    else if (is_shown && (record->kind == RECORD_COLLECTIVE || record->kind == RECORD_TRANSFER))
        has_event = details_decode_operation(decoder->details, call, record, decoder->out);
    else if (is_shown && decoder->gives_requests)
        has_event = details_decode_request(decoder->details, call, record, decoder->out);

    if (has_event)
        decoder->out++;
}

static inline void decode_untimed(struct decoder *decoder, struct thread *thread)
{
    const struct record *record = &thread->cursor.record;

    if (record->kind == RECORD_COMM)
        details_add_communicator(decoder->details, thread->process, record);
    else if (record->kind == RECORD_TALLY && thread->row != NONE)
        decode_tally(decoder, thread, record);
    else if (record->kind == RECORD_OWN_TIME && thread->row != NONE)
        decode_own_time(decoder, thread, record);
    else if (thread->last_timed == RECORD_CALL || thread->last_timed == RECORD_HIDDEN)
        decode_detail(decoder, thread, record);
}

/* Polls that fill over a quarter of their span are waiting; polls amid work are part of the work.
 */
static enum state state_of_polls(const struct thread *thread)
{
    uint64_t inside = 0;
    for (size_t i = 0; i < thread->poll_count; i++)
        inside += thread->polls[i].tally.ns;

    return 4 * inside > thread->span_end - thread->now ? STATE_WAIT : state_between_calls(thread);
}

static inline void read_next_record(struct decoder *decoder, struct thread *thread)
{
    thread->has_record = cursor_next(&thread->cursor);
    if (thread->has_record && !record_is_timed(thread->cursor.record.kind)) {
        thread->phase = PHASE_UNTIMED;
        return;
    }
    if (!record_is_span(thread->last_timed)) {
        move_to_next(decoder, thread);
        return;
    }

    if (thread->last_timed == RECORD_POLLS) {
        thread->poll_state = state_of_polls(thread);
        emit_state(decoder, thread, thread->span_end, thread->poll_state);
    } else if (thread->last_timed == RECORD_HIDDEN) {
        emit_state(decoder, thread, thread->span_end, state_between_calls(thread));
    }

    thread->phase = PHASE_SPAN_END;
    thread->now = thread->span_end;
}

static void end_polls(struct decoder *decoder, struct thread *thread)
{
    int64_t inside = 0;
    for (size_t i = 0; i < thread->poll_count; i++) {
        const struct event *poll = &thread->polls[i];
        emit(decoder, thread, EVENT_TALLY)->tally = poll->tally;
        emit_own_time(decoder, thread, poll->tally.region, (int64_t)poll->tally.ns);
        inside += (int64_t)poll->tally.ns;
    }
    thread->poll_count = 0;

    if (thread->poll_state == STATE_WAIT)
        emit_own_time(decoder, thread, NONE, -inside);
    else if (thread->depth)
        emit_own_time(decoder, thread, thread->regions[thread->depth - 1], -inside);
}

/* A sample at the call's end goes before the exit, as a region's does. Its own step adds nothing,
 * since it is of the same instant. */
static inline void leave_call(struct decoder *decoder, struct thread *thread)
{
    const struct record *next = &thread->cursor.record;
    if (next->kind == RECORD_SAMPLE && thread->has_record && thread->cursor.begin == thread->now)
        decode_sample(decoder, thread, next);

    emit(decoder, thread, EVENT_LEAVE)->region = thread->call_region;
}

static inline void end_span(struct decoder *decoder, struct thread *thread)
{
    if (thread->last_timed == RECORD_CALL && thread->call_region != NONE)
        leave_call(decoder, thread);
    else if (thread->last_timed == RECORD_STALL)
        emit_value(decoder, thread, TYPE_FLUSH, 0);
    else if (thread->poll_count)
        end_polls(decoder, thread);
}

static void step_after_records(struct decoder *decoder, struct thread *thread)
{
    if (thread->phase == PHASE_OPEN_CALL) {
        thread->span_end = thread->end->ns;
        enter_call(decoder, thread, thread->stream->open_call);
        thread->now = thread->span_end;
        thread->phase = thread->end->goes_on ? PHASE_START : PHASE_END;
        thread->in_open_call = true;
    } else if (thread->in_open_call) {
        emit(decoder, thread, EVENT_LEAVE)->region = thread->call_region;
        thread->in_open_call = false;
    } else if (thread->depth) {
        leave_innermost(decoder, thread);
    } else {
        thread->phase = PHASE_DONE;
    }
}

/* Emits up to STEP_EVENTS_MAX events at the thread's time, which may then move on. */
static inline void step(struct decoder *decoder, struct thread *thread)
{
    const enum phase phase = thread->phase;

    if (phase == PHASE_SPAN_END) {
        end_span(decoder, thread);
        move_to_next(decoder, thread);
    } else if (phase <= PHASE_UNTIMED) {
        if (phase == PHASE_UNTIMED)
            decode_untimed(decoder, thread);
        if (phase != PHASE_TIMED || decode_timed(decoder, thread))
            read_next_record(decoder, thread);
    } else {
        step_after_records(decoder, thread);
    }
}

size_t decoder_read(struct decoder *decoder, struct event *events, size_t capacity,
                    uint64_t until_ns)
{
    struct heap *heap = &decoder->heap;
    const struct event *full = events + capacity - STEP_EVENTS_MAX;
    decoder->out = events;

    while (heap->count && decoder->out <= full) {
        const struct heap_entry first = heap_first(heap);
        if (first.time >= until_ns)
            break;

        struct thread *thread = &decoder->threads[first.index];
        step(decoder, thread);

        if (thread->phase == PHASE_DONE)
            heap_pop(heap);
        else if (thread->now != first.time)
            heap_replace_first(heap, (struct heap_entry){thread->now, first.index});
    }
    return (size_t)(decoder->out - events);
}

struct decoder *decoder_create(const struct run_layout *layout, const struct node_clock *clocks,
                               const struct matching *matching, const struct model *model,
                               const struct scope *scope)
{
    struct decoder *decoder = xcalloc(1, sizeof *decoder);
    *decoder = (struct decoder){.layout = layout,
                                .names = matching->names,
                                .model = model,
                                .gives_requests = scope->requests,
                                .threads = xcalloc(layout->thread_count, sizeof *decoder->threads),
                                .details = details_create(layout, clocks, matching, model)};

    for (size_t i = 0; i < layout->thread_count; i++) {
        const struct run_thread *source = &layout->threads[i];
        const bool is_wanted = !scope->nodes || scope->nodes[layout->model_nodes[source->node]];
        if (!is_wanted || !scan_is_own(layout->scan, source->node))
            continue;

        decoder->threads[i] = (struct thread){.row = source->row,
                                              .process = source->process,
                                              .node = source->node,
                                              .stream = source->stream,
                                              .end = &matching->ends[i]};
        cursor_open(&decoder->threads[i].cursor, layout, source, clocks);
        heap_push(&decoder->heap, (struct heap_entry){0, i});
    }
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;

    for (size_t i = 0; i < decoder->layout->thread_count; i++) {
        cursor_close(&decoder->threads[i].cursor);
        free(decoder->threads[i].regions);
        free(decoder->threads[i].polls);
    }

    details_destroy(decoder->details);
    heap_clear(&decoder->heap);
    free(decoder->threads);
    free(decoder);
}
