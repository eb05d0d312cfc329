/* Runs uncover-reduce on the node's finished files, while the job's cores are free. It is only a
 * short cut for later readers, so it says nothing, and gives way to whatever wants the job to end.
 */
#pragma once

#include "launcher/daemon/rundir.h"
#include "launcher/rendezvous.h"

/* `start_ns` is when the node's run began. True if the node has its summary afterwards. */
bool reducer_run(struct rendezvous *rendezvous, const struct rundir *dir, uint64_t start_ns);
