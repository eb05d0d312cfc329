/* Prints the nanoseconds that a begin and an end take, inside another region. */
#include <math.h>
#include <stdio.h>

#include "api/uncover.h"
#include "common/clock.h"

enum { ROUNDS = 7, PAIRS = 500000 };

int main(void)
{
    double least = INFINITY;
    int failed = uncover_begin("time step");
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t start = clock_monotonic_ns();
        for (int i = 0; i < PAIRS; i++) {
            failed |= uncover_begin("halo exchange");
            failed |= uncover_end("halo exchange");
        }
        least = fmin(least, (double)(clock_monotonic_ns() - start) / PAIRS);
    }
    printf("%.1f\n", least);
    return failed | uncover_end("time step");
}
