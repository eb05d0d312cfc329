/* The command line of uncover-merge. */
#pragma once

#include "formats/format.h"

/* Strings point into the arguments. */
struct merge_request {
    enum { ASKS_MERGE, ASKS_TOTALS, ASKS_HELP, ASKS_VERSION } action;
    struct timeline_input input;
    const char *output; /* or NULL */
    const struct format *format;
    uint32_t threads; /* 0 for as many as there are CPUs */

    /* For the filters; 0 or NULL where not given. */
    uint64_t period_ns;
    const char *ranks, *nodes, *curves;
    double cpu_ghz;
};

MUST_CHECK int merge_request_parse(struct merge_request *request, int argc, char **argv,
                                   struct error *error);

/* To the standard output. */
void merge_request_print_usage(void);
