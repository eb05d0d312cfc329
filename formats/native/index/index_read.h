/* Reads a node's index in place of its stream file. Each thread gets its own chunks for one range
 * of time, and outlines for the rest. */
#pragma once

#include "formats/native/chunk_index.h"
#include "formats/native/companion.h"

#define INDEX_KIND ((struct companion_kind){.name = "index", .revision = 1})

/* Both ends are in it. */
struct tick_range {
    uint64_t from, to;
};

struct index_taker {
    void *context;
    void (*take_fact)(void *context, json_t *fact);

    /* It is asked after the facts, of which there may have been any. */
    struct tick_range (*choose_range)(void *context);

    /* The next chunk of the header's thread. The header also has the call that it never left. */
    void (*take_chunk)(void *context, const struct chunk_header *header, struct chunk_place place);
};

/* False if there is no index that can be used, or if a chunk in the range is damaged. What was
 * taken is then to be thrown away. `stream_file` is the stream's number in `chunks`. */
bool index_read(const char *stream_path, struct chunk_index *chunks, uint32_t stream_file,
                const struct index_taker *taker);
