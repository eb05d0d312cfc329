/* The waiting that each rank and code has caused. Any worker may add to any sum, in an order that
 * depends on how the threads take turns, and yet the same sums must lose their code when there are
 * too many. So they are exact within each of a fixed number of periods, and are bounded only as the
 * periods are put together, each rank's on one worker. */
#pragma once

#include "analysis/bounded_sums.h"
#include "common/workers.h"
#include "timeline/model.h"

struct delays *delays_create(const struct model *model, const struct workers *workers);
void delays_destroy(struct delays *delays);

/* The owner is a rank, and the detail a code. The amount is the waiting that they caused, in ns,
 * and the extra is the part of it that no other rank passed on. */
void delays_add(struct delays *delays, uint64_t time, struct bounded_sum delay);

/* Collective. No worker will add any before this time, which is UINT64_MAX at the end. */
void delays_reach(struct delays *delays, uint64_t time);

void delays_pack(const struct delays *delays, struct parcel *parcel);
void delays_join(struct delays *delays, struct parcel *parcel);

/* Those of the periods that have ended, for bounded_sums_clear. */
struct bounded_sums delays_sum(const struct delays *delays);
