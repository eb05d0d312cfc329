/* Spawns one more of itself, and exchanges messages with it and with itself. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    MPI_Comm other, both;
    int one = 1, got = 0, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    const int is_child = other != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Sendrecv(&one, 1, MPI_INT, 0, 1, &got, 1, MPI_INT, MPI_ANY_SOURCE, 1, other,
                 MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(other, is_child, &both);
    MPI_Sendrecv(&one, 1, MPI_INT, is_child, 2, &got, 1, MPI_INT, is_child, 2, both,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, both);
    if (!is_child)
        printf("%d\n", sum);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
