/* Writes a node's index (doc/format.md): its facts, and the outlines of its threads' records. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* Uses up to so many threads. `piece_bytes` is how many bytes of the stream one outline stands for
 * at least, or 0 for what makes a window cheapest. A node of another tracer's run gets no index. */
MUST_CHECK int index_write(const char *stream_path, uint32_t threads, size_t piece_bytes,
                           struct error *error);
