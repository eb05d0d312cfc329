#include "analysis/waits/path.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_PARTS = 1 };

void path_release(struct path *path)
{
    if (path && --path->references == 0)
        free(path);
}

/* Its parts are for the caller to fill. */
static struct path *allocate(uint32_t count)
{
    const uint32_t capacity = count + SPARE_PARTS;
    struct path *const path = must_have(malloc(sizeof *path + capacity * sizeof *path->parts));
    *path = (struct path){.references = 1, .count = count, .capacity = capacity};
    return path;
}

/* Gives a path that nobody shares, with space for one more part. */
static struct path *make_writable(struct path *path)
{
    if (path && path->references == 1 && path->count < path->capacity)
        return path;

    const uint32_t count = path ? path->count : 0;
    struct path *const copy = allocate(count);
    if (path)
        memcpy(copy->parts, path->parts, count * sizeof *copy->parts);

    path_release(path);
    return copy;
}

static inline void add_part(struct path *path, struct path_part part)
{
    uint32_t low = 0;
    uint32_t high = path->count;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (path->parts[middle].code < part.code)
            low = middle + 1;
        else
            high = middle;
    }

    struct path_part *const place = &path->parts[low];
    if (low < path->count && place->code == part.code) {
        place->ns += part.ns;
    } else {
        memmove(place + 1, place, (path->count - low) * sizeof *place);
        *place = part;
        path->count++;
    }
}

static void give_up_smallest(struct path *path)
{
    struct path_part *smallest = path->parts;
    struct path_part *const end = path->parts + path->count;
    for (struct path_part *part = path->parts; part < end; part++)
        if (part->code != NONE && part->ns < smallest->ns)
            smallest = part;

    const struct path_part nameless = {.ns = smallest->ns, .code = NONE};
    memmove(smallest, smallest + 1, (size_t)(end - smallest - 1) * sizeof *smallest);
    path->count--;
    add_part(path, nameless);
}

struct path *path_extend(struct path *path, struct path_part part, uint32_t limit)
{
    path = make_writable(path);
    add_part(path, part);
    while (path->count > limit)
        give_up_smallest(path);
    return path;
}

void path_put(struct parcel *parcel, const struct path *path)
{
    parcel_put_number(parcel, path ? path->count : 0);
    if (path)
        parcel_put(parcel, path->parts, path->count * sizeof *path->parts);
}

struct path *path_take(struct parcel *parcel)
{
    const uint32_t count = (uint32_t)parcel_take_number(parcel);
    if (!count)
        return NULL;

    struct path *const path = allocate(count);
    parcel_take(parcel, path->parts, count * sizeof *path->parts);
    return path;
}
