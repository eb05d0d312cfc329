#include "common/mpi_version.h"

#include <stdio.h>
#include <unistd.h>

#include "common/home.h"
#include "common/job.h"

/* NULL if no MPI can reach the launcher. */
static const char *name_library(void)
{
    switch (job_protocol()) {
    case JOB_PROTOCOL_PMI:
        return "mpich";
    case JOB_PROTOCOL_PMIX:
        return "openmpi";
    default:
        return NULL;
    }
}

/* Returns only on failure. */
static void exec_for_job(const struct job *job, const char *program, char **argv,
                         struct error *error)
{
    if (!job->size_known) {
        error_format(error, "the launcher does not tell the job's size");
        return;
    }

    const char *library = name_library();
    if (!library) {
        error_format(error,
                     "srun was given no --mpi=pmix or --mpi=pmi2, or the launcher has neither");
        return;
    }

    char name[NAME_MAX], path[PATH_MAX];
    snprintf(name, sizeof name, "libexec/uncover/%s-%s", program, library);
    if (home_find(path, name, error))
        return;

    execv(path, argv);
    error_format(error, "cannot run %s: %m", path);
}

bool mpi_version_exec(const char *program, char **argv)
{
    struct job job;
    job_identify(&job, NULL);

    /* What some rank's script or launcher runs is that rank's alone: the others may never come, and
     * the job's MPI connection is not ours to use. */
    if (job.size <= 1 || job_parent_has_same_rank())
        return true;

    struct error error;
    exec_for_job(&job, program, argv, &error);
    if (job.rank == 0)
        fprintf(stderr, "%s: the first rank works alone, because %s\n", program, error.text);
    return job.rank == 0;
}
