/* Sums by owner and detail, such as bytes by sender and receiver, in bounded memory. When there are
 * too many, the smaller half lose their detail, so each owner's total stays exact. */
#pragma once

#include "common/index.h"
#include "common/parcel.h"

struct bounded_sum {
    uint64_t owner;
    uint32_t detail; /* NONE for the details that were given up */
    uint64_t amount; /* decides which details are kept */
    uint64_t extra;  /* a second sum, such as a count */
};

/* To start one, set `limit` and zero the rest. */
struct bounded_sums {
    size_t limit; /* it rises if the owners alone need more */
    struct bounded_sum *all;
    size_t count;
    struct map index; /* empty while there are few */
};

/* Adds the amount and the extra to those of the same owner and detail. */
void bounded_sums_add(struct bounded_sums *sums, struct bounded_sum addend);

/* Adds each of `more`, in the order of its `all`. */
void bounded_sums_add_all(struct bounded_sums *sums, const struct bounded_sums *more);

/* Taking fills empty sums with those that were put, in the same order, whatever their limit. */
void bounded_sums_put(struct parcel *parcel, const struct bounded_sums *sums);
void bounded_sums_take(struct parcel *parcel, struct bounded_sums *sums);

/* These give a sorted copy of `all`, for the caller to free. */
struct bounded_sum *bounded_sums_by_owner(const struct bounded_sums *sums);
struct bounded_sum *bounded_sums_highest_first(const struct bounded_sums *sums);

void bounded_sums_clear(struct bounded_sums *sums);
