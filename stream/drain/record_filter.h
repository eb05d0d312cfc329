/* A record filter holds one thread's records, without those that the rules leave out. Such calls
 * and regions become tallies, and samples are joined, so counts, times and totals stay exact.
 *
 * When the rules have been tightened, a pass filters the held records again. It goes a piece at a
 * time, so that the daemon never leaves the buffers waiting for long, however much it holds. */
#pragma once

#include "stream/drain/filter_rules.h"

/* What all filters of a process share. */
struct filter_memory {
    size_t piece_bytes;        /* how large a piece should get; the caller sets it */
    uint64_t held_bytes;       /* of all pieces; the filters keep it up to date */
    uint64_t definition_bytes; /* of those, for names and communicators, which no pass removes */
};

struct record_filter;

/* What a filter takes besides its pieces. */
extern const size_t record_filter_bytes;

/* Both arguments must outlast the filter. */
struct record_filter *record_filter_create(struct filter_rules *rules,
                                           struct filter_memory *memory);
void record_filter_destroy(struct record_filter *filter);

/* Takes whole records, whose times count from `base`. */
void record_filter_add(struct record_filter *filter, const uint8_t *bytes, size_t length,
                       uint64_t base);

/* Filters the next piece of a pass again. False if none is left. The piece that is being filled is
 * left alone, unless `to_the_end`. */
bool record_filter_step_pass(struct record_filter *filter, bool to_the_end);

void record_filter_end_pass(struct record_filter *filter);

typedef void record_sink(void *context, uint64_t base, const uint8_t *bytes, size_t length);

/* Gives all that it holds to the sink: the pieces in order, with the tallies, and then an empty
 * piece. No pass may be under way. */
void record_filter_flush(struct record_filter *filter, record_sink *sink, void *context);
