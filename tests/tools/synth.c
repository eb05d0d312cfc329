#include "tests/tools/synth.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"

enum { TICKS_PER_NS = 3, SYNC_ERROR_NS = 1500 };

#define BOOT_NS (1000 * NS_PER_S)
#define EPOCH_NS (1800000000 * NS_PER_S)

static uint64_t monotonic(const struct synth_node *node, uint64_t ns)
{
    return BOOT_NS + (uint64_t)(node->offset_ns + (int64_t)((double)ns * node->drift)) + ns;
}

uint64_t synth_ticks(const struct synth_node *node, uint64_t ns)
{
    return TICKS_PER_NS * monotonic(node, ns);
}

static void put_clock(struct synth_node *node, uint64_t ns)
{
    const int64_t real_error_ns = node->real_error_ns + (int64_t)((double)ns * node->real_drift);
    const uint64_t real_ns = EPOCH_NS + ns + (uint64_t)real_error_ns;

    chunk_put_clock(node->file,
                    (struct clock_reading){synth_ticks(node, ns), monotonic(node, ns), real_ns});
}

static void put_node(struct synth_node *node)
{
    json_t *sockets = json_array(), *counters = json_array();
    for (int socket = 0; socket < (int)node->sockets; socket++) {
        json_array_append_new(sockets, json_pack("{si s[i]}", "id", socket, "cpus", socket));
        for (uint32_t i = 0; i < 2 * node->channels; i++)
            json_array_append_new(
                counters, json_pack("{so ss si ss si so si si}", "name",
                                    json_sprintf("skx_unc_imc%u::UNC_M_CAS_COUNT:%s:cpu=%d", i / 2,
                                                 i % 2 ? "WR" : "RD", socket),
                                    "kind", i % 2 ? "write" : "read", "scale", 64, "unit", "B",
                                    "socket", socket, "channel", json_sprintf("imc%u", i / 2),
                                    "helper", socket, "period_ns", 10000000));
    }

    chunk_put_fact(node->file,
                   json_pack("{ss ss so s[s] so so}", "fact", "node", "key", "synthetic", "host",
                             json_sprintf("n%u", node->number), "command", "synthetic", "sockets",
                             sockets, "counters", counters));
}

void synth_node_open(struct synth_node *node, const char *directory)
{
    char *raw = xprintf("%s/raw", directory), *path = xprintf("%s/n%u.stream", raw, node->number);
    mkdir(directory, 0777);
    mkdir(raw, 0777);

    node->processes = 0;
    node->file = xcalloc(1, sizeof *node->file);
    node->file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (node->file->fd < 0)
        err(1, "%s", path);
    free(raw);
    free(path);

    put_node(node);
    put_clock(node, 0);
    put_clock(node, NS_PER_MS);
}

void synth_node_close(struct synth_node *node, uint64_t end_ns)
{
    put_node(node);
    put_clock(node, end_ns);
    chunk_put_fact(node->file, json_pack("{ss}", "fact", "end"));

    chunk_flush(node->file);
    if (node->file->failure || close(node->file->fd))
        errx(1, "cannot write node %u", node->number);
    free(node->file);
}

/* Each round trip is wrong by as much as it may be, and in opposite directions. */
static void put_process(const struct synth_thread *thread, uint64_t end_ns)
{
    const struct synth_node *node = thread->node;
    json_t *sync = json_array();
    for (uint64_t i = 0; end_ns && node->round_trips && i < 2; i++)
        json_array_append_new(sync, json_pack("[III]", (json_int_t)monotonic(node, i * end_ns),
                                              (json_int_t)(BOOT_NS + i * end_ns) +
                                                  (i ? SYNC_ERROR_NS : -SYNC_ERROR_NS),
                                              (json_int_t)SYNC_ERROR_NS));

    chunk_put_fact(node->file,
                   json_pack("{ss si si si si sb sI so so*}", "fact", "process", "process",
                             (int)thread->process, "helper", thread->helper, "rank", thread->rank,
                             "size", thread->size, "finalized", end_ns != 0, "ended",
                             (json_int_t)(end_ns ? synth_ticks(node, end_ns) : 0), "sync", sync,
                             "reduced", store_describe(thread->store)));
}

static void open_process(struct synth_thread *thread, struct synth_node *node, int32_t rank,
                         int32_t size, int32_t helper)
{
    *thread = (struct synth_thread){.node = node,
                                    .process = node->processes,
                                    .rank = rank,
                                    .size = size,
                                    .helper = helper,
                                    .base = synth_ticks(node, 0),
                                    .last = synth_ticks(node, 0)};
    thread->store = store_create(node->file, thread->process, helper >= 0, &node->policy,
                                 TICKS_PER_NS * NS_PER_MS);

    node->processes++;
    put_process(thread, 0);
    SYNTH(thread, RECORD_THREAD, 1000, THREAD_OWN);
}

void synth_rank(struct synth_thread *thread, struct synth_node *node, int32_t rank, int32_t size)
{
    open_process(thread, node, rank, size, -1);
    SYNTH(thread, RECORD_CPU, 1000, node->sockets ? (uint32_t)rank % node->sockets : 0);
    SYNTH(thread, RECORD_CALL, 1000, 2000, CALL_Init);
    SYNTH(thread, RECORD_COMM, 0, 1, 1, (uint64_t)size, (uint64_t)rank);
}

void synth_process(struct synth_thread *thread, struct synth_node *node)
{
    open_process(thread, node, -1, 0, -1);
}

void synth_thread(struct synth_thread *thread, const struct synth_thread *main, uint32_t number,
                  uint64_t ns)
{
    *thread = *main;
    thread->thread = number;
    thread->used = 0;
    thread->base = thread->last = synth_ticks(main->node, ns);
    SYNTH(thread, RECORD_THREAD, ns, THREAD_OWN);
}

void synth_helper(struct synth_thread *thread, struct synth_node *node, int32_t socket)
{
    static const struct reading zeros[RECORD_READINGS_MAX];
    open_process(thread, node, -1, 0, socket);
    synth_sample(thread, 1000, zeros);
}

void synth_flush(struct synth_thread *thread)
{
    store_add(thread->store,
              (struct chunk_header){
                  .length = (uint32_t)thread->used, .thread = thread->thread, .base = thread->base},
              thread->bytes);
    thread->used = 0;
    thread->base = thread->last;
}

void synth_close(struct synth_thread *thread, uint64_t end_ns)
{
    synth_flush(thread);
    store_finish(thread->store, false);
    put_process(thread, end_ns);
    store_destroy(thread->store);
}

void synth_put(struct synth_thread *thread, struct record record)
{
    if (thread->used + RECORD_HEAD_MAX + record_byte_count(&record) > sizeof thread->bytes)
        synth_flush(thread);

    if (record_is_timed(record.kind)) {
        const uint64_t begin = synth_ticks(thread->node, record.timed.time);
        if (begin < thread->last)
            errx(1, "a synthetic thread goes back in time");

        record.timed.time = begin - thread->last;
        thread->last = begin;
        if (record_is_span(record.kind)) {
            thread->last = synth_ticks(thread->node, record.span.length);
            record.span.length = thread->last - begin;
        }
    }

    thread->used = (size_t)(record_put(thread->bytes + thread->used, &record) - thread->bytes);
}

void synth_name(struct synth_thread *thread, uint32_t region, const char *name)
{
    synth_put(thread, (struct record){RECORD_NAME, .name = {region, NAME_USER, strlen(name)},
                                      .bytes = (const uint8_t *)name});
}

void synth_sample(struct synth_thread *thread, uint64_t ns, const struct reading *readings)
{
    uint8_t bytes[RECORD_BYTES_MAX];
    const size_t count = 2 * (size_t)thread->node->channels;

    synth_put(thread, record_of_sample(ns, 0, readings, count, bytes));
}
