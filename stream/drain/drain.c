#include "stream/drain/drain.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/futex.h"
#include "common/space.h"
#include "stream/drain/footprint_probe.h"
#include "stream/drain/limits.h"
#include "stream/drain/pid_namespace.h"
#include "stream/drain/pool_reader.h"

#define FLUSH_PERIOD_NS (500 * NS_PER_MS)

/* How soon an exec or _exit is noticed, and how much later for each process that is watched. */
#define WATCH_PERIOD_NS (10 * NS_PER_MS)
#define WATCH_SPACING_NS (200 * NS_PER_US)

enum { BUDGET_MIN = 8 << 10 };

/* The warnings that are given only once. They continue the numbers of enum shortage. */
enum { WARN_OF_HOLDING = SHORTAGES, WARN_OF_MEMORY, WARN_OF_DISK, WARN_OF_CUT, WARNINGS };

static const char *const warning_texts[WARNINGS] = {
    [SHORT_OF_FILE_SIZE] = "the limit on file size (ulimit -f) left some processes no trace buffer",
    [SHORT_OF_ADDRESSES] = "some processes could not map a trace buffer; check ulimit -v",
    [SHORT_OF_MEMORY] = "some threads got no trace buffer, to leave the job /dev/shm and memory",
    [SHORT_OF_BLOCKS] = "a process had more threads than trace buffers",
    [WARN_OF_HOLDING] =
        "the disk or the limit on file size was nearly used up, so records were held in memory",
    [WARN_OF_MEMORY] = "detail was given up because memory ran short",
    [WARN_OF_DISK] = "detail was given up because the disk ran short",
    [WARN_OF_CUT] = "some records were not written, so that the job keeps room on the disk"};

/* What the daemon knows of the process in one slot of the segment. */
struct process {
    const struct segment_process *shared;
    struct pool_reader *reader;
    struct store *store;           /* NULL while the slot is free */
    uint32_t number;               /* in the file */
    struct footprint_probe *probe; /* NULL for a helper */

    /* Whether the file has its fact, and what that was written for. */
    bool described;
    uint32_t revision;
    uint64_t dropped;
};

struct drain {
    struct segment *segment;
    int segment_fd;
    struct drain_policy policy;
    json_t *node;
    bool warned[WARNINGS];

    uint32_t wakeups; /* the segment's, at the last step */
    uint64_t flush_at, watch_at;
    struct limits limits;
    uint64_t budget; /* for each process's records while they are held, else 0 */

    struct probe_budget probe_budget;
    bool has_seen_application;

    uint32_t next_number, process_count, watched_count;
    struct process processes[SEGMENT_PROCESSES];
    struct chunk_file file;
};

/* A sweep goes over all processes. Each kind also does what the ones before it do. */
enum sweep {
    SWEEP_FULL_BLOCKS,
    SWEEP_WATCHED, /* looks whether those that need watching are alive */
    SWEEP_ALL,     /* looks whether any has died, and takes all records */
    SWEEP_LAST     /* ends the data of all processes */
};

void drain_share_buffer(uint64_t buffer_bytes, bool in_memory, struct segment_settings *settings,
                        struct drain_policy *policy)
{
    const uint64_t pool_bytes = MIN(buffer_bytes / 4, SEGMENT_BUFFER_DEFAULT);

    settings->in_memory = in_memory;
    settings->buffer_bytes = in_memory ? pool_bytes : buffer_bytes;
    policy->keep_bytes = buffer_bytes - settings->buffer_bytes;
}

void drain_fact(struct drain *drain, json_t *fact)
{
    chunk_put_fact(&drain->file, fact);
}

static void flush_file(struct drain *drain)
{
    chunk_put_clock(&drain->file, clock_read_all(drain->segment->cycles));
    chunk_flush(&drain->file);
}

static void warn(struct drain *drain, bool partial, const char *text)
{
    drain_fact(drain, json_pack("{ss so sb}", "fact", "warning", "text", fact_string(text),
                                "partial", partial));
}

static void warn_once(struct drain *drain, uint32_t warning)
{
    const bool partial = warning < SHORTAGES || warning == WARN_OF_CUT;

    if (!drain->warned[warning])
        warn(drain, partial, warning_texts[warning]);
    drain->warned[warning] = true;
}

static void warn_of_loss(struct drain *drain, const char *what, const char *cause)
{
    char *text = xprintf("%s: %s", what, cause);
    warn(drain, true, text);
    free(text);
}

/* What may be held of one process when neither memory nor the disk is short. */
static uint64_t full_budget(const struct drain *drain)
{
    return drain->policy.keep_bytes ? drain->policy.keep_bytes : SEGMENT_BUFFER_DEFAULT;
}

static uint32_t count_slots(const struct drain *drain)
{
    return (uint32_t)space_min(drain->segment->process_count, SEGMENT_PROCESSES);
}

/* Measures what the job has left, and adjusts what the buffers and the stores may take. */
static void update_limits(struct drain *drain)
{
    struct segment *segment = drain->segment;
    struct limits *limits = &drain->limits;
    const uint32_t processes = MAX(drain->process_count, 1);

    uint64_t held_bytes = 0;
    for (uint32_t i = 0; i < count_slots(drain); i++)
        if (drain->processes[i].store)
            held_bytes += store_status(drain->processes[i].store).held_bytes;

    const uint64_t free_memory = space_in_memory();
    const uint64_t free_shared = space_in_file_system(drain->segment_fd, free_memory);
    segment->capacity_bytes = segment->held_bytes + free_shared;
    limits_update(limits, &drain->file, free_memory, held_bytes, processes * full_budget(drain));

    const bool holds = limits->holding || drain->policy.keep_bytes;
    if (!holds && !drain->budget)
        return;

    segment->holding = holds;
    if (!drain->policy.keep_bytes)
        warn_once(drain, WARN_OF_HOLDING);

    /* Half of the disk's share is for the tallies, headers and facts on top of what is held. */
    const uint64_t share = MIN(limits->memory_bytes, limits->disk_bytes / 2) / processes;
    drain->budget = holds ? space_min(MAX(share, BUDGET_MIN), full_budget(drain)) : 0;
    for (uint32_t i = 0; i < count_slots(drain); i++)
        if (drain->processes[i].store)
            store_set_budget(drain->processes[i].store, drain->budget, limits->file_bytes);

    if (held_bytes > limits->memory_bytes)
        malloc_trim(0);
}

static void update_limits_if_due(void *context)
{
    struct drain *drain = context;
    const bool write_has_failed = drain->file.stuck && !drain->budget;

    if (drain->file.size >= drain->limits.update_size || write_has_failed)
        update_limits(drain);
}

static bool file_is_full(const struct drain *drain)
{
    return drain->file.size >= drain->limits.file_bytes;
}

struct drain *drain_create(struct segment *segment, int segment_fd, int fd,
                           const struct drain_policy *policy, json_t *node)
{
    struct drain *drain = xcalloc(1, sizeof *drain);
    drain->segment = segment;
    drain->segment_fd = segment_fd;
    drain->policy = *policy;
    drain->node = node;
    drain->file.fd = fd;
    drain->limits.nodes = policy->nodes;
    drain->limits.has_profile = policy->has_profile;
    drain->flush_at = clock_monotonic_ns() + FLUSH_PERIOD_NS;

    json_object_set_new(node, "fact", json_string("node"));
    drain_fact(drain, json_incref(node));
    flush_file(drain);

    update_limits(drain);
    return drain;
}

/* Writes the "process" fact. `gone` is when the process was found dead, or 0. */
static void describe_process(struct drain *drain, struct process *process, uint64_t gone)
{
    process->revision = process->shared->revision;
    process->dropped = process->shared->dropped;

    /* Processes may come without end, so at the file's limit new ones stay out of it. */
    if (!process->described && file_is_full(drain) && !store_status(process->store).has_written)
        return;
    process->described = true;

    struct segment_facts facts = process->shared->facts;
    facts.name[sizeof facts.name - 1] = '\0';
    facts.library[sizeof facts.library - 1] = '\0';
    facts.warning[sizeof facts.warning - 1] = '\0';

    /* clang-format off */
    drain_fact(drain, json_pack("{ss sI si so si si si sI sb sI sI sI so* so* so*}",
                                "fact", "process", "process", (json_int_t)process->number,
                                "pid", facts.pid, "name", fact_string(facts.name),
                                "helper", facts.helper, "rank", facts.rank, "size", facts.size,
                                "world", (json_int_t)(facts.world >> 1),
                                "finalized", facts.finalized, "ended", (json_int_t)facts.ended,
                                "gone", (json_int_t)gone, "dropped", (json_int_t)process->dropped,
                                "library", facts.library[0] ? fact_string(facts.library) : NULL,
                                "warning", facts.warning[0] ? fact_string(facts.warning) : NULL,
                                "reduced", store_describe(process->store)));
    /* clang-format on */
}

static struct footprint_probe *create_probe(const struct drain *drain,
                                            const struct segment_process *shared)
{
    pid_t pid = shared->facts.pid;
    if (shared->pid_namespace != drain->segment->pid_namespace)
        pid = pid_namespace_find_process(shared->pid_namespace, pid);
    return footprint_probe_create(pid, 0);
}

static void describe_footprint(struct drain *drain, const struct process *process)
{
    if (process->described && !file_is_full(drain))
        drain_fact(drain, footprint_probe_fact(process->probe, "process", process->number));
}

/* While records are held, the file does not grow by the looks at a process. */
static void probe_process(struct drain *drain, const struct process *process)
{
    if (footprint_probe_step(process->probe, &drain->probe_budget) && !drain->budget)
        describe_footprint(drain, process);
}

/* Fails, with errno, if the process's buffer cannot be mapped. */
static int add_process(struct drain *drain, uint32_t slot)
{
    struct pool_reader *reader = pool_reader_create(drain->segment, drain->segment_fd, slot);
    if (!reader)
        return -1;

    struct process *process = &drain->processes[slot];
    *process = (struct process){
        .shared = &drain->segment->processes[slot], .reader = reader, .number = drain->next_number};
    process->store = store_create(&drain->file, process->number, process->shared->facts.helper >= 0,
                                  &drain->policy, drain->segment->ticks_per_ms);
    drain->next_number++;
    drain->process_count++;

    if (process->shared->facts.helper < 0) {
        drain->has_seen_application = true;
        process->probe = create_probe(drain, process->shared);
        footprint_probe_step(process->probe, &drain->probe_budget);
    }

    if (drain->budget || drain->file.size >= drain->limits.update_size)
        update_limits(drain);
    return 0;
}

static void warn_of_shortages(struct drain *drain, const struct process *process)
{
    const struct store_status status = store_status(process->store);
    const uint32_t shortage = process->shared->shortage;

    if (process->shared->dropped && shortage > SHORT_OF_NOTHING && shortage < SHORTAGES)
        warn_once(drain, shortage);
    if (status.is_cut)
        warn_once(drain, WARN_OF_CUT);

    if (status.is_reduced && drain->budget && drain->budget < full_budget(drain)) {
        const bool by_memory = drain->limits.memory_bytes < drain->limits.disk_bytes / 2;
        warn_once(drain, by_memory ? WARN_OF_MEMORY : WARN_OF_DISK);
    }
}

static void remove_process(struct drain *drain, struct process *process, uint64_t gone)
{
    if (drain->budget)
        update_limits(drain);
    store_finish(process->store, process->shared->dropped > 0);
    describe_process(drain, process, gone);
    warn_of_shortages(drain, process);

    if (process->probe) {
        footprint_probe_finish(process->probe, &process->shared->facts.usage, "");
        describe_footprint(drain, process);
        footprint_probe_destroy(process->probe);
    }

    store_destroy(process->store);
    pool_reader_destroy(process->reader, gone != 0);
    process->store = NULL;
    drain->process_count--;
}

/* Whether it may exec or _exit with nobody to tell us. A rank that does so before MPI_Finalize ends
 * its job, and its launcher asks for a flush. */
static bool needs_watching(const struct segment_facts *facts)
{
    return facts->helper < 0 && !facts->ended && (facts->rank < 0 || facts->finalized);
}

/* Writes the process's new facts and records. Fails, with errno, if its buffer cannot be mapped. */
static int read_process(struct drain *drain, uint32_t slot, enum pool_reading reading)
{
    struct process *process = &drain->processes[slot];
    if (!process->store && add_process(drain, slot))
        return -1;

    const bool has_changed = !process->described || process->shared->revision != process->revision;
    const bool has_dropped_more =
        reading != READ_FULL_BLOCKS && process->shared->dropped != process->dropped;
    if (has_changed || (has_dropped_more && !file_is_full(drain)))
        describe_process(drain, process, 0);

    return pool_reader_read(process->reader, reading, process->store, update_limits_if_due, drain);
}

static void sweep_slot(struct drain *drain, uint32_t slot, enum sweep sweep)
{
    struct process *process = &drain->processes[slot];
    const bool watched = needs_watching(&drain->segment->processes[slot].facts);
    const bool checks_life = sweep >= SWEEP_ALL || (sweep == SWEEP_WATCHED && watched);

    uint64_t gone = 0;
    enum pool_reading reading = sweep >= SWEEP_ALL ? READ_COMMITTED : READ_FULL_BLOCKS;
    if (checks_life && !segment_process_is_alive(drain->segment_fd, slot)) {
        gone = clock_ticks(drain->segment->cycles);
        reading = READ_REMAINS;
    }

    /* A buffer that was never mapped is tried again until the last sweep. */
    const int failed = read_process(drain, slot, reading);
    const bool is_last = sweep == SWEEP_LAST || (gone && process->store);
    if (failed && is_last)
        warn_of_loss(drain, "a process's data is missing, as its buffer could not be mapped",
                     strerror(errno));

    if (checks_life && !gone && process->store && process->probe)
        probe_process(drain, process);

    if (is_last && process->store)
        remove_process(drain, process, gone);
    else if (watched)
        drain->watched_count++;
}

static void sweep_slots(struct drain *drain, enum sweep sweep)
{
    drain->watched_count = 0;
    for (uint32_t i = 0; i < count_slots(drain); i++)
        if (drain->segment->processes[i].state == PROCESS_LIVE)
            sweep_slot(drain, i, sweep);
}

static void wait_for_work(struct drain *drain, uint64_t timeout_ns)
{
    const uint64_t now = clock_monotonic_ns();
    const uint64_t due =
        drain->watched_count ? MIN(drain->flush_at, drain->watch_at) : drain->flush_at;
    const uint64_t wait_ns = space_min(space_after(due, now), timeout_ns);

    futex_wait(&drain->segment->wakeups, drain->wakeups, now + wait_ns);
    drain->wakeups = drain->segment->wakeups;
}

void drain_step(struct drain *drain, uint64_t timeout_ns)
{
    struct segment *segment = drain->segment;
    wait_for_work(drain, timeout_ns);

    const uint32_t flush_asked = segment->flush_asked;
    const uint64_t now = clock_monotonic_ns();
    const uint64_t size_before = drain->file.size;
    enum sweep sweep = now >= drain->watch_at ? SWEEP_WATCHED : SWEEP_FULL_BLOCKS;
    if (now >= drain->flush_at || flush_asked != segment->flush_done)
        sweep = SWEEP_ALL;

    if (now >= drain->flush_at) {
        update_limits(drain);
        drain->flush_at = now + FLUSH_PERIOD_NS;
    }

    sweep_slots(drain, sweep);
    if (sweep >= SWEEP_WATCHED)
        drain->watch_at = now + WATCH_PERIOD_NS + drain->watched_count * WATCH_SPACING_NS;
    if (sweep < SWEEP_ALL)
        return;

    /* While records are held, the file does not grow by clock facts alone. */
    if (!drain->budget || drain->file.used || drain->file.size != size_before)
        flush_file(drain);

    segment->flush_done = flush_asked;
    futex_wake(&segment->flush_done);
}

bool drain_has_seen_application(const struct drain *drain)
{
    return drain->has_seen_application;
}

bool drain_is_holding(const struct drain *drain)
{
    return drain->segment->holding;
}

static void warn_of_refusals(struct drain *drain)
{
    const int cause = drain->segment->refusal;
    char *what = xprintf("%u processes are not traced", drain->segment->refused);

    warn_of_loss(drain, what, cause == EUSERS ? "too many were alive at once" : strerror(cause));
    free(what);
}

int drain_finish(struct drain *drain, uint64_t *saved_bytes, struct error *error)
{
    update_limits(drain);
    sweep_slots(drain, SWEEP_LAST);
    drain->segment->closed = 1;

    if (drain->segment->refused)
        warn_of_refusals(drain);
    drain_fact(drain, drain->node);
    flush_file(drain);

    if (drain->file.failure)
        warn_of_loss(drain, "some data could not be written", strerror(drain->file.failure));
    drain_fact(drain, json_pack("{ss}", "fact", "end"));
    chunk_flush(&drain->file);
    futex_wake(&drain->segment->flush_done);

    const int failure = drain->file.failure ? drain->file.failure : drain->file.stuck;
    *saved_bytes = drain->file.saved_bytes;
    free(drain);
    if (failure)
        return error_set(error, "cannot write all of this node's data: %s", strerror(failure));
    return 0;
}
