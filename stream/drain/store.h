/* One process's records on their way to the node's file. They pass straight through, or through the
 * user's filters, or they are held here until the process ends, within a budget. */
#pragma once

#include "stream/chunk.h"
#include "stream/drain/policy.h"

struct store;

/* The file and the policy must outlast the store. */
struct store *store_create(struct chunk_file *file, uint32_t process, bool helper,
                           const struct drain_policy *policy, uint64_t ticks_per_ms);
void store_destroy(struct store *store);

/* Gives the kernel's ids of a thread. They are written along with its next records. */
void store_identify_thread(struct store *store, uint32_t thread, int32_t pid, int32_t tid);

/* `header` has the thread, base, length and open call. With no length it only sets the open call.
 */
void store_add(struct store *store, struct chunk_header header, const uint8_t *records);

/* Records are packed, except in a hurry. */
void store_set_hurry(struct store *store, bool in_hurry);

/* The thread has given its block back. If it has `ended`, it is forgotten as soon as its records
 * are written. */
void store_end_block(struct store *store, uint32_t thread, bool ended);

/* Holds records from now on, and reduces them to fit in `keep_bytes`. Those that would take the
 * file beyond `file_bytes` are never written. With a `keep_bytes` of 0 it writes what it holds, and
 * records pass through again, under the rules that were reached. */
void store_set_budget(struct store *store, uint64_t keep_bytes, uint64_t file_bytes);

struct store_status {
    uint64_t held_bytes; /* the memory that records take now */
    bool has_written;
    bool is_reduced; /* the budget has cost some detail */
    bool is_cut;     /* the limit on the file has cost some records */
};

struct store_status store_status(const struct store *store);

/* Writes all that it holds. If the process has `dropped` records, each thread that is left without
 * a block ends in a gap. */
void store_finish(struct store *store, bool dropped);

/* The "reduced" key of the process's fact, or NULL if nothing is. */
json_t *store_describe(const struct store *store);
