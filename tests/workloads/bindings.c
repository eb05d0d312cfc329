/* bindings DIGITS: one round of the same calls for each digit, in C (0), mpif.h (1), use mpi (2) or
 * mpi_f08 (3). The first binding starts MPI and the last ends it. */
#include <mpi.h>
#include <string.h>

typedef void step(void);
step start_1, round_1, finish_1, start_2, round_2, finish_2, start_3, round_3, finish_3;

static void start_0(void)
{
    MPI_Init(NULL, NULL);
}

static void round_0(void)
{
    const int counts[] = {1, 1}, places[] = {0, 1}, sent[] = {1, 1};
    int rank, got[2];
    MPI_Request requests[2];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Irecv(got, 2, MPI_INT, MPI_ANY_SOURCE, 3, comm, &requests[0]);
    MPI_Isend(sent, 2, MPI_INT, 1 - rank, 3, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(sent, 1, MPI_INT, 1 - rank, 4, got, 1, MPI_INT, 1 - rank, 4, comm,
                 MPI_STATUS_IGNORE);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, counts, places, MPI_INT, comm);
    MPI_Allreduce(sent, got, 2, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

static void finish_0(void)
{
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static step *const starts[] = {start_0, start_1, start_2, start_3};
    static step *const rounds[] = {round_0, round_1, round_2, round_3};
    static step *const finishes[] = {finish_0, finish_1, finish_2, finish_3};
    const char *digits = argv[argc - 1];
    starts[digits[0] - '0']();
    for (const char *digit = digits; *digit; digit++)
        rounds[*digit - '0']();
    finishes[digits[strlen(digits) - 1] - '0']();
    return 0;
}
