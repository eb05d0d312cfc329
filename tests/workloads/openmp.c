/* Parallel regions of each kind that GCC starts by another function, on 3 threads, with a pause
 * after each in which the workers must be seen idle. */
#include <stdio.h>
#include <unistd.h>

#define KEPT __attribute__((noinline)) static long
#define PRAGMA(text) _Pragma(#text)

static long cells[300];

static long sum_cells(void)
{
    long sum = 0;
    usleep(1000);
    for (int i = 0; i < 300; i++)
        sum += cells[i];
    return sum;
}

#define LOOP(name, ...)                                                                            \
    KEPT name(void)                                                                                \
    {                                                                                              \
        PRAGMA(omp parallel for schedule(__VA_ARGS__))                                             \
        for (int i = 0; i < 300; i++)                                                              \
            cells[i] += i;                                                                         \
        return sum_cells();                                                                        \
    }

// clang-format off
LOOP(dynamic_loop, dynamic, 7)
LOOP(guided_loop, monotonic : guided)
LOOP(runtime_loop, runtime)
// clang-format on

KEPT sections(void)
{
#pragma omp parallel sections
    {
#pragma omp section
        cells[0]++;
#pragma omp section
        cells[1]++;
    }
    return sum_cells();
}

KEPT tasks(void)
{
    long sum = 0;
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 5;
    }
    return sum;
}

/* Lasts 0.1 s on each thread, all of it after a barrier. */
KEPT sleepy(void)
{
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < 300; i++)
            cells[i]++;
        usleep(100000);
    }
    usleep(500000);
    return sum_cells();
}

int main(void)
{
    long sum = dynamic_loop();
    sum += dynamic_loop();
    sum += guided_loop();
    sum += runtime_loop();
    sum += sleepy();
    sum += sections();
    printf("%ld\n", sum + tasks());
    return 0;
}
