/* Writes run directories of made-up events, through the daemon's own writer. Callers give true
 * times in nanoseconds, and each node turns them into the ticks of its own, wrong, clock. */
#pragma once

#include "common/calls.h"
#include "stream/drain/store.h"
#include "stream/record.h"

struct synth_node {
    /* The caller's. */
    uint32_t number; /* the host is "nNUMBER" */
    uint32_t sockets,
        channels;      /* each socket has a helper, and a read and a write counter a channel */
    int64_t offset_ns; /* monotonic = 1000 s + offset + true * (1 + drift) */
    double drift;
    int64_t real_error_ns;
    bool round_trips; /* its ranks compare its clock with one of offset and drift 0 */
    struct drain_policy policy;
    double real_drift; /* real = a date + real_error + true * (1 + real_drift) */
    /* synth.c's. */
    struct chunk_file *file;
    uint32_t processes;
};

struct synth_thread {
    struct synth_node *node;
    struct store *store;
    uint32_t process, thread;
    int32_t rank, size, helper;
    uint64_t base, last;
    size_t used;
    uint8_t bytes[8192];
};

void synth_node_open(struct synth_node *node, const char *directory);
void synth_node_close(struct synth_node *node, uint64_t end_ns);

/* A rank's main thread, with MPI_COMM_WORLD as communicator 0, made in an MPI_Init that ends at 2
 * us. */
void synth_rank(struct synth_thread *thread, struct synth_node *node, int32_t rank, int32_t size);

/* The main thread of a process without MPI. */
void synth_process(struct synth_thread *thread, struct synth_node *node);

/* A further thread of that rank. Flush it before its process is closed. */
void synth_thread(struct synth_thread *thread, const struct synth_thread *main, uint32_t number,
                  uint64_t ns);

/* A socket's helper, which starts counting at 1 us. */
void synth_helper(struct synth_thread *thread, struct synth_node *node, int32_t socket);

/* The node's ticks at a true time. */
uint64_t synth_ticks(const struct synth_node *node, uint64_t ns);

void synth_close(struct synth_thread *thread, uint64_t end_ns);
void synth_flush(struct synth_thread *thread);

/* A timed record has its true time, and a span has its true end in place of its length. SYNTH
 * takes the fields in the order of struct record. */
void synth_put(struct synth_thread *thread, struct record record);
#define SYNTH(thread, kind, ...) synth_put(thread, (struct record){kind, .numbers = {__VA_ARGS__}})

void synth_name(struct synth_thread *thread, uint32_t region, const char *name);

/* Two readings for each channel: reads, then writes. */
void synth_sample(struct synth_thread *thread, uint64_t ns, const struct reading *readings);
