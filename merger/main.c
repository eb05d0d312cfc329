/* uncover-merge needs no MPI. Started as the ranks of a job, it becomes its twin that is linked
 * with the launcher's MPI. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/home.h"
#include "merger/command.h"

/* Inside a Slurm job the ranks of mpirun have Slurm's variables too, so those come last. */
static const struct launcher {
    const char *rank, *size, *twin;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "libexec/uncover/uncover-merge-openmpi"},
    {"PMI_RANK", "PMI_SIZE", "libexec/uncover/uncover-merge-mpich"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", "libexec/uncover/uncover-merge-openmpi"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL}};

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : -1;
}

/* A merge that some rank's script or launcher runs is that rank's alone: the others may never come,
 * and the job's MPI connection is not ours to use. */
static bool parent_has_the_same(const char *variable)
{
    char path[64], *entry = NULL;
    size_t capacity = 0;
    const size_t length = strlen(variable);
    bool same = false;
    snprintf(path, sizeof path, "/proc/%d/environ", getppid());
    FILE *file = fopen(path, "re");
    while (file && !same && getdelim(&entry, &capacity, '\0', file) > 0)
        same = !strncmp(entry, variable, length) && entry[length] == '=' &&
               strtol(entry + length + 1, NULL, 10) == number_in(variable);
    free(entry);
    if (file)
        fclose(file);
    return same;
}

int main(int argc, char **argv)
{
    const struct launcher *launcher = launchers, *end = launchers + COUNT_OF(launchers);
    while (launcher < end && number_in(launcher->rank) < 0)
        launcher++;
    if (launcher < end && number_in(launcher->size) > 1 && !parent_has_the_same(launcher->rank)) {
        char twin[PATH_MAX];
        struct error error = {"srun was given no --mpi=pmix or --mpi=pmi2"};
        if (launcher->twin && home_find(twin, launcher->twin, &error) == 0 && execv(twin, argv))
            error_format(&error, "cannot run %s: %m", twin);
        if (number_in(launcher->rank) > 0)
            return 0;
        fprintf(stderr, "uncover-merge: the first rank merges alone, because %s\n", error.text);
    }
    return merge_command(argc, argv, (struct crew){.size = 1});
}
