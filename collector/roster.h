/* What one helper is to sample, and the text in which the keeper posts it. Uses libc alone. */
#pragma once

#include <stdio.h>

#include "collector/source.h"
#include "collector/sysfs.h"

struct roster_counter {
    uint64_t rate_max; /* counts a second beyond which a step is absurd; 0 for no limit */
    struct term *terms;
    size_t term_count;
};

struct roster {
    uint64_t period_ns;
    struct cpus cpus; /* where to run; empty for anywhere */
    struct roster_counter *counters;
    size_t counter_count;
};

/* A roster's text is one head, and then each of its counters. */
void roster_print_head(FILE *out, uint64_t period_ns, const struct cpus *cpus);
void roster_print_counter(FILE *out, const struct roster_counter *counter);

/* The roster is to be freed after a failure too. */
MUST_CHECK int roster_parse(struct roster *roster, const char *text, struct error *error);
void roster_free(struct roster *roster);

void roster_counter_free(struct roster_counter *counter);
