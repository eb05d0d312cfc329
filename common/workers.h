/* Who shares a merge or a report: the ranks of an MPI job, or threads of one process. All run the
 * same code. A collective must be called by all of them, in the same order. */
#pragma once

#include "common/error.h"
#include "common/parcel.h"

/* `(struct workers){.size = 1}` is a worker that is alone. */
struct workers {
    uint32_t rank, size;
    bool are_ranks;   /* of an MPI job */
    uint32_t threads; /* that a worker may start for itself; 0 for as many as there are CPUs */

    /* Only the functions below use these. */
    void (*gather)(const struct workers *workers, uint64_t mine, uint64_t *all);
    void (*exchange)(const struct workers *workers, const struct parcel *outgoing,
                     struct parcel *incoming);
    void *context;
};

extern const struct workers workers_alone;

/* The worker that has this item, where each has a contiguous block of `count` items. */
static inline uint32_t workers_owner(const struct workers *workers, size_t item, size_t count)
{
    return (uint32_t)(item * workers->size / count);
}

/* Collective. Gives each worker the numbers of all. */
void workers_gather(const struct workers *workers, uint64_t mine, uint64_t *all);

/* Collective. */
uint64_t workers_least(const struct workers *workers, uint64_t mine);
uint64_t workers_most(const struct workers *workers, uint64_t mine);
uint64_t workers_sum(const struct workers *workers, uint64_t mine);

/* Collective. Both arrays have a parcel for each worker, this one included. What `incoming` held is
 * replaced, and `outgoing` is left empty. */
void workers_exchange(const struct workers *workers, struct parcel *outgoing,
                      struct parcel *incoming);

/* Collective. Gives each worker's parcel to all, as an array for parcels_destroy. */
struct parcel *workers_share(const struct workers *workers, const struct parcel *mine);

/* Collective. Gives all workers the first one's bytes. */
void workers_broadcast(const struct workers *workers, void *bytes, size_t length);

/* Collective. 0 if `result` is 0 on all. Else -1, and the error keeps its text only on the first
 * worker that failed with one. It may be called again with that outcome. */
int workers_agree(const struct workers *workers, int result, struct error *error);

/* Collective. Whether all have the same number. */
bool workers_are_equal(const struct workers *workers, uint64_t mine);

typedef int worker_function(const struct workers *workers, void *context);

/* Runs the function on so many workers, or on fewer if threads cannot be made. The calling thread
 * is the first. Gives the result of the first worker whose result is not 0, or 0. */
int workers_run_threads(uint32_t count, worker_function *function, void *context);

/* How many CPUs this process may use. */
uint32_t workers_count_cpus(void);
