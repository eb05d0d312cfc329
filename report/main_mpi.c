/* uncover-report as the ranks of an MPI job. */
#include "common/workers_mpi.h"
#include "report/command.h"

int main(int argc, char **argv)
{
    return workers_mpi_run("uncover-report", report_command, argc, argv);
}
