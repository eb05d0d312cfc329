/* Joins what each worker has found in its own nodes' profiles, so that all get the model that one
 * worker would have made of all nodes. */
#pragma once

#include "common/workers.h"
#include "formats/native/profile_scan.h"

/* Where a worker's own entries are in the joined model. */
struct profile_moves {
    uint32_t *locations, *stacks; /* NULL if they have stayed */
    uint32_t first_thread;
};

/* Collective. It replaces the model's code and sampled threads, and adds the warnings of all
 * workers' `notes`. */
struct profile_moves profile_share(struct model *model, const struct model *notes,
                                   const struct workers *workers);

/* Makes the scan of an own node refer to the joined model. */
void profile_moves_apply(const struct profile_moves *moves, struct profile_scan *scan);
void profile_moves_free(struct profile_moves *moves);
