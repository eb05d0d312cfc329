/* Reads a node's profile file once: it adds the code and the threads to the model, and indexes the
 * chunks of samples. What is cut or damaged costs a warning, and does not make the run partial. */
#pragma once

#include "formats/native/scan.h"

/* From a file's numbers to the model's indexes. */
struct renumbering {
    uint32_t *indexes; /* NONE where a definition is missing */
    size_t count;
};

static inline uint32_t renumbering_find(const struct renumbering *renumbering, uint64_t number)
{
    return number < renumbering->count ? renumbering->indexes[number] : NONE;
}

/* Only profile_scan.c changes it. */
struct profile_scan {
    uint32_t node;        /* in the model */
    uint32_t file;        /* in the chunk index */
    uint64_t first_chunk; /* 0 without samples */
    uint64_t lost;        /* samples */
    uint32_t address_period_ns, stack_period_ns;
    struct renumbering locations, stacks, threads;

    /* The node's threads are the model's from `first_thread` on. Each began at these ticks. */
    uint64_t *start_ticks;
    size_t first_thread, thread_count;
};

/* Whether the node with that stream file has a profile. */
bool profile_scan_is_there(const char *stream_path);

/* If the stream was read by its index, only the samples near that range are. A node may have no
 * profile. Warnings go to
 * `notes`. The scan is to be freed after a failure too. */
MUST_CHECK int profile_scan_read(struct profile_scan *scan, const struct scan_node *stream,
                                 uint32_t node, struct chunk_index *chunks, struct model *model,
                                 struct model *notes, struct error *error);
void profile_scan_free(struct profile_scan *scan);
