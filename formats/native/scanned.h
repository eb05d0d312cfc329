/* What the scan of a run's stream files finds: its nodes, processes and threads. */
#pragma once

#include "common/clock.h"
#include "common/json_field.h"
#include "formats/native/chunk_index.h"
#include "formats/native/footprints.h"
#include "formats/native/index/index_read.h"
#include "timeline/ceilings.h"
#include "timeline/timeline.h"

struct scan_node {
    char *path;
    uint32_t worker;       /* who reads its files */
    uint32_t file;         /* in that worker's chunk index, as are the streams' chunks */
    json_t *fact;          /* its "node" fact */
    json_t *ceilings_fact; /* or NULL. Nodes with equal ones share it, and what it says. */
    struct ceilings *ceilings;
    struct clock_reading first, last;
    uint64_t scanned_bytes; /* up to the end of its last good chunk */
    uint64_t damaged_bytes;
    struct tick_range range; /* outside it, its threads may have only outlines */
    struct footprints footprints;
    bool has_index; /* it was read by that */
    bool has_end;
    bool has_failure; /* a command of it ended with a status or by a signal */
};

/* One instant on a node's monotonic clock and on the reference clock. */
struct clock_pair {
    uint64_t local_ns, reference_ns, error_ns;
};

struct scan_process {
    uint32_t node;
    uint32_t number;    /* in the node's file */
    int32_t helper;     /* its index, or -1 in the application */
    int32_t rank, size; /* in MPI_COMM_WORLD; -1 and 0 without MPI */
    uint64_t world;     /* tells apart the MPI jobs of one run */
    uint64_t ended;     /* ticks at its orderly exit, else 0 */
    uint64_t gone;      /* ticks when the daemon found it gone, else 0 */
    uint64_t dropped;   /* records */
    bool finalized;     /* MPI_Finalize returned */
    bool no_messages;   /* they were left out, to reduce the data */

    /* To the node of rank 0. Only release 1.0 recorded them. */
    struct clock_pair round_trips[2];
    size_t round_trip_count;
};

/* One thread's chunks. */
struct scan_stream {
    uint32_t process, thread;
    uint32_t tid; /* the kernel's, as the node's profiler knows it; 0 if unknown */
    uint64_t first_chunk, last_chunk, next_serial;
    uint64_t open_since; /* ticks since which it was in `open_call` when last seen, else 0 */
    uint32_t open_call;
};

/* Only the scan's own files change it. Processes and streams are in the order of their nodes. */
struct scan {
    struct scan_node *nodes;
    struct scan_process *processes;
    struct scan_stream *streams;
    size_t node_count, process_count, stream_count;

    const struct workers *workers;
    struct chunk_index *chunks; /* of this worker's nodes */

    /* NULL, or it gets the length and the text of each fact but those of the node and its clock. */
    struct parcel *other_facts;
};

static inline bool scan_is_own(const struct scan *scan, uint32_t node)
{
    return scan->nodes[node].worker == scan->workers->rank;
}
