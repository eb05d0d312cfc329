/* The time by code along the longest chain of work, without waiting, that leads up to one point of
 * one thread. Paths are shared, and copied when a shared one changes. NULL is the empty path. */
#pragma once

#include "common/index.h"
#include "common/parcel.h"

struct path_part {
    uint64_t ns;
    uint32_t code; /* NONE for those that had to make room for others */
};

struct path {
    uint32_t references, count, capacity;
    struct path_part parts[]; /* by rising code */
};

/* Takes the caller's reference, and gives one to the longer path, of at most `limit` parts. */
struct path *path_extend(struct path *path, struct path_part part, uint32_t limit);

/* Gives another reference. */
static inline struct path *path_share(struct path *path)
{
    if (path)
        path->references++;
    return path;
}

void path_release(struct path *path);

void path_put(struct parcel *parcel, const struct path *path);

/* Gives a reference. */
struct path *path_take(struct parcel *parcel);
