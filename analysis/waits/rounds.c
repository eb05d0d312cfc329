#include "analysis/waits/rounds.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/waits/address_map.h"

/* Foreign traces do not say how well their nodes' clocks agree. */
enum { CLOCK_SLACK_NS = 100000 };

struct rounds {
    struct mail *mail;
    struct actions *actions;
    struct map by_id;
    struct pool round_pool, member_pool;
    uint64_t tolerance_ns, horizon_ns, gaps_since_ns;
    bool had_gaps; /* in the rounds that are gone */
};

const struct attendance no_attendance = {.last = {.time = 0, .row = NONE},
                                         .root = {.time = NEVER, .row = NONE},
                                         .first_entered_ns = NEVER,
                                         .first_left_ns = NEVER,
                                         .first_left_needing_all_ns = NEVER};

void attendance_add(struct attendance *sum, const struct attendance *more)
{
    if (more->count && (!sum->count || entry_is_before(sum->last, more->last)))
        sum->last = more->last;
    if (entry_is_before(more->root, sum->root))
        sum->root = more->root;

    sum->count += more->count;
    sum->entered_sum_ns += more->entered_sum_ns;
    sum->first_entered_ns = MIN(sum->first_entered_ns, more->first_entered_ns);
    sum->first_left_ns = MIN(sum->first_left_ns, more->first_left_ns);
    sum->first_left_needing_all_ns =
        MIN(sum->first_left_needing_all_ns, more->first_left_needing_all_ns);
}

struct rounds *rounds_create(const struct model *model, struct mail *mail, struct actions *actions)
{
    struct rounds *const rounds = xcalloc(1, sizeof *rounds);
    rounds->mail = mail;
    rounds->actions = actions;
    rounds->round_pool.item_size = sizeof(struct round);
    rounds->member_pool.item_size = sizeof(struct member);
    rounds->gaps_since_ns = NEVER;
    if (model->node_count > 1)
        rounds->tolerance_ns = MIN(model->clock_error_ns, TIME_MAX) + CLOCK_SLACK_NS;
    return rounds;
}

static void clear_round(struct round *round)
{
    arrival_clear(&round->last);
    arrival_clear(&round->root);
    free(round->blocked_rows);
}

void rounds_destroy(struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->by_id.capacity; i++)
        if (rounds->by_id.slots[i].value)
            clear_round(address_in(rounds->by_id.slots[i].value));

    map_clear(&rounds->by_id);
    pool_clear(&rounds->round_pool);
    pool_clear(&rounds->member_pool);
    free(rounds);
}

void rounds_reach(struct rounds *rounds, uint64_t horizon_ns, uint64_t gaps_since_ns)
{
    rounds->horizon_ns = MIN(horizon_ns, NEVER);
    rounds->gaps_since_ns = gaps_since_ns;
}

struct round *rounds_add(struct rounds *rounds, const struct team *team, enum call_role role)
{
    struct round *const round = pool_take(&rounds->round_pool);
    *round = (struct round){.team = team,
                            .role = role,
                            .attendance = no_attendance,
                            .proposed = no_attendance,
                            .references = 1};
    return round;
}

void rounds_identify(struct rounds *rounds, struct round *round, uint64_t id)
{
    round->id = id;
    address_put(&rounds->by_id, id, round);
}

struct round *rounds_find(const struct rounds *rounds, uint64_t id)
{
    return address_find(&rounds->by_id, id);
}

static bool is_complete(const struct round *round)
{
    return round->attendance.count == round->team->size;
}

static bool has_gap(const struct round *round)
{
    const bool was_left = round->attendance.first_left_ns != NEVER;
    return was_left && !is_complete(round) && round->role != ROLE_FINALIZE;
}

void rounds_release(struct rounds *rounds, struct round *round)
{
    if (--round->references)
        return;

    rounds->had_gaps |= has_gap(round);
    if (round->id)
        map_take(&rounds->by_id, round->id);
    clear_round(round);
    pool_give_back(&rounds->round_pool, round);
}

struct member *rounds_add_member(struct rounds *rounds, struct member member)
{
    struct member *const added = pool_take(&rounds->member_pool);
    *added = member;
    return added;
}

void member_set_round(struct member *member, struct round *round)
{
    member->round = round;
    round->references++;
    round->own_present++;
}

/* Members that are yet to enter wait for nobody who has. Without this, a rank that is thousands of
 * rounds behind would leave a past in each. */
static void forget_pasts_if_deserted(struct round *round)
{
    if (round->own_present)
        return;

    arrival_forget_past(&round->last);
    arrival_forget_past(&round->root);
}

void rounds_drop_member(struct rounds *rounds, struct member *member)
{
    member->round->own_present--;
    forget_pasts_if_deserted(member->round);
    rounds_release(rounds, member->round);
    pool_give_back(&rounds->member_pool, member);
}

uint64_t rounds_deadline(const struct rounds *rounds, const struct attendance *attendance)
{
    const uint64_t by_clocks = attendance->first_left_needing_all_ns + rounds->tolerance_ns;
    return MAX(attendance->first_left_ns, MIN(by_clocks, rounds->gaps_since_ns));
}

bool rounds_is_closed(const struct rounds *rounds, const struct round *round)
{
    return is_complete(round) || rounds_deadline(rounds, &round->attendance) < rounds->horizon_ns;
}

bool rounds_had_gaps(const struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->by_id.capacity; i++)
        if (rounds->by_id.slots[i].value && has_gap(address_in(rounds->by_id.slots[i].value)))
            return true;
    return rounds->had_gaps;
}

/* The last so far may stay the last, if others never come. */
static bool is_last_or_root(const struct round *round, uint32_t row)
{
    return row == round->attendance.last.row || row == round->attendance.root.row;
}

bool member_may_be_awaited(const struct member *member)
{
    const struct round *const round = member->round;
    return member->waiters || (is_last_or_root(round, member->row) &&
                               round->attendance.first_entered_ns < member->entered);
}

static void wake_blocked(struct rounds *rounds, struct round *round)
{
    for (size_t i = 0; i < round->blocked_count; i++)
        actions_wake(rounds->actions, round->blocked_rows[i]);

    free(round->blocked_rows);
    round->blocked_rows = NULL;
    round->blocked_count = 0;
}

static void add_arrival(struct rounds *rounds, struct round *round, const struct arrival *arrival)
{
    if (arrival->row == round->attendance.last.row)
        arrival_copy(&round->last, arrival);
    if (arrival->row == round->attendance.root.row)
        arrival_copy(&round->root, arrival);
    forget_pasts_if_deserted(round);
    wake_blocked(rounds, round);
}

static void add_ideal_time(struct rounds *rounds, struct round *round, uint32_t count,
                           uint64_t ideal_time)
{
    round->ideal_time = MAX(round->ideal_time, ideal_time);
    round->arrived += count;
    if (round->arrived == round->team->size)
        wake_blocked(rounds, round);
}

static void tell_workers(struct rounds *rounds, const struct round *round,
                         const struct arrival *arrival, bool are_all_here)
{
    for (size_t i = 0; i < round->team->worker_count; i++) {
        const uint32_t worker = round->team->workers[i];
        if (worker == rounds->mail->workers->rank)
            continue;

        if (arrival) {
            struct parcel *const parcel = mail_begin(rounds->mail, worker, MAIL_ROUND_ARRIVAL);
            PARCEL_PUT(parcel, round->id);
            arrival_put(parcel, arrival);
        }
        if (are_all_here) {
            struct parcel *const parcel = mail_begin(rounds->mail, worker, MAIL_ROUND_IDEAL);
            PARCEL_PUT(parcel, round->id);
            PARCEL_PUT(parcel, round->own_ideal_time);
            parcel_put_number(parcel, round->own_arrived);
        }
    }
}

void rounds_arrive(struct rounds *rounds, const struct member *member,
                   const struct arrival *arrival)
{
    struct round *const round = member->round;
    const bool is_needed = is_last_or_root(round, member->row);
    if (is_needed)
        add_arrival(rounds, round, arrival);

    round->own_ideal_time = MAX(round->own_ideal_time, arrival->ideal_time);
    const bool are_all_here = ++round->own_arrived == round->team->own_size;
    if (are_all_here)
        add_ideal_time(rounds, round, round->own_arrived, round->own_ideal_time);

    if (is_needed || are_all_here)
        tell_workers(rounds, round, is_needed ? arrival : NULL, are_all_here);
}

void rounds_read_arrival(struct rounds *rounds, struct parcel *parcel)
{
    struct round *const round = rounds_find(rounds, parcel_take_number(parcel));
    struct arrival arrival = arrival_take(parcel);
    if (round)
        add_arrival(rounds, round, &arrival);
    arrival_clear(&arrival);
}

void rounds_read_ideal(struct rounds *rounds, struct parcel *parcel)
{
    struct round *const round = rounds_find(rounds, parcel_take_number(parcel));
    const uint64_t ideal_time = parcel_take_number(parcel);
    const uint64_t count = parcel_take_number(parcel);
    if (round)
        add_ideal_time(rounds, round, (uint32_t)count, ideal_time);
}

static bool is_root(const struct member *member)
{
    return member->round->attendance.root.row == member->row;
}

static bool have_all_entered(const struct round *round, uint64_t time)
{
    return is_complete(round) && round->attendance.last.time <= time;
}

bool member_can_end(const struct member *member, uint64_t time)
{
    const struct round *const round = member->round;
    if (round->role == ROLE_FROM_ROOT)
        return round->attendance.root.time <= time;
    if (round->role == ROLE_TO_ROOT && !is_root(member))
        return true;
    return have_all_entered(round, time);
}

bool rounds_is_decided_for(const struct rounds *rounds, const struct member *member)
{
    return !member->needs_all || rounds_is_closed(rounds, member->round);
}

/* Whether a member that ends then depends on the round's last. */
static bool follows_last(const struct rounds *rounds, const struct member *member, uint64_t time)
{
    return member->needs_all || have_all_entered(member->round, time) ||
           rounds_deadline(rounds, &member->round->attendance) <= time;
}

/* Whom a member depends on, and how. */
struct partners {
    enum wait_kind kind;
    bool waits_for_last, waits_for_root;
    bool is_bound_by_all, is_bound_by_root; /* on an ideal network */
};

/* It counts only on what had happened by that time, so the horizon has no say. */
static struct partners find_partners(const struct rounds *rounds, const struct member *member,
                                     uint64_t time)
{
    const struct round *const round = member->round;
    const bool has_root = round->attendance.root.time <= time;
    const bool has_last = follows_last(rounds, member, time);
    const bool has_all = has_last && is_complete(round);

    if (round->role == ROLE_FROM_ROOT && !is_root(member))
        return (struct partners){
            .kind = WAIT_LATE_BROADCAST, .waits_for_root = has_root, .is_bound_by_root = has_root};

    /* In a tree, a sender may be held up by any member, but only the data's size binds it. */
    if (round->role == ROLE_FROM_ROOT)
        return (struct partners){.kind = WAIT_LATE_RECEIVER,
                                 .waits_for_last = has_last,
                                 .is_bound_by_all = has_all && member->is_large};
    if (round->role == ROLE_TO_ROOT && !is_root(member))
        return (struct partners){.kind = WAIT_LATE_RECEIVER,
                                 .waits_for_last = has_last,
                                 .waits_for_root = has_root && !has_last,
                                 .is_bound_by_root = has_root && member->is_large};

    struct partners all = {
        .kind = WAIT_COLLECTIVE, .waits_for_last = has_last, .is_bound_by_all = has_all};
    if (round->role == ROLE_TO_ROOT)
        all.kind = WAIT_EARLY_REDUCE;
    else if (round->role == ROLE_FINALIZE)
        all.kind = WAIT_FINALIZE;
    return all;
}

static bool is_arrival_of(const struct arrival *arrival, struct entry entry)
{
    return arrival->is_known && arrival->row == entry.row;
}

static bool have_arrived(const struct round *round, const struct partners *partners)
{
    if (partners->is_bound_by_all && round->arrived < round->team->size)
        return false;
    if (partners->waits_for_last && !is_arrival_of(&round->last, round->attendance.last))
        return false;

    const bool needs_root = partners->waits_for_root || partners->is_bound_by_root;
    return !needs_root || is_arrival_of(&round->root, round->attendance.root);
}

bool rounds_find_dependency(const struct rounds *rounds, const struct member *member, uint64_t time,
                            struct dependency *dependency)
{
    struct round *const round = member->round;
    const struct partners partners = find_partners(rounds, member, time);
    if (!have_arrived(round, &partners)) {
        *APPEND(round->blocked_rows, round->blocked_count) = member->row;
        return false;
    }

    *dependency = (struct dependency){.kind = partners.kind};
    if (partners.waits_for_last)
        dependency->arrival = &round->last;
    else if (partners.waits_for_root)
        dependency->arrival = &round->root;
    if (dependency->arrival && dependency->arrival->time <= member->entered)
        dependency->arrival = NULL;

    if (partners.is_bound_by_all)
        dependency->ideal_time = round->ideal_time;
    else if (partners.is_bound_by_root)
        dependency->ideal_time = round->root.ideal_time;
    return true;
}

bool rounds_was_left_early(const struct rounds *rounds, const struct member *member)
{
    const enum call_role role = member->round->role;
    const bool receives_from_many =
        role == ROLE_ALL_TO_ALL || (role == ROLE_TO_ROOT && is_root(member));
    return receives_from_many && !follows_last(rounds, member, member->left);
}

bool member_gathered(const struct member *member, struct gathering *gathering)
{
    const struct round *const round = member->round;
    const struct attendance *const all = &round->attendance;
    if (round->role == ROLE_FINALIZE || !have_all_entered(round, all->first_left_ns))
        return false;

    *gathering = (struct gathering){.time = all->last.time,
                                    .waited_ns = all->count * all->last.time - all->entered_sum_ns,
                                    .last_row = all->last.row};
    return true;
}
