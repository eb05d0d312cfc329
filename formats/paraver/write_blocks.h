/* Turns events into the bytes of a .prv or .prv.gz file, in blocks that can be made apart.
 *
 * The file must be the same however the events are shared out. So the events of one instant are
 * ordered by node, and a block ends with any instant of which an event has a certain hash. Whoever
 * has that event can tell, without counting the events of others. In a .prv.gz each block is a gzip
 * member. */
#pragma once

#include "common/parcel.h"
#include "formats/paraver/write_lines.h"

struct prv_file {
    int fd;
    const char *path; /* its final name */
    bool gzip, is_local;
    const struct model *model;
    const struct prv_lines *lines;
};

/* The mean number of events in a block. Short ones are shared out more evenly, but a gzip member
 * needs some length to compress well. */
enum { PRV_BLOCK_EVENTS = 256, PRV_GZIP_BLOCK_EVENTS = 2048 };

/* Whether a block ends with this event's instant. */
static inline bool prv_ends_block(const struct prv_file *file, const struct event *event)
{
    const uint64_t mask = file->gzip ? PRV_GZIP_BLOCK_EVENTS - 1 : PRV_BLOCK_EVENTS - 1;
    return (hash_mix(event->time, (uint64_t)event->kind << 32 | event->row) & mask) == 0;
}

/* For one thread. */
struct prv_encoder;

struct prv_encoder *prv_encoder_create(const struct prv_file *file);
void prv_encoder_destroy(struct prv_encoder *encoder);

/* Adds a text to `bytes`, as a block of its own. */
void prv_encode_text(struct prv_encoder *encoder, const char *text, size_t length,
                     struct parcel *bytes);

/* Adds whole blocks to `bytes`; only the trace's last may be unended. The events are in time order,
 * and each node's in the timeline's order. It rearranges them. */
void prv_encode_events(struct prv_encoder *encoder, struct event *events, size_t count,
                       struct parcel *bytes);

/* Writes the bytes at that offset, and empties the parcel. Safe from many threads at once. */
MUST_CHECK int prv_file_write(const struct prv_file *file, struct parcel *bytes, uint64_t offset,
                              struct error *error);
