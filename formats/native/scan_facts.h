/* Puts what the facts of one stream file say into its node, its processes and the model. */
#pragma once

#include "formats/native/scanned.h"

struct fact_reader {
    struct scan *scan;
    struct scan_node *node;
    struct model *model;
    bool wants_profiler_messages;

    struct map processes; /* from the file's numbers to the scan's indexes */
    struct map tids;      /* by scan_stream_key */
};

static inline uint64_t scan_stream_key(uint32_t process_number, uint32_t thread)
{
    return (uint64_t)process_number << 32 | thread;
}

static inline const char *scan_node_host(const struct scan_node *node)
{
    return node->fact ? fact_text(node->fact, "host") : node->path;
}

/* The fact may be NULL, or of an unknown kind. */
void scan_facts_take(struct fact_reader *reader, json_t *fact);
void scan_facts_clear(struct fact_reader *reader);
