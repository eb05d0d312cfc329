/* uncover-reduce STREAM...: writes each node's summary and index beside its stream file. The node
 * daemon runs it as a job ends. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/scratch.h"
#include "common/text.h"
#include "common/workers.h"
#include "formats/native/companion.h"
#include "formats/native/index/index_write.h"
#include "summary/node_summary.h"

/* Each thread looks through the node's files for its share, so more gain little. */
enum { THREADS_MAX = 32 };

enum { EXIT_USAGE = 2 };

static int reduce(const char *path, struct error *error)
{
    const uint32_t threads = MIN(workers_count_cpus(), THREADS_MAX);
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

    int status = EXIT_SUCCESS;
    scratch_keep_out_of_memory(argv[1]);
    for (int i = 1; i < argc; i++) {
        struct error error;
        if (reduce(argv[i], &error)) {
            fprintf(stderr, "uncover-reduce: %s\n", error.text);
            status = EXIT_FAILURE;
        }
    }
    return status;
}
