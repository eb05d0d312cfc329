#include "tests/tools/random_run.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/map.h"
#include "common/openmp_waits.h"
#include "tests/tools/synth_profile.h"

enum { NODES_MAX = 3, RANKS_A_NODE = 2, RANKS_MAX = NODES_MAX * RANKS_A_NODE, THREADS_MAX = 2 };
enum { REQUESTS = 6, UNEXPECTED_MAX = 16, DEPTH_MAX = 5, CALL_NS = 1000 };
enum { REGION_CONSTRUCT = 3, REGION_BARRIER, REGION_LOCK, REGIONS };

#define ANY UINT64_MAX

struct envelope {
    uint64_t peer, tag, identity;
};

struct message {
    struct envelope envelope; /* its peer is the sender */
    uint64_t number, call_end;
};

struct receive {
    enum { UNUSED, PENDING, MATCHED, FREED } state;
    struct envelope wanted;
    struct message message;
    uint64_t order;
    uint32_t thread;
};

struct rank {
    struct receive receives[REQUESTS];
    struct message unexpected[UNEXPECTED_MAX];
    size_t unexpected_count;
    struct {
        uint64_t free_ns, regions[DEPTH_MAX];
        size_t depth;
    } threads[THREADS_MAX];
};

struct program {
    struct random_run *run;
    uint64_t random, step, now;
    uint32_t size, thread_count;
    bool shares_tags, shares_requests, has_wildcards, has_doubts, has_losses;
    bool reuses_communicator, takes_turns;
    uint64_t identities[2];

    struct synth_node nodes[NODES_MAX];
    struct synth_thread helpers[NODES_MAX], threads[THREADS_MAX][RANKS_MAX];
    struct rank ranks[RANKS_MAX];

    /* Who acts in this step. */
    uint32_t rank, thread;
    struct synth_thread *self;
};

static uint32_t below(struct program *program, uint64_t limit)
{
    program->random = hash_mix(program->random, 1);
    return (uint32_t)((__uint128_t)program->random * limit >> 64);
}

static bool one_in(struct program *program, uint64_t count)
{
    return below(program, count) == 0;
}

/* A call that waits may have begun at any time since the thread's last record. */
static void call(struct program *program, enum call_number number, bool waits)
{
    const uint64_t free_ns = program->ranks[program->rank].threads[program->thread].free_ns;
    const uint64_t begin = program->now - (waits ? below(program, program->now - free_ns) : 0);
    const enum record_kind kind = one_in(program, 10) ? RECORD_HIDDEN : RECORD_CALL;

    SYNTH(program->self, kind, begin, program->now + CALL_NS, number);
    if (one_in(program, 8))
        synth_flush(program->self);
}

static bool covers(struct envelope wanted, struct envelope sent)
{
    return wanted.identity == sent.identity && (wanted.peer == ANY || wanted.peer == sent.peer) &&
           (wanted.tag == ANY || wanted.tag == sent.tag);
}

static struct message take_unexpected(struct rank *rank, size_t index)
{
    const struct message message = rank->unexpected[index];
    rank->unexpected_count--;
    memmove(&rank->unexpected[index], &rank->unexpected[index + 1],
            (rank->unexpected_count - index) * sizeof message);
    return message;
}

static void deliver(struct rank *rank, struct message message)
{
    struct receive *first = NULL;
    for (struct receive *one = rank->receives; one < rank->receives + REQUESTS; one++)
        if ((one->state == PENDING || one->state == FREED) &&
            covers(one->wanted, message.envelope) && (!first || one->order < first->order))
            first = one;

    if (!first) {
        rank->unexpected[rank->unexpected_count++] = message;
        return;
    }
    first->message = message;
    first->state = first->state == FREED ? UNUSED : MATCHED;
}

static uint64_t choose_tag(struct program *program)
{
    return one_in(program, 4) + (program->shares_tags ? 0 : 2 * program->thread);
}

/* Most messages go to the next rank, so that its channel has several at a time. */
static uint32_t choose_distance(struct program *program)
{
    return one_in(program, 4) ? below(program, program->size) : 1;
}

static uint32_t rank_after(const struct program *program, uint32_t distance)
{
    const uint32_t rank = program->rank + distance;
    return rank < program->size ? rank : rank - program->size;
}

static void send(struct program *program)
{
    const uint32_t to = rank_after(program, choose_distance(program));
    const uint64_t comm = one_in(program, 4), tag = choose_tag(program);
    if (program->ranks[to].unexpected_count == UNEXPECTED_MAX)
        return;

    call(program, CALL_Isend, false);
    SYNTH(program->self, RECORD_STARTED, program->step, 0);
    SYNTH(program->self, RECORD_SEND, to, tag, comm, program->step);
    deliver(&program->ranks[to],
            (struct message){{program->rank, tag, program->identities[comm]},
                             program->step,
                             synth_ticks(program->self->node, program->now + CALL_NS)});
}

static void receive(struct program *program)
{
    struct rank *rank = &program->ranks[program->rank];
    for (size_t i = 0; i < rank->unexpected_count; i++) {
        const struct envelope sent = rank->unexpected[i].envelope;
        const uint64_t comm = sent.identity == program->identities[1];
        if (sent.identity != program->identities[comm]) {
            take_unexpected(rank, i);
            return;
        }
        if (!program->shares_tags && sent.tag / 2 != program->thread)
            continue;

        call(program, CALL_Recv, program->thread_count == 1);
        SYNTH(program->self, RECORD_RECEIVE, sent.peer, sent.tag, comm);
        program->run->received_ns[take_unexpected(rank, i).number] = program->now + CALL_NS;
        return;
    }
}

static void post(struct program *program, struct receive *posted, uint64_t request)
{
    struct rank *rank = &program->ranks[program->rank];
    const uint64_t comm = one_in(program, 4);
    const uint32_t from = rank_after(program, program->size - choose_distance(program));
    struct envelope wanted = {from, choose_tag(program), program->identities[comm]};
    if (program->has_wildcards && one_in(program, 3))
        wanted.peer = ANY;
    if (program->has_wildcards && one_in(program, 4))
        wanted.tag = ANY;

    call(program, CALL_Irecv, false);
    SYNTH(program->self, RECORD_POST, request, wanted.peer + 1, wanted.tag + 1, comm);
    *posted = (struct receive){PENDING, wanted, .order = program->step, .thread = program->thread};

    for (size_t i = 0; posted->state == PENDING && i < rank->unexpected_count; i++) {
        if (covers(wanted, rank->unexpected[i].envelope)) {
            posted->message = take_unexpected(rank, i);
            posted->state = MATCHED;
        }
    }
}

static void complete(struct program *program, struct receive *posted, uint64_t request)
{
    const struct envelope sent = posted->message.envelope;
    call(program, CALL_Wait, !program->shares_requests);
    if (posted->wanted.peer == ANY || posted->wanted.tag == ANY)
        SYNTH(program->self, RECORD_DONE_FROM, request, sent.peer, sent.tag);
    else
        SYNTH(program->self, RECORD_DONE, request);

    program->run->received_ns[posted->message.number] = program->now + CALL_NS;
    posted->state = UNUSED;
}

static void use_request(struct program *program)
{
    const uint64_t request = below(program, REQUESTS);
    struct receive *posted = &program->ranks[program->rank].receives[request];
    const bool is_own = posted->thread == program->thread || program->shares_requests;
    const bool is_exact = posted->wanted.peer != ANY && posted->wanted.tag != ANY;

    if (posted->state == UNUSED) {
        post(program, posted, request);
    } else if (posted->state == MATCHED && is_own) {
        complete(program, posted, request);
    } else if (posted->state == PENDING && is_own && one_in(program, 6)) {
        call(program, CALL_Wait, false);
        SYNTH(program->self, RECORD_CANCELLED, request);
        posted->state = UNUSED;
    } else if (posted->state == PENDING && is_own && one_in(program, 40) &&
               (is_exact || program->has_doubts)) {
        const bool is_unsure = program->has_doubts && one_in(program, 3);
        call(program, CALL_Request_free, false);
        SYNTH(program->self, RECORD_FREED, request, is_unsure ? CANCEL_UNKNOWN : CANCEL_NO);
        posted->state = FREED;
    }
}

static void cancel_send(struct program *program)
{
    const uint32_t to = below(program, program->size);
    struct rank *receiver = &program->ranks[to];

    for (size_t i = 0; i < receiver->unexpected_count; i++) {
        if (receiver->unexpected[i].envelope.peer != program->rank)
            continue;

        const struct message message = take_unexpected(receiver, i);
        const bool is_unsure = program->has_doubts && one_in(program, 5);
        call(program, CALL_Wait, false);
        SYNTH(program->self, RECORD_UNSENT, to, message.envelope.tag, message.call_end,
              is_unsure ? CANCEL_UNKNOWN : CANCEL_YES);
        return;
    }
}

static void change_region(struct program *program)
{
    size_t *depth = &program->ranks[program->rank].threads[program->thread].depth;
    uint64_t *open = program->ranks[program->rank].threads[program->thread].regions;
    const uint64_t region = below(program, REGIONS);

    if (region >= REGION_BARRIER) {
        SYNTH(program->self, one_in(program, 3) ? RECORD_ENTER : RECORD_LEAVE, program->now,
              region);
    } else if (one_in(program, 20)) {
        SYNTH(program->self, RECORD_LEAVE, program->now, region);
    } else if (*depth == DEPTH_MAX || (*depth && one_in(program, 2))) {
        SYNTH(program->self, RECORD_LEAVE, program->now, open[*depth - 1]);
        if (one_in(program, 2))
            synth_flush(program->self);

        if (open[*depth - 1] == REGION_CONSTRUCT && one_in(program, 2))
            SYNTH(program->self, RECORD_ENTER, program->now, REGION_CONSTRUCT);
        else
            --*depth;
    } else {
        open[(*depth)++] = region;
        SYNTH(program->self, RECORD_ENTER, program->now, region);
    }
}

static void do_something_rare(struct program *program)
{
    const uint64_t now = program->now;
    const uint32_t choice = below(program, 40);

    if (choice < 10) {
        cancel_send(program);
    } else if (choice < 20) {
        SYNTH(program->self, RECORD_CPU, now, below(program, 2));
    } else if (choice < 30) {
        SYNTH(program->self, RECORD_POLLS, now, now + CALL_NS);
        SYNTH(program->self, RECORD_TALLY, TALLY_OF_CALL(CALL_Test), 3, below(program, 2000), 1, 9);
    } else if (choice < 35) {
        SYNTH(program->self, RECORD_STALL, now, now + CALL_NS);
    } else if (program->has_losses && choice < 39) {
        SYNTH(program->self, RECORD_SWITCH, now, below(program, 2));
    } else if (program->has_losses && one_in(program, 4)) {
        SYNTH(program->self, RECORD_LOST, now, 1);
    }
}

static void act(struct program *program)
{
    program->rank = below(program, program->size);
    program->thread = below(program, program->thread_count);
    program->self = &program->threads[program->thread][program->rank];

    const uint32_t choice = below(program, 20);
    if (choice < 5)
        send(program);
    else if (choice < 8)
        receive(program);
    else if (choice < 16)
        use_request(program);
    else if (choice < 19)
        change_region(program);
    else
        do_something_rare(program);

    program->ranks[program->rank].threads[program->thread].free_ns = program->now + CALL_NS;
    if (one_in(program, 4))
        synth_flush(program->self);
}

/* All ranks meet in a barrier, or make communicator 1 anew. */
static void meet(struct program *program, bool makes_communicator)
{
    const uint32_t thread = program->shares_tags ? below(program, program->thread_count) : 0;
    if (makes_communicator)
        program->identities[1] = 2 + program->step;

    for (uint32_t rank = 0; rank < program->size; rank++) {
        struct synth_thread *self = &program->threads[thread][rank];
        const uint64_t end = program->now + UINT64_C(2) * CALL_NS;
        SYNTH(self, RECORD_CALL, program->now + below(program, CALL_NS), end,
              makes_communicator ? CALL_Comm_dup : CALL_Barrier);
        SYNTH(self, RECORD_COLLECTIVE, 0, 0, 0, 0);
        if (makes_communicator)
            SYNTH(self, RECORD_COMM, 1, program->identities[1], 1, program->size, rank);
        program->ranks[rank].threads[thread].free_ns = end;
    }
}

static void sample(struct program *program, struct synth_thread *helper)
{
    struct reading readings[2];
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        readings[i] = reading_whole(below(program, 1000));
        if (program->takes_turns && one_in(program, 3))
            readings[i] = (struct reading){.status = READING_NOT_COUNTED};
    }

    uint8_t bytes[RECORD_BYTES_MAX];
    synth_put(helper, record_of_sample(program->now, one_in(program, 20), readings,
                                       COUNT_OF(readings), bytes));
    if (one_in(program, 3))
        synth_flush(helper);
}

static void name_region(struct synth_thread *thread, uint64_t region, uint64_t kind,
                        const char *name)
{
    synth_put(thread, (struct record){RECORD_NAME, .name = {region, kind, strlen(name)},
                                      .bytes = (const uint8_t *)name});
}

static void start_rank(struct program *program, uint32_t rank)
{
    struct synth_thread *main = &program->threads[0][rank];
    synth_rank(main, &program->nodes[rank / RANKS_A_NODE], (int32_t)rank, (int32_t)program->size);
    synth_name(main, 0, "a");
    synth_name(main, 1, "b");
    synth_name(main, 2, "c");
    name_region(main, REGION_CONSTRUCT, 7 << NAME_KIND_BITS | NAME_OPENMP, "team");
    name_region(main, REGION_BARRIER, NAME_OPENMP, openmp_waits[OPENMP_BARRIER].name);
    name_region(main, REGION_LOCK, NAME_OPENMP, openmp_waits[OPENMP_LOCK].name);

    for (uint32_t thread = 0; thread < program->thread_count; thread++) {
        if (thread)
            synth_thread(&program->threads[thread][rank], main, thread, 3000);
        program->ranks[rank].threads[thread].free_ns = 3000;
    }
}

static void start(struct program *program, const char *directory)
{
    const struct random_run *run = program->run;
    program->size = run->nodes * RANKS_A_NODE;
    program->thread_count = 1 + below(program, THREADS_MAX);
    program->shares_tags = one_in(program, 3);
    program->shares_requests = one_in(program, 4);
    program->has_wildcards = one_in(program, 2);
    program->has_doubts = one_in(program, 3);
    program->has_losses = one_in(program, 4);
    program->reuses_communicator = one_in(program, 3);
    program->takes_turns = one_in(program, 3);
    program->identities[0] = 1;

    for (uint32_t i = 0; i < run->nodes; i++) {
        program->nodes[i] = (struct synth_node){
            .number = i,
            .sockets = 1,
            .channels = 1,
            .offset_ns = i * INT64_C(7000000000),
            .drift = i * 2e-5,
            .real_error_ns = i * (run->wrong_dates ? INT64_C(150000000) : INT64_C(30000)),
            .round_trips = run->round_trips};
        synth_node_open(&program->nodes[i], directory);
        synth_helper(&program->helpers[i], &program->nodes[i], 0);
    }
    for (uint32_t rank = 0; rank < program->size; rank++)
        start_rank(program, rank);
}

static void finish(struct program *program, const char *directory)
{
    const uint64_t end_ns = program->now + RANDOM_RUN_STEP_NS;
    for (uint32_t rank = 0; rank < program->size; rank++) {
        for (uint32_t thread = 1; thread < program->thread_count; thread++) {
            if (one_in(program, 2))
                SYNTH(&program->threads[thread][rank], RECORD_END, end_ns - CALL_NS);
            synth_flush(&program->threads[thread][rank]);
        }
        synth_close(&program->threads[0][rank], end_ns);
    }

    for (size_t i = 0; i < program->run->nodes; i++) {
        synth_close(&program->helpers[i], end_ns);
        synth_profile(&program->nodes[i], directory, &program->threads[0][i * RANKS_A_NODE],
                      RANKS_A_NODE, 3, end_ns);
        synth_node_close(&program->nodes[i], end_ns + CALL_NS);
    }
}

void random_run_write(struct random_run *run, const char *directory)
{
    struct program *program = xcalloc(1, sizeof *program);
    program->run = run;
    program->random = run->seed;
    memset(run->received_ns, 0, sizeof run->received_ns);
    start(program, directory);

    for (; program->step < RANDOM_RUN_STEPS; program->step++) {
        program->now += RANDOM_RUN_STEP_NS;
        if (!program->step || (program->reuses_communicator && one_in(program, 500)))
            meet(program, true);
        else if (one_in(program, 40))
            meet(program, false);
        else
            act(program);

        for (size_t i = 0; i < run->nodes && program->step % 7 == 0; i++)
            sample(program, &program->helpers[i]);
    }

    finish(program, directory);
    free(program);
}
