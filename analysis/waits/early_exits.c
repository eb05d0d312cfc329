#include "analysis/waits/early_exits.h"

#include <stdlib.h>

/* In place of an entrant's index. */
#define REPLAYED SIZE_MAX

/* A member that has left in this slice, and the best answer for it so far. */
struct leaver {
    struct member *member;
    struct entry partner;
    size_t entrant; /* the partner's index on its worker, or REPLAYED */
};

/* A member of this worker whose entry the replay has yet to come to. */
struct entrant {
    uint64_t round;
    struct entry entry;
    struct member *member;
};

/* The records of the three exchanges. `leaver` and `entrant` are indices, each on its own worker.
 */
struct question {
    uint64_t round, entered, left;
    size_t leaver, worker;
};

struct answer {
    size_t leaver, entrant;
    struct entry entry;
};

struct choice {
    size_t entrant;
    struct entry exit;
};

struct early_exits {
    struct mail *mail;
    const struct actions *actions;
    struct flights *flights;
    const struct rounds *rounds;

    struct leaver *leavers;
    struct entrant *entrants; /* by round and entry; listed at a slice's first question */
    size_t leaver_count, entrant_count;
    bool has_entrants;
};

struct early_exits *early_exits_create(struct mail *mail, const struct actions *actions,
                                       struct flights *flights, const struct rounds *rounds)
{
    struct early_exits *const exits = xcalloc(1, sizeof *exits);
    *exits = (struct early_exits){
        .mail = mail, .actions = actions, .flights = flights, .rounds = rounds};
    return exits;
}

void early_exits_destroy(struct early_exits *exits)
{
    free(exits->leavers);
    free(exits);
}

void early_exits_note(struct early_exits *exits, struct member *member)
{
    if (!member->needs_all)
        *APPEND(exits->leavers, exits->leaver_count) =
            (struct leaver){.member = member, .partner.row = NONE};
}

static void ask(struct early_exits *exits, size_t index)
{
    struct leaver *const leaver = &exits->leavers[index];
    const struct member *const member = leaver->member;
    const struct round *const round = member->round;

    /* A partner that has been replayed was the last so far, and so all workers have its arrival. */
    if (round->last.is_known && round->last.time > member->entered) {
        leaver->partner = (struct entry){.time = round->last.time, .row = round->last.row};
        leaver->entrant = REPLAYED;
    }

    const struct question question = {.round = round->id,
                                      .entered = member->entered,
                                      .left = member->left,
                                      .leaver = index,
                                      .worker = exits->mail->workers->rank};
    for (size_t i = 0; i < round->team->worker_count; i++)
        PARCEL_PUT(mail_begin(exits->mail, round->team->workers[i], MAIL_EARLY_EXIT), question);
}

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *const a = left;
    const struct entrant *const b = right;
    if (a->round != b->round)
        return a->round < b->round ? -1 : 1;
    return entry_is_before(b->entry, a->entry) - entry_is_before(a->entry, b->entry);
}

static void list_entrants(struct early_exits *exits)
{
    const struct actions *const actions = exits->actions;
    for (size_t i = 0; i < actions->busy_count; i++) {
        const struct action *action = actions->queues[actions->busy_rows[i]].first;
        for (; action; action = action->next) {
            if (action->kind != ACTION_JOIN)
                continue;

            struct member *const member = action->member;
            *APPEND(exits->entrants, exits->entrant_count) =
                (struct entrant){.round = member->round->id,
                                 .entry = {.time = member->entered, .row = member->row},
                                 .member = member};
        }
    }

    if (exits->entrant_count)
        qsort(exits->entrants, exits->entrant_count, sizeof *exits->entrants, compare_entrants);
    exits->has_entrants = true;
}

/* The last of this worker that entered while the leaver was inside, or NULL. */
static const struct entrant *find_entrant(const struct early_exits *exits,
                                          const struct question *question)
{
    const struct entrant limit = {.round = question->round,
                                  .entry = {.time = question->left, .row = NONE}};
    size_t low = 0;
    size_t high = exits->entrant_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare_entrants(&exits->entrants[middle], &limit) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;

    const struct entrant *const last = &exits->entrants[low - 1];
    return last->round == question->round && last->entry.time > question->entered ? last : NULL;
}

static void read_question(void *context, enum mail_kind kind, struct parcel *parcel)
{
    struct early_exits *const exits = context;
    struct question question;
    (void)kind;
    PARCEL_TAKE(parcel, question);

    if (!exits->has_entrants)
        list_entrants(exits);
    const struct entrant *const entrant = find_entrant(exits, &question);
    if (!entrant)
        return;

    const struct answer answer = {.leaver = question.leaver,
                                  .entrant = (size_t)(entrant - exits->entrants),
                                  .entry = entrant->entry};
    PARCEL_PUT(mail_begin(exits->mail, (uint32_t)question.worker, MAIL_EARLY_EXIT), answer);
}

static void read_answer(void *context, enum mail_kind kind, struct parcel *parcel)
{
    struct early_exits *const exits = context;
    struct answer answer;
    (void)kind;
    PARCEL_TAKE(parcel, answer);

    struct leaver *const leaver = &exits->leavers[answer.leaver];
    if (entry_is_before(leaver->partner, answer.entry)) {
        leaver->partner = answer.entry;
        leaver->entrant = answer.entrant;
    }
}

/* Gives a reference. No real message has such a posting. */
static struct flight *add_flight(struct early_exits *exits, struct entry entry, struct entry exit)
{
    const struct event message = {
        .time = entry.time,
        .row = entry.row,
        .kind = EVENT_MESSAGE,
        .message = {.to = exit.row, .posted = NEVER, .received = exit.time}};
    return flights_add(exits->flights, &message);
}

static void choose_partner(struct early_exits *exits, const struct leaver *leaver)
{
    struct member *const member = leaver->member;
    const struct choice choice = {.entrant = leaver->entrant,
                                  .exit = {.time = member->left, .row = member->row}};
    member->awaited = add_flight(exits, leaver->partner, choice.exit);

    if (leaver->entrant == REPLAYED) {
        arrival_copy(&member->awaited->arrivals[END_SEND], &member->round->last);
        return;
    }

    const uint32_t worker = exits->mail->worker_of_row[leaver->partner.row];
    PARCEL_PUT(mail_begin(exits->mail, worker, MAIL_EARLY_EXIT), choice);
}

static void read_choice(void *context, enum mail_kind kind, struct parcel *parcel)
{
    struct early_exits *const exits = context;
    struct choice choice;
    (void)kind;
    PARCEL_TAKE(parcel, choice);

    const struct entrant *const entrant = &exits->entrants[choice.entrant];
    const struct need waiter = {.flight = add_flight(exits, entrant->entry, choice.exit)};
    flights_add_need(exits->flights, &entrant->member->waiters, waiter);
}

static void forget_slice(struct early_exits *exits)
{
    free(exits->leavers);
    free(exits->entrants);
    exits->leavers = NULL;
    exits->entrants = NULL;
    exits->leaver_count = 0;
    exits->entrant_count = 0;
    exits->has_entrants = false;
}

void early_exits_find_partners(struct early_exits *exits)
{
    for (size_t i = 0; i < exits->leaver_count; i++)
        if (rounds_was_left_early(exits->rounds, exits->leavers[i].member))
            ask(exits, i);

    if (mail_exchange(exits->mail, read_question, exits)) {
        mail_exchange(exits->mail, read_answer, exits);

        for (size_t i = 0; i < exits->leaver_count; i++)
            if (exits->leavers[i].partner.row != NONE)
                choose_partner(exits, &exits->leavers[i]);
        mail_exchange(exits->mail, read_choice, exits);
    }
    forget_slice(exits);
}
