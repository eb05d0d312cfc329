/* The last step in reading a run: the threads' records become events, in time order. */
#pragma once

#include "formats/native/matching.h"

struct decoder;

/* It reads only this worker's nodes in the scope. The other arguments must outlive it. */
struct decoder *decoder_create(const struct run_layout *layout, const struct node_clock *clocks,
                               const struct matching *matching, const struct model *model,
                               const struct scope *scope);
void decoder_destroy(struct decoder *decoder);

/* Gives how many events it made, and 0 when none is left before `until_ns`. `capacity` is at least
 * SOURCE_BATCH_MIN. */
size_t decoder_read(struct decoder *decoder, struct event *events, size_t capacity,
                    uint64_t until_ns);
