/* What one helper is to sample, and the text in which the keeper posts it. Uses libc alone. */
#pragma once

#include <stdio.h>

#include "collector/source.h"
#include "collector/sysfs.h"

struct job_counter {
    uint64_t rate_max; /* counts a second beyond which a step is absurd; 0 for no limit */
    struct term *terms;
    size_t term_count;
};

struct job {
    uint64_t period_ns;
    struct cpus cpus; /* where to run; empty for anywhere */
    struct job_counter *counters;
    size_t counter_count;
};

/* A job's text is one head, and then each of its counters. */
void job_print_head(FILE *out, uint64_t period_ns, const struct cpus *cpus);
void job_print_counter(FILE *out, const struct job_counter *counter);

/* The job is to be freed after a failure too. */
MUST_CHECK int job_parse(struct job *job, const char *text, struct error *error);
void job_free(struct job *job);

void job_counter_free(struct job_counter *counter);
