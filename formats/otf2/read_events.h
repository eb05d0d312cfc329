/* Copies the records of each location into its row's queues, as events and endpoints. */
#pragma once

#include "formats/otf2/read_row.h"

/* Fills in a zeroed summary for each row of the model, and completes the model's regions, groups
 * and counters. A location that is damaged is read as far as it can be, with a warning.
 * `samples` may be NULL. */
MUST_CHECK int otf2_read_events(struct archive *archive, const struct definitions *definitions,
                                struct locations *locations, struct regions *regions,
                                struct sample_reader *samples, struct model *model,
                                struct spool *spool, struct row_summary *summaries,
                                struct error *error);
