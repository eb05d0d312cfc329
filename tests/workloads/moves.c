/* Marks one region on each CPU of its mask, in order. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <uncover.h>
#include <unistd.h>

int main(void)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (!CPU_ISSET(cpu, &allowed) || sched_setaffinity(0, sizeof one, &one))
            continue;
        usleep(1000);
        uncover_begin("here");
        uncover_end("here");
        printf("%zu\n", cpu);
    }
    return 0;
}
