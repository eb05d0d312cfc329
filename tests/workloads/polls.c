/* A million polls that find nothing, on one rank, and then one that does. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    MPI_Request request;
    int flag, in, out = 1;
    MPI_Init(NULL, NULL);
    MPI_Irecv(&in, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 500000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(0, 2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Ssend(&out, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return !flag;
}
