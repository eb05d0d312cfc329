#include "analysis/waits/history.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"

enum { SLOTS = 2 * HISTORY_MAX };
_Static_assert(HISTORY_MAX < UINT8_MAX, "a slot holds an index");

static bool has_same_cause(const struct history_entry *a, const struct history_entry *b)
{
    return a->code == b->code && a->rank == b->rank;
}

static void join_entries(struct history_entry *entry, const struct history_entry *other)
{
    entry->since = MIN(entry->since, other->since);
    entry->until = MAX(entry->until, other->until);
    entry->ns += other->ns;
}

/* Whether together they are at most `coarseness` times as long as they are old. */
static bool may_join(const struct history_entry *earlier, const struct history_entry *later,
                     uint64_t now, double coarseness)
{
    const int64_t length = (int64_t)(later->until - earlier->since);
    const int64_t age = (int64_t)(now - later->until);
    return (double)length <= coarseness * (double)MAX(age, 1);
}

/* `latest` is a hash table that has, for each cause so far, its latest entry's index plus one.
 * Gives the slot for this entry's cause, which holds 0 if that is new. */
static uint8_t *find_slot(uint8_t latest[SLOTS], const struct history_entry *entries,
                          const struct history_entry *entry)
{
    uint32_t slot = (entry->code + 37 * entry->rank) % SLOTS;
    while (latest[slot] && !has_same_cause(&entries[latest[slot] - 1], entry))
        slot = (slot + 1) % SLOTS;
    return &latest[slot];
}

/* Joins entries to the next with the same cause. That leaves them with an `until` of 0. */
static void join_neighbours(struct history *history, uint64_t now, double coarseness)
{
    struct history_entry *const entries = history->entries;
    uint8_t latest[SLOTS] = {0};

    for (uint32_t i = 0; i < history->sealed; i++) {
        if (entries[i].until <= history->needed_since)
            continue;

        uint8_t *const slot = find_slot(latest, entries, &entries[i]);
        if (*slot && may_join(&entries[*slot - 1], &entries[i], now, coarseness)) {
            join_entries(&entries[i], &entries[*slot - 1]);
            entries[*slot - 1].until = 0;
        }
        *slot = (uint8_t)(i + 1);
    }
}

static void drop_unneeded(struct history *history)
{
    struct history_entry *const entries = history->entries;
    uint32_t kept = 0;
    uint32_t sealed = 0;

    /* It has no branch, as none could be predicted. */
    for (uint32_t i = 0; i < history->count; i++) {
        const bool is_needed = entries[i].until > history->needed_since;
        entries[kept] = entries[i];
        kept += is_needed;
        sealed = i < history->sealed ? kept : sealed;
    }

    history->count = kept;
    history->sealed = sealed;
}

/* That is the entry with the smallest share of the time since it began. */
static void forget_least(struct history *history, uint64_t now)
{
    uint32_t least = 0;
    double least_share = INFINITY;
    for (uint32_t i = 0; i < history->count; i++) {
        const struct history_entry *const entry = &history->entries[i];
        const double share = (double)entry->ns / fmax((double)now - (double)entry->since, 1);
        if (share < least_share) {
            least = i;
            least_share = share;
        }
    }

    history->count--;
    history->sealed -= least < history->sealed;
    memmove(&history->entries[least], &history->entries[least + 1],
            (history->count - least) * sizeof *history->entries);
}

static void shrink(struct history *history, uint64_t now, uint32_t wanted)
{
    static const double steps[] = {0.5, 4, 32, INFINITY};

    /* A history that has only grown longer needs the step that it needed last time. */
    const bool has_only_grown = history->entries[0].until > history->needed_since;
    const size_t first = has_only_grown ? MIN(history->last_step, 1) : 0;

    for (size_t i = first; i < COUNT_OF(steps) && history->count > wanted; i++) {
        join_neighbours(history, now, steps[i]);
        drop_unneeded(history);
        history->last_step = (uint32_t)i;
    }

    while (history->count > wanted)
        forget_least(history, now);
}

void history_add(struct history *history, const struct history_entry *entry, uint32_t capacity)
{
    for (uint32_t i = history->count; i > history->sealed; i--) {
        if (has_same_cause(&history->entries[i - 1], entry)) {
            join_entries(&history->entries[i - 1], entry);
            return;
        }
    }

    if (!history->entries)
        history->entries = xcalloc(capacity, sizeof *history->entries);
    if (history->count == capacity)
        shrink(history, entry->until, capacity - capacity / 4);
    history->entries[history->count++] = *entry;
}

uint32_t history_first_after(const struct history *history, uint64_t time)
{
    uint32_t first = history->count;
    while (first > 0 && history->entries[first - 1].until > time)
        first--;
    return first;
}

double history_entry_ns_within(const struct history_entry *entry, uint64_t since, uint64_t until)
{
    if (entry->since >= since && entry->until <= until)
        return (double)entry->ns;

    const uint64_t from = MAX(since, entry->since);
    const uint64_t to = MIN(until, entry->until);
    if (to <= from)
        return 0;
    return (double)entry->ns * (double)(to - from) / (double)(entry->until - entry->since);
}

void history_clear(struct history *history)
{
    free(history->entries);
    *history = (struct history){0};
}
