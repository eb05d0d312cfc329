/* The files that are made from a node's finished stream and profile, and lie beside them: the
 * summary and the index (doc/format.md). Each says what it was made from, so one that is stale or
 * damaged is not used. Threads may read them at once; only one may write. */
#pragma once

#include <jansson.h>

#include "common/parcel.h"
#include "stream/chunk.h"

#define STREAM_SUFFIX ".stream"

struct companion_kind {
    const char *name; /* of its first fact, and its suffix */
    int revision;     /* changes with its contents or their meaning */
};

/* The path of the node's file with that suffix. The caller frees it. */
char *companion_path(const char *stream_path, const char *suffix);

/* The fact that tells the present state of the node's files. A writer takes it before it reads
 * them, so that a file which grows meanwhile makes the result stale. The caller releases it. */
json_t *companion_first_fact(const char *stream_path, struct companion_kind kind);

/* Begins the file under a temporary name. NULL on failure. */
struct chunk_file *companion_create(const char *stream_path, struct companion_kind kind,
                                    json_t *first_fact, struct error *error);

/* Ends the file and frees it. It gets its name if `result` is 0, and is removed otherwise. Gives
 * the result, or -1 if the file could not be written. */
MUST_CHECK int companion_finish(struct chunk_file *file, int result, struct error *error);

/* Gets each chunk between the first and the last fact, and its payload's place in the file. False
 * ends the reading. */
typedef bool companion_taker(void *context, const struct chunk_header *header,
                             const uint8_t *payload, uint64_t offset);

/* True if the file is there, fits the node's files, is whole, and all of it was taken. */
bool companion_read(const char *stream_path, struct companion_kind kind, companion_taker *take,
                    void *context);

/* Reads the chunk at that offset. Its payload replaces what the parcel held. False if it is cut or
 * damaged. */
bool companion_read_chunk(int fd, uint64_t offset, struct chunk_header *header,
                          struct parcel *payload);

/* Numbers as the files have them, in LEB128. A malformed one is 0, and sets `overrun`. */
void companion_put_number(struct parcel *parcel, uint64_t number);
uint64_t companion_take_number(struct parcel *parcel);
