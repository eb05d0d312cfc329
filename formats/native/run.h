/* The importer of our own run directories (doc/format.md). It takes six steps, each of which only
 * reads what the earlier ones made: scan_run.h, run_layout.h, survey.h, clocks/align.h, matching.h
 * and decoder.h. With the input's workers, opening and importing are collective. */
#pragma once

#include "formats/native/run_layout.h"
#include "timeline/timeline.h"

struct run;

/* Scans the input's run directories, or if the model `is_one_node`, the one stream file that it has
 * in their place. The model outlives the run. NULL on failure. */
struct run *run_open(const struct timeline_input *input, struct model *model, struct error *error);
void run_close(struct run *run);

/* The path of the trace that another tracer was to leave with the run, or NULL if there was no such
 * tracer. The caller frees it. */
char *run_foreign_path(const struct run *run);

/* Whether any of its nodes has one. */
bool run_has_profile(const struct run *run);

/* Leaves out all but that share of a node's ranks, before the import. The first share has the
 * helpers too, and everything if the node cannot be divided. False if nothing is left. */
bool run_keep_share(struct run *run, uint32_t share, uint32_t share_count);

/* After the import, until the source is closed. */
const struct run_layout *run_layout_of(const struct run *run);

/* Adds the run to the model and gives its events. If the model has a foreign trace, `foreign` is
 * its clock, and *delay_ns becomes its time 0 on the timeline. Else `foreign` is NULL. The source
 * takes over the run. On failure it gives NULL, and closes the run. */
struct source *run_import(struct run *run, const struct timeline_input *input,
                          const struct foreign_clock *foreign, uint64_t *delay_ns,
                          struct error *error);
