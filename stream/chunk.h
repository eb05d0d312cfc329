/* Chunks, which make up a stream file (doc/format.md), and appending them to one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/error.h"

#define CHUNK_MAGIC "UNCV"

/* The version that is written. Each only adds to the one before, so readers take all up to it. */
enum { CHUNK_VERSION = 2, CHUNK_LENGTH_MAX = 16 << 20 };

/* A reader skips a kind that it does not know, unless the kind is essential. */
enum chunk_kind {
    CHUNK_FACT = 1,
    CHUNK_RECORDS,
    CHUNK_OUTLINE, /* only in a node's index */
    CHUNK_SUMMARY, /* only in its summary */
    CHUNK_FIRST_OF_PROFILER = 64,
    CHUNK_FIRST_ESSENTIAL = 128,
    CHUNK_PACKED_RECORDS = CHUNK_FIRST_ESSENTIAL
};

struct chunk_header {
    char magic[4];
    uint8_t version, kind;
    uint16_t open_call; /* the MPI call that the thread is in, since `open_since` */
    uint32_t length;    /* of the payload */
    uint32_t process, thread;
    uint32_t serial; /* counts the thread's chunks */
    uint64_t base;   /* the ticks that the first timed record counts from */
    uint64_t open_since;
    uint32_t payload_crc, header_crc;
};

_Static_assert(sizeof(struct chunk_header) == 48, "the header is the format's");

static inline bool chunk_holds_records(const struct chunk_header *header)
{
    return header->kind == CHUNK_RECORDS || header->kind == CHUNK_PACKED_RECORDS;
}

uint32_t chunk_crc(const void *bytes, size_t length);
bool chunk_header_is_whole(const struct chunk_header *header);

/* Fails if the chunk of this whole header can be neither read nor skipped by this version. */
MUST_CHECK int chunk_check_readable(const struct chunk_header *header, const char *path,
                                    struct error *error);

/* Zero it and set `fd`; the rest is only to be read. What a failed write leaves over stays in the
 * buffer, as space may come free. Only a chunk that finds the buffer full as well is lost. */
struct chunk_file {
    int fd;
    int failure;          /* the errno for which the first chunk was lost */
    int stuck;            /* the errno of the last write, or 0 */
    uint64_t size;        /* of the file, with the buffer */
    uint64_t saved_bytes; /* by packing */
    size_t used;          /* of the buffer */
    uint8_t buffer[1 << 20];
};

/* Fills in the header's magic, version and checksums. */
void chunk_put(struct chunk_file *file, struct chunk_header header, const void *payload);

/* The same for a chunk of records, which it packs if they are few enough (stream/packing.h) and
 * shrink by it. */
void chunk_put_packed(struct chunk_file *file, struct chunk_header header, const uint8_t *records);

/* Takes the reference. */
void chunk_put_fact(struct chunk_file *file, json_t *fact);

/* Puts a "clock" fact. */
void chunk_put_clock(struct chunk_file *file, struct clock_reading now);

void chunk_flush(struct chunk_file *file);

/* A JSON string of any bytes, for a fact. */
json_t *fact_string(const char *text);
