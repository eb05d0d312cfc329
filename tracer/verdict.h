/* Whether every rank of an MPI job is traced, settled without a message. Only then may we send any:
 * a rank that is not wrapped would hang, or take ours for the application's. */
#pragma once

#include "stream/pool.h"

struct verdict {
    int node_count; /* 0 if another rank turned out to speak for this node */
    int *leaders;   /* one rank a node, that of rank 0's node first; the caller's to free */
};

/* A nonzero name for the job that this process was launched in, equal on all its ranks. */
uint64_t verdict_name_world(void);

/* True for one of the node's ranks, which all call it once their facts have their rank. */
bool verdict_elect(struct pool *pool);

/* For that rank. All nodes get the same answer, in bounded time; a failure is a no. */
MUST_CHECK int verdict_reach(struct verdict *verdict, struct pool *pool, struct error *error);
