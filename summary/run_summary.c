#include "summary/run_summary.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/text.h"
#include "common/workers.h"
#include "formats/native/companion.h"
#include "summary/node_summary.h"

/* So many nodes' summaries are in memory at a time. */
enum { BATCH_NODES = 64 };

struct batch_node {
    char *path;
    struct parcel summary;
    struct error error; /* empty if it has a summary */
};

struct batch {
    struct batch_node nodes[BATCH_NODES];
    size_t count;
    _Atomic size_t next;
    uint32_t threads, threads_a_node;
    struct summary_join *join;
    struct error last_failure;
};

static int get_summaries(const struct workers *workers, void *context)
{
    (void)workers;
    struct batch *const batch = context;

    for (size_t i = batch->next++; i < batch->count; i = batch->next++) {
        struct batch_node *const node = &batch->nodes[i];
        if (!node_summary_load(node->path, &node->summary) &&
            node_summary_make(node->path, batch->threads_a_node, &node->summary, &node->error) == 0)
            node->error.text[0] = '\0';
    }
    return 0;
}

/* Joins the batch's nodes, and empties it. */
static int join_batch(struct batch *batch, struct error *error)
{
    const uint32_t threads = (uint32_t)MIN(batch->threads, batch->count);
    batch->threads_a_node = batch->threads / threads;
    batch->next = 0;
    int result = workers_run_threads(threads, get_summaries, batch);

    for (struct batch_node *node = batch->nodes; node < batch->nodes + batch->count; node++) {
        if (node->error.text[0]) {
            summary_join_leave_out(batch->join, node->error.text);
            batch->last_failure = node->error;
        } else if (result == 0) {
            result = summary_join_add(batch->join, node->path, &node->summary, error);
        }

        free(node->path);
        parcel_clear(&node->summary);
    }

    batch->count = 0;
    return result;
}

static int is_stream_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, STREAM_SUFFIX);
}

static int join_directory(struct batch *batch, const char *directory, struct error *error)
{
    struct dirent **entries = NULL;
    char *const raw = xprintf("%s/raw", directory);
    const int count = scandir(raw, &entries, is_stream_file, versionsort);
    int result = 0;
    if (count < 0)
        result = error_set(error, "%s is not a run directory: %s: %m", directory, raw);

    for (int i = 0; i < count; i++) {
        if (result == 0)
            batch->nodes[batch->count++] =
                (struct batch_node){.path = xprintf("%s/%s", raw, entries[i]->d_name)};
        if (result == 0 && (batch->count == BATCH_NODES || i + 1 == count))
            result = join_batch(batch, error);
        free(entries[i]);
    }

    free(entries);
    free(raw);
    return result;
}

struct tables *run_summary_tables(char *const *directories, size_t count, uint32_t threads,
                                  struct error *error)
{
    struct batch *const batch = xcalloc(1, sizeof *batch);
    batch->threads = threads;
    batch->join = summary_join_create();
    error_format(&batch->last_failure, "%s holds no data: there is no raw/*.stream file",
                 directories[0]);

    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = join_directory(batch, directories[i], error);

    struct tables *const tables = result == 0 ? summary_join_finish(batch->join) : NULL;
    if (result == 0 && !tables)
        *error = batch->last_failure;

    summary_join_destroy(batch->join);
    free(batch);
    return tables;
}
