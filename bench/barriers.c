/* Prints the nanoseconds that an OpenMP barrier of two threads takes. Rounds are short, so that
 * some are not disturbed. */
#include <omp.h>
#include <stdio.h>

enum { ROUNDS = 500, BARRIERS = 1000 };

int main(void)
{
    double least = 1e9;

    for (int round = 0; round < ROUNDS; round++) {
        const double start = omp_get_wtime();
#pragma omp parallel num_threads(2)
        for (int i = 0; i < BARRIERS; i++) {
#pragma omp barrier
        }

        const double ns = (omp_get_wtime() - start) * 1e9 / BARRIERS;
        least = ns < least ? ns : least;
    }

    printf("%.1f\n", least);
    return 0;
}
