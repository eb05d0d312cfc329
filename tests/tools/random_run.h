/* Writes the run of a random MPI program, which keeps MPI's rules and uses every kind of record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RANDOM_RUN_STEP_NS = 100000, RANDOM_RUN_STEPS = 4000 };

struct random_run {
    uint64_t seed; /* it also decides which of the rarer things the program does */
    uint32_t nodes;
    bool round_trips; /* else the clocks must be fitted */
    bool wrong_dates;

    /* Filled in. A message's size is its number, and this is the true time of its receipt, or 0. */
    uint64_t received_ns[RANDOM_RUN_STEPS];
};

void random_run_write(struct random_run *run, const char *directory);
