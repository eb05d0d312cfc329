/* Joins the summaries of a run's nodes into some of the report's tables. */
#pragma once

#include "analysis/table.h"
#include "common/parcel.h"

struct summary_join;

struct summary_join *summary_join_create(void);
void summary_join_destroy(struct summary_join *join);

/* Takes any bytes. The path is for messages. After a failure the join can only be destroyed. */
MUST_CHECK int summary_join_add(struct summary_join *join, const char *stream_path,
                                struct parcel *summary, struct error *error);

/* Warns that a node has no summary, for that reason. */
void summary_join_leave_out(struct summary_join *join, const char *reason);

/* Once. Gives the tables for tables_destroy, or NULL if no node was added. Those that a summary
 * does not have are internal, and have no views. */
struct tables *summary_join_finish(struct summary_join *join);

/* Whether a summary has the report's table of that name. */
bool summary_has_table(const char *name);
