/* A Paraver trace's objects: its first line, the .row file that names them, and the communicators.
 */
#pragma once

#include "common/line_reader.h"
#include "formats/paraver/read_text.h"

/* A run of consecutive tasks, or of rows. */
struct prv_range {
    uint32_t first, count;
};

/* Only read_header.c changes it. */
struct prv_header {
    uint64_t unit_ns, duration_ns;
    struct prv_range *applications; /* their tasks */
    struct prv_range *tasks;        /* their rows */
    size_t application_count, task_count, node_count;
    struct map groups; /* the model's, by application and communicator */
};

/* Reads the first line into a zeroed header, and adds the nodes and the rows to an empty model.
 * Clear the header in any case. */
MUST_CHECK int prv_header_read(struct prv_header *header, struct lines *lines, const char *row_path,
                               struct model *model, struct error *error);
void prv_header_clear(struct prv_header *header);

/* Adds the group of a line that begins with 'c', or keeps one that begins with 'i'. False if it is
 * malformed. */
bool prv_header_add_communicator(struct prv_header *header, struct model *model, const char *line);

/* NONE if the trace has not defined it. */
static inline uint32_t prv_header_group(const struct prv_header *header, uint32_t application,
                                        int64_t communicator)
{
    return index_find(&header->groups, prv_pair_key(application, communicator));
}

/* Scans ":cpu:application:task:thread". */
static ALWAYS_INLINE bool prv_header_scan_row(const struct prv_header *header, const char **at,
                                              uint32_t *row)
{
    uint64_t cpu, application, task, thread;
    if (!scan_field(at, &cpu) || !scan_field(at, &application) || !scan_field(at, &task) ||
        !scan_field(at, &thread))
        return false;

    if (application < 1 || application > header->application_count)
        return false;
    const struct prv_range tasks = header->applications[application - 1];
    if (task < 1 || task > tasks.count)
        return false;

    const struct prv_range rows = header->tasks[tasks.first + task - 1];
    *row = rows.first + (uint32_t)(thread - 1);
    return thread >= 1 && thread <= rows.count;
}
