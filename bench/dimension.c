/* dimension DIR NAME SIZE
 * Writes the run directory of a job that is large in one respect. Its records grow in proportion to
 * SIZE, and so should the time of every program that reads it. Without arguments it lists the
 * names. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/map.h"
#include "common/text.h"
#include "tests/tools/synth.h"

enum { STEP_NS = 1000, WORLD = 0, ANY = 0, BYTES = 8 };

/* Two ranks on one node. Nothing that they do overlaps in time. */
struct job {
    const char *directory;
    struct synth_node node;
    struct synth_thread ranks[2];
    uint64_t size, now;
};

static uint64_t next_time(struct job *job)
{
    job->now += STEP_NS;
    return job->now;
}

static void put_call(struct job *job, struct synth_thread *thread, uint64_t call)
{
    const uint64_t begin = next_time(job);
    SYNTH(thread, RECORD_CALL, begin, begin + STEP_NS / 2, call);
}

static void put_region(struct job *job, struct synth_thread *thread, uint64_t region)
{
    SYNTH(thread, RECORD_ENTER, next_time(job), region);
    SYNTH(thread, RECORD_LEAVE, next_time(job), region);
}

/* Both ranks leave the call at one instant. */
static void put_collective(struct job *job, uint64_t call, uint64_t comm)
{
    const uint64_t begin = next_time(job);
    for (uint64_t rank = 0; rank < 2; rank++) {
        SYNTH(&job->ranks[rank], RECORD_CALL, begin + rank, begin + STEP_NS / 2, call);
        SYNTH(&job->ranks[rank], RECORD_COLLECTIVE, comm, 0, 0, 0);
    }
}

/* Messages go from rank 1 to rank 0. */
static void put_send(struct job *job, uint64_t tag, uint64_t comm)
{
    put_call(job, &job->ranks[1], CALL_Send);
    SYNTH(&job->ranks[1], RECORD_SEND, 0, tag, comm, BYTES);
}

static void put_receive(struct job *job, uint64_t tag, uint64_t comm)
{
    put_call(job, &job->ranks[0], CALL_Recv);
    SYNTH(&job->ranks[0], RECORD_RECEIVE, 1, tag, comm);
}

static void put_post(struct job *job, uint64_t request, uint64_t peer_plus_1, uint64_t tag_plus_1)
{
    put_call(job, &job->ranks[0], CALL_Irecv);
    SYNTH(&job->ranks[0], RECORD_POST, request, peer_plus_1, tag_plus_1, WORLD);
}

static void put_wait(struct job *job, uint64_t request, uint64_t tag)
{
    put_call(job, &job->ranks[0], CALL_Wait);
    SYNTH(&job->ranks[0], RECORD_DONE_FROM, request, 1, tag);
}

/* All messages are sent before the first is received. */
static void put_tags(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++)
        put_send(job, i, WORLD);
    for (uint64_t i = job->size; i-- > 0;)
        put_receive(job, i, WORLD);
}

/* Receives are waited for in reverse order. Each pair of them has a tag. */
static void put_receives(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++)
        put_post(job, i, 2, i / 2 + 1);
    for (uint64_t i = 0; i < job->size; i++)
        put_send(job, i / 2, WORLD);
    for (uint64_t i = job->size; i-- > 0;)
        put_wait(job, i, i / 2);
}

/* Wildcards are pending while other receives complete, and are waited for from both ends. */
static void put_wildcards(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++)
        put_post(job, i, ANY, ANY);
    for (uint64_t i = 0; i < 2 * job->size; i++)
        put_send(job, i, WORLD);
    for (uint64_t i = 0; i < job->size; i++)
        put_receive(job, job->size + i, WORLD);

    for (uint64_t i = 0; i < job->size; i++) {
        const uint64_t request = i % 2 ? i / 2 : job->size - 1 - i / 2;
        put_wait(job, request, request);
    }
}

/* Sends are pending, and are waited for in one call. */
static void put_sends(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++) {
        put_call(job, &job->ranks[1], CALL_Isend);
        SYNTH(&job->ranks[1], RECORD_STARTED, i + 1, 0);
        SYNTH(&job->ranks[1], RECORD_SEND, 0, 0, WORLD, BYTES);
        put_post(job, i, 2, 1);
    }

    put_call(job, &job->ranks[0], CALL_Waitall);
    for (uint64_t i = 0; i < job->size; i++)
        SYNTH(&job->ranks[0], RECORD_DONE, i);
    put_call(job, &job->ranks[1], CALL_Waitall);
    for (uint64_t i = job->size; i > 0; i--)
        SYNTH(&job->ranks[1], RECORD_FINISHED, i);
}

/* Nonblocking collectives are pending. */
static void put_collectives(struct job *job)
{
    for (uint64_t i = 0; i < 2 * job->size; i++) {
        put_call(job, &job->ranks[i % 2], CALL_Ibarrier);
        SYNTH(&job->ranks[i % 2], RECORD_STARTED, i / 2 + 1, 0);
        SYNTH(&job->ranks[i % 2], RECORD_COLLECTIVE, WORLD, 0, 0, 0);
    }
    for (uint64_t i = 2 * job->size; i-- > 0;) {
        put_call(job, &job->ranks[i % 2], CALL_Wait);
        SYNTH(&job->ranks[i % 2], RECORD_FINISHED, i / 2 + 1);
    }
}

/* Each has a group of its own, a barrier and a message. */
static void put_communicators(struct job *job)
{
    for (uint64_t comm = 1; comm <= job->size; comm++) {
        put_collective(job, CALL_Comm_split, WORLD);
        for (uint64_t rank = 0; rank < 2; rank++)
            SYNTH(&job->ranks[rank], RECORD_COMM, comm, comm + 1, comm + 1, 2, rank);
    }
    for (uint64_t comm = 1; comm <= job->size; comm++) {
        put_collective(job, CALL_Barrier, comm);
        put_send(job, 0, comm);
        put_receive(job, 0, comm);
    }
}

/* Each window has a transfer and a fence. */
static void put_windows(struct job *job)
{
    for (uint64_t window = 1; window <= job->size; window++) {
        put_collective(job, CALL_Win_create, WORLD);
        for (uint64_t rank = 0; rank < 2; rank++)
            SYNTH(&job->ranks[rank], RECORD_COMM, window, window + 1, 1, 2, rank);
    }

    for (uint64_t window = 1; window <= job->size; window++) {
        put_call(job, &job->ranks[0], CALL_Put);
        SYNTH(&job->ranks[0], RECORD_ACCESS, window, 2);
        SYNTH(&job->ranks[0], RECORD_TRANSFER, BYTES);

        const uint64_t begin = next_time(job);
        for (uint64_t rank = 0; rank < 2; rank++) {
            SYNTH(&job->ranks[rank], RECORD_CALL, begin, begin + STEP_NS / 2, CALL_Win_fence);
            SYNTH(&job->ranks[rank], RECORD_ACCESS, window, 0);
        }
    }
}

/* Every other send is cancelled. */
static void put_cancellations(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++) {
        put_send(job, 0, WORLD);
        const uint64_t end = synth_ticks(&job->node, job->now + STEP_NS / 2);
        put_call(job, &job->ranks[1], CALL_Wait);
        SYNTH(&job->ranks[1], RECORD_UNSENT, 0, 0, end, CANCEL_YES);

        put_send(job, 0, WORLD);
        put_receive(job, 0, WORLD);
    }
}

static void put_message(struct job *job, struct synth_thread *from, struct synth_thread *to)
{
    put_call(job, from, CALL_Send);
    SYNTH(from, RECORD_SEND, (uint64_t)to->rank, 0, WORLD, BYTES);
    put_call(job, to, CALL_Recv);
    SYNTH(to, RECORD_RECEIVE, (uint64_t)from->rank, 0, WORLD);
}

/* In a further MPI job, one rank exchanges messages with all others, which each have a node. */
static void put_peers(struct job *job)
{
    enum { EXCHANGES = 20 };
    static struct synth_thread root, peer;
    const int32_t peer_count = (int32_t)(job->size / EXCHANGES);
    synth_rank(&root, &job->node, 0, peer_count + 1);

    for (int32_t rank = 1; rank <= peer_count; rank++) {
        struct synth_node node = {.number = (uint32_t)rank, .offset_ns = rank * 1000000LL};
        synth_node_open(&node, job->directory);
        synth_rank(&peer, &node, rank, peer_count + 1);
        for (int i = 0; i < EXCHANGES; i++) {
            put_message(job, &root, &peer);
            put_message(job, &peer, &root);
        }

        put_call(job, &peer, CALL_Finalize);
        synth_close(&peer, next_time(job));
        synth_node_close(&node, next_time(job));
    }

    put_call(job, &root, CALL_Finalize);
    synth_close(&root, next_time(job));
}

static void put_names(struct job *job)
{
    for (uint32_t i = 0; i < job->size; i++) {
        char *name = xprintf("region %u", i);
        synth_name(&job->ranks[0], i, name);
        put_region(job, &job->ranks[0], i);
        free(name);
    }
}

/* OpenMP constructs that all have one name. */
static void put_constructs(struct job *job)
{
    for (uint64_t i = 0; i < job->size; i++) {
        const uint64_t identity = hash_mix(1, i) >> 16;
        const struct record name = {RECORD_NAME,
                                    .name = {i, identity << NAME_KIND_BITS | NAME_OPENMP, 4},
                                    .bytes = (const uint8_t *)"main"};
        synth_put(&job->ranks[0], name);
        put_region(job, &job->ranks[0], i);
    }
}

/* One region is entered again and again before it is left. */
static void put_depth(struct job *job)
{
    synth_name(&job->ranks[0], 0, "recursion");
    for (uint64_t i = 0; i < job->size; i++) {
        SYNTH(&job->ranks[0], RECORD_ENTER, next_time(job), 0);
        put_collective(job, CALL_Barrier, WORLD);
    }
    for (uint64_t i = 0; i < job->size; i++)
        SYNTH(&job->ranks[0], RECORD_LEAVE, next_time(job), 0);
}

/* Each thread of rank 1 has a region and a message. */
static void put_some_threads(struct job *job, bool stay)
{
    static struct synth_thread thread;
    synth_name(&job->ranks[1], 0, "task");

    for (uint32_t i = 1; i <= job->size; i++) {
        synth_thread(&thread, &job->ranks[1], i, next_time(job));
        put_region(job, &thread, 0);
        put_call(job, &thread, CALL_Send);
        SYNTH(&thread, RECORD_SEND, 0, i, WORLD, BYTES);
        if (!stay)
            SYNTH(&thread, RECORD_END, next_time(job));
        synth_flush(&thread);
        put_receive(job, i, WORLD);
    }
}

static void put_threads(struct job *job)
{
    put_some_threads(job, true);
}

static void put_ended_threads(struct job *job)
{
    put_some_threads(job, false);
}

/* Processes without MPI, each of which ends with a warning of its own. */
static void put_processes(struct job *job)
{
    static struct synth_thread process;

    for (uint64_t i = 0; i < job->size; i++) {
        synth_process(&process, &job->node);
        synth_name(&process, 0, "task");
        put_region(job, &process, 0);
        synth_close(&process, next_time(job));

        json_t *text = json_sprintf("warning %" PRIu64, i);
        chunk_put_fact(job->node.file, json_pack("{ss so}", "fact", "warning", "text", text));
    }
}

/* MPI jobs of one rank, one after the other. */
static void put_jobs(struct job *job)
{
    static struct synth_thread rank;

    for (uint64_t i = 0; i < job->size; i++) {
        synth_rank(&rank, &job->node, 0, 1);
        put_call(job, &rank, CALL_Finalize);
        synth_close(&rank, next_time(job));
    }
}

static const struct dimension {
    const char *name;
    void (*put)(struct job *job);
} dimensions[] = {{"tags", put_tags},
                  {"pending-receives", put_receives},
                  {"pending-wildcards", put_wildcards},
                  {"pending-sends", put_sends},
                  {"pending-collectives", put_collectives},
                  {"communicators", put_communicators},
                  {"windows", put_windows},
                  {"cancellations", put_cancellations},
                  {"peers", put_peers},
                  {"names", put_names},
                  {"constructs", put_constructs},
                  {"depth", put_depth},
                  {"threads", put_threads},
                  {"ended-threads", put_ended_threads},
                  {"processes", put_processes},
                  {"jobs", put_jobs}};

static void put_job(const char *directory, const struct dimension *dimension, uint64_t size)
{
    static struct job job = {.node = {.sockets = 1, .channels = 1}, .now = 10 * STEP_NS};
    static struct synth_thread helper;
    job.directory = directory;
    job.size = size;

    synth_node_open(&job.node, directory);
    synth_helper(&helper, &job.node, 0);
    for (int32_t rank = 0; rank < 2; rank++)
        synth_rank(&job.ranks[rank], &job.node, rank, 2);

    dimension->put(&job);

    for (size_t rank = 0; rank < 2; rank++)
        put_call(&job, &job.ranks[rank], CALL_Finalize);
    const uint64_t end = next_time(&job);
    for (uint64_t ns = NS_PER_MS; ns < end; ns += NS_PER_MS)
        synth_sample(&helper, ns, (struct reading[]){{.count = 90000}, {.count = 40000}});

    for (size_t rank = 0; rank < 2; rank++)
        synth_close(&job.ranks[rank], end);
    synth_close(&helper, end);
    synth_node_close(&job.node, next_time(&job));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(dimensions); i++) {
        if (argc == 1)
            puts(dimensions[i].name);

        if (argc == 4 && !strcmp(argv[2], dimensions[i].name)) {
            put_job(argv[1], &dimensions[i], strtoull(argv[3], NULL, 10));
            return 0;
        }
    }

    if (argc != 1)
        errx(2, "usage: dimension DIR NAME SIZE");
    return 0;
}
