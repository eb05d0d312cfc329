/* Runs the passes of passes.def over a timeline's events. doc/report.md has their methods. */
#pragma once

#include "analysis/pass.h"
#include "timeline/timeline.h"

/* The model must outlive the analysis, and must not change. Only a region that has had no event
 * may still get its name and kind, for live results. */
struct analysis *analysis_create(const struct model *model, const struct pass_options *options);
void analysis_destroy(struct analysis *analysis);

/* For a worker that is alone. Takes the next events, in time order. Each message must have its
 * EVENT_RECEIVE. */
void analysis_take(struct analysis *analysis, const struct event *events, size_t count);

/* After the last event, once: the passes get the spans and rates that were still open. */
void analysis_finish(struct analysis *analysis);

/* Collective. Takes all events of the timeline, ends its reading, finishes, and joins all workers'
 * states on the first. It fails on all workers if it does on one, as workers_agree. */
MUST_CHECK int analysis_run(struct analysis *analysis, struct timeline *timeline,
                            struct error *error);

/* The figures so far, for tables_destroy. It changes nothing, so more events may follow. Of
 * several workers only the first has them. */
struct tables *analysis_tables(const struct analysis *analysis);

/* NULL if the pass has none, or does not run. */
const void *analysis_state(const struct analysis *analysis, const struct pass *pass);

/* The same tables without rows, to learn their names and columns. */
struct tables *analysis_empty_tables(void);
