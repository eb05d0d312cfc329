/* Turns collective calls into precedence: a rank that needs the others' data cannot leave the call
 * before those that give data have entered it. That holds among any of the call's ranks, so ranks
 * without records do no harm. Each node sums its ranks up, and one node for each call puts these
 * sums together. */
#pragma once

#include "formats/native/clocks/precedence.h"
#include "formats/native/node_mail.h"

/* One rank's part in a call in which each rank that takes data depends on each that gives some. */
struct collective_part {
    uint64_t entry_ns, exit_ns;
    uint32_t rank;
    bool gives, takes;
};

struct collective_order;

/* What it finds goes into `orderings`, to the nodes that are to keep them. */
struct collective_order *collective_order_create(const struct scan *scan,
                                                 struct node_mail *orderings);

/* `key` names the call, and is equal on all its `size` ranks. */
void collective_order_add(struct collective_order *order, uint64_t key, uint64_t size,
                          const struct collective_part *part);

/* The parts since the last such call were that node's. */
void collective_order_end_turn(struct collective_order *order, uint32_t node);

/* Collective. */
void collective_order_end_round(struct collective_order *order);

/* Uses the calls that still lack ranks, and frees all. */
void collective_order_finish(struct collective_order *order);
