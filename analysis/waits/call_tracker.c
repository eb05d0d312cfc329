#include "analysis/waits/call_tracker.h"

#include <stdlib.h>

#include "analysis/prefetch.h"
#include "analysis/waits/message_tracker.h"

struct tracked_thread {
    struct thread_window window;
    bool is_followed, has_initialized, has_finalized;
};

struct call_tracker {
    const struct model *model;
    const struct thread *stacks;
    const struct mail *mail;
    struct actions *actions;
    struct flights *flights;
    struct membership *membership;
    struct early_exits *early_exits;
    struct message_tracker *messages;
    struct open_call *calls;    /* for each row */
    struct call_traits *traits; /* for each region */
    uint32_t polling;

    uint64_t gaps_since_ns;
    bool saw_point_to_point;

    struct tracked_thread threads[]; /* for each row */
};

struct call_tracker *call_tracker_create(const struct pass_input *input, struct mail *mail,
                                         struct actions *actions, struct flights *flights,
                                         struct membership *membership,
                                         struct early_exits *early_exits)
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
                                     .early_exits = early_exits,
                                     .traits = call_traits_of_regions(model),
                                     .polling = pseudo_region(model, PSEUDO_POLLING),
                                     .gaps_since_ns = has_gaps ? 0 : NEVER,
                                     .calls = xcalloc(model->row_count, sizeof *tracker->calls)};
    tracker->messages =
        message_tracker_create(model->row_count, tracker->calls, mail, actions, flights);

    for (uint32_t row = 0; row < model->row_count; row++)
        if (mail_is_own_row(mail, row))
            tracker->calls[row].row = row;
    return tracker;
}

void call_tracker_destroy(struct call_tracker *tracker)
{
    message_tracker_destroy(tracker->messages);
    free(tracker->calls);
    free(tracker->traits);
    free(tracker);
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
    message_tracker_advance(tracker->messages, event->time);
    tracker->calls[event->row].is_in_wait_state = event->state.state == STATE_WAIT;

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
    struct open_call *const call = &tracker->calls[event->row];
    if (traits.role == ROLE_NOT_MPI || call->progress == CALL_RUNNING || thread->has_finalized)
        return;

    message_tracker_advance(tracker->messages, event->time);
    open_call_settle(call, tracker->flights, tracker->actions, event->time);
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
    struct open_call *const call = &tracker->calls[event->row];
    if (call->progress != CALL_RUNNING || call->depth != tracker->stacks[event->row].depth)
        return;

    message_tracker_advance(tracker->messages, event->time);
    call->progress = CALL_UNSETTLED;
    call->left = event->time;
    if (call->member) {
        membership_leave(tracker->membership, call->member, event->time);
        early_exits_note(tracker->early_exits, call->member);
    }

    if (call->traits.role == ROLE_INIT) {
        open_call_drop(call, tracker->flights);
        start_following(tracker, event->row, event->time);
        thread->has_initialized = true;
        thread->window.calls_mpi = true;
    } else if (thread->has_finalized) {
        open_call_settle(call, tracker->flights, tracker->actions, event->time);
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
    struct open_call *const call = &tracker->calls[event->row];
    if (call->progress != CALL_RUNNING || call->member)
        return;

    struct call_traits traits = call->traits;
    if (traits.operation == OPERATION_START)
        traits = traits_of_started(tracker->model, event);
    if (!role_is_collective(traits.role))
        return;

    message_tracker_advance(tracker->messages, event->time);
    if (event->collective.group == NONE)
        call->traits.role = ROLE_OPAQUE;
    else
        join(tracker, call, membership_enter(tracker->membership, event, &traits));
}

void call_tracker_take_message(struct call_tracker *tracker, const struct event *event)
{
    message_tracker_take_send(tracker->messages, event);
}

void call_tracker_take_receive(struct call_tracker *tracker, const struct event *event)
{
    message_tracker_take_receive(tracker->messages, event);
}

bool call_tracker_take_span(struct call_tracker *tracker, const struct span *span)
{
    struct tracked_thread *const thread = &tracker->threads[span->row];
    struct open_call *const call = &tracker->calls[span->row];
    if (call->progress == CALL_RUNNING || thread->has_finalized)
        return false;

    /* Other threads than a process's first count from their first MPI call. */
    if (!thread->is_followed && tracker->model->rows[span->row].thread > 1)
        return false;

    message_tracker_advance(tracker->messages, span->now);
    if (!thread->is_followed)
        start_following(tracker, span->row, span->since);
    open_call_settle(call, tracker->flights, tracker->actions, span->now);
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

void call_tracker_end_slice(struct call_tracker *tracker, uint64_t horizon_ns)
{
    message_tracker_end_slice(tracker->messages, horizon_ns);
    for (uint32_t row = 0; horizon_ns == UINT64_MAX && row < tracker->model->row_count; row++)
        if (mail_is_own_row(tracker->mail, row))
            open_call_settle(&tracker->calls[row], tracker->flights, tracker->actions, horizon_ns);
}

void call_tracker_prefetch(const struct call_tracker *tracker, uint32_t row)
{
    prefetch_bytes(&tracker->calls[row], sizeof *tracker->calls);
    __builtin_prefetch(&tracker->threads[row]);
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
