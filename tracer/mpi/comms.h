/* What we know of the application's communicators. Their identities are worked out on each member
 * alone, with no message. Callers hold the world's lock. */
#pragma once

#include "common/map.h"
#include "tracer/mpi/call_frame.h"
#include "tracer/mpi/groups.h"
#include "tracer/mpi/numbers.h"

struct comm {
    struct numbered id;
    uint32_t holders; /* its handle, and requests that may outlive the handle */
    MPI_Comm handle;  /* which may have been freed: see comm_has_handle */
    uint64_t identity;
    uint64_t derived_count; /* calls that all its members made to derive another */
    uint64_t object_count;  /* windows and files that were made on it */
    uint64_t sync_points;   /* calls on it in which each rank of the job waited for all */

    bool inter;
    bool recorded;       /* the trace has its definition, which may have been dropped at first */
    int rank, size;      /* in the local group */
    int peer_count;      /* the size of the group that it sends to */
    struct group *peers; /* held: their ranks in MPI_COMM_WORLD; NULL if they are just 0, 1, 2... */

    /* Its members in MPI_COMM_WORLD: those of both groups, in an order that they agree on. */
    struct members {
        uint64_t hash;
        uint32_t count, own; /* `own` is this rank's index among them */
    } members;
};

extern struct map comms; /* by handle */

/* Describes the predefined ones, as part of MPI_Init. */
void comms_start(struct call_frame *frame);

/* What common/calls.def runs. A duplicate has its parent's members, and may not be usable yet. All
 * members of the parent take part in deriving a communicator, and only its own in connecting one.
 */
void comm_duplicated(struct call_frame *frame, MPI_Comm parent, MPI_Comm made);
void comm_derived(struct call_frame *frame, MPI_Comm parent, MPI_Comm made);
void comm_connected(struct call_frame *frame, MPI_Comm parent, uint64_t tag, MPI_Comm made);
void comm_found_parent(struct call_frame *frame, MPI_Comm parent);
void comm_before_free(struct call_frame *frame, const MPI_Comm *handle);
void comm_freed(struct call_frame *frame);

/* A persistent collective and a partitioned message match by the order in which they were prepared,
 * and may be started in any order. So each gets a channel: a communicator that only its request
 * has. The caller holds it. NULL for lack of memory. `peer` is a world rank. */
struct comm *comm_for_collective(struct call_frame *frame, MPI_Comm parent);
struct comm *comm_for_partitions(struct call_frame *frame, const struct comm *parent, int peer,
                                 int tag, bool sends);

/* The same for a window or a file, with its parent's peers. */
struct comm *comm_for_accesses(struct call_frame *frame, MPI_Comm parent);

/* Counts a sync point on it, and gives a name for that which is the same on all its members. */
uint64_t comm_name_sync_point(struct comm *comm);

/* NULL if we do not know the handle. */
static inline struct comm *comm_lookup(MPI_Comm handle)
{
    return (struct comm *)map_get(&comms, KEY(handle));
}

/* For one that was made unseen, as in a callback, or is not yet recorded. */
struct comm *comm_adopt(struct call_frame *frame, MPI_Comm handle);

/* The handle must be valid. NULL only for lack of memory. */
static inline struct comm *comm_find(struct call_frame *frame, MPI_Comm handle)
{
    struct comm *comm = comm_lookup(handle);
    return UNLIKELY(!comm || !comm->recorded) ? comm_adopt(frame, handle) : comm;
}

static inline bool comm_has_handle(const struct comm *comm)
{
    return comm_lookup(comm->handle) == comm;
}

/* A peer's rank in MPI_COMM_WORLD; negative for MPI_PROC_NULL and for a peer outside it. */
static inline int comm_peer(const struct comm *comm, int rank)
{
    if (UNLIKELY(rank < 0 || rank >= comm->peer_count))
        return -1;
    return comm->peers ? group_world_rank(comm->peers, rank) : rank;
}

void comm_destroy(struct call_frame *frame, struct comm *comm);

static inline struct comm *comm_hold(struct comm *comm)
{
    comm->holders++;
    return comm;
}

/* Takes NULL. */
static inline void comm_release(struct call_frame *frame, struct comm *comm)
{
    if (!comm)
        return;

    comm->holders--;
    if (UNLIKELY(comm->holders == 0))
        comm_destroy(frame, comm);
}
