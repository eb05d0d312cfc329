#include "analysis/waits/caller.h"

#include <sys/param.h>

/* What the functions here need to replay one action. */
struct turn {
    struct caller *caller;
    const struct caller_context *context;
    uint32_t row;
    bool gives_up;
};

void caller_clear(struct caller *caller)
{
    arrival_clear(&caller->partner);
    path_release(caller->final_path);
}

static uint64_t ideal_time_at(const struct caller *caller, uint64_t time)
{
    return time - MIN(time, caller->sums.saved_ns);
}

static void depend_on(struct caller *caller, struct dependency dependency)
{
    caller->ideal_time = MAX(caller->ideal_time, dependency.ideal_time);
    if (dependency.arrival && dependency.arrival->time > caller->partner.time) {
        arrival_copy(&caller->partner, dependency.arrival);
        caller->kind = dependency.kind;
    }
}

/* The polls so far turn out not to belong to a wait. */
static void end_polls(const struct turn *turn)
{
    struct caller *const caller = turn->caller;
    if (caller->polls.ns)
        causes_work(turn->context->causes, turn->row, caller->polls_region, caller->polls);
    caller->polls.ns = 0;
    caller->polls_region = turn->context->polling;
}

static void end_polls_before(const struct turn *turn, enum call_role role)
{
    if (turn->caller->polls.ns && role != ROLE_NOT_MPI && !role_takes_polled(role))
        end_polls(turn);
}

static void start(const struct turn *turn)
{
    turn->caller->sums = (struct caller_sums){0};
    turn->caller->polls.ns = 0;
    end_polls(turn);
    causes_restart(turn->context->causes, turn->row);
}

static void work(const struct turn *turn, const struct action *action)
{
    if (polls_are_over(&turn->caller->polls, action->until))
        end_polls(turn);

    const struct stretch stretch = {action->since, action->until, action->until - action->since};
    causes_work(turn->context->causes, turn->row, action->code, stretch);
}

static void poll_unseen(struct caller *caller, const struct action *action)
{
    polls_add(&caller->polls, action->since, action->until);
    caller->sums.saved_ns += action->until - action->since;
    caller->sums.communication_ns += action->until - action->since;
}

static void arrive(const struct turn *turn, const struct action *action)
{
    struct causes *const causes = turn->context->causes;
    struct flight *const flight = action->flight;
    struct arrival arrival = {.time = action->until,
                              .ideal_time = ideal_time_at(turn->caller, action->since),
                              .row = turn->row,
                              .is_known = true};

    if (action->may_end_wait) {
        end_polls_before(turn, action->role);
        causes_arrive(causes, turn->row);
    }
    if (flight->is_awaited[action->end])
        arrival.past =
            causes_past(causes, turn->row, arrival.time, flight->level_ns[action->end], NONE);

    flights_arrive(turn->context->flights, flight, action->end, arrival);
    flights_release(turn->context->flights, flight);
}

static void forget_started(const struct turn *turn, uint32_t index)
{
    struct caller *const caller = turn->caller;
    rounds_drop_member(turn->context->rounds, caller->started[index]);
    caller->started_count--;
    for (uint32_t i = index; i < caller->started_count; i++)
        caller->started[i] = caller->started[i + 1];
}

static void give_to_waiters(struct flights *flights, struct member *member,
                            const struct arrival *arrival)
{
    for (; member->waiters; flights_drop_need(flights, &member->waiters)) {
        struct arrival copy = {0};
        arrival_copy(&copy, arrival);
        flights_arrive(flights, member->waiters->flight, END_SEND, copy);
    }
}

static void join(const struct turn *turn, const struct action *action)
{
    struct caller *const caller = turn->caller;
    struct causes *const causes = turn->context->causes;
    struct member *const member = action->member;
    struct arrival arrival = {.time = member->entered,
                              .ideal_time = ideal_time_at(caller, action->since),
                              .row = turn->row,
                              .is_known = true};

    end_polls(turn);
    causes_arrive(causes, turn->row);
    if (member_may_be_awaited(member))
        arrival.past = causes_past(causes, turn->row, arrival.time, 0, member->group);
    rounds_arrive(turn->context->rounds, member, &arrival);
    give_to_waiters(turn->context->flights, member, &arrival);
    arrival_clear(&arrival);

    if (!member->is_nonblocking)
        return;
    if (caller->started_count == STARTED_MAX)
        forget_started(turn, 0);
    caller->started[caller->started_count++] = member;
}

/* Each of the next three gives false if the call is held up, and keeps what it has got. */

static bool take_messages(const struct turn *turn, struct action *call)
{
    for (; call->needs; flights_drop_need(turn->context->flights, &call->needs)) {
        const struct need *const need = call->needs;
        const struct arrival *const arrival = &need->flight->arrivals[need->end];
        if (!arrival->is_known && (need->binds || need->is_partner) && !turn->gives_up)
            return false;
        if (!arrival->is_known)
            continue;

        depend_on(turn->caller,
                  (struct dependency){.arrival = need->is_partner ? arrival : NULL,
                                      .kind = need->end == END_SEND ? WAIT_LATE_SENDER
                                                                    : WAIT_LATE_RECEIVER,
                                      .ideal_time = need->binds ? arrival->ideal_time : 0});
    }
    return true;
}

static bool take_round(const struct turn *turn, const struct member *member, uint64_t left)
{
    struct dependency dependency;
    if (!rounds_find_dependency(turn->context->rounds, member, left, &dependency))
        return turn->gives_up;

    if (member->awaited) {
        dependency.arrival = &member->awaited->arrivals[END_SEND];
        dependency.ideal_time = dependency.arrival->ideal_time;
        if (!dependency.arrival->is_known)
            return turn->gives_up;
    }

    depend_on(turn->caller, dependency);
    return true;
}

/* A trace does not say which call completes a nonblocking collective. It is taken to be the first
 * that could, and that is not known to complete something else. */
static bool take_started(const struct turn *turn, struct action *call)
{
    struct caller *const caller = turn->caller;
    const bool completes_one = call->role == ROLE_WAIT || call->role == ROLE_POLL;
    if (call->role != ROLE_WAIT_ALL && (!completes_one || call->has_received))
        return true;

    for (uint32_t i = 0; i < caller->started_count;) {
        if (!member_can_end(caller->started[i], call->until)) {
            i++;
            continue;
        }
        if (!take_round(turn, caller->started[i], call->until))
            return false;

        forget_started(turn, i);
        call->lacks_message = false;
        if (completes_one)
            break;
    }
    return true;
}

/* The time that the thread spent in its call and in the polls before it, until then. */
static uint64_t blocked_ns(const struct stretch *polls, uint64_t entered, uint64_t until)
{
    if (until >= entered)
        return polls->ns + until - entered;
    if (!polls->ns || until <= polls->since)
        return 0;
    if (until >= polls->until)
        return polls->ns;

    const double share = (double)(until - polls->since) / (double)(polls->until - polls->since);
    return (uint64_t)((double)polls->ns * share);
}

static void add_wait(const struct turn *turn, const struct action *call, uint64_t ns)
{
    struct caller *const caller = turn->caller;
    const struct arrival *const partner = &caller->partner;
    const struct stretch stretch = {.since = caller->polls.ns ? caller->polls.since : call->since,
                                    .until = partner->time,
                                    .ns = ns};
    causes_wait(turn->context->causes, turn->row, stretch, partner, call->settled_ns);

    const bool ended_in_polls = partner->time <= call->since && call->role != ROLE_POLL;
    const struct wait wait = {.kind = caller->kind,
                              .row = turn->row,
                              .for_row = partner->row,
                              .call = ended_in_polls ? caller->polls_region : call->code,
                              .ns = ns};
    wait_sums_add(turn->context->waits, &wait);
    caller->polls.ns = 0;
}

static void account_for_gathering(const struct turn *turn, const struct action *call)
{
    struct gathering gathering;
    if (!member_gathered(call->member, &gathering))
        return;

    causes_meet(turn->context->causes, turn->row, gathering.time, call->member->group,
                call->member->is_of_whole_job);

    struct caller_sums *const sums = &turn->caller->sums;
    sums->waited_ns += gathering.time - MIN(gathering.time, call->since);
    if (gathering.last_row == turn->row) {
        sums->late_arrivals++;
        sums->kept_waiting_ns += gathering.waited_ns;
    }
}

/* Divides the time of the call, and of the polls before it, into waiting and the rest. */
static void account_for_call(const struct turn *turn, const struct action *call)
{
    struct caller *const caller = turn->caller;
    struct arrival *const partner = &caller->partner;
    partner->time = MIN(partner->time, call->until);

    const bool has_partner = partner->is_known && partner->row != turn->row;
    const uint64_t waited_ns =
        has_partner ? blocked_ns(&caller->polls, call->since, partner->time) : 0;
    if (!waited_ns && call->role == ROLE_POLL && !call->has_received) {
        polls_add(&caller->polls, call->since, call->until);
        caller->polls_region = call->code;
        return;
    }

    if (waited_ns)
        add_wait(turn, call, waited_ns);
    end_polls(turn);
    if (call->member)
        account_for_gathering(turn, call);

    const uint64_t working_since = waited_ns ? partner->time : call->since;
    const struct stretch rest = {working_since, call->until, call->until - working_since};
    if (rest.ns && !caller->has_finalized)
        causes_work(turn->context->causes, turn->row, call->code, rest);
}

/* On an ideal network the call ends as soon as its partners have arrived. */
static void shorten_call(struct caller *caller, const struct action *call)
{
    if (caller->has_finalized || call->role == ROLE_FILE)
        return;

    const uint64_t ideal_end = MAX(ideal_time_at(caller, call->since), caller->ideal_time);
    caller->sums.saved_ns = call->until - MIN(call->until, ideal_end);

    const uint64_t ns = call->until - call->since;
    caller->sums.communication_ns += ns;
    if (call->role == ROLE_OPAQUE)
        caller->sums.opaque_ns += ns;
    else if (call->lacks_message)
        caller->sums.partnerless_ns += ns;
}

static enum outcome end_call(const struct turn *turn, struct action *call)
{
    struct caller *const caller = turn->caller;
    if (call->member && !rounds_is_decided_for(turn->context->rounds, call->member))
        return OUTCOME_NEEDS_EVENTS;
    if (!take_messages(turn, call))
        return OUTCOME_NEEDS_ARRIVAL;
    if (call->member && !take_round(turn, call->member, call->until))
        return OUTCOME_NEEDS_ARRIVAL;
    if (caller->started_count && !take_started(turn, call))
        return OUTCOME_NEEDS_ARRIVAL;

    end_polls_before(turn, call->role);
    if (call->role == ROLE_FINALIZE) {
        caller->has_finalized = true;
        caller->final_path = path_share(causes_path(turn->context->causes, turn->row));
    }
    account_for_call(turn, call);
    shorten_call(caller, call);

    arrival_clear(&caller->partner);
    caller->ideal_time = 0;
    if (call->member && call->member->awaited)
        flights_release(turn->context->flights, call->member->awaited);
    if (call->member)
        rounds_drop_member(turn->context->rounds, call->member);
    return OUTCOME_DONE;
}

enum outcome caller_act(struct caller *caller, const struct caller_context *context, uint32_t row,
                        struct action *action, bool gives_up)
{
    const struct turn turn = {caller, context, row, gives_up};
    switch ((enum action_kind)action->kind) {
    case ACTION_START:
        start(&turn);
        break;
    case ACTION_WORK:
        work(&turn, action);
        break;
    case ACTION_POLL:
        poll_unseen(caller, action);
        break;
    case ACTION_ARRIVE:
        arrive(&turn, action);
        break;
    case ACTION_JOIN:
        join(&turn, action);
        break;
    case ACTION_CALL:
        return end_call(&turn, action);
    }
    return OUTCOME_DONE;
}

void caller_finish(struct caller *caller, const struct caller_context *context, uint32_t row)
{
    end_polls(&(struct turn){.caller = caller, .context = context, .row = row});
    if (!caller->has_finalized)
        caller->final_path = path_share(causes_path(context->causes, row));
}
