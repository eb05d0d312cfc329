#include "profiler/ring.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"

struct ring {
    int fd;
    uint32_t cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t data_bytes, mapped_bytes;
    int64_t clock_offset_ns; /* from the records' times to this process's monotonic clock */
};

/* The records that the attributes below ask for, as perf_event_open(2) lays them out. */
struct address_record {
    struct perf_event_header header;
    uint64_t address;
    uint32_t pid, tid;
    uint64_t time_ns;
};

struct core_record {
    struct address_record sample;
    uint64_t period;
};

/* Without registers it ends after `abi` and `size`, so it is never as short as a core_record. */
struct stack_record {
    struct address_record sample;
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t size;
    uint8_t bytes[]; /* `size` of them, and then a 64-bit count of those that were filled */
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t begin, length, file_offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

struct loss_record {
    struct perf_event_header header;
    uint64_t event, count;
};

/* What any user may ask for at perf_event_paranoid 2. All events of a ring must share its clock. */
static struct perf_event_attr software_event(uint64_t which)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = which,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_keeping_errno(int fd)
{
    const int saved_errno = errno;
    close(fd);
    errno = saved_errno;
}

/* A time namespace, which a container may have, shifts our clock but not that of perf_event. */
static int64_t read_clock_offset_ns(void)
{
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    if (!file)
        return 0;

    /* The first line is "monotonic SECONDS NANOSECONDS". */
    char line[128] = "";
    char *numbers = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    if (!numbers)
        return 0;

    const int64_t seconds = strtoll(numbers, &numbers, 10);
    return seconds * (int64_t)NS_PER_S + strtoll(numbers, NULL, 10);
}

struct ring *ring_create(uint32_t cpu, size_t bytes, bool *lacks_memory)
{
    /* An idle event of our own holds the buffer, which so outlives any one command. */
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY);
    const int fd = open_event(&attributes, 0, (int)cpu);
    if (fd < 0)
        return NULL;

    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        *lacks_memory = errno == EPERM || errno == ENOMEM;
        close_keeping_errno(fd);
        return NULL;
    }

    struct ring *ring = xcalloc(1, sizeof *ring);
    *ring = (struct ring){.fd = fd,
                          .cpu = cpu,
                          .control = memory,
                          .data = (uint8_t *)memory + page_bytes,
                          .data_bytes = bytes,
                          .mapped_bytes = page_bytes + bytes,
                          .clock_offset_ns = read_clock_offset_ns()};
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (!ring)
        return;

    munmap(ring->control, ring->mapped_bytes);
    close_keeping_errno(ring->fd);
    free(ring);
}

uint32_t ring_cpu(const struct ring *ring)
{
    return ring->cpu;
}

static struct perf_event_attr inherited_clock(void)
{
    struct perf_event_attr attributes = software_event(PERF_COUNT_SW_CPU_CLOCK);
    attributes.inherit = 1;
    attributes.enable_on_exec = 1;
    return attributes;
}

static int open_in_ring(const struct ring *ring, struct perf_event_attr *attributes, pid_t pid)
{
    const int fd = open_event(attributes, pid, (int)ring->cpu);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)) {
        close_keeping_errno(fd);
        return -1;
    }
    return fd;
}

int ring_add_event(const struct ring *ring, pid_t pid, uint64_t period_ns, uint32_t stack_bytes)
{
    struct perf_event_attr attributes = inherited_clock();
    attributes.sample_period = period_ns;
    attributes.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.sample_id_all = 1;

    if (stack_bytes) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = REGISTERS_PERF_MASK;
        attributes.sample_stack_user = stack_bytes;
    } else {
        attributes.task = 1;
        attributes.comm = 1;
        attributes.comm_exec = 1;
        attributes.mmap = 1;
        attributes.mmap2 = 1;
    }

    return open_in_ring(ring, &attributes, pid);
}

int ring_add_core_event(const struct ring *ring, pid_t pid, const struct core_encoding *event,
                        uint64_t period)
{
    struct perf_event_attr attributes = inherited_clock();
    attributes.type = event->type;
    attributes.config = event->config;
    attributes.config1 = event->config1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;

    attributes.sample_period = period;
    attributes.sample_type =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    attributes.sample_id_all = 1;
    return open_in_ring(ring, &attributes, pid);
}

int ring_open_time_counter(pid_t pid)
{
    struct perf_event_attr attributes = inherited_clock();
    return open_event(&attributes, pid, -1);
}

/* The record at that position. One that wraps around is valid until the next call. */
static const struct perf_event_header *view_record(const struct ring *ring, uint64_t position)
{
    static uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];

    const size_t offset = position & (ring->data_bytes - 1);
    const struct perf_event_header *header = (const void *)(ring->data + offset);
    const size_t before_end = ring->data_bytes - offset;
    if (header->size <= before_end)
        return header;

    memcpy(joined, header, before_end);
    memcpy((uint8_t *)joined + before_end, ring->data, header->size - before_end);
    return (const void *)joined;
}

/* Records other than samples end with their time. */
static uint64_t time_of(const struct perf_event_header *header)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return ((const struct address_record *)header)->time_ns;

    uint64_t time_ns;
    memcpy(&time_ns, (const uint8_t *)header + header->size - sizeof time_ns, sizeof time_ns);
    return time_ns;
}

/* A 32-bit program's stack, or one that the kernel could not read, has only its address. */
static struct stack_copy *copy_stack(const struct stack_record *record)
{
    static const uint8_t dwarf_number[REGISTER_COUNT] = REGISTERS_FROM_PERF;

    uint64_t filled = 0;
    if (record->abi == PERF_SAMPLE_REGS_ABI_64 && record->size)
        memcpy(&filled, record->bytes + record->size, sizeof filled);

    struct stack_copy *copy = must_have(malloc(sizeof *copy + filled));
    *copy = (struct stack_copy){.size = filled};
    copy->registers.value[REGISTER_PC] = record->sample.address;
    if (!filled)
        return copy;

    for (size_t i = 0; i < REGISTER_COUNT; i++)
        copy->registers.value[dwarf_number[i]] = record->registers[i];
    memcpy(copy->bytes, record->bytes, filled);
    return copy;
}

static void read_sample(const struct address_record *record, bool keep_stacks,
                        struct observation *item)
{
    item->pid = record->pid;
    item->tid = record->tid;

    if (record->header.size == sizeof *record) {
        item->kind = OBSERVED_ADDRESS;
        item->address = record->address;
    } else if (record->header.size == sizeof(struct core_record)) {
        item->kind = OBSERVED_CORE;
        item->core.address = record->address;
        item->core.period = ((const struct core_record *)record)->period;
    } else if (keep_stacks) {
        item->kind = OBSERVED_STACK;
        item->stack = copy_stack((const struct stack_record *)record);
    } else {
        item->kind = OBSERVED_LOSS;
        item->loss.count = 1;
        item->loss.only_samples = true;
    }
}

static void read_task(const struct task_record *record, struct observation *item)
{
    item->kind = record->header.type == PERF_RECORD_FORK ? OBSERVED_FORK : OBSERVED_EXIT;
    item->pid = record->pid;
    item->tid = record->tid;
    item->parent_pid = record->parent_pid;
}

static void read_exec(const struct name_record *record, struct observation *item)
{
    item->kind = OBSERVED_EXEC;
    item->pid = record->pid;
    item->tid = record->tid;
    memcpy(item->program, record->name, strnlen(record->name, sizeof item->program - 1));
}

static void read_mapping(const struct mapping_record *record, struct observation *item)
{
    const size_t path_bytes = strlen(record->path) + 1;
    struct new_mapping *mapping = xcalloc(1, sizeof *mapping + path_bytes);
    mapping->begin = record->begin;
    mapping->end = record->begin + record->length;
    mapping->file_offset = record->file_offset;
    mapping->inode = record->inode;
    memcpy(mapping->path, record->path, path_bytes);

    item->kind = OBSERVED_MAPPING;
    item->pid = record->pid;
    item->tid = record->tid;
    item->mapping = mapping;
}

/* False for a record that is of no interest. */
static bool read_record(const struct perf_event_header *header, bool keep_stacks,
                        struct observation *item)
{
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        read_sample((const void *)header, keep_stacks, item);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_task((const void *)header, item);
        return true;
    case PERF_RECORD_COMM:
        read_exec((const void *)header, item);
        return header->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_MMAP2:
        read_mapping((const void *)header, item);
        return true;
    case PERF_RECORD_LOST:
        item->kind = OBSERVED_LOSS;
        item->loss.count = ((const struct loss_record *)header)->count;
        return true;
    case PERF_RECORD_THROTTLE:
        /* The kernel does not say how many samples it leaves out. */
        item->kind = OBSERVED_LOSS;
        item->loss.count = 1;
        item->loss.only_samples = true;
        return true;
    default:
        return false;
    }
}

void ring_drain(struct ring *ring, struct batch *batch, bool keep_stacks)
{
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->data_tail;

    while (tail < head) {
        const struct perf_event_header *header = view_record(ring, tail);
        struct observation item = {.time_ns = time_of(header) + (uint64_t)ring->clock_offset_ns,
                                   .serial = (uint32_t)batch->count,
                                   .cpu = ring->cpu};
        if (item.time_ns > batch->until_ns)
            break;

        tail += header->size;
        if (!read_record(header, keep_stacks, &item))
            continue;

        *APPEND(batch->items, batch->count) = item;
        batch->bytes += sizeof item;
        if (item.kind == OBSERVED_STACK)
            batch->bytes += sizeof *item.stack + item.stack->size;
    }

    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}
