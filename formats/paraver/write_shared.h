/* Writes a .prv file's records where each worker has the events of its own nodes. Each slice is cut
 * into a range of time for each worker, who gets all events in it, and merges and writes them. */
#pragma once

#include "formats/paraver/write_blocks.h"
#include "timeline/timeline.h"

/* Collective. Writes from that offset on. It fails on all workers if it does on one. */
MUST_CHECK int prv_write_shared(struct timeline *timeline, const struct prv_file *file,
                                uint64_t offset, const struct workers *workers,
                                struct error *error);
