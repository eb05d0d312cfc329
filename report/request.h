/* What the command line of uncover-report asks for. */
#pragma once

#include "analysis/analysis.h"

struct request {
    struct tables *known; /* without rows */
    struct timeline_input input;
    bool help, version, json, folded, all, brief, follow, summary;
    const char *csv_name;
    const struct table *csv; /* one of the known */
    const char *html, *curves, *machine, *predict;
    double cpu_ghz;
    struct core core;
    bool has_core;
    struct stated_traffic stated;

    const char *region;

    uint32_t threads; /* 0 for as many as suit */

    bool compare;
    char **paths;
    size_t path_count;
};

/* `known` must be set, and may be replaced. A failure is an error of usage. */
MUST_CHECK int request_parse(struct request *request, int argc, char **argv, struct error *error);

void request_print_help(const struct request *request);
