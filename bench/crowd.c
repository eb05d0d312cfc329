/* crowd NAME SIZE
 * A program that is large in one respect, and whose work grows in proportion to SIZE. Without
 * arguments it lists the names. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <uncover.h>
#include <unistd.h>

enum { CALLS = 200, PAGE_BYTES = 4096, STACK_BYTES = 256 << 10 };

static pthread_barrier_t all_alive;

static void call(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        uncover_begin(name);
        uncover_end(name);
    }
}

static void *work(void *waits)
{
    call("work", 1);
    if (waits) {
        pthread_barrier_wait(&all_alive);
        sleep(1); /* so that the daemon looks at them, however few they are */
    }
    call("work", CALLS);
    return NULL;
}

static pthread_t start_thread(void *waits)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);

    pthread_t thread;
    if (pthread_create(&thread, &small, work, waits))
        errx(1, "cannot start a thread");
    return thread;
}

static void run_threads(long count)
{
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_barrier_init(&all_alive, NULL, (unsigned)count);

    for (long i = 0; i < count; i++)
        threads[i] = start_thread(&all_alive);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_ended_threads(long count)
{
    for (long i = 0; i < count; i++)
        pthread_join(start_thread(NULL), NULL);
}

static void run_ended_processes(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            call("work", CALLS);
            exit(0);
        }
        wait(NULL);
    }
}

static void call_names(long count)
{
    for (long i = 0; i < count * 10; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %ld", i);
        call(name, CALLS / 10);
    }
}

/* The profiler keeps track of all mappings of code. */
static void map_code(long count)
{
    const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    for (long i = 0; i < count * 10; i++) {
        if (mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            err(1, "cannot map code");
        call("work", CALLS / 10);
    }
    close(fd);
}

static const struct {
    const char *name;
    void (*run)(long count);
} dimensions[] = {{"threads", run_threads},
                  {"ended-threads", run_ended_threads},
                  {"ended-processes", run_ended_processes},
                  {"names", call_names},
                  {"mappings", map_code}};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof dimensions / sizeof *dimensions; i++) {
        if (argc == 1)
            puts(dimensions[i].name);

        if (argc == 3 && !strcmp(argv[1], dimensions[i].name)) {
            dimensions[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }

    if (argc != 1)
        errx(2, "usage: crowd NAME SIZE");
    return 0;
}
