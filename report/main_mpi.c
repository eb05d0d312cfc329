/* uncover-report as the ranks of an MPI job. */
#include "common/workers_mpi.h"
#include "report/command.h"

int main(int argc, char **argv)
{
    const struct workers workers = workers_mpi_start(&argc, &argv);
    const int status = report_command(argc, argv, &workers);

    workers_mpi_finish();
    return status;
}
