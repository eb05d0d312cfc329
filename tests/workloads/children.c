/* An MPI program whose children would all have something to record: children COMMAND. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <uncover.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int status;
    MPI_Init(NULL, NULL);
    uncover_begin("parent");
    if (fork() == 0) {
        for (int i = 0; i < 10000; i++) {
            uncover_begin("child");
            uncover_end("child");
        }
        _exit(uncover_end("parent"));
    }
    if (wait(&status) < 0 || status || system(argv[argc - 1])) /* NOLINT(cert-env33-c) */
        return 1;
    FILE *pipe = popen(argv[argc - 1], "r"); /* NOLINT(cert-env33-c) */
    while (pipe && fgetc(pipe) != EOF)
        continue;
    if (!pipe || pclose(pipe) || uncover_end("parent"))
        return 1;
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
