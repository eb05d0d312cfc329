/* Chooses the formats that an input needs, and opens it as a timeline. */
#pragma once

#include "timeline/timeline.h"

/* Reads the input through once, so that the model is complete. NULL on failure. */
struct timeline *timeline_open(const struct timeline_input *input, struct error *error);

/* How many threads can share the reading of that input as workers, if so many are wanted, or 0 for
 * one a CPU. Each needs nodes of its own, open files, and memory for a model. */
uint32_t timeline_count_threads(const struct timeline_input *input, uint32_t wanted);

/* The number of a run's ranks, as far as a quick look tells, or 0. */
uint32_t timeline_peek_ranks(const struct timeline_input *input);
