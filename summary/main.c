/* uncover-reduce STREAM...: writes each node's summary and index beside its stream file. The node
 * daemon runs it as a job ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/scratch.h"
#include "common/space.h"
#include "common/text.h"
#include "common/workers.h"
#include "formats/native/companion.h"
#include "formats/native/index/index_write.h"
#include "summary/node_summary.h"

/* Each thread looks through the node's files for its share, so more gain little. */
enum { THREADS_MAX = 32 };

/* What a thread is given. Its stack counts in full, and jobs often raise `ulimit -s` to gigabytes.
 */
enum { THREAD_BYTES = 32 << 20, STACK_BYTES = 8 << 20 };

enum { EXIT_USAGE = 2 };

/* Keeps to half of the memory that the job has left. Gives the threads that fit into it. */
static uint32_t limit_memory(void)
{
    const uint64_t bytes = space_in_memory() / 2;
    space_limit_own_growth(bytes);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);

    const uint32_t wanted = MIN(workers_count_cpus(), THREADS_MAX);
    return (uint32_t)MAX(MIN(bytes / THREAD_BYTES, wanted), 1);
}

static int reduce(const char *path, uint32_t threads, struct error *error)
{
    if (!text_ends_with(path, STREAM_SUFFIX))
        return error_set(error, "%s is not a stream file", path);

    if (node_summary_save(path, threads, error))
        return -1;
    return index_write(path, threads, 0, error);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("Usage: uncover-reduce RUN_DIR/raw/NODE.stream...\n", stderr);
        return EXIT_USAGE;
    }

    const uint32_t threads = limit_memory();
    int status = EXIT_SUCCESS;
    scratch_keep_out_of_memory(argv[1]);
    for (int i = 1; i < argc; i++) {
        struct error error;
        if (reduce(argv[i], threads, &error)) {
            fprintf(stderr, "uncover-reduce: %s\n", error.text);
            status = EXIT_FAILURE;
        }
    }
    return status;
}
