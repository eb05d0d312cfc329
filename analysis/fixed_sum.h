/* A sum of real numbers that is the same in whatever order they are added, which a sum of doubles
 * is not. It is for figures to which several nodes add. Each addend is cut to a multiple of 2^-31,
 * so choose a small unit, such as ns or bytes. A zeroed sum is 0. */
#pragma once

#include <math.h>
#include <stdint.h>

/* Two's complement, with 32 bits after the point. The lowest only says that the sum is unknown. */
struct fixed_sum {
    unsigned __int128 bits;
};

enum { FIXED_SUM_UNKNOWN = 1 };

/* An addend that is not finite, or absurdly large, makes the sum unknown. */
static inline void fixed_sum_add(struct fixed_sum *sum, double addend)
{
    if (fabs(addend) < 0x1p32) /* which the processor converts in one step */
        sum->bits += (unsigned __int128)(int64_t)(addend * 0x1p31) << 1;
    else if (fabs(addend) < 0x1p90)
        sum->bits += (unsigned __int128)(__int128)(addend * 0x1p31) << 1;
    else
        sum->bits |= FIXED_SUM_UNKNOWN;
}

static inline void fixed_sum_join(struct fixed_sum *sum, struct fixed_sum more)
{
    const unsigned __int128 unknown = more.bits & FIXED_SUM_UNKNOWN;
    sum->bits += more.bits - unknown;
    sum->bits |= unknown;
}

/* NAN if it is unknown. */
static inline double fixed_sum_value(struct fixed_sum sum)
{
    return sum.bits & FIXED_SUM_UNKNOWN ? NAN : (double)(__int128)sum.bits * 0x1p-32;
}
