/* ending abort|SIGNAL: after 100 barriers rank 1 ends that way, while rank 0 waits for it. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const int number = (int)strtol(argv[argc - 1], NULL, 10);
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(100000);
    if (!number)
        MPI_Abort(MPI_COMM_WORLD, 3);
    signal(number, SIG_DFL);
    return raise(number);
}
