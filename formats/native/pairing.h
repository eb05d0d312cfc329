/* Pairs the sends and receives in the records of a worker's nodes, for survey.c. A message between
 * two nodes is paired at the sender's. */
#pragma once

#include "formats/native/clocks/gather.h"
#include "formats/native/cursor.h"
#include "formats/native/matches.h"

struct pairing_counts {
    uint64_t sends, receives, messages; /* without the sends that were cancelled */
};

struct pairing;

/* `matches` and `gatherer` may be NULL. The cancelled sends are found after their pairing, and are
 * added to `cancellations`. If that has grown, the pairing must be done again with it. */
struct pairing *pairing_create(const struct run_layout *layout, struct matches *matches,
                               struct gatherer *gatherer, struct map *cancellations);
void pairing_destroy(struct pairing *pairing);

static inline bool pairing_needs(enum record_kind kind)
{
    return (kind >= RECORD_SEND && kind <= RECORD_CANCELLED) || kind == RECORD_FREED ||
           kind == RECORD_UNSENT;
}

/* Takes such a record of a call, which may be hidden. The cursor counts in node_clock_of_ticks. A
 * node's calls must come in the order in which they begin. `repeats` is 0, or how many a send
 * or a receive of an outline stands for. */
void pairing_take(struct pairing *pairing, uint32_t thread, const struct cursor *cursor,
                  const struct communicators *communicators, bool hidden, uint32_t repeats);

/* As matcher_retire. */
void pairing_retire(struct pairing *pairing, uint32_t process);

/* Collective. Takes the receives so far to the nodes of their senders. */
void pairing_end_round(struct pairing *pairing);

struct pairing_counts pairing_counts(const struct pairing *pairing);
