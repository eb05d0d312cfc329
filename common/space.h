/* How much is left of what we share with the job. All sizes are bytes, and SPACE_UNLIMITED where
 * nothing sets a bound. For our own programs, not for code inside the application. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Small enough that sizes can be added to it. */
#define SPACE_UNLIMITED (UINT64_C(1) << 60)

static inline uint64_t space_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* What is left of `total` after `used`, and 0 if that is more. */
static inline uint64_t space_after(uint64_t total, uint64_t used)
{
    return total > used ? total - used : 0;
}

/* The least that the node, this process's control groups and its own limits have left. Cached files
 * count as free. */
uint64_t space_in_memory(void);

/* From now on this process fails to allocate once it has grown by so much. It then ends by itself,
 * where the kernel would have killed it and a batch system would count that against the job. */
void space_limit_own_growth(uint64_t bytes);

/* What the file system of the open file has left. One that lies in memory has at most
 * `memory_bytes`. */
uint64_t space_in_file_system(int fd, uint64_t memory_bytes);

/* False if other nodes may be filling the same file system. */
bool space_is_local(int fd);

/* This process's `ulimit -f`. */
uint64_t space_in_one_file(void);
