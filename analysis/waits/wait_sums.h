/* The waits by thread, kind, call and partner. Each thread has room of its own, so that what loses
 * its partner depends on no other thread. */
#pragma once

#include "analysis/bounded_sums.h"
#include "analysis/waits/arrival.h"
#include "timeline/model.h"

struct wait {
    enum wait_kind kind;
    uint32_t row, for_row;
    uint32_t call; /* a region, or the pseudo-region of polling */
    uint64_t ns;
};

/* The owner of a sum. Its detail is the partner's rank, its amount ns and its extra a count. */
union waiter {
    struct {
        uint32_t rank;
        uint32_t call : 28, kind : 4;
    };
    uint64_t owner;
};

struct wait_sums *wait_sums_create(const struct model *model);
void wait_sums_destroy(struct wait_sums *sums);

void wait_sums_add(struct wait_sums *sums, const struct wait *wait);

/* See struct pass. */
void wait_sums_prefetch(const struct wait_sums *sums, uint32_t later_row, uint32_t sooner_row);

void wait_sums_pack(const struct wait_sums *sums, struct parcel *parcel);
void wait_sums_join(struct wait_sums *sums, struct parcel *parcel);

/* Those of all threads, for bounded_sums_clear. */
struct bounded_sums wait_sums_by_rank(const struct wait_sums *sums);
