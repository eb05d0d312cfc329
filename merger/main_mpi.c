/* uncover-merge as the ranks of an MPI job. */
#include "common/workers_mpi.h"
#include "merger/command.h"

int main(int argc, char **argv)
{
    return workers_mpi_run("uncover-merge", merge_command, argc, argv);
}
