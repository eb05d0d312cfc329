#include "profiler/address_space.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

/* How many mappings begin above the address. */
static size_t count_above(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (space->mappings[middle].begin > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts the parts in place of the mappings from `first` up to `end`, and takes their references. */
static void replace(struct address_space *space, size_t first, size_t end,
                    const struct mapping *parts, size_t part_count)
{
    for (size_t i = first; i < end; i++)
        object_release(space->mappings[i].object);

    const size_t later = space->count - end;
    const size_t count = first + part_count + later;
    while (space->count < count)
        (void)APPEND(space->mappings, space->count);

    memmove(&space->mappings[first + part_count], &space->mappings[end], later * sizeof *parts);
    memcpy(&space->mappings[first], parts, part_count * sizeof *parts);
    space->count = count;
}

void address_space_add(struct address_space *space, struct mapping mapping)
{
    if (mapping.begin >= mapping.end) {
        object_release(mapping.object);
        return;
    }

    const size_t first = count_above(space, mapping.end - 1);
    size_t end = first;
    while (end < space->count && space->mappings[end].end > mapping.begin)
        end++;

    /* Of those that it overlaps, the highest and the lowest may reach beyond it. */
    struct mapping parts[3];
    size_t part_count = 0;
    if (first < end && space->mappings[first].end > mapping.end) {
        struct mapping above = space->mappings[first];
        above.file_offset += mapping.end - above.begin;
        above.begin = mapping.end;
        object_retain(above.object);
        parts[part_count++] = above;
    }

    parts[part_count++] = mapping;

    if (first < end && space->mappings[end - 1].begin < mapping.begin) {
        struct mapping below = space->mappings[end - 1];
        below.end = mapping.begin;
        object_retain(below.object);
        parts[part_count++] = below;
    }
    replace(space, first, end, parts, part_count);
}

struct address_space address_space_copy(const struct address_space *space)
{
    struct address_space copy = {0};
    for (size_t i = 0; i < space->count; i++) {
        object_retain(space->mappings[i].object);
        *APPEND(copy.mappings, copy.count) = space->mappings[i];
    }
    return copy;
}

void address_space_clear(struct address_space *space)
{
    for (size_t i = 0; i < space->count; i++)
        object_release(space->mappings[i].object);

    free(space->mappings);
    *space = (struct address_space){0};
}

struct code address_space_find(const struct address_space *space, uint64_t address)
{
    const size_t index = count_above(space, address);
    if (index == space->count || address >= space->mappings[index].end)
        return (struct code){0};

    const struct mapping *mapping = &space->mappings[index];
    return (struct code){.object = mapping->object,
                         .file_offset = address - mapping->begin + mapping->file_offset};
}
