/* Finds which events must have come before which, between nodes, while survey.c reads the records.
 * Threads are the layout's, and times are counts of node_clock_of_ticks. */
#pragma once

#include "formats/native/clocks/precedence.h"
#include "formats/native/communicators.h"
#include "formats/native/cursor.h"

struct gatherer;

/* The nodes' clocks must be set, but need not agree. The arguments must outlive it. */
struct gatherer *gatherer_create(const struct run_layout *layout, const struct node_clock *clocks,
                                 const struct model *model, struct precedence *precedence);

static inline bool gatherer_needs(enum record_kind kind)
{
    return kind == RECORD_COLLECTIVE || kind == RECORD_SYNC_POINT;
}

/* Takes such a record or a RECORD_COMM, of that call. A node's must come in the order of time. */
void gatherer_take_record(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor,
                          const struct communicators *communicators, uint64_t call);

/* Takes a RECORD_COLLECTIVE that stands for so many, whose times are not known. */
void gatherer_count_collectives(struct gatherer *gatherer, uint32_t thread,
                                const struct record *record, uint32_t count);

/* Some of the process's collectives may not have been recorded. */
void gatherer_miss_collectives(struct gatherer *gatherer, uint32_t process);

/* The cursor's call posts a receive that may be for another node's message. */
void gatherer_watch_posting(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor,
                            struct envelope envelope);

/* Whether two of its threads have posted for the same messages at one time. They may have taken
 * them in either order. */
bool gatherer_saw_race(const struct gatherer *gatherer, uint32_t process);

/* The sender is on a node of this worker. */
void gatherer_take_message(struct gatherer *gatherer, uint32_t sender, uint64_t sent,
                           uint32_t receiver, uint64_t received);

/* After a node's records, before another's. */
void gatherer_end_turn(struct gatherer *gatherer, uint32_t node);

/* Collective. */
void gatherer_end_round(struct gatherer *gatherer);

/* Collective. Completes this worker's part of the precedence, and frees the gatherer. */
void gatherer_finish(struct gatherer *gatherer);
