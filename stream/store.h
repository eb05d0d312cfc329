/* One process's records on their way to the node's file. They pass straight through, or through the
 * user's filters, or under the memory policy they stay here until the process ends, within a
 * budget. */
#pragma once

#include "stream/chunk.h"
#include "stream/drain.h"

struct store;

struct store *store_create(struct chunk_file *file, uint32_t process, bool helper,
                           const struct drain_policy *policy, uint64_t ticks_per_ms);

/* `piece` has the thread, base, length and open call. One of no length only notes the open call. */
void store_add(struct store *store, struct chunk_header piece, const uint8_t *records);

/* Writes all that it holds. */
void store_finish(struct store *store);

/* The "reduced" key of the process's fact, or NULL if nothing is. */
json_t *store_describe(const struct store *store);

void store_destroy(struct store *store);
