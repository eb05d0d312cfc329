/* Finds each node's clock error from the order of events on different nodes. doc/merging.md gives
 * the method and what it assumes. */
#pragma once

#include "formats/native/clocks/precedence.h"

/* The most that two nodes' clocks are assumed to drift apart. Quartz is sold as good to 100 ppm. */
#define CLOCK_DRIFT_MAX 2.5e-4

/* The most that two nodes' real-time clocks are assumed to differ. */
#define REAL_TIME_ERROR_NS 10000000

/* Times are nanoseconds, on the axis of the lags. */
struct clock_fit {
    /* The caller's: the node's first and last reading. */
    double first, last;

    /* At true time t the node's clock reads t + offset + drift * (t - first). */
    double offset, drift;

    /* What is left after that correction is at most this, against the reference node, from `first`
     * to `last`. It is infinite if the lags do not bound the node on both sides. */
    double error;
};

/* Fills in a fit for each node. Corrected clocks give no lag below 0, unless no steady drift can.
 * Where the lags leave much freedom, the corrections stay small. The lags' times become true ones.
 */
void clock_fit(struct precedence *precedence, uint32_t reference, struct clock_fit *fits);
