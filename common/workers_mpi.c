#include "common/workers_mpi.h"

#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/map.h"

enum { EXIT_USAGE = 2 };

/* MPI counts in ints. */
enum { PIECE_BYTES = 1 << 30 };

/* MPI_Wait would spin, and so hold up the ranks that share this one's CPU. */
static void await(MPI_Request *request)
{
    int done;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);

    while (!done) {
        sched_yield();
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that a test ends a request
static void gather(const struct workers *workers, uint64_t mine, uint64_t *all)
{
    (void)workers;
    MPI_Request request;
    MPI_Iallgather(&mine, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, MPI_COMM_WORLD, &request);
    await(&request);
}

/* Gives the length of what each rank sends to this one. The caller frees them. */
static uint64_t *exchange_lengths(const struct workers *workers, const struct parcel *outgoing)
{
    uint64_t *sent = xcalloc(workers->size, sizeof *sent);
    uint64_t *received = xcalloc(workers->size, sizeof *received);
    for (uint32_t rank = 0; rank < workers->size; rank++)
        sent[rank] = outgoing[rank].length;

    MPI_Request request;
    MPI_Ialltoall(sent, 1, MPI_UINT64_T, received, 1, MPI_UINT64_T, MPI_COMM_WORLD, &request);
    await(&request);

    free(sent);
    return received;
}

static void exchange(const struct workers *workers, const struct parcel *outgoing,
                     struct parcel *incoming)
{
    uint64_t *lengths = exchange_lengths(workers, outgoing);
    MPI_Request *requests = NULL;
    size_t request_count = 0;

    for (uint32_t rank = 0; rank < workers->size; rank++) {
        uint8_t *bytes = parcel_extend(&incoming[rank], lengths[rank]);
        for (size_t at = 0; at < lengths[rank]; at += PIECE_BYTES)
            MPI_Irecv(bytes + at, (int)MIN(lengths[rank] - at, PIECE_BYTES), MPI_BYTE, (int)rank, 0,
                      MPI_COMM_WORLD, APPEND(requests, request_count));
    }

    for (uint32_t rank = 0; rank < workers->size; rank++) {
        const struct parcel *parcel = &outgoing[rank];
        for (size_t at = 0; at < parcel->length; at += PIECE_BYTES)
            MPI_Isend(parcel->bytes + at, (int)MIN(parcel->length - at, PIECE_BYTES), MPI_BYTE,
                      (int)rank, 0, MPI_COMM_WORLD, APPEND(requests, request_count));
    }

    for (size_t i = 0; i < request_count; i++)
        await(&requests[i]);
    free(requests);
    free(lengths);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

/* Libraries that MPI loads, such as an OpenCL driver, take over the signals that end a job. Then
 * no temporary file would be removed. */
static void init_and_keep_signals(int *argc, char ***argv)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR2, SIGXCPU};
    struct sigaction actions[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], NULL, &actions[i]);

    int provided;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &actions[i], NULL);
}

static struct workers start(int *argc, char ***argv)
{
    init_and_keep_signals(argc, argv);

    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    return (struct workers){.rank = (uint32_t)rank,
                            .size = (uint32_t)size,
                            .are_ranks = true,
                            .threads = 1,
                            .gather = gather,
                            .exchange = exchange};
}

/* Collective. Ranks with other arguments would call other collectives, and wait for ever. */
static bool have_same_arguments(const struct workers *workers, int argc, char **argv)
{
    uint64_t hash = 0;
    for (int i = 1; i < argc; i++)
        hash = hash_mix(hash_text(hash, argv[i]), (uint64_t)i);
    return workers_are_equal(workers, hash);
}

int workers_mpi_run(const char *program, mpi_command *command, int argc, char **argv)
{
    const struct workers workers = start(&argc, &argv);

    int status = EXIT_USAGE;
    if (have_same_arguments(&workers, argc, argv))
        status = command(argc, argv, &workers);
    else if (workers.rank == 0)
        fprintf(stderr, "%s: all ranks must be given the same arguments\n", program);

    MPI_Finalize();
    return status;
}
