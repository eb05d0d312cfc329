/* The end of a run as a whole: which node merges, whether now, and what the user is told if not. */
#pragma once

#include "launcher/daemon/rundir.h"
#include "launcher/rendezvous.h"

struct ending;

/* Before the commands start. The arguments stay the caller's. */
struct ending *ending_create(struct rendezvous *rendezvous, const struct rundir *dir,
                             const struct settings *settings);
void ending_destroy(struct ending *ending);

/* A command has ended. A failure is told once a job. */
void ending_add_exit(struct ending *ending, const struct slot *slot);

/* After the node's file is complete: gives what its last launcher is to do. `saved_bytes` is what
 * packing has taken off that file. */
enum merge_action ending_decide(struct ending *ending, uint64_t saved_bytes);
