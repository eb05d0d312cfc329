/* The trace formats. To add one, give it a folder with an importer, a writer or both, and a line in
 * format.c. A run directory (native/) is no trace file, and formats/open.c opens it directly. */
#pragma once

#include "common/workers.h"
#include "timeline/timeline.h"

struct format {
    const char *name; /* for --format */
    const char *ending;
    const char *compressed_ending; /* or NULL */
    const char *companion_ending;  /* of a file beside it that both forms have, or NULL */
    bool takes_any_ending;         /* its readers do not look for other files by the ending */
    size_t rows_max;               /* that a trace can have, or 0 */

    importer *read; /* or NULL */

    /* It has one of these. The first is for one worker, and the second is collective. Both write
     * under temporary names (common/atomic_output.h). */
    int (*write)(struct timeline *timeline, const char *path, struct error *error);
    int (*write_shared)(struct timeline *timeline, const char *path, const struct workers *workers,
                        struct error *error);
};

/* Paraver's. */
const struct format *format_default(void);

/* These give NULL if there is none. The name may have any case. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);

/* "prv, otf2 or perfetto", with that word before the last. The caller frees it. */
char *format_list_names(const char *conjunction);

/* The importer of the format that the path's ending names. */
importer format_read;

/* Collective; a format without `write_shared` takes only one worker. The trace takes its real names
 * only if all of it is whole. */
MUST_CHECK int format_write(const struct format *format, struct timeline *timeline,
                            const char *path, const struct workers *workers, struct error *error);

/* The name, with the format's ending if it needs one. The caller frees it. */
char *format_complete_name(const struct format *format, const char *name);

/* Whether writing a trace to one path would replace files of the trace at the other. */
bool format_paths_collide(const char *a, const char *b);
