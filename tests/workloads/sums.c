/* Starts with traffic that would swallow any message of a tracer's, and prints what it computed.
 * With an argument, the others can end only once rank 0 is inside MPI_Finalize. */
#include <mpi.h>
#include <stdio.h>

static int release(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    return MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size, got, sum, key;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int own = 100 + rank;
    MPI_Sendrecv(&own, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks, sum %d\n", size, sum);
    if (argc > 1 && rank == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    } else if (argc > 1) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
