/* Output is written under temporary names and takes its real ones only when all of it is whole, so
 * a merge that fails or is interrupted leaves an earlier trace as it was. One thread only. */
#pragma once

#include <stdio.h>

#include "common/error.h"

/* Creates an empty file that will become `path`, and gives its name, or NULL. */
const char *stage_file(const char *path, struct error *error);

/* The same, with content: `print` writes it. */
MUST_CHECK int stage_text(const char *path, void (*print)(FILE *out, const void *context),
                          const void *context, struct error *error);

/* Renames them all, the first one staged last. */
MUST_CHECK int stage_commit(struct error *error);

/* Removes those that are left. This also happens at exit, and on SIGINT, SIGTERM and SIGHUP. */
void stage_discard(void);
