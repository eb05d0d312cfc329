/* The profiles of a run's nodes as a source of events. */
#pragma once

#include "formats/native/clocks/node_clock.h"
#include "formats/native/run_layout.h"

/* Collective. Adds the code and the sampled threads to the model, whose rows and duration must be
 * final. `clocks` is by node of the scan. Only the model must outlive the source. NULL on failure.
 */
struct source *profile_source_create(const struct run_layout *layout,
                                     const struct node_clock *clocks, struct model *model,
                                     struct error *error);
