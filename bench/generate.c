/* generate DIR NODES RANKS_A_NODE STEPS [unaligned | misdated | functions=N]
 * Writes the run directory of a stencil code. In each step of 200 us every rank computes for an
 * uneven time and exchanges halos with its two neighbours (5 calls, 2 messages); every tenth step
 * ends in an MPI_Allreduce. One message is sent at the start and received at the very end. Each
 * node has its own clock, and two sockets of six channels, sampled every 10 ms. The run holds
 * round trips between the clocks, as those of release 1.0 do, unless it is "unaligned", or
 * "misdated", where each node's date is a second later than the one before. With "functions" it has
 * a profile of so many, as synth_profile.h describes. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/map.h"
#include "common/text.h"
#include "tests/tools/synth_profile.h"

enum {
    SOCKETS = 2,
    CHANNELS = 6,
    STEP_NS = 200000,
    STEPS_A_SAMPLE = 50,
    STEPS_A_FLUSH = 2500,
    LATE_TAG = 99
};

static void put_step(struct synth_thread *rank, uint64_t step)
{
    const uint64_t size = (uint64_t)rank->size, self = (uint64_t)rank->rank;
    const uint64_t peers[] = {(self + 1) % size, (self + size - 1) % size};
    const uint64_t start = (step + 1) * STEP_NS, luck = hash_mix(step, self);
    uint64_t now = start + 100000 + luck % 40000;
    SYNTH(rank, RECORD_ENTER, start, 0);
    SYNTH(rank, RECORD_LEAVE, now, 0);
    for (uint64_t side = 0; side < 2; side++, now += 900) {
        SYNTH(rank, RECORD_CALL, now + 30, now + 200 + luck % 100, CALL_Irecv);
        SYNTH(rank, RECORD_POST, side, peers[side] + 1, side + 1, 0);
        SYNTH(rank, RECORD_CALL, now + 330, now + 700 + luck % 200, CALL_Isend);
        SYNTH(rank, RECORD_SEND, peers[side], 1 - side, 0, 32768);
    }
    SYNTH(rank, RECORD_CALL, now + 30, start + 160000 + luck % 5000, CALL_Waitall);
    SYNTH(rank, RECORD_DONE, 0);
    SYNTH(rank, RECORD_DONE, 1);
    if (step % 10 == 9) {
        SYNTH(rank, RECORD_CALL, start + 170000 + luck % 9000, start + 190000, CALL_Allreduce);
        SYNTH(rank, RECORD_COLLECTIVE, 0, 0, 8, 8);
    }
}

static void put_sample(struct synth_thread *helper, uint64_t step)
{
    struct reading readings[2 * CHANNELS];
    for (uint64_t i = 0; i < COUNT_OF(readings); i++)
        readings[i] = (struct reading){.count = (i % 2 ? 400000 : 900000) * (1 + step / 1000 % 2) +
                                                hash_mix(step, i) % 90000};
    synth_sample(helper, (step + 2) * STEP_NS, readings);
}

static void put_node(const char *directory, uint32_t number, int32_t ranks, int32_t size,
                     uint64_t steps, const char *option, uint32_t functions)
{
    const bool is_misdated = !strcmp(option, "misdated");
    const bool round_trips = !is_misdated && strcmp(option, "unaligned") != 0;
    struct synth_node node = {number,
                              SOCKETS,
                              CHANNELS,
                              number * 7000000000LL,
                              (number % 7) * 1e-5,
                              .real_error_ns = is_misdated ? number * 1000000000LL : 0,
                              .round_trips = round_trips};
    struct synth_thread *threads = xcalloc((size_t)ranks + SOCKETS, sizeof *threads),
                        *helpers = threads + ranks;
    const uint64_t end = (steps + 2) * STEP_NS;
    synth_node_open(&node, directory);
    for (int32_t i = 0; i < SOCKETS; i++)
        synth_helper(&helpers[i], &node, i);
    for (int32_t i = 0; i < ranks; i++) {
        synth_rank(&threads[i], &node, (int32_t)number * ranks + i, size);
        synth_name(&threads[i], 0, "stencil");
        SYNTH(&threads[i], RECORD_CALL, 5000, 6000, CALL_Send);
        SYNTH(&threads[i], RECORD_SEND, (uint64_t)((threads[i].rank + 1) % size), LATE_TAG, 0, 4);
    }
    for (uint64_t step = 0; step < steps; step++)
        for (struct synth_thread *thread = threads; thread < helpers + SOCKETS; thread++) {
            if (thread < helpers)
                put_step(thread, step);
            else if ((step + 1) % STEPS_A_SAMPLE == 0 || step + 1 == steps)
                put_sample(thread, step);
            if ((step + 1) % STEPS_A_FLUSH == 0)
                synth_flush(thread);
        }
    for (struct synth_thread *thread = threads; thread < helpers + SOCKETS; thread++) {
        if (thread < helpers) {
            SYNTH(thread, RECORD_CALL, end - 9000, end - 8000, CALL_Recv);
            SYNTH(thread, RECORD_RECEIVE, (uint64_t)((thread->rank + size - 1) % size), LATE_TAG,
                  0);
            SYNTH(thread, RECORD_CALL, end - 7000, end - 1000, CALL_Finalize);
        }
        synth_close(thread, end);
    }
    if (functions)
        synth_profile(&node, directory, threads, (size_t)ranks, functions, end);
    synth_node_close(&node, end + 1000000);
    free(threads);
}

int main(int argc, char **argv)
{
    const int32_t nodes = argc >= 5 ? (int32_t)strtol(argv[2], NULL, 10) : 0;
    const int32_t ranks = argc >= 5 ? (int32_t)strtol(argv[3], NULL, 10) : 0;
    if (nodes < 1 || ranks < 1)
        errx(2,
             "usage: generate DIR NODES RANKS_A_NODE STEPS [unaligned | misdated | functions=N]");

    const char *option = argc > 5 ? argv[5] : "";
    uint32_t functions = 0;
    if (text_starts_with(option, "functions="))
        functions = (uint32_t)strtoul(option + strlen("functions="), NULL, 10);

    for (int32_t i = 0; i < nodes; i++)
        put_node(argv[1], (uint32_t)i, ranks, nodes * ranks, strtoull(argv[4], NULL, 10), option,
                 functions);
    return 0;
}
