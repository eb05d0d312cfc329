#include "stream/write/pool.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/futex.h"

/* The smallest page, and the blocks that a process has at least besides those of its threads. */
enum { PAGE_BYTES = 4096, SPARE_BLOCKS = 4 };

#define STALL_LIMIT_NS (2 * NS_PER_S)

static struct block *block_at(const struct pool *pool, uint32_t index)
{
    return (struct block *)(pool->blocks + (size_t)index * pool->process->block_bytes);
}

/* Has the kernel allocate these bytes of the mapping, or fail where a store would get SIGBUS. To
 * wake a shared futex it must fault the word's page in, and it changes nothing there. This needs no
 * descriptor, which the application could close, and no name, which can be unlinked. */
static int populate(const void *start, size_t bytes)
{
    const uintptr_t end = (uintptr_t)start + bytes;

    for (uintptr_t page = (uintptr_t)start / PAGE_BYTES * PAGE_BYTES; page < end;
         page += PAGE_BYTES)
        if (syscall(SYS_futex, page, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
            return -1;
    return 0;
}

/* Allocates the entry of an array after the `count` that exist, unless another process just has. */
static int add_entry(struct segment *segment, _Atomic uint32_t *shared_count, uint32_t count,
                     const void *entry, size_t bytes)
{
    if (segment->held_bytes > segment->capacity_bytes / 4 * 3 || populate(entry, bytes)) {
        errno = ENOSPC;
        return -1;
    }

    if (atomic_compare_exchange_strong(shared_count, &count, count + 1))
        segment->held_bytes += bytes;
    return 0;
}

static struct segment_process *claim_slot(struct segment *segment)
{
    for (uint32_t i = 0; i < SEGMENT_PROCESSES; i++) {
        struct segment_process *process = &segment->processes[i];
        if (i >= segment->process_count &&
            add_entry(segment, &segment->process_count, i, process, sizeof *process))
            return NULL;

        uint32_t expected = PROCESS_FREE;
        if (atomic_compare_exchange_strong(&process->state, &expected, PROCESS_CLAIMED))
            return process;
    }

    errno = EUSERS;
    return NULL;
}

struct segment_construct *pool_claim_construct(struct segment *segment, uint64_t identity)
{
    for (uint32_t i = 0; i < SEGMENT_CONSTRUCTS; i++) {
        struct segment_construct *construct = &segment->constructs[i];
        if (i >= segment->construct_count &&
            add_entry(segment, &segment->construct_count, i, construct, sizeof *construct))
            return NULL;

        uint64_t present = construct->identity;
        if (!present && atomic_compare_exchange_strong(&construct->identity, &present, identity))
            return construct;
        if (present == identity)
            return NULL;
    }
    return NULL;
}

/* Takes the slot's lock. It belongs to the open file, which in the end only one mapping keeps open.
 * So the kernel drops it at exit and at exec, and a forked child does not inherit it. */
static int hold_slot(const char *path, uint32_t slot)
{
    const int fd = segment_open_checked(path);
    if (fd < 0)
        return -1;

    const struct flock range = segment_lock_of(slot);
    void *page = MAP_FAILED;
    if (fcntl(fd, F_OFD_SETLK, &range) == 0)
        page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED)
        madvise(page, PAGE_BYTES, MADV_DONTFORK);

    segment_close_checked(fd);
    return page == MAP_FAILED ? -1 : 0;
}

static enum shortage map_blocks(struct pool *pool, struct pool_shape shape)
{
    struct segment_process *process = pool->process;

    /* A slot that is used again keeps its place in the file, if the size is the same. */
    if (process->pool_bytes != shape.bytes)
        process->pool_offset = atomic_fetch_add(&pool->segment->pools_end, shape.bytes);
    process->pool_bytes = shape.bytes;
    process->block_bytes = shape.block_bytes;
    if (process->pool_offset + shape.bytes > pool->segment->file_bytes)
        return SHORT_OF_FILE_SIZE;

    const int fd = segment_open_checked(pool->path);
    if (fd < 0)
        return SHORT_OF_ADDRESSES;

    /* Only blocks in use are accessible, since mlockall would allocate all that are. */
    void *blocks = mmap(NULL, shape.bytes, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd,
                        (off_t)process->pool_offset);
    segment_close_checked(fd);
    if (blocks == MAP_FAILED)
        return SHORT_OF_ADDRESSES;

    pool->blocks = blocks;
    pool->buffer_blocks = (uint32_t)(shape.buffer_bytes / shape.block_bytes);
    pool->block_limit = (uint32_t)(shape.bytes / shape.block_bytes);
    return SHORT_OF_NOTHING;
}

/* ThreadSanitizer would see a copy through libc, and not the atomics that order it. */
static void copy_name(volatile char *name, size_t size)
{
    for (size_t i = 0; i + 1 < size && program_invocation_short_name[i]; i++)
        name[i] = program_invocation_short_name[i];
}

int pool_join(struct pool *pool, struct segment *segment, const char *path, int32_t helper)
{
    struct segment_process *process = claim_slot(segment);
    if (!process || hold_slot(path, (uint32_t)(process - segment->processes))) {
        if (process)
            process->state = PROCESS_FREE;
        segment->refusal = errno;
        segment->refused++;
        return -1;
    }

    *pool = (struct pool){.segment = segment, .process = process, .path = path};
    process->shortage =
        map_blocks(pool, helper < 0 ? segment->application_pool : segment->helper_pool);

    process->facts = (struct segment_facts){.pid = getpid(), .helper = helper, .rank = -1};
    copy_name(process->facts.name, sizeof process->facts.name);
    process->pid_namespace = segment_pid_namespace();
    process->blocks_used = process->blocks_freed = 0;
    process->blocks_taken = process->dropped = 0;
    process->state = PROCESS_LIVE;

    segment_wake_daemon(segment);
    return 0;
}

void pool_publish(struct pool *pool)
{
    pool->process->revision++;
}

void pool_end(struct pool *pool)
{
    pool->process->facts.ended = clock_ticks(pool->segment->cycles);
    pool->process->facts.usage = usage_of_self();
    pool_publish(pool);
}

static uint32_t count_allowed_blocks(const struct pool *pool)
{
    const uint64_t blocks = segment_buffer_share(pool->segment) / pool->process->block_bytes;
    return (uint32_t)MIN(blocks, pool->buffer_blocks);
}

/* Allocates the block after the `used` ones, if the segment then takes at most `most_bytes`. */
static enum shortage allocate_block(struct pool *pool, uint32_t used, uint64_t most_bytes)
{
    const uint32_t bytes = pool->process->block_bytes;
    if (used >= pool->block_limit)
        return SHORT_OF_BLOCKS;
    if (pool->segment->held_bytes + bytes > most_bytes)
        return SHORT_OF_MEMORY;

    if (mprotect(pool->blocks, (size_t)(used + 1) * bytes, PROT_READ | PROT_WRITE))
        return SHORT_OF_MEMORY;
    return populate(block_at(pool, used), bytes) ? SHORT_OF_MEMORY : SHORT_OF_NOTHING;
}

/* Adds a free block to the `used` ones. True also if another thread has just done so. */
static bool grow(struct pool *pool, uint32_t used)
{
    struct segment *segment = pool->segment;
    struct segment_process *process = pool->process;
    const uint32_t held = pool->blocks_held;

    /* Without a block for each thread records are lost, so those blocks may take more memory. */
    const bool needed = used < held + held / 4 + SPARE_BLOCKS;
    if (!pool->blocks || (!needed && used >= count_allowed_blocks(pool)))
        return false;

    const uint64_t most_bytes = segment->capacity_bytes / (needed ? 2 : 8);
    const enum shortage shortage = allocate_block(pool, used, most_bytes);
    if (shortage && needed)
        process->shortage = shortage;
    if (shortage)
        return false;

    if (atomic_compare_exchange_strong(&process->blocks_used, &used, used + 1)) {
        segment->held_bytes += process->block_bytes;
        atomic_store_explicit(&pool->next_block, used, memory_order_relaxed);
    }
    return true;
}

static struct block *claim_among(struct pool *pool, uint32_t used)
{
    const uint32_t first = atomic_load_explicit(&pool->next_block, memory_order_relaxed);

    for (uint32_t i = 0; i < used; i++) {
        const uint32_t index = (first + i) % used;
        struct block *block = block_at(pool, index);
        uint32_t expected = BLOCK_FREE;

        if (block->state == BLOCK_FREE &&
            atomic_compare_exchange_strong(&block->state, &expected, BLOCK_CLAIMED)) {
            atomic_store_explicit(&pool->next_block, index + 1, memory_order_relaxed);
            return block;
        }
    }
    return NULL;
}

/* Prefers a block that has been used before, so that a large pool costs only what is needed. */
static struct block *claim_free(struct pool *pool)
{
    const struct segment_process *process = pool->process;

    for (;;) {
        const uint32_t used = process->blocks_used;
        const uint32_t taken = (uint32_t)process->blocks_taken;
        const bool any_free = (int32_t)(taken - process->blocks_freed) < (int32_t)used;

        struct block *block = any_free ? claim_among(pool, used) : NULL;
        if (block || !grow(pool, used))
            return block;
    }
}

static struct block *wait_for_block(struct pool *pool, bool *stalled)
{
    struct segment_process *process = pool->process;
    uint64_t deadline = 0;

    for (;;) {
        const uint32_t freed = process->blocks_freed;
        if (pool->stuck_at && pool->stuck_at == freed + 1)
            return NULL;

        struct block *block = claim_free(pool);
        /* If threads are filling every block, the daemon has none to free. */
        if (block || pool->blocks_held >= process->blocks_used)
            return block;

        const uint64_t now = clock_monotonic_ns();
        if (!deadline)
            deadline = now + STALL_LIMIT_NS;
        if (now >= deadline || !segment_has_daemon(pool->segment)) {
            /* If blocks did come free, the daemon works, and other threads were quicker. */
            pool->stuck_at = process->blocks_freed == freed ? freed + 1 : 0;
            return NULL;
        }

        /* Another thread may have claimed the last block and not yet counted it as held. */
        const uint64_t soon = now + 50 * NS_PER_MS;
        *stalled = true;
        segment_wake_daemon(pool->segment);
        futex_wait(&process->blocks_freed, freed, MIN(soon, deadline));
    }
}

/* The daemon is woken for each quarter of the buffer, or each MiB of a large one. */
static bool ends_batch(const struct pool *pool, uint64_t serial)
{
    const uint32_t quarter = count_allowed_blocks(pool) / 4;
    const uint32_t mib = (1 << 20) / pool->process->block_bytes;
    const uint32_t batch = MIN(quarter, mib);

    return batch == 0 || (serial + 1) % batch == 0;
}

struct block *pool_take(struct pool *pool, uint32_t thread, int32_t new_tid, uint64_t base,
                        bool *stalled)
{
    const int saved = errno;
    struct block *block = wait_for_block(pool, stalled);
    errno = saved;
    if (!block)
        return NULL;

    pool->blocks_held++;
    block->thread = thread;
    block->new_tid = new_tid;
    block->serial = pool->process->blocks_taken++;
    block->base = base;
    block->used = block->uncommitted = block->drained = 0;
    block->open_since = 0;
    block->ends_thread = false;
    block->state = BLOCK_FILLING;

    /* The daemon can translate an id of another namespace only while the thread is alive. */
    const bool is_foreign = pool->process->pid_namespace != pool->segment->pid_namespace;
    if (ends_batch(pool, block->serial) || (new_tid && is_foreign))
        segment_wake_daemon(pool->segment);
    return block;
}

void pool_give(struct pool *pool, struct block *block)
{
    pool->blocks_held--;
    block->state = BLOCK_FULL;
}
