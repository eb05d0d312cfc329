/* A STREAM-like MPI program: copy, scale, add and triad on three arrays a rank, as named regions.
 *
 *     mpicc -O2 stream.c $(pkg-config --cflags --libs uncover) -o stream
 *     mpirun -np 2 uncover -o run ./stream [MIB_AN_ARRAY [ROUNDS]]
 *
 * It prints the bytes that its loops name. The memory controllers see more, since a store first
 * reads its cache line, or fewer, where the arrays fit in a cache. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <uncover.h>

/* out = x * first + y * second, or without `second` only the first term. */
static void kernel(const char *name, size_t count, double *restrict out, double x,
                   const double *restrict first, double y, const double *restrict second)
{
    uncover_begin(name);
    if (second)
        for (size_t i = 0; i < count; i++)
            out[i] = x * first[i] + y * second[i];
    else
        for (size_t i = 0; i < count; i++)
            out[i] = x * first[i];
    uncover_end(name);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const size_t count = (argc > 1 ? strtoul(argv[1], NULL, 10) : 128) << 17;
    const long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 10;
    double *a = count ? calloc(count, 3 * sizeof *a) : NULL;
    if (!a) {
        fprintf(stderr, "stream: cannot allocate three arrays of %zu MiB\n", count >> 17);
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    double *b = a + count, *c = b + count, least = 0;
    for (size_t i = 0; i < count; i++)
        a[i] = b[i] = c[i] = 1;

    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (long round = 0; round < rounds; round++) {
        kernel("copy", count, c, 1, a, 0, NULL);
        kernel("scale", count, b, 3, c, 0, NULL);
        kernel("add", count, c, 1, a, 1, b);
        kernel("triad", count, a, 1, b, -0.5, c); /* 3 - 4 / 2: back to 1 */
        MPI_Sendrecv_replace(a, 1024, MPI_DOUBLE, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(&a[count - 1], &least, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    const double seconds = MPI_Wtime() - start;
    const double bytes = 10.0 * sizeof *a * (double)count * (double)rounds * size;
    if (rank == 0)
        printf("stream: %d ranks, %.1f GB in %.2f s by its own count, result %s\n", size,
               bytes / 1e9, seconds, least == 1 ? "right" : "WRONG");
    free(a);
    MPI_Finalize();
    return least != 1;
}
