/* Appends each signal that it gets to the file signals.RANK, and ends on SIGRTMAX. The file
 * ready.RANK has its pid and its parent's. Real-time signals queue, so a duplicate cannot hide. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *create(const char *name)
{
    const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    const char *rank = NULL;
    for (int i = 0; i < 3 && !rank; i++)
        rank = getenv(variables[i]);
    char path[64];
    snprintf(path, sizeof path, "%s.%s", name, rank ? rank : "0");
    FILE *file = fopen(path, "w");
    if (!file)
        exit(1);
    setvbuf(file, NULL, _IOLBF, 0);
    return file;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    FILE *log = create("signals"), *ready = create("ready");
    fprintf(ready, "%d %d\n", getpid(), getppid());
    fclose(ready);
    for (int signal; (signal = sigwaitinfo(&all, NULL)) != SIGRTMAX;)
        if (signal > 0)
            fprintf(log, "%d\n", signal);
    fclose(log);
    return 0;
}
