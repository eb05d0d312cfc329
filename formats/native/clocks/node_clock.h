/* From a node's ticks to the timeline's nanoseconds. */
#pragma once

#include "timeline/model.h"

enum { NODE_CLOCK_RATE_BITS = 48 };

/* ns = origin_ns + (ticks - origin) * rate / 2^NODE_CLOCK_RATE_BITS */
struct node_clock {
    uint64_t origin;
    int64_t origin_ns, rate;
    uint64_t limit; /* of the result: TIME_MAX, but in node_clock_of_ticks */
};

/* From 0 to the limit, whatever the ticks. */
static inline uint64_t node_clock_ns(const struct node_clock *clock, uint64_t ticks)
{
    const __int128_t elapsed = (int64_t)(ticks - clock->origin);
    const __int128_t ns = clock->origin_ns + (elapsed * clock->rate >> NODE_CLOCK_RATE_BITS);

    if (ns < 0)
        return 0;
    return ns > clock->limit ? clock->limit : (uint64_t)ns;
}

/* The same for a length of time. */
static inline uint64_t node_clock_length_ns(const struct node_clock *clock, uint64_t ticks)
{
    return node_clock_ns(&(struct node_clock){.rate = clock->rate, .limit = TIME_MAX}, ticks);
}

/* For reading before the clocks are aligned: a clock that only counts the ticks, from long before
 * `origin`. That must be the origin of the node's real clock. */
static inline struct node_clock node_clock_of_ticks(uint64_t origin)
{
    return (struct node_clock){origin, INT64_MAX, INT64_C(1) << NODE_CLOCK_RATE_BITS, UINT64_MAX};
}

/* The time on the real clock for a count of that one. */
static inline uint64_t node_clock_ns_of_count(const struct node_clock *clock, uint64_t count)
{
    return node_clock_ns(clock, clock->origin + (count - INT64_MAX));
}
