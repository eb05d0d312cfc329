/* Scans a node's stream file: keeps its facts, and indexes each thread's good chunks. It reads no
 * records. scan_run.h does this for a whole run. */
#pragma once

#include "formats/native/scanned.h"

/* Adds the file's node, unless it cannot be used. Tells the model what is damaged, missing or
 * reduced. */
MUST_CHECK int scan_read_file(struct scan *scan, const char *path,
                              const struct timeline_input *input, struct model *model,
                              struct error *error);

/* The same by the file's index, for the input's window plan. False if that cannot be used. The scan
 * and the model are then to be thrown away. */
bool scan_read_index(struct scan *scan, const char *path, const struct timeline_input *input,
                     struct model *model);

/* The size of the largest MPI job that the start of the file shows, or 0. */
uint32_t scan_peek_job_size(const char *path);

/* Takes the chunks that were appended to the files of a worker that is alone. False if they have a
 * new process or thread, or cannot be read. The scan can then only be destroyed. */
bool scan_extend(struct scan *scan, struct model *model);

/* The counts are those from before it was added. */
void scan_drop_last_node(struct scan *scan, size_t process_count, size_t stream_count);

/* Keeps the chunk index. */
void scan_clear_nodes(struct scan *scan);
void scan_destroy(struct scan *scan);
