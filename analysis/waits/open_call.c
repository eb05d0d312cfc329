#include "analysis/waits/open_call.h"

#include <sys/param.h>

#include "analysis/waits/rounds.h"

uint64_t open_call_met(const struct open_call *call, uint32_t row)
{
    for (size_t i = 0; i < MEETINGS && call->met_ns[i]; i++)
        if (call->met_rows[i] == row)
            return call->met_ns[i];
    return 0;
}

/* It takes the place of the previous meeting with that thread, or else of the oldest. */
static void note_meeting(struct open_call *call, uint32_t row, uint64_t time)
{
    size_t place = 0;
    for (size_t i = 0; i < MEETINGS; i++) {
        if (call->met_rows[i] == row || !call->met_ns[i]) {
            place = i;
            break;
        }
        if (call->met_ns[i] < call->met_ns[place])
            place = i;
    }

    call->met_ns[place] = time;
    call->met_rows[place] = row;
}

static uint64_t time_of(const struct need *need)
{
    return need->flight->times[need->end];
}

static uint32_t row_of(const struct need *need)
{
    return need->flight->arrivals[need->end].row;
}

/* No tie is left to the order in which they came, which the workers have a part in. */
static bool is_later(const struct need *a, const struct need *b)
{
    if (time_of(a) != time_of(b))
        return time_of(a) > time_of(b);

    /* In an exchange, the partner is late as a sender and as a receiver at once. */
    if (a->end != b->end)
        return a->end == END_SEND;
    if (row_of(a) != row_of(b))
        return row_of(a) > row_of(b);
    return a->flight->key > b->flight->key;
}

static void keep_later(struct need **latest, struct need *need)
{
    if (!*latest || is_later(need, *latest))
        *latest = need;
}

void open_call_receive(struct open_call *call, struct flights *flights, struct flight *flight)
{
    const struct need need = {.flight = flight, .end = END_SEND, .binds = true};
    keep_later(&call->latest, flights_add_need(flights, &call->needs, need));
    call->has_received = true;
}

static bool is_polling(const struct open_call *call)
{
    if (call->progress == CALL_RUNNING)
        return call->traits.role == ROLE_POLL;

    const bool has_just_polled = call->progress == CALL_UNSETTLED && call->traits.role == ROLE_POLL;
    return has_just_polled || call->polls.ns || call->is_in_wait_state;
}

bool open_call_may_wait_for_posting(const struct open_call *call, const struct flight *flight)
{
    const enum call_role role = call->traits.role;
    const bool is_in_call = call->progress == CALL_RUNNING;
    if (flight->is_blocking)
        return is_in_call && flight->call_number == call->number;
    if (is_in_call && (role == ROLE_WAIT || role == ROLE_WAIT_ALL))
        return true;
    return flight->is_rendezvous && is_polling(call);
}

void open_call_add_posting(struct open_call *call, struct flights *flights, struct flight *flight)
{
    const struct need need = {.flight = flight, .end = END_POSTING, .binds = flight->is_rendezvous};
    if (flight->is_blocking)
        keep_later(&call->latest, flights_add_need(flights, &call->needs, need));
    else
        keep_later(&call->latest_posting, flights_add_need(flights, &call->postings, need));
}

void open_call_end_polls(struct open_call *call, struct flights *flights)
{
    call->polls.ns = 0;
    call->latest_posting = NULL;
    while (call->postings)
        flights_drop_need(flights, &call->postings);
}

bool open_call_may_be_waiting(const struct open_call *call, uint64_t time)
{
    if (call->polls.ns)
        return true;
    if (call->progress == CALL_RUNNING)
        return call->entered < time;
    return is_polling(call);
}

static void await(const struct open_call *call, struct flights *flights, const struct need *need)
{
    flights_await(flights, need->flight, need->end, open_call_met(call, row_of(need)));
}

static bool has_waited_for(const struct open_call *call, const struct need *need)
{
    const uint64_t since = call->polls.ns ? call->polls.since : call->entered;
    return time_of(need) > since && row_of(need) != call->row;
}

void open_call_await_partners(struct open_call *call, struct flights *flights)
{
    if (call->latest && has_waited_for(call, call->latest))
        await(call, flights, call->latest);
    if (call->latest_posting)
        await(call, flights, call->latest_posting);
}

/* Whether the call is taken to have waited for the postings that came while it ran. doc/waits.md
 * has the rule. */
static bool completes_sends(const struct open_call *call)
{
    if (!call->has_received)
        return true;

    bool has_large = false;
    for (const struct need *need = call->postings; need; need = need->next)
        has_large |= need->binds;
    return has_large && call->traits.role == ROLE_WAIT_ALL;
}

static void add_postings_to_needs(struct open_call *call)
{
    keep_later(&call->latest, call->latest_posting);
    call->latest_posting = NULL;

    while (call->postings) {
        struct need *const need = call->postings;
        call->postings = need->next;
        need->next = call->needs;
        call->needs = need;
    }
}

static bool lacks_message(const struct open_call *call)
{
    const enum call_role role = call->traits.role;
    if (role == ROLE_SEND)
        return !call->has_sent;
    if (role == ROLE_RECEIVE)
        return !call->has_received;
    if (role == ROLE_WAIT || role == ROLE_WAIT_ALL)
        return !call->latest;
    return role_is_collective(role) && !call->traits.nonblocking && !call->member;
}

static void forget_call(struct open_call *call)
{
    call->progress = CALL_NONE;
    call->has_sent = false;
    call->has_received = false;
    call->member = NULL;
    call->needs = NULL;
    call->latest = NULL;
}

void open_call_settle(struct open_call *call, struct flights *flights, struct actions *actions,
                      uint64_t now)
{
    if (call->progress != CALL_UNSETTLED)
        return;
    if (call->postings && completes_sends(call))
        add_postings_to_needs(call);

    const bool has_waited = call->latest && has_waited_for(call, call->latest);
    if (has_waited) {
        call->latest->is_partner = true;
        await(call, flights, call->latest);
        note_meeting(call, row_of(call->latest), time_of(call->latest));
    }

    struct action *const action = actions_add(actions, call->row, ACTION_CALL);
    action->role = (uint8_t)call->traits.role;
    action->has_received = call->has_received;
    action->lacks_message = lacks_message(call);
    action->code = call->region;
    action->since = call->entered;
    action->until = call->left;
    action->settled_ns = MIN(now, NEVER);
    action->needs = call->needs;
    action->member = call->member;

    if (call->traits.role == ROLE_POLL && !has_waited && !call->has_received)
        polls_add(&call->polls, call->entered, call->left);
    else
        open_call_end_polls(call, flights);
    forget_call(call);
}

void open_call_drop(struct open_call *call, struct flights *flights)
{
    while (call->needs)
        flights_drop_need(flights, &call->needs);
    open_call_end_polls(call, flights);
    forget_call(call);
}
