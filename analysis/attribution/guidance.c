#include "analysis/attribution/guidance.h"

#include <math.h>

enum { SAMPLES_MIN = 100 };

void guidance_apply(const struct guide *guide, struct rates *rates)
{
    const double amount = vector_dot(guide->ns.at, &rates->best, guide->column_count);
    double fills = 0;
    for (size_t column = 0; column < guide->column_count; column++)
        fills += guide->fills.at[column];
    if (fills < SAMPLES_MIN || amount <= 0)
        return;

    for (size_t column = 0; column < guide->column_count; column++) {
        if (guide->ns.at[column] <= 0)
            continue;

        const double own = guide->fills.at[column];
        const double rate_per_sample = amount / fills / guide->ns.at[column];
        const double suggested = own * rate_per_sample;
        const double doubt = hypot(guide->doubt * own, 2 * sqrt(own + 1)) * rate_per_sample;

        /* Each of the two counts by the inverse square of its doubt. The fit's is the part of its
         * range that lies towards the suggestion. */
        const double low = rates->low.at[column];
        const double high = rates->high.at[column];
        const double best = rates->best.at[column];
        const double leeway = suggested > best ? high - best : best - low;
        const double weight = pow(leeway / hypot(leeway, doubt), 2);
        rates->best.at[column] = fmin(fmax(best + weight * (suggested - best), low), high);
    }
}
