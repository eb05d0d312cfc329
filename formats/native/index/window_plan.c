#include "formats/native/index/window_plan.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { ATTEMPTS_WITH_INDEXES = 2 };

/* What is read beyond each edge: a share of the window, a little for rounding, and in the second
 * attempt what another fit of the clocks may move. */
enum { MARGIN_SHARE = 32 };
#define MARGIN_LEAST_NS (2 * NS_PER_US)
#define MARGIN_CLOCKS_MAX_NS (50 * NS_PER_MS)

struct window_plan {
    uint64_t from_ns, to_ns;
    int attempt;
    bool has_missed;

    /* What the attempt before has found. */
    struct node_clock *clocks;
    size_t clock_count;
    struct map clock_of_path;
    uint64_t clock_error_ns;
};

struct window_plan *window_plan_create(uint64_t from_ns, uint64_t to_ns)
{
    struct window_plan *plan = xcalloc(1, sizeof *plan);
    plan->from_ns = from_ns;
    plan->to_ns = to_ns;
    return plan;
}

void window_plan_destroy(struct window_plan *plan)
{
    if (!plan)
        return;

    map_clear(&plan->clock_of_path);
    free(plan->clocks);
    free(plan);
}

bool window_plan_uses_indexes(const struct window_plan *plan)
{
    return plan->attempt < ATTEMPTS_WITH_INDEXES;
}

/* `ticks_at_zero` is the node's count at the timeline's 0. */
static uint64_t ticks_at(long double ticks_at_zero, long double ticks_a_ns, long double ns)
{
    return (uint64_t)fminl(fmaxl(ticks_at_zero + ns * ticks_a_ns, 0), UINT64_MAX);
}

struct tick_range window_plan_choose(const struct window_plan *plan, const char *path,
                                     struct clock_reading first, struct clock_reading last)
{
    const long double life_ns = fmaxl((long double)last.monotonic_ns - first.monotonic_ns, 1);
    long double ticks_a_ns = ((long double)last.ticks - first.ticks) / life_ns;
    long double zero = first.ticks;

    const uint32_t known = index_find(&plan->clock_of_path, hash_text(0, path));
    if (known != NONE && plan->clocks[known].rate > 0) {
        const struct node_clock *clock = &plan->clocks[known];
        ticks_a_ns = ldexpl(1, NODE_CLOCK_RATE_BITS) / clock->rate;
        zero = clock->origin - clock->origin_ns * ticks_a_ns;
    }

    const long double length_ns = fmaxl((plan->to_ns ? plan->to_ns : life_ns) - plan->from_ns, 0);
    const long double margin_ns = length_ns / MARGIN_SHARE + MARGIN_LEAST_NS +
                                  MIN(2 * plan->clock_error_ns, MARGIN_CLOCKS_MAX_NS);

    struct tick_range range = {.from = 0, .to = UINT64_MAX};
    if (plan->from_ns)
        range.from = ticks_at(zero, ticks_a_ns, plan->from_ns - margin_ns);
    if (plan->to_ns)
        range.to = ticks_at(zero, ticks_a_ns, plan->to_ns + margin_ns);
    return range;
}

void window_plan_check(struct window_plan *plan, const char *path, struct tick_range read,
                       const struct node_clock *clock, uint64_t clock_error_ns)
{
    const bool has_start = !read.from || node_clock_ns(clock, read.from) < plan->from_ns;
    const bool has_end = read.to == UINT64_MAX || node_clock_ns(clock, read.to) > plan->to_ns;
    plan->has_missed |= !has_start || !has_end;

    plan->clock_error_ns = clock_error_ns;
    index_put(&plan->clock_of_path, hash_text(0, path), plan->clock_count);
    *APPEND(plan->clocks, plan->clock_count) = *clock;
}

bool window_plan_has_missed(const struct window_plan *plan)
{
    return plan->has_missed;
}

void window_plan_retry(struct window_plan *plan)
{
    plan->attempt++;
    plan->has_missed = false;
}
