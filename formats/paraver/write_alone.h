/* Writes a .prv file's records where one worker has all the events. Its threads take turns to read
 * a batch, and then encode and write it while others read on. */
#pragma once

#include "formats/paraver/write_blocks.h"
#include "timeline/timeline.h"

/* Writes from that offset on, with so many threads, or 0 for one a CPU. */
MUST_CHECK int prv_write_alone(struct timeline *timeline, const struct prv_file *file,
                               uint64_t offset, uint32_t threads, struct error *error);
