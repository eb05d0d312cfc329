/* Starts and ends as Extrae does, and prints each event that it is given, with where it then was.
 */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static const char *phase = "inside";

int Extrae_is_initialized(void)
{
    return 1;
}

void Extrae_event(unsigned type, unsigned long long value)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double age = (double)now.tv_sec + (double)now.tv_nsec / 1e9 - (double)value / 1e9;
    printf("%s %u %s\n", phase, type, age > -1e-6 && age < 10 ? "now" : "wrong");
}

void Extrae_init(void)
{
}

void Extrae_fini(void)
{
}

__attribute__((constructor)) static void start(void)
{
    Extrae_init();
    phase = "started";
}

int MPI_Init(int *argc, char ***argv)
{
    phase = "inside";
    Extrae_init();
    const int result = PMPI_Init(argc, argv);
    phase = "in-mpi";
    return result;
}

int MPI_Finalize(void)
{
    phase = "inside";
    Extrae_fini();
    const int result = PMPI_Finalize();
    phase = "after-mpi";
    return result;
}

__attribute__((destructor)) static void end(void)
{
    phase = "inside";
    Extrae_fini();
}
