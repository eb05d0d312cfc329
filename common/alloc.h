/* Allocation for our own programs, which end with a message when memory runs out.
 * Never for code that runs inside the application. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

void *must_have(void *memory) NEVER_NULL;
void *xcalloc(size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Makes room for item number `count` of an array that only this function allocates, and zeroes it.
 * The capacity is the next power of two, so it needs no variable. */
void *array_extend(void *items, size_t count, size_t size) NEVER_NULL;

/* Adds a zeroed item to such an array and gives its address. `count` is an lvalue. */
#define APPEND(items, count)                                                                       \
    ((items) = array_extend(items, count, sizeof(__typeof__(*(items)))), &(items)[(count)++])

struct map;
void xmap_put(struct map *map, uint64_t key, uint64_t value);
