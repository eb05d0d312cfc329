/* The Paraver writer. Its parts stage their files (merger/stage.h), and the caller commits them. */
#pragma once

#include <stdio.h>

#include "merger/crew.h"
#include "merger/timeline.h"

/* Writes NAME.prv or NAME.prv.gz, NAME.pcf, NAME.row, and views/ beside them. On all of the crew's
 * ranks together. */
MUST_CHECK int prv_write(struct timeline *timeline, const char *path, const struct crew *crew,
                         struct error *error);

/* The .pcf file of a `struct model`. */
void pcf_print(FILE *out, const void *model);

MUST_CHECK int views_write(const struct model *model, const char *folder, struct error *error);
