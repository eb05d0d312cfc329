/* Chooses the number of threads that read an input, before any of them has opened it. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/space.h"
#include "formats/native/scan_run.h"
#include "formats/open.h"

/* All threads share one disk, and wait for each other in every slice. */
enum { THREADS_MAX = 16 };

/* A worker's buffers, and the address space that it takes for each node of the run. */
enum { WORKER_BYTES = 32 << 20, NODE_BYTES = 512 << 10 };

/* A node has a stream and a profile, and a worker some temporary files. */
enum { NODE_FILES = 2, WORKER_FILES = 12, PROGRAM_FILES = 32 };

static bool has_extrae_trace(const char *run)
{
    char *path = xprintf("%s/extrae", run);
    const bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Raises the limit as far as it may, and gives it. */
static uint64_t allow_open_files(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);

    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

/* The nodes' files stay open as long as they take no more than half of the limit. */
static uint64_t files_needed(uint64_t threads, uint64_t nodes, uint64_t limit)
{
    return PROGRAM_FILES + threads * WORKER_FILES + MIN(nodes * NODE_FILES, limit / 2);
}

uint32_t timeline_count_threads(const struct timeline_input *input, uint32_t wanted)
{
    /* Each worker would read all of a foreign trace. */
    bool has_trace = input->foreign != NULL;
    uint64_t nodes = 0;
    for (size_t i = 0; i < input->run_count; i++) {
        nodes += scan_run_count_files(input->runs[i]);
        has_trace |= has_extrae_trace(input->runs[i]);
    }
    if (has_trace || nodes <= 1)
        return 1;

    uint64_t threads = wanted ? wanted : workers_count_cpus();
    threads = MIN(threads, MIN(nodes, THREADS_MAX));

    /* Half is left for what does not depend on the number of workers. */
    const uint64_t in_memory = space_in_memory() / 2 / (WORKER_BYTES + nodes * NODE_BYTES);
    threads = MIN(threads, in_memory);

    const uint64_t files = allow_open_files();
    while (threads > 1 && files_needed(threads, nodes, files) > files)
        threads--;
    return (uint32_t)MAX(threads, 1);
}

uint32_t timeline_peek_ranks(const struct timeline_input *input)
{
    return input->run_count ? scan_run_peek_job_size(input->runs[0]) : 0;
}
