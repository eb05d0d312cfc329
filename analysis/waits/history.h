/* What a thread's time went to, and when, in a fixed number of entries: exact for the recent past,
 * and coarser with age. The time that it waited is filed under the rank and code that caused it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HISTORY_MAX = 128 };

struct history_entry {
    uint64_t since, until;
    uint64_t ns; /* spread evenly between the two */
    uint32_t rank, code;
};

/* A zeroed history is empty. */
struct history {
    struct history_entry *entries; /* the oldest first */
    uint32_t count;
    uint32_t sealed;       /* so many entries take no more time */
    uint32_t last_step;    /* of coarsening */
    uint64_t needed_since; /* what ended before may be forgotten */
};

/* `capacity` must be the same each time, and at most HISTORY_MAX. */
void history_add(struct history *history, const struct history_entry *entry, uint32_t capacity);

/* Keeps what has happened apart from what follows, so that a question can begin or end here. */
static inline void history_seal(struct history *history)
{
    history->sealed = history->count;
}

/* The index of the first entry that counts after a time at which the history was sealed. */
uint32_t history_first_after(const struct history *history, uint64_t time);

/* The part of the entry's time that lies between the two times. */
double history_entry_ns_within(const struct history_entry *entry, uint64_t since, uint64_t until);

void history_clear(struct history *history);
