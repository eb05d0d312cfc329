#include "analysis/waits/membership.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/waits/address_map.h"

enum { OPEN_ROUNDS_MAX = 1 << 17 };

/* After a refusal each member proposes so many calls, and then twice as many each time. */
enum { WINDOW_MIN = 4 };

/* A process of this worker. */
struct participant {
    struct member *first, *last; /* its calls without a round */
    uint64_t next_number;        /* of the first round that it may join */
};

/* It exists only while it has open rounds, or calls without one. */
struct series {
    uint64_t key;
    uint32_t group;
    enum call_role role;
    const struct team *team;

    /* The open rounds, equal on all its workers. Here, rounds[i] has the number `base + i`. */
    struct round **rounds;
    size_t count, capacity;
    uint64_t base;

    size_t window; /* the most calls that a participant proposes at once */
    bool is_proposing, has_proposals;
    size_t first_proposed; /* an index in `rounds`, as is the next */
    size_t limit;          /* from here on some worker has calls that it has not proposed */

    uint32_t *waiting; /* the positions of the participants that have calls without a round */
    size_t waiting_count;
    struct participant participants[];
};

/* An attendance follows for each round from `first` to `end`. */
struct proposal {
    uint64_t key;
    uint32_t group;
    enum call_role role;
    size_t first, end, limit;
};

struct series_list {
    struct series **all;
    size_t count;
};

struct membership {
    const struct model *model;
    struct mail *mail;
    struct teams *teams;
    struct rounds *rounds;
    struct map by_key;
    struct series_list proposing, with_proposals;
    uint64_t acceptances; /* equal on all workers */
    bool overflowed;
};

struct membership *membership_create(const struct model *model, struct mail *mail,
                                     struct teams *teams, struct rounds *rounds)
{
    struct membership *const membership = xcalloc(1, sizeof *membership);
    *membership =
        (struct membership){.model = model, .mail = mail, .teams = teams, .rounds = rounds};
    return membership;
}

static void free_series(struct series *series)
{
    free(series->rounds);
    free(series->waiting);
    free(series);
}

void membership_destroy(struct membership *membership)
{
    for (size_t i = 0; i < membership->by_key.capacity; i++)
        if (membership->by_key.slots[i].value)
            free_series(address_in(membership->by_key.slots[i].value));

    map_clear(&membership->by_key);
    free(membership->proposing.all);
    free(membership->with_proposals.all);
    free(membership);
}

static struct series *find_series(struct membership *membership, uint64_t key, uint32_t group,
                                  enum call_role role)
{
    struct series *series = address_find(&membership->by_key, key);
    if (series)
        return series;

    const struct team *const team = teams_find(membership->teams, group);
    series = xcalloc(1, sizeof *series + team->own_size * sizeof *series->participants);
    *series = (struct series){.key = key,
                              .group = group,
                              .role = role,
                              .team = team,
                              .window = SIZE_MAX,
                              .waiting = xcalloc(team->own_size, sizeof *series->waiting)};
    address_put(&membership->by_key, key, series);
    return series;
}

static void list_as_proposing(struct membership *membership, struct series *series)
{
    if (!series->is_proposing)
        *APPEND(membership->proposing.all, membership->proposing.count) = series;
    series->is_proposing = true;
}

static struct member *add_member(struct membership *membership, const struct event *event,
                                 const struct call_traits *traits)
{
    const struct group *const groups = membership->model->groups;
    const uint32_t group = event->collective.group;
    const uint32_t job = teams_job_group(membership->teams, event->row);
    const bool is_rooted = traits->role == ROLE_FROM_ROOT || traits->role == ROLE_TO_ROOT;
    const bool synchronises = traits->is_barrier || event->collective.received_bytes > 0;

    const struct member member = {
        .entered = MIN(event->time, NEVER - 1),
        .left = NEVER,
        .row = event->row,
        .group = group,
        .is_root = is_rooted && event->collective.root == membership->model->rows[event->row].task,
        .is_nonblocking = traits->nonblocking,
        .is_of_whole_job = job != NONE && groups[job].size == groups[group].size,
        .needs_all = traits->synchronous && !traits->nonblocking && synchronises,
        .is_large = event->collective.sent_bytes >= RENDEZVOUS_BYTES};
    return rounds_add_member(membership->rounds, member);
}

struct member *membership_enter(struct membership *membership, const struct event *event,
                                const struct call_traits *traits)
{
    const uint32_t group = event->collective.group;
    const uint32_t position = teams_position(membership->teams, group, event->row);
    if (position == NONE || teams_find(membership->teams, group)->size < 2)
        return NULL;

    /* Started collectives are all one operation, and differ in their role. */
    const uint32_t form =
        (uint32_t)traits->role << 16 | 2U * traits->operation | traits->nonblocking;
    const uint64_t key = hash_mix(event->collective.communicator, pair_key(group, form));
    struct series *const series = find_series(membership, key, group, traits->role);
    list_as_proposing(membership, series);

    struct member *const member = add_member(membership, event, traits);
    struct participant *const participant = &series->participants[position];
    if (participant->first) {
        participant->last->next = member;
    } else {
        participant->first = member;
        series->waiting[series->waiting_count++] = position;
    }
    participant->last = member;
    return member;
}

struct member *membership_enter_finalize(struct membership *membership, uint32_t row, uint64_t now)
{
    const struct event event = {
        .time = now,
        .row = row,
        .kind = EVENT_COLLECTIVE,
        .collective = {.group = teams_job_group(membership->teams, row), .root = NONE}};
    const struct call_traits traits = {.role = ROLE_FINALIZE, .operation = OPERATION_FINALIZE};
    return event.collective.group == NONE ? NULL : membership_enter(membership, &event, &traits);
}

static struct attendance attendance_of_exit(const struct member *member)
{
    struct attendance attendance = no_attendance;
    attendance.first_left_ns = member->left;
    if (member->needs_all)
        attendance.first_left_needing_all_ns = member->left;
    return attendance;
}

static struct attendance attendance_of(const struct member *member)
{
    struct attendance attendance = attendance_of_exit(member);
    attendance.count = 1;
    attendance.first_entered_ns = member->entered;
    attendance.entered_sum_ns = member->entered;
    attendance.last = (struct entry){.time = member->entered, .row = member->row};
    if (member->is_root)
        attendance.root = attendance.last;
    return attendance;
}

void membership_leave(struct membership *membership, struct member *member, uint64_t now)
{
    member->left = MIN(now, NEVER - 1);
    struct round *const round = member->round;
    if (!round || rounds_is_closed(membership->rounds, round))
        return;

    /* Only the first to leave changes anything. */
    const struct attendance exit = attendance_of_exit(member);
    if (exit.first_left_ns >= round->attendance.first_left_ns &&
        exit.first_left_needing_all_ns >= round->attendance.first_left_needing_all_ns)
        return;

    attendance_add(&round->attendance, &exit);
    for (size_t i = 0; i < round->team->worker_count; i++) {
        struct parcel *const parcel =
            mail_begin(membership->mail, round->team->workers[i], MAIL_ROUND_LEFT);
        PARCEL_PUT(parcel, round->id);
        PARCEL_PUT(parcel, exit);
    }
}

void membership_read_left(struct membership *membership, struct parcel *parcel)
{
    struct round *const round = rounds_find(membership->rounds, parcel_take_number(parcel));
    struct attendance exit;
    PARCEL_TAKE(parcel, exit);
    if (round)
        attendance_add(&round->attendance, &exit);
}

/* Adds rounds until the series has one with that index. */
static struct round *round_at(struct membership *membership, struct series *series, size_t index)
{
    if (index >= series->capacity) {
        series->capacity = 2 * (index + 1);
        series->rounds = must_have(reallocarray(series->rounds, series->capacity, sizeof(void *)));
    }

    while (series->count <= index)
        series->rounds[series->count++] =
            rounds_add(membership->rounds, series->team, series->role);
    return series->rounds[index];
}

static bool is_too_late(const struct membership *membership, const struct series *series,
                        size_t index, const struct member *member)
{
    return index < series->count &&
           member->entered >
               rounds_deadline(membership->rounds, &series->rounds[index]->attendance);
}

static void propose_calls(struct membership *membership, struct series *series,
                          const struct participant *participant, struct proposal *proposal)
{
    size_t index = (size_t)(MAX(participant->next_number, series->base) - series->base);
    struct member *member = participant->first;
    for (size_t proposed = 0; member && proposed < series->window; proposed++) {
        while (is_too_late(membership, series, index, member))
            index++;

        const struct attendance attendance = attendance_of(member);
        attendance_add(&round_at(membership, series, index)->proposed, &attendance);
        member->index = index++;
        proposal->first = MIN(proposal->first, member->index);
        member = member->next;
    }

    proposal->end = MAX(proposal->end, index);
    if (member) {
        member->index = SIZE_MAX;
        proposal->limit = MIN(proposal->limit, index);
    }
}

static void propose_series(struct membership *membership, struct series *series)
{
    struct proposal proposal = {.key = series->key,
                                .group = series->group,
                                .role = series->role,
                                .first = SIZE_MAX,
                                .limit = SIZE_MAX};
    for (size_t i = 0; i < series->waiting_count; i++)
        propose_calls(membership, series, &series->participants[series->waiting[i]], &proposal);

    for (size_t i = 0; i < series->team->worker_count; i++) {
        struct parcel *const parcel =
            mail_begin(membership->mail, series->team->workers[i], MAIL_PROPOSAL);
        PARCEL_PUT(parcel, proposal);
        for (size_t index = proposal.first; index < proposal.end; index++)
            PARCEL_PUT(parcel, series->rounds[index]->proposed);
    }

    /* This worker reads its own proposal as it does the others. */
    for (size_t index = proposal.first; index < proposal.end; index++)
        series->rounds[index]->proposed = no_attendance;
}

void membership_propose(struct membership *membership)
{
    for (size_t i = 0; i < membership->proposing.count; i++) {
        propose_series(membership, membership->proposing.all[i]);
        membership->proposing.all[i]->is_proposing = false;
    }

    free(membership->proposing.all);
    membership->proposing = (struct series_list){0};
}

void membership_read_proposal(struct membership *membership, struct parcel *parcel)
{
    struct proposal proposal;
    PARCEL_TAKE(parcel, proposal);

    struct series *const series =
        find_series(membership, proposal.key, proposal.group, proposal.role);
    if (!series->has_proposals) {
        *APPEND(membership->with_proposals.all, membership->with_proposals.count) = series;
        series->has_proposals = true;
        series->first_proposed = SIZE_MAX;
        series->limit = SIZE_MAX;
    }
    series->first_proposed = MIN(series->first_proposed, proposal.first);
    series->limit = MIN(series->limit, proposal.limit);

    for (size_t index = proposal.first; index < proposal.end; index++) {
        struct attendance attendance;
        PARCEL_TAKE(parcel, attendance);
        attendance_add(&round_at(membership, series, index)->proposed, &attendance);
    }
}

/* A round that is refused still learns when it was first left. Whoever left then had entered before
 * the deadline, and so is a member. */
static bool accept_round(struct membership *membership, struct round *round)
{
    struct attendance sum = round->attendance;
    attendance_add(&sum, &round->proposed);
    if (round->proposed.last.time <= rounds_deadline(membership->rounds, &sum)) {
        round->attendance = sum;
        return true;
    }

    round->attendance.first_left_ns = sum.first_left_ns;
    round->attendance.first_left_needing_all_ns = sum.first_left_needing_all_ns;
    return false;
}

/* Gives the index of the first round that is not accepted. */
static size_t accept_rounds(struct membership *membership, struct series *series)
{
    const size_t end = MIN(series->count, series->limit);
    for (size_t index = series->first_proposed; index < end; index++) {
        struct round *const round = series->rounds[index];
        if (!round->id)
            rounds_identify(membership->rounds, round,
                            hash_mix(hash_mix(series->key, membership->acceptances), index) | 1);
        if (!accept_round(membership, round))
            return index;
    }
    return end;
}

static void give_rounds_to_members(struct series *series, size_t accepted_end)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->waiting_count; i++) {
        struct participant *const participant = &series->participants[series->waiting[i]];
        while (participant->first && participant->first->index < accepted_end) {
            struct member *const member = participant->first;
            member_set_round(member, series->rounds[member->index]);
            participant->next_number = series->base + member->index + 1;
            participant->first = member->next;
        }

        if (participant->first)
            series->waiting[kept++] = series->waiting[i];
    }
    series->waiting_count = kept;
}

static void forget_proposals(struct membership *membership, struct series *series)
{
    for (size_t index = series->first_proposed; index < series->count; index++)
        series->rounds[index]->proposed = no_attendance;
    while (series->count && !series->rounds[series->count - 1]->id)
        rounds_release(membership->rounds, series->rounds[--series->count]);
    series->has_proposals = false;
}

static void forget_closed_rounds(struct membership *membership, struct series *series,
                                 size_t accepted_end)
{
    size_t closed = 0;
    for (; closed < accepted_end; closed++) {
        if (!rounds_is_closed(membership->rounds, series->rounds[closed])) {
            if (series->count - closed <= OPEN_ROUNDS_MAX)
                break;
            membership->overflowed = true;
        }
        rounds_release(membership->rounds, series->rounds[closed]);
    }

    series->count -= closed;
    series->base += closed;
    if (closed)
        memmove(series->rounds, series->rounds + closed, series->count * sizeof(void *));
}

static void accept_series(struct membership *membership, struct series *series)
{
    const size_t accepted_end = accept_rounds(membership, series);
    if (accepted_end < MIN(series->count, series->limit))
        series->window = WINDOW_MIN;
    else if (series->window < SIZE_MAX / 2)
        series->window *= 2;

    give_rounds_to_members(series, accepted_end);
    forget_proposals(membership, series);
    forget_closed_rounds(membership, series, accepted_end);

    if (series->waiting_count) {
        list_as_proposing(membership, series);
    } else if (!series->count) {
        map_take(&membership->by_key, series->key);
        free_series(series);
    }
}

void membership_accept(struct membership *membership)
{
    for (size_t i = 0; i < membership->with_proposals.count; i++)
        accept_series(membership, membership->with_proposals.all[i]);

    free(membership->with_proposals.all);
    membership->with_proposals = (struct series_list){0};
    membership->acceptances++;
}

bool membership_overflowed(const struct membership *membership)
{
    return membership->overflowed;
}
