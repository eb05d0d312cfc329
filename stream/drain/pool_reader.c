#include "stream/drain/pool_reader.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/alloc.h"
#include "common/futex.h"
#include "common/space.h"
#include "stream/drain/pid_namespace.h"
#include "stream/record.h"

enum { MAPPING_MIN = 64 << 10 };

struct pool_reader {
    struct segment *segment;
    int segment_fd;
    struct segment_process *process;
    uint32_t block_bytes;
    uint64_t pool_bytes;
    uint8_t *blocks;
    size_t mapped_bytes;
    bool is_foreign; /* the process is not known to be in the daemon's pid namespace */
    pid_t pid;       /* as the daemon sees it, or 0 if that is not known */
};

/* A block that has records, with a copy of its serial number to sort by. */
struct used_block {
    uint64_t serial;
    struct block *block;
};

struct pool_reader *pool_reader_create(struct segment *segment, int segment_fd, uint32_t slot)
{
    struct segment_process *process = &segment->processes[slot];
    void *blocks = mmap(NULL, MAPPING_MIN, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                        segment_fd, (off_t)process->pool_offset);
    if (blocks == MAP_FAILED)
        return NULL;

    struct pool_reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct pool_reader){.segment = segment,
                                   .segment_fd = segment_fd,
                                   .process = process,
                                   .block_bytes = process->block_bytes,
                                   .pool_bytes = process->pool_bytes,
                                   .blocks = blocks,
                                   .mapped_bytes = MAPPING_MIN,
                                   .pid = process->facts.pid};

    reader->is_foreign =
        !process->pid_namespace || process->pid_namespace != segment->pid_namespace;
    if (reader->is_foreign) {
        /* Once the process has gone, another can have both its namespace's number and its pid. */
        const pid_t pid = pid_namespace_find_process(process->pid_namespace, process->facts.pid);
        reader->pid = segment_process_is_alive(segment_fd, slot) ? pid : 0;
    }
    return reader;
}

void pool_reader_destroy(struct pool_reader *reader, bool is_gone)
{
    struct segment_process *process = reader->process;
    munmap(reader->blocks, reader->mapped_bytes);

    if (is_gone) {
        (void)fallocate(reader->segment_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        (off_t)process->pool_offset, (off_t)reader->pool_bytes);
        reader->segment->held_bytes -= (uint64_t)process->blocks_used * reader->block_bytes;
        process->state = PROCESS_FREE;
    }
    free(reader);
}

/* Maps only what is in use, since under `ulimit -v` all pools together may not fit. */
static int map_blocks(struct pool_reader *reader, uint64_t bytes)
{
    if (bytes <= reader->mapped_bytes)
        return 0;

    void *blocks = mremap(reader->blocks, reader->mapped_bytes, bytes, MREMAP_MAYMOVE);
    if (blocks == MAP_FAILED)
        return -1;

    reader->blocks = blocks;
    reader->mapped_bytes = bytes;
    return 0;
}

/* Tells the store the ids of the threads that are new among these blocks. */
static void identify_threads(const struct pool_reader *reader, const struct used_block *used,
                             size_t count, struct store *store)
{
    struct map tids = {0};

    for (size_t i = 0; reader->pid && i < count; i++) {
        struct block *block = used[i].block;
        pid_t tid = block->new_tid;
        if (!tid)
            continue;
        block->new_tid = 0;

        if (reader->is_foreign) {
            if (!tids.count)
                tids = pid_namespace_map_threads(reader->process->pid_namespace, reader->pid);
            tid = (pid_t)map_get(&tids, (uint64_t)tid);
        }
        store_identify_thread(store, block->thread, reader->pid, tid);
    }

    map_clear(&tids);
}

static void read_block(struct pool_reader *reader, struct block *block, enum pool_reading reading,
                       struct store *store)
{
    const bool is_full = block->state == BLOCK_FULL;
    if (!is_full && reading == READ_FULL_BLOCKS)
        return;

    /* The thread goes on meanwhile. Its open call is read first, so that it cannot be a later one
     * than follows these records. */
    struct chunk_header header = {.thread = block->thread, .base = block->base};
    header.open_since = is_full ? 0 : block->open_since;
    if (header.open_since)
        header.open_call = (uint16_t)block->open_call;

    const uint32_t from = block->drained;
    const uint32_t to = block->used + (reading == READ_REMAINS ? block->uncommitted : 0);
    if (from <= to && to <= reader->block_bytes - sizeof *block) {
        header.length = to - from;
        store_add(store, header, block->data + from);

        if (is_full) {
            store_end_block(store, header.thread, block->ends_thread);
        } else {
            records_measure(block->data + from, header.length, &block->base);
            block->drained = to;
        }
    }

    if (is_full || reading == READ_REMAINS)
        block->state = BLOCK_FREE;
    if (is_full)
        reader->process->blocks_freed++;
}

static int by_serial(const void *left, const void *right)
{
    const struct used_block *a = left, *b = right;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* The daemon looks at all of the node's processes whenever one of them wakes it. */
static bool has_news(const struct block *block, enum pool_reading reading)
{
    const uint32_t state = block->state;
    if (state == BLOCK_FILLING)
        return reading != READ_FULL_BLOCKS || block->new_tid;
    return state > BLOCK_FILLING;
}

/* Whether the process will soon have to wait for a block. */
static bool is_behind(const struct pool_reader *reader, const struct used_block *used, size_t count)
{
    const struct segment *segment = reader->segment;
    const uint64_t buffer_bytes =
        space_min(segment->application_pool.buffer_bytes, segment_buffer_share(segment));

    uint64_t full_bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (used[i].block->state == BLOCK_FULL)
            full_bytes += reader->block_bytes;
    return full_bytes > buffer_bytes / 4 * 3;
}

int pool_reader_read(struct pool_reader *reader, enum pool_reading reading, struct store *store,
                     void (*before_block)(void *), void *context)
{
    struct segment_process *process = reader->process;
    const uint32_t block_bytes = reader->block_bytes;

    /* A thread fills up one block before it takes the next. So among the blocks taken before this
     * moment, the order of taking is the order of each thread's records. */
    const uint64_t taken = process->blocks_taken;
    const uint64_t bytes =
        space_min((uint64_t)process->blocks_used * block_bytes, reader->pool_bytes);
    if (map_blocks(reader, bytes))
        return -1;

    struct used_block *used = NULL;
    size_t count = 0;
    for (uint64_t at = 0; at < bytes && at + block_bytes <= bytes; at += block_bytes) {
        struct block *block = (struct block *)(reader->blocks + at);
        if (has_news(block, reading) && block->serial < taken)
            *APPEND(used, count) = (struct used_block){block->serial, block};
    }
    if (!used)
        return 0;

    qsort(used, count, sizeof *used, by_serial);
    identify_threads(reader, used, count, store);
    store_set_hurry(store, is_behind(reader, used, count));
    for (size_t i = 0; i < count; i++) {
        before_block(context);
        read_block(reader, used[i].block, reading, store);
    }
    store_set_hurry(store, false);

    futex_wake(&process->blocks_freed);
    free(used);
    return 0;
}
