#include "analysis/waits/replay.h"

#include <stdlib.h>

#include "analysis/prefetch.h"
#include "analysis/sparse.h"

/* A thread that ran far ahead would leave the pasts of all its messages in memory at once. */
enum { ACTIONS_IN_TURN = 64 };

struct replay {
    const struct model *model;
    const struct workers *workers;
    struct delays *delays;
    struct mail *mail;
    struct actions *actions;
    struct teams *teams;
    struct membership *membership;
    struct early_exits *early_exits;
    struct call_tracker *tracker;
    struct caller_context context;
    struct caller *callers; /* for each row */
    bool needs_events;      /* a thread of this worker does, to go on */

    struct replayed_thread *threads;
    struct replay_facts facts;
};

struct replay *replay_create(const struct pass_input *input, struct causes *causes,
                             struct wait_sums *waits, struct delays *delays)
{
    const struct model *const model = input->model;
    struct replay *const replay = xcalloc(1, sizeof *replay);
    replay->model = model;
    replay->workers = input->workers;
    replay->delays = delays;
    replay->callers = xcalloc(model->row_count, sizeof *replay->callers);
    replay->threads = xcalloc(model->row_count, sizeof *replay->threads);

    replay->mail = mail_create(model, input->workers);
    replay->actions = actions_create(model->row_count);
    replay->context =
        (struct caller_context){.causes = causes,
                                .waits = waits,
                                .flights = flights_create(replay->mail, replay->actions),
                                .rounds = rounds_create(model, replay->mail, replay->actions),
                                .polling = pseudo_region(model, PSEUDO_POLLING)};
    replay->teams = teams_create(model, replay->mail);
    replay->membership =
        membership_create(model, replay->mail, replay->teams, replay->context.rounds);
    replay->early_exits = early_exits_create(replay->mail, replay->actions, replay->context.flights,
                                             replay->context.rounds);
    replay->tracker =
        call_tracker_create(input, replay->mail, replay->actions, replay->context.flights,
                            replay->membership, replay->early_exits);
    return replay;
}

/* Frees all but the results. */
static void end_work(struct replay *replay)
{
    for (size_t row = 0; row < replay->model->row_count; row++)
        if (replay->callers[row].final_path || replay->callers[row].partner.past)
            caller_clear(&replay->callers[row]);
    free(replay->callers);
    replay->callers = NULL;

    call_tracker_destroy(replay->tracker);
    early_exits_destroy(replay->early_exits);
    membership_destroy(replay->membership);
    teams_destroy(replay->teams);
    rounds_destroy(replay->context.rounds);
    flights_destroy(replay->context.flights);
    actions_destroy(replay->actions);
    mail_destroy(replay->mail);
}

void replay_destroy(struct replay *replay)
{
    if (replay->callers)
        end_work(replay);

    for (size_t row = 0; row < replay->model->row_count; row++)
        path_release(replay->threads[row].path);
    free(replay->threads);
    free(replay);
}

struct call_tracker *replay_tracker(const struct replay *replay)
{
    return replay->tracker;
}

static void read_mail(void *context, enum mail_kind kind, struct parcel *parcel)
{
    struct replay *const replay = context;
    switch (kind) {
    case MAIL_NOTHING:
    case MAIL_EARLY_EXIT:
        break;
    case MAIL_AWAITED:
        flights_read_awaited(replay->context.flights, parcel);
        break;
    case MAIL_ARRIVAL:
        flights_read_arrival(replay->context.flights, parcel);
        break;
    case MAIL_PROPOSAL:
        membership_read_proposal(replay->membership, parcel);
        break;
    case MAIL_ROUND_LEFT:
        membership_read_left(replay->membership, parcel);
        break;
    case MAIL_ROUND_ARRIVAL:
        rounds_read_arrival(replay->context.rounds, parcel);
        break;
    case MAIL_ROUND_IDEAL:
        rounds_read_ideal(replay->context.rounds, parcel);
        break;
    }
}

/* Its first exchange also tells the threads which of their arrivals may be awaited. */
static void match_collectives(struct replay *replay, uint64_t horizon_ns)
{
    const uint64_t gaps_since_ns =
        workers_least(replay->workers, call_tracker_gaps_since(replay->tracker));
    rounds_reach(replay->context.rounds, horizon_ns, gaps_since_ns);

    membership_propose(replay->membership);
    while (mail_exchange(replay->mail, read_mail, replay)) {
        membership_accept(replay->membership);
        membership_propose(replay->membership);
    }

    early_exits_find_partners(replay->early_exits);
}

static void take_turn(struct replay *replay, uint32_t row)
{
    const struct action_queue *const queue = &replay->actions->queues[row];
    for (size_t done = 0; queue->first && done < ACTIONS_IN_TURN; done++) {
        __builtin_prefetch(queue->first->next);
        const enum outcome outcome =
            caller_act(&replay->callers[row], &replay->context, row, queue->first, false);
        replay->needs_events |= outcome == OUTCOME_NEEDS_EVENTS;
        if (outcome != OUTCOME_DONE)
            return;
        actions_drop_first(replay->actions, row);
    }
    actions_wake(replay->actions, row);
}

/* With thousands of threads, their state is seldom in the cache. */
static void prefetch_next(const struct replay *replay)
{
    const struct action_queue *const queues = replay->actions->queues;
    const uint32_t sooner_row = replay->actions->first_ready;
    const uint32_t later_row = sooner_row == NONE ? NONE : queues[sooner_row].next_ready;
    if (later_row == NONE)
        return;

    __builtin_prefetch(&queues[later_row]);
    __builtin_prefetch(queues[sooner_row].first);
    prefetch_bytes(&replay->callers[later_row], sizeof *replay->callers);
    causes_prefetch(replay->context.causes, later_row, sooner_row);
    wait_sums_prefetch(replay->context.waits, later_row, sooner_row);
}

/* Goes on until no thread of any worker can. Gives the earliest time at which a call that is held
 * up was settled, or UINT64_MAX. */
static uint64_t run_threads(struct replay *replay)
{
    struct actions *const actions = replay->actions;
    do {
        uint32_t row;
        while ((row = actions_next_ready(actions)) != NONE) {
            prefetch_next(replay);
            take_turn(replay, row);
        }
    } while (mail_exchange(replay->mail, read_mail, replay));

    actions_forget_idle_rows(actions);
    uint64_t held_since_ns = UINT64_MAX;
    for (size_t i = 0; i < actions->busy_count; i++)
        held_since_ns =
            MIN(held_since_ns, actions->queues[actions->busy_rows[i]].first->settled_ns);
    return workers_least(replay->workers, held_since_ns);
}

/* In a damaged trace, or by the clocks' error, calls can depend on each other in a circle. The
 * earliest that are held up then do without their partners. */
static void break_circle(struct replay *replay, uint64_t settled_ns)
{
    struct actions *const actions = replay->actions;
    for (size_t i = 0; i < actions->busy_count; i++) {
        const uint32_t row = actions->busy_rows[i];
        struct action *const call = actions->queues[row].first;
        if (call->settled_ns != settled_ns)
            continue;

        caller_act(&replay->callers[row], &replay->context, row, call, true);
        actions_drop_first(actions, row);
        actions_wake(actions, row);
    }
}

static void replay_until(struct replay *replay, uint64_t horizon_ns)
{
    call_tracker_end_slice(replay->tracker, horizon_ns);
    match_collectives(replay, horizon_ns);

    replay->needs_events = false;
    for (size_t i = 0; i < replay->actions->busy_count; i++)
        actions_wake(replay->actions, replay->actions->busy_rows[i]);

    /* While any thread needs later events, others may only be held up behind it. */
    uint64_t held_since_ns = run_threads(replay);
    while (held_since_ns != UINT64_MAX && !workers_most(replay->workers, replay->needs_events)) {
        break_circle(replay, held_since_ns);
        held_since_ns = run_threads(replay);
    }

    delays_reach(replay->delays, MIN(held_since_ns, horizon_ns));
}

void replay_end_slice(struct replay *replay, uint64_t horizon_ns)
{
    /* The threads' last spans are still to come. */
    if (horizon_ns != UINT64_MAX)
        replay_until(replay, horizon_ns);
}

void replay_finish(struct replay *replay)
{
    replay_until(replay, UINT64_MAX);

    for (uint32_t row = 0; row < replay->model->row_count; row++) {
        if (!mail_is_own_row(replay->mail, row))
            continue;

        struct caller *const caller = &replay->callers[row];
        const struct thread_window window = call_tracker_window(replay->tracker, row);
        caller_finish(caller, &replay->context, row);

        /* A process without MPI has no part in the ranks' means. */
        if (window.calls_mpi)
            replay->threads[row] = (struct replayed_thread){
                .window = window, .sums = caller->sums, .path = path_share(caller->final_path)};
        else
            causes_restart(replay->context.causes, row);
        causes_end(replay->context.causes, row);
    }

    replay->facts = (struct replay_facts){
        .lacks_collectives =
            rounds_had_gaps(replay->context.rounds) || membership_overflowed(replay->membership),
        .saw_point_to_point = call_tracker_saw_point_to_point(replay->tracker)};
    end_work(replay);
}

void replay_pack(const struct replay *replay, struct parcel *parcel)
{
    PARCEL_PUT(parcel, replay->facts);
    for (uint32_t row = 0; row < replay->model->row_count; row++) {
        const struct replayed_thread *const thread = &replay->threads[row];
        if (!thread->window.calls_mpi)
            continue;

        sparse_put_key(parcel, row);
        PARCEL_PUT(parcel, thread->window);
        PARCEL_PUT(parcel, thread->sums);
        path_put(parcel, thread->path);
    }
    sparse_put_key(parcel, NONE);
}

void replay_join(struct replay *replay, struct parcel *parcel)
{
    struct replay_facts facts;
    PARCEL_TAKE(parcel, facts);
    replay->facts.lacks_collectives |= facts.lacks_collectives;
    replay->facts.saw_point_to_point |= facts.saw_point_to_point;

    uint32_t row;
    while (sparse_take_key(parcel, &row)) {
        struct replayed_thread *const thread = &replay->threads[row];
        PARCEL_TAKE(parcel, thread->window);
        PARCEL_TAKE(parcel, thread->sums);
        thread->path = path_take(parcel);
    }
}

const struct replayed_thread *replay_threads(const struct replay *replay)
{
    return replay->threads;
}

struct replay_facts replay_facts(const struct replay *replay)
{
    return replay->facts;
}
