/* Chooses which of a node's ticks a window needs. That takes the clocks, which are only known once
 * the run is open. So the first attempt takes all nodes to have started together. If the window
 * turns out to lie elsewhere, the run is opened again by the clocks that were found, and if that
 * misses too, without its indexes. All workers decide alike. */
#pragma once

#include "common/clock.h"
#include "formats/native/clocks/node_clock.h"
#include "formats/native/index/index_read.h"

struct window_plan;

/* On the timeline. `to_ns` is 0 for the end. */
struct window_plan *window_plan_create(uint64_t from_ns, uint64_t to_ns);
void window_plan_destroy(struct window_plan *plan);

/* False in the last attempt. */
bool window_plan_uses_indexes(const struct window_plan *plan);

/* For the node with that stream file, and that first and last reading of its clocks. */
struct tick_range window_plan_choose(const struct window_plan *plan, const char *path,
                                     struct clock_reading first, struct clock_reading last);

/* After each node's clock is known, for each of them. `read` is what was read of it in full. */
void window_plan_check(struct window_plan *plan, const char *path, struct tick_range read,
                       const struct node_clock *clock, uint64_t clock_error_ns);

/* Whether the attempt has missed some of the window. */
bool window_plan_has_missed(const struct window_plan *plan);

/* Begins the next attempt. */
void window_plan_retry(struct window_plan *plan);
