/* The members of the application's groups, as ranks of MPI_COMM_WORLD. Callers hold the world's
 * lock.
 *
 * Open MPI searches the whole world for each member that it is asked about. So a large group in no
 * regular order cannot be translated at once, and its members are found as they are needed. */
#pragma once

#include <limits.h>

#include "tracer/mpi/library.h"

enum { GROUP_RANK_UNKNOWN = INT_MIN };

struct group {
    uint32_t holders;
    int size;
    int unknown_count; /* of `ranks` */
    MPI_Group handle;  /* freed once all are known */
    int ranks[];       /* negative outside the world, or GROUP_RANK_UNKNOWN */
};

/* Takes over the handle. Translates as many members as it can in a time that is linear in the
 * job's size, and those are the same on all ranks. They include the first. NULL without memory. */
struct group *group_create(MPI_Group handle);

/* Translates the rest, whatever that costs. */
void group_complete(struct group *group);

/* The slow half of group_world_rank. */
__attribute__((cold)) int group_find_member(struct group *group, int index);

/* Negative for a member outside the world. */
static inline int group_world_rank(struct group *group, int index)
{
    const int rank = group->ranks[index];
    return UNLIKELY(rank == GROUP_RANK_UNKNOWN) ? group_find_member(group, index) : rank;
}

/* Both take NULL. */
struct group *group_hold(struct group *group);
void group_release(struct group *group);
