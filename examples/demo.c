/* An MPI program with two planted faults, which scripts/demo lets uncover find. It needs no change
 * for that.
 *
 *     mpicc -O3 -g demo.c -o demo -lm
 *     mpirun -np 2 uncover -o run ./demo [STEPS]
 *
 * `advect` streams through an array that no cache holds. `react` only computes, and the last rank
 * has four times as many cells that react. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 64 << 20, REACTING_CELLS = 20000, ITERATIONS = 100, STEPS = 40 };

__attribute__((noinline)) static void advect(double *field)
{
    for (size_t i = 0; i < CELLS; i++)
        field[i] = 0.5 * field[i] + 1;
}

__attribute__((noinline)) static void react(double *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            cells[i] = sqrt(cells[i] + 2);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long steps = argc > 1 ? strtol(argv[1], NULL, 10) : STEPS;

    double *const field = malloc(sizeof *field * CELLS);
    if (!field) {
        fputs("demo: cannot allocate its array\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (size_t i = 0; i < CELLS; i++)
        field[i] = 1;

    for (long step = 0; step < steps; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        advect(field);
        react(field, rank == size - 1 ? 4 * REACTING_CELLS : REACTING_CELLS);
    }

    /* Without memory counters, uncover-report --bytes takes this count. */
    const size_t bytes = sizeof *field * CELLS * (size_t)steps * (size_t)size;
    if (rank == 0)
        printf("demo: advect read and wrote %zu bytes\n", bytes);

    free(field);
    return MPI_Finalize();
}
