#include "analysis/waits/message_tracker.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/waits/address_map.h"
#include "common/heap.h"

/* A posting is looked at twice: on its sender before the events of its instant, and on its receiver
 * after them. The index of its entry in the heap is its flight, with one of these. */
#define FOR_SENDER UINT64_C(0)
#define FOR_RECEIVER (UINT64_C(1) << 63)

struct message_tracker {
    struct open_call *calls;
    const struct mail *mail;
    struct actions *actions;
    struct flights *flights;
    struct heap postings; /* that are still to come */

    /* Of this slice: the messages that may be awaited, and the rows whose calls found partners. */
    struct need *sent;
    uint32_t *partnered_rows;
    size_t partnered_count;
};

struct message_tracker *message_tracker_create(size_t row_count, struct open_call *open_calls,
                                               const struct mail *mail, struct actions *actions,
                                               struct flights *flights)
{
    struct message_tracker *const tracker = xcalloc(1, sizeof *tracker);
    *tracker = (struct message_tracker){.calls = open_calls,
                                        .mail = mail,
                                        .actions = actions,
                                        .flights = flights,
                                        .partnered_rows =
                                            xcalloc(row_count, sizeof *tracker->partnered_rows)};
    return tracker;
}

void message_tracker_destroy(struct message_tracker *tracker)
{
    heap_clear(&tracker->postings);
    free(tracker->partnered_rows);
    free(tracker);
}

static void note_partner(struct message_tracker *tracker, uint32_t row)
{
    if (!tracker->calls[row].has_partners_in_slice)
        tracker->partnered_rows[tracker->partnered_count++] = row;
    tracker->calls[row].has_partners_in_slice = true;
}

/* It takes the reference. */
static struct action *add_arrival(struct message_tracker *tracker, struct flight *flight,
                                  enum message_end end)
{
    const struct open_call *const call = &tracker->calls[flight->arrivals[end].row];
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

static void post_for_sender(struct message_tracker *tracker, struct flight *flight, uint64_t now)
{
    struct open_call *const call = &tracker->calls[flight->arrivals[END_SEND].row];

    /* Between polls, the dependency is for the next call, unless the last poll has ended them. */
    if (open_call_may_wait_for_posting(call, flight))
        open_call_settle(call, tracker->flights, tracker->actions, now);
    if (!open_call_may_wait_for_posting(call, flight)) {
        flights_release(tracker->flights, flight);
        return;
    }

    open_call_add_posting(call, tracker->flights, flight);
    note_partner(tracker, call->row);
}

static void post_for_receiver(struct message_tracker *tracker, struct flight *flight, uint64_t now)
{
    const struct open_call *const call = &tracker->calls[flight->arrivals[END_POSTING].row];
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

static void post_first(struct message_tracker *tracker)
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

static inline void post_before(struct message_tracker *tracker, struct heap_entry end)
{
    while (tracker->postings.count && heap_before(heap_first(&tracker->postings), end))
        post_first(tracker);
}

void message_tracker_advance(struct message_tracker *tracker, uint64_t now)
{
    post_before(tracker, (struct heap_entry){.time = now, .index = FOR_RECEIVER});
}

/* Of the messages that share a flight, only the first adds its arrival. */
static void send_first(struct message_tracker *tracker, struct open_call *call,
                       struct flight *flight)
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
static bool add_send(struct message_tracker *tracker, const struct event *event,
                     struct flight *flight, bool is_new)
{
    struct open_call *const call = &tracker->calls[event->row];
    open_call_settle(call, tracker->flights, tracker->actions, event->time);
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

/* Notes a message that its receiver may be waiting for, and whose arrival would need a past. */
static void expect_message(struct message_tracker *tracker, struct flight *flight)
{
    struct open_call *const call = &tracker->calls[flight->arrivals[END_POSTING].row];
    if (!open_call_may_be_waiting(call, flight->times[END_SEND]))
        return;

    /* Its receive is posted only after the present wait has ended. So the messages that pile up
     * during a long wait do not keep a past each. */
    if (call->incoming && flight->times[END_POSTING] > call->incoming->received_ns) {
        flight->is_outdone = true;
        return;
    }

    flights_add_need(tracker->flights, &tracker->sent,
                     (struct need){.flight = flight_share(flight)});
    if (call->incoming)
        forget_outdone_past(call->incoming, flight);
    call->incoming = flight;
}

void message_tracker_take_send(struct message_tracker *tracker, const struct event *event)
{
    message_tracker_advance(tracker, event->time);
    struct flight *const flight = flights_add(tracker->flights, event);
    const bool is_new = flight->references == 1;
    const bool is_sent_here = mail_is_own_row(tracker->mail, event->row);
    const bool is_received_here = mail_is_own_row(tracker->mail, event->message.to);

    /* The receiver's worker cannot tell whether another's thread needs the posting. */
    bool needs_posting = true;
    if (is_sent_here)
        needs_posting = add_send(tracker, event, flight, is_new);

    const bool is_late = event->message.posted > event->time;
    const bool is_in_call = is_sent_here && tracker->calls[event->row].progress == CALL_RUNNING;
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

void message_tracker_take_receive(struct message_tracker *tracker, const struct event *event)
{
    message_tracker_advance(tracker, event->time);
    struct flight *const flight = flights_find(tracker->flights, event);
    if (!flight)
        return;

    struct open_call *const call = &tracker->calls[event->row];
    flight->is_received = true;
    if (call->incoming == flight)
        call->incoming = NULL;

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

void message_tracker_end_slice(struct message_tracker *tracker, uint64_t horizon_ns)
{
    post_before(tracker, (struct heap_entry){.time = horizon_ns, .index = FOR_SENDER});

    /* The replay is about to pass these arrivals, before it is known who waited for them. */
    for (; tracker->sent; flights_drop_need(tracker->flights, &tracker->sent)) {
        struct flight *const flight = tracker->sent->flight;
        const struct open_call *const call = &tracker->calls[flight->arrivals[END_POSTING].row];
        if (!flight->is_received)
            flights_await(tracker->flights, flight, END_SEND,
                          open_call_met(call, flight->arrivals[END_SEND].row));
    }

    for (; tracker->partnered_count; tracker->partnered_count--) {
        struct open_call *const call =
            &tracker->calls[tracker->partnered_rows[tracker->partnered_count - 1]];
        open_call_await_partners(call, tracker->flights);
        call->has_partners_in_slice = false;
    }
}
