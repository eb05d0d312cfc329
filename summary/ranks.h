/* How each thread spent its time, as the report's efficiencies need it. The accounts of all nodes
 * are put together again, so that the report's own code rates them. */
#pragma once

#include "analysis/efficiency/accounts.h"
#include "formats/native/run_layout.h"
#include "summary/codec.h"

/* Writes the accounts of the layout's threads. */
void rank_times_write(struct codec codec, const struct accounts *accounts,
                      const struct run_layout *layout);

struct rank_times;

/* The model gets the rows, and a group for each MPI job. It must outlive the result. */
struct rank_times *rank_times_create(struct model *model);
void rank_times_destroy(struct rank_times *times);

void rank_times_read(struct rank_times *times, struct codec codec, uint32_t node);

struct rank_count {
    size_t jobs;
    uint64_t in_jobs, missing; /* the ranks that MPI's jobs have, and those of them without data */
    uint64_t without_mpi;
};

struct rank_count rank_times_count(const struct rank_times *times);

/* Fills the table "efficiency", once. `starts_ns` has each node's time 0 on the run's time axis. */
void rank_times_fill(struct rank_times *times, const uint64_t *starts_ns, struct tables *tables);
