/* What the user is told of a merge: its progress on a terminal, and then a few lines. */
#pragma once

#include <stdio.h>

#include "timeline/timeline.h"

struct summary;

/* Watches the timeline's events go by. It ends with the timeline. */
struct summary *summary_watch(struct timeline *timeline, bool progress);

/* Collective, after the last event. Gives each worker the figures of all nodes. */
void summary_finish(struct summary *summary, const struct workers *workers);

/* After that. `written` is the trace's path, or NULL. */
void summary_print(struct summary *summary, const char *written, FILE *out);
