/* The daemons of a job send each other no messages. They agree by markers: empty files in the run's
 * raw/, which only one of them can create. `raw` is a descriptor of that folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define MARKER_FIRST_EXIT "first-exit" /* a command has ended */
#define MARKER_FAILED "failed"         /* a command has failed or was killed */
#define MARKER_ENDED "ended"           /* all nodes that had begun have finished */
#define MARKER_HAS_TIMEOUT "timeout"   /* marker_count will find an exit timeout */

/* False if another node has set it. */
bool marker_set(int raw, const char *format, ...) PRINTF_LIKE(2);

/* By the file system's clock, which all nodes share. 0 if it is not set. */
uint64_t marker_age_ns(int raw, const char *name);

/* The timeout is as job_exit_timeout_s gives it. */
void marker_set_exit_timeout(int raw, uint32_t timeout_s);

void marker_set_node_done(int raw, const char *node, uint32_t ranks, uint64_t saved_bytes);

struct run_progress {
    uint32_t nodes, nodes_done;
    uint64_t ranks_done;     /* that the finished nodes have, wrapped or not */
    uint64_t saved_bytes;    /* that packing has taken off their files */
    uint32_t exit_timeout_s; /* the lowest that a node knows of, or 0 */
};

/* Lists the folder. */
struct run_progress marker_count(int raw);
