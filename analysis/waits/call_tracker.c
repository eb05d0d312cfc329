#include "analysis/waits/call_tracker.h"

#include <stdlib.h>

#include "analysis/waits/address_map.h"
#include "analysis/waits/open_call.h"
#include "analysis/waits/prefetch.h"
#include "common/heap.h"

/* A posting is looked at twice: on its sender before the events of its instant, and on its receiver
 * after them. The index of its entry in the heap is its flight, with one of these. */
#define FOR_SENDER UINT64_C(0)
#define FOR_RECEIVER (UINT64_C(1) << 63)

struct tracked_thread {
    struct open_call call;
    struct thread_window window;
    bool is_followed, has_initialized, has_finalized;
    bool has_partners_in_slice;

    /* The latest message that it may be waiting for, until that is received; or NULL. */
    struct flight *incoming;
};

struct call_tracker {
    const struct model *model;
    const struct thread *stacks;
    const struct mail *mail;
    struct actions *actions;
    struct flights *flights;
    struct membership *membership;
    struct call_traits *traits; /* for each region */
    uint32_t polling;

    struct heap postings; /* that are still to come, each with a reference */
    uint64_t gaps_since_ns;
    bool saw_point_to_point;

    /* Of this slice: the messages that may be awaited, and the rows whose calls found partners. */
    struct need *sent;
    uint32_t *partnered_rows;
    size_t partnered_count;

    struct tracked_thread threads[]; /* for each row */
};

struct call_tracker *call_tracker_create(const struct pass_input *input, struct mail *mail,
                                         struct actions *actions, struct flights *flights,
                                         struct membership *membership)
{
    const struct model *const model = input->model;
    const bool has_gaps = model->partial || model_hides_calls(model) || model->cut_out;

    struct call_tracker *const tracker =
        xcalloc(1, sizeof *tracker + model->row_count * sizeof *tracker->threads);
    *tracker = (struct call_tracker){.model = model,
                                     .stacks = input->threads,
                                     .mail = mail,
                                     .actions = actions,
                                     .flights = flights,
                                     .membership = membership,
                                     .traits = call_traits_of_regions(model),
                                     .polling = pseudo_region(model, PSEUDO_POLLING),
                                     .gaps_since_ns = has_gaps ? 0 : NEVER,
                                     .partnered_rows = xcalloc(model->row_count, sizeof(uint32_t))};

    for (uint32_t row = 0; row < model->row_count; row++)
        if (mail_is_own_row(mail, row))
            tracker->threads[row].call.row = row;
    return tracker;
}

void call_tracker_destroy(struct call_tracker *tracker)
{
    heap_clear(&tracker->postings);
    free(tracker->partnered_rows);
    free(tracker->traits);
    free(tracker);
}

static inline void settle(struct call_tracker *tracker, struct open_call *call, uint64_t now)
{
    if (call->progress == CALL_UNSETTLED)
        open_call_settle(call, tracker->flights, tracker->actions, now);
}

static void note_partner(struct call_tracker *tracker, uint32_t row)
{
    if (!tracker->threads[row].has_partners_in_slice)
        tracker->partnered_rows[tracker->partnered_count++] = row;
    tracker->threads[row].has_partners_in_slice = true;
}

/* It takes the reference. */
static struct action *add_arrival(struct call_tracker *tracker, struct flight *flight,
                                  enum message_end end)
{
    const struct open_call *const call = &tracker->threads[flight->arrivals[end].row].call;
    const uint64_t met_ns = open_call_met(call, flight->arrivals[other_end(end)].row);
    if (met_ns < flight->times[end])
        flight->level_ns[end] = MAX(flight->level_ns[end], met_ns);

    struct action *const action = actions_add(tracker->actions, call->row, ACTION_ARRIVE);
    action->flight = flight;
    action->end = (uint8_t)end;
    action->since = flight->times[end];
    action->until = flight->times[end];
    return action;
}

static void post_for_sender(struct call_tracker *tracker, struct flight *flight, uint64_t now)
{
    struct open_call *const call = &tracker->threads[flight->arrivals[END_SEND].row].call;

    /* Between polls, the dependency is for the next call, unless the last poll has ended them. */
    if (open_call_may_wait_for_posting(call, flight))
        settle(tracker, call, now);
    if (!open_call_may_wait_for_posting(call, flight)) {
        flights_release(tracker->flights, flight);
        return;
    }

    open_call_add_posting(call, tracker->flights, flight);
    note_partner(tracker, call->row);
}

static void post_for_receiver(struct call_tracker *tracker, struct flight *flight, uint64_t now)
{
    const struct open_call *const call = &tracker->threads[flight->arrivals[END_POSTING].row].call;
    const bool is_inside =
        call->progress == CALL_RUNNING || (call->progress == CALL_UNSETTLED && call->left >= now);

    struct action *const action = add_arrival(tracker, flight, END_POSTING);
    action->may_end_wait = flight->times[END_POSTING] > flight->times[END_SEND];
    if (is_inside && call->entered <= flight->times[END_POSTING]) {
        action->role = (uint8_t)call->traits.role;
        action->since = call->entered;
        action->until = call->entered;
    } else if (!action->may_end_wait) {
        action->since = 0;
    }
}

/* It has a reference of its own. */
static struct heap_entry posting_of(struct flight *flight, uint64_t side)
{
    return (struct heap_entry){.time = MAX(flight->times[END_SEND], flight->times[END_POSTING]),
                               .index = (uintptr_t)flight_share(flight) | side};
}

static void post_first(struct call_tracker *tracker)
{
    const struct heap_entry first = heap_first(&tracker->postings);
    struct flight *const flight = address_in(first.index & ~FOR_RECEIVER);
    if (first.index & FOR_RECEIVER) {
        heap_pop(&tracker->postings);
        post_for_receiver(tracker, flight, first.time);
        return;
    }

    if (mail_is_own_row(tracker->mail, flight->arrivals[END_POSTING].row))
        heap_replace_first(&tracker->postings, posting_of(flight, FOR_RECEIVER));
    else
        heap_pop(&tracker->postings);
    post_for_sender(tracker, flight, first.time);
}

static inline void post_before(struct call_tracker *tracker, struct heap_entry end)
{
    while (tracker->postings.count && heap_before(heap_first(&tracker->postings), end))
        post_first(tracker);
}

/* Each event begins with this. */
static inline void advance(struct call_tracker *tracker, uint64_t now)
{
    post_before(tracker, (struct heap_entry){.time = now, .index = FOR_RECEIVER});
}

static void start_following(struct call_tracker *tracker, uint32_t row, uint64_t now)
{
    struct tracked_thread *const thread = &tracker->threads[row];
    thread->is_followed = true;
    thread->window = (struct thread_window){.begin = now, .end = now};
    actions_add(tracker->actions, row, ACTION_START);
}

void call_tracker_take_state(struct call_tracker *tracker, const struct event *event)
{
    struct tracked_thread *const thread = &tracker->threads[event->row];
    advance(tracker, event->time);
    thread->call.is_in_wait_state = event->state.state == STATE_WAIT;

    const bool hides = event->state.state == STATE_NOT_TRACING && event->state.end > event->time;
    if (hides && thread->window.calls_mpi && !thread->has_finalized)
        tracker->gaps_since_ns = MIN(tracker->gaps_since_ns, event->time);
}

static void join(struct call_tracker *tracker, struct open_call *call, struct member *member)
{
    if (!member)
        return;

    struct action *const action = actions_add(tracker->actions, call->row, ACTION_JOIN);
    action->member = member;
    action->since = call->entered;
    if (!member->is_nonblocking)
        call->member = member;
}

void call_tracker_take_enter(struct call_tracker *tracker, const struct event *event)
{
    const struct call_traits traits = tracker->traits[event->region];
    struct tracked_thread *const thread = &tracker->threads[event->row];
    struct open_call *const call = &thread->call;
    if (traits.role == ROLE_NOT_MPI || call->progress == CALL_RUNNING || thread->has_finalized)
        return;

    advance(tracker, event->time);
    settle(tracker, call, event->time);
    if (!thread->is_followed)
        start_following(tracker, event->row, event->time);
    if (!role_takes_polled(traits.role))
        open_call_end_polls(call, tracker->flights);

    call->progress = CALL_RUNNING;
    call->number++;
    call->region = event->region;
    call->depth = tracker->stacks[event->row].depth;
    call->traits = traits;
    call->entered = event->time;
    thread->window.calls_mpi = true;
    thread->window.end = event->time;
    tracker->saw_point_to_point |= traits.role == ROLE_SEND || traits.role == ROLE_RECEIVE;

    /* A further session is no start-up. */
    if (traits.role == ROLE_INIT && thread->has_initialized)
        call->traits.role = ROLE_OPAQUE;

    if (traits.role == ROLE_FINALIZE) {
        join(tracker, call,
             membership_enter_finalize(tracker->membership, event->row, event->time));
        thread->has_finalized = true;
    }
}

void call_tracker_take_leave(struct call_tracker *tracker, const struct event *event)
{
    struct tracked_thread *const thread = &tracker->threads[event->row];
    struct open_call *const call = &thread->call;
    if (call->progress != CALL_RUNNING || call->depth != tracker->stacks[event->row].depth)
        return;

    advance(tracker, event->time);
    call->progress = CALL_UNSETTLED;
    call->left = event->time;
    if (call->member)
        membership_leave(tracker->membership, call->member, event->time);

    if (call->traits.role == ROLE_INIT) {
        open_call_drop(call, tracker->flights);
        start_following(tracker, event->row, event->time);
        thread->has_initialized = true;
        thread->window.calls_mpi = true;
    } else if (thread->has_finalized) {
        settle(tracker, call, event->time);
    } else {
        thread->window.end = event->time;
    }
}

/* MPI_Start does not say which collective it starts, but the root and the bytes show its pattern.
 */
static struct call_traits traits_of_started(const struct model *model, const struct event *event)
{
    struct call_traits traits = {
        .role = ROLE_ALL_TO_ALL, .operation = OPERATION_START, .nonblocking = true};
    if (event->collective.root == NONE)
        return traits;

    const uint64_t sent = event->collective.sent_bytes;
    const uint64_t received = event->collective.received_bytes;
    const bool is_root = event->collective.root == model->rows[event->row].task;
    const bool from_root = is_root ? sent > received : received > 0;
    traits.role = from_root ? ROLE_FROM_ROOT : ROLE_TO_ROOT;
    return traits;
}

void call_tracker_take_collective(struct call_tracker *tracker, const struct event *event)
{
    struct open_call *const call = &tracker->threads[event->row].call;
    if (call->progress != CALL_RUNNING || call->member)
        return;

    struct call_traits traits = call->traits;
    if (traits.operation == OPERATION_START)
        traits = traits_of_started(tracker->model, event);
    if (!role_is_collective(traits.role))
        return;

    advance(tracker, event->time);
    if (event->collective.group == NONE)
        call->traits.role = ROLE_OPAQUE;
    else
        join(tracker, call, membership_enter(tracker->membership, event, &traits));
}

static void send_first(struct call_tracker *tracker, struct open_call *call, struct flight *flight)
{
    struct action *const action = add_arrival(tracker, flight_share(flight), END_SEND);
    action->may_end_wait = true;
    if (call->progress != CALL_RUNNING)
        return;

    action->role = (uint8_t)call->traits.role;
    action->since = call->entered;
    flight->call_number = call->number;
    flight->is_blocking = call->traits.role != ROLE_LOCAL;
}

/* Gives whether the send needs a posting that came before it. */
static bool send(struct call_tracker *tracker, const struct event *event, struct flight *flight,
                 bool is_new)
{
    struct open_call *const call = &tracker->threads[event->row].call;
    settle(tracker, call, event->time);
    if (is_new)
        send_first(tracker, call, flight);
    if (call->progress != CALL_RUNNING)
        return false;

    const bool is_rendezvous = call->traits.synchronous || event->message.bytes >= RENDEZVOUS_BYTES;
    call->has_sent = true;
    flight->is_rendezvous |= is_rendezvous;

    /* A receive that came first may yet come second on an ideal network. */
    if (!is_new || !is_rendezvous || !flight->is_blocking || event->message.posted > event->time ||
        event->message.to == event->row)
        return false;

    const struct need need = {.flight = flight_share(flight), .end = END_POSTING, .binds = true};
    flights_add_need(tracker->flights, &call->needs, need);
    return true;
}

/* Of two messages that one call receives, it did not wait for the earlier. So a call that receives
 * thousands does not keep the past of each. */
static void forget_outdone_past(struct flight *earlier, const struct flight *later)
{
    const uint64_t sent_ns = later->times[END_SEND];
    if (earlier->received_ns == later->received_ns && earlier->times[END_SEND] < sent_ns &&
        sent_ns < later->received_ns) {
        earlier->is_outdone = true;
        arrival_forget_past(&earlier->arrivals[END_SEND]);
    }
}

static void expect_message(struct call_tracker *tracker, struct flight *flight)
{
    struct tracked_thread *const thread = &tracker->threads[flight->arrivals[END_POSTING].row];
    if (!open_call_may_be_waiting(&thread->call, flight->times[END_SEND]))
        return;

    flights_add_need(tracker->flights, &tracker->sent,
                     (struct need){.flight = flight_share(flight)});
    if (thread->incoming)
        forget_outdone_past(thread->incoming, flight);
    thread->incoming = flight;
}

void call_tracker_take_message(struct call_tracker *tracker, const struct event *event)
{
    advance(tracker, event->time);
    struct flight *const flight = flights_add(tracker->flights, event);
    const bool is_new = flight->references == 1;
    const bool is_sent_here = mail_is_own_row(tracker->mail, event->row);
    const bool is_received_here = mail_is_own_row(tracker->mail, event->message.to);

    /* The receiver's worker cannot tell whether another's thread needs the posting. */
    bool needs_posting = true;
    if (is_sent_here)
        needs_posting = send(tracker, event, flight, is_new);

    const bool is_late = event->message.posted > event->time;
    const bool is_in_call =
        is_sent_here && tracker->threads[event->row].call.progress == CALL_RUNNING;
    if (is_new && is_late && is_in_call && event->message.to != event->row)
        heap_push(&tracker->postings, posting_of(flight, FOR_SENDER));
    else if (is_new && is_received_here && (is_late || needs_posting))
        heap_push(&tracker->postings, posting_of(flight, FOR_RECEIVER));

    /* The reference is for the receive. */
    if (!is_received_here)
        flights_release(tracker->flights, flight);
    else if (is_new)
        expect_message(tracker, flight);
}

void call_tracker_take_receive(struct call_tracker *tracker, const struct event *event)
{
    advance(tracker, event->time);
    struct flight *const flight = flights_find(tracker->flights, event);
    if (!flight)
        return;

    struct tracked_thread *const thread = &tracker->threads[event->row];
    struct open_call *const call = &thread->call;
    flight->is_received = true;
    if (thread->incoming == flight)
        thread->incoming = NULL;

    /* Where the clocks disagree, a message is received when it is sent, after its call has ended.
     */
    const bool is_of_ended_call = call->progress == CALL_UNSETTLED &&
                                  event->time == event->receive.send_began &&
                                  event->receive.posted <= call->left;
    if (call->progress == CALL_RUNNING || is_of_ended_call) {
        open_call_receive(call, tracker->flights, flight);
        note_partner(tracker, event->row);
    } else {
        flights_release(tracker->flights, flight);
    }
}

bool call_tracker_take_span(struct call_tracker *tracker, const struct span *span)
{
    struct tracked_thread *const thread = &tracker->threads[span->row];
    struct open_call *const call = &thread->call;
    if (call->progress == CALL_RUNNING || thread->has_finalized)
        return false;

    /* Other threads than a process's first count from their first MPI call. */
    if (!thread->is_followed && tracker->model->rows[span->row].thread > 1)
        return false;

    advance(tracker, span->now);
    if (!thread->is_followed)
        start_following(tracker, span->row, span->since);
    settle(tracker, call, span->now);
    thread->window.end = span->until;
    thread->window.has_hidden_time |= span->thread->state == STATE_NOT_TRACING;

    if (span->region == tracker->polling) {
        struct action *const action = actions_add(tracker->actions, span->row, ACTION_POLL);
        action->since = span->since;
        action->until = span->until;
        polls_add(&call->polls, span->since, span->until);
        return false;
    }

    if (polls_are_over(&call->polls, span->until))
        open_call_end_polls(call, tracker->flights);
    return true;
}

void call_tracker_add_work(struct call_tracker *tracker, uint32_t row, uint32_t code,
                           uint64_t since, uint64_t until)
{
    struct action *const action = actions_add(tracker->actions, row, ACTION_WORK);
    action->code = code;
    action->since = since;
    action->until = until;
}

/* The replay is about to pass these arrivals, before it is known whether anybody waited for them.
 */
static void await_possible_partners(struct call_tracker *tracker)
{
    for (; tracker->sent; flights_drop_need(tracker->flights, &tracker->sent)) {
        struct flight *const flight = tracker->sent->flight;
        const struct open_call *const call =
            &tracker->threads[flight->arrivals[END_POSTING].row].call;
        if (!flight->is_received && !flight->is_outdone)
            flights_await(tracker->flights, flight, END_SEND,
                          open_call_met(call, flight->arrivals[END_SEND].row));
    }

    for (; tracker->partnered_count; tracker->partnered_count--) {
        struct tracked_thread *const thread =
            &tracker->threads[tracker->partnered_rows[tracker->partnered_count - 1]];
        open_call_await_partners(&thread->call, tracker->flights);
        thread->has_partners_in_slice = false;
    }
}

void call_tracker_end_slice(struct call_tracker *tracker, uint64_t horizon_ns)
{
    post_before(tracker, (struct heap_entry){.time = horizon_ns, .index = FOR_SENDER});
    for (uint32_t row = 0; horizon_ns == UINT64_MAX && row < tracker->model->row_count; row++)
        if (mail_is_own_row(tracker->mail, row))
            settle(tracker, &tracker->threads[row].call, horizon_ns);

    await_possible_partners(tracker);
}

void call_tracker_prefetch(const struct call_tracker *tracker, uint32_t row)
{
    prefetch_bytes(&tracker->threads[row], sizeof *tracker->threads);
    __builtin_prefetch(&tracker->actions->queues[row]);
}

struct thread_window call_tracker_window(const struct call_tracker *tracker, uint32_t row)
{
    return tracker->threads[row].window;
}

uint64_t call_tracker_gaps_since(const struct call_tracker *tracker)
{
    return tracker->gaps_since_ns;
}

bool call_tracker_saw_point_to_point(const struct call_tracker *tracker)
{
    return tracker->saw_point_to_point;
}
