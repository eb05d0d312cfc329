#include "common/mpi_version.h"
#include "merger/command.h"

int main(int argc, char **argv)
{
    if (!mpi_version_exec("uncover-merge", argv))
        return 0;
    return merge_command(argc, argv, &workers_alone);
}
