#include "common/mpi_version.h"
#include "report/command.h"

int main(int argc, char **argv)
{
    if (!mpi_version_exec("uncover-report", argv))
        return 0;
    return report_command(argc, argv, &workers_alone);
}
