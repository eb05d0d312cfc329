/* uncover-helper-ABI BOARD_PATH: a helper that MPI_Comm_spawn started. Its rank is its index.
 *
 * It leaves MPI before it samples, so it never spins and no rank ever waits for it. It always
 * succeeds, because mpirun ends a job when any process fails; the sidecar then goes on. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "collector/sampler.h"

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "%s is started by uncover --helpers ranks\n", argv[0]);
        return 2;
    }
    MPI_Comm parent;
    int index;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &index);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parent);
    MPI_Finalize();
    struct error error;
    /* A short job may be over by now, and its board gone. */
    if (sampler_run(argv[1], (uint32_t)index, &error) && access(argv[1], F_OK) == 0)
        fprintf(stderr, "uncover: helper rank %d: %s\n", index, error.text);
    return 0;
}
