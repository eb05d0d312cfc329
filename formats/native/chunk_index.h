/* Where each thread's chunks lie in a run's files, and the reading of those files. Its memory is
 * fixed. All indexes of a process together keep at most half of the files open that it may have,
 * and one more each. An index is for one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* The payload of a chunk of records. Chunks are numbered from 1. */
struct chunk_place {
    uint64_t offset;
    uint64_t base; /* the ticks that its first timed record counts from */
    uint64_t next; /* the thread's next chunk, or 0 */
    uint32_t file, length;
    bool is_packed; /* stream/packing.h */
    bool after_gap; /* chunks before it are missing */
};

struct chunk_index;

struct chunk_index *chunk_index_create(void);
void chunk_index_destroy(struct chunk_index *index);

/* Gives the file's number. */
uint32_t chunk_index_add_file(struct chunk_index *index, const char *path);

/* Adds a chunk after the thread's `previous` one, which may be 0, and gives its number. */
uint64_t chunk_index_append(struct chunk_index *index, uint64_t previous, struct chunk_place place);

struct chunk_place chunk_index_get(struct chunk_index *index, uint64_t number);

/* False on failure. */
bool chunk_index_read(struct chunk_index *index, uint32_t file, void *bytes, size_t length,
                      uint64_t offset);

/* The records of a packed chunk, valid until the next call, or NULL on failure. Their `length` is 0
 * if the payload is malformed. */
const uint8_t *chunk_index_unpack(struct chunk_index *index, const struct chunk_place *place,
                                  size_t *length);

/* Fails if any read ever did. */
MUST_CHECK int chunk_index_check(const struct chunk_index *index, struct error *error);
