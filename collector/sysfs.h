/* The kernel's small text files, and its lists of CPUs. Uses libc alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum { CPUS_MAX = 16384 };

struct cpus {
    uint64_t words[CPUS_MAX / 64];
};

/* The first 8 KiB of the file without its last newline, to be freed. NULL and errno on failure. */
char *sysfs_read(const char *path);

/* Reads a list such as "0-3,8". An empty text is an empty list. */
MUST_CHECK int cpus_parse(struct cpus *cpus, const char *text);

/* The list as such a text, to be freed. */
char *cpus_text(const struct cpus *cpus);

/* The first CPU above `after`, or -1. */
int32_t cpus_next(const struct cpus *cpus, int32_t after);

static inline bool cpus_has(const struct cpus *cpus, int64_t cpu)
{
    return cpu >= 0 && cpu < CPUS_MAX && cpus->words[cpu / 64] >> (cpu % 64) & 1;
}

static inline void cpus_add(struct cpus *cpus, uint32_t cpu)
{
    cpus->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* Moves the calling thread to those of the CPUs that its cgroup allows. Fails if it allows none. */
int cpus_bind(const struct cpus *cpus);
