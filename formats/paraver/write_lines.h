/* Events as the lines of a .prv file. This is most of a merge's work, so it avoids printf. */
#pragma once

#include "common/parcel.h"
#include "timeline/event.h"

struct prv_lines;

struct prv_lines *prv_lines_create(const struct model *model);
void prv_lines_destroy(struct prv_lines *lines);

/* Adds whole lines to `text`. Successive events of one row and instant share a line. Safe from many
 * threads at once. */
void prv_lines_put(const struct prv_lines *lines, const struct event *events, size_t count,
                   struct parcel *text);

/* Each row has a CPU of its own, and each node at least one. Gives the count of each node's, for
 * the caller to free. */
uint32_t *prv_cpu_counts(const struct model *model);
