/* Which object lies at which executable addresses of a process. A zeroed one is empty. The kernel
 * does not report unmapping, so a mapping lasts until another covers it. */
#pragma once

#include "profiler/symbols/objects.h"

struct mapping {
    uint64_t begin, end, file_offset;
    struct object *object;
};

struct address_space {
    /* Without overlaps, and from the highest down, which is how the kernel places new ones. */
    struct mapping *mappings;
    size_t count;
};

/* Takes the mapping's reference to its object. */
void address_space_add(struct address_space *space, struct mapping mapping);

struct address_space address_space_copy(const struct address_space *space);
void address_space_clear(struct address_space *space);

/* Its object is NULL if no mapping has the address. */
struct code address_space_find(const struct address_space *space, uint64_t address);
