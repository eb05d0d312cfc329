/* What the node daemon tells launchers about the run. It is plain data, from which they make the
 * command's environment and the commands that merge. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The trace that mpi2prv writes, in the run directory. */
#define EXTRAE_TRACE "extrae/app.prv"

/* All is empty unless Extrae is the tracer. */
struct extrae_files {
    char library[PATH_MAX], config[PATH_MAX];
    char prefix[256], temporal_directory[PATH_MAX], final_directory[PATH_MAX];
};

struct run_info {
    char directory[PATH_MAX]; /* absolute */
    struct extrae_files extrae;
    /* What <merge> asks of mpi2prv. Each word ends with a NUL, and an empty one ends the list. */
    char mpi2prv_options[2 * PATH_MAX];
    bool has_summary; /* the node has left one, as the others will have */
};

/* What the node's last launcher is to do with the run. */
enum merge_action { ACTION_NONE, ACTION_SUMMARY, ACTION_TOTALS, ACTION_MERGE };
