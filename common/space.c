#include "common/space.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

/* The names of one version of the kernel's memory controller. */
struct controller {
    const char *mount, *limit, *usage, *active_cache, *inactive_cache;
};

static const struct controller version_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                            "memory.usage_in_bytes", "total_active_file ",
                                            "total_inactive_file "};
static const struct controller version_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                            "active_file ", "inactive_file "};

/* The number after `key` on the first line that starts with it, or else `otherwise`. */
static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;

    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found)
        return otherwise;

    char *end;
    const char *digits = line + strlen(key);
    const uint64_t number = strtoull(digits, &end, 10);
    return end == digits ? otherwise : space_min(number, SPACE_UNLIMITED);
}

static uint64_t left_in_group(const struct controller *controller, const char *folder)
{
    const uint64_t limit = read_number(folder, controller->limit, "", SPACE_UNLIMITED);
    if (limit == SPACE_UNLIMITED)
        return limit;

    const uint64_t usage = read_number(folder, controller->usage, "", 0);
    const uint64_t cache = read_number(folder, "memory.stat", controller->active_cache, 0) +
                           read_number(folder, "memory.stat", controller->inactive_cache, 0);
    return space_after(limit, space_after(usage, cache));
}

/* Slurm sets its limits on the job and the step, which lie above a task's own group. */
static uint64_t left_in_ancestors(const struct controller *controller, const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", controller->mount, group);

    const char *below_mount = folder + strlen(controller->mount);
    uint64_t left = left_in_group(controller, folder);
    for (char *slash = strrchr(below_mount, '/'); slash; slash = strrchr(below_mount, '/')) {
        *slash = '\0';
        left = space_min(left, left_in_group(controller, folder));
    }
    return left;
}

static uint64_t left_in_control_groups(void)
{
    uint64_t left = SPACE_UNLIMITED;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return left;

    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0)
            left = space_min(left, left_in_ancestors(&version_2, group));
        else if (group && strstr(line, ":memory:"))
            left = space_min(left, left_in_ancestors(&version_1, group));
    }
    fclose(file);
    return left;
}

static uint64_t limit_of(__rlimit_resource_t resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) ? SPACE_UNLIMITED
                                       : space_min(limit.rlim_cur, SPACE_UNLIMITED);
}

static uint64_t left_of_limit(__rlimit_resource_t resource, const char *usage_key)
{
    const uint64_t limit = limit_of(resource);
    if (limit == SPACE_UNLIMITED)
        return limit;

    return space_after(limit, 1024 * read_number("/proc/self", "status", usage_key, 0));
}

uint64_t space_in_memory(void)
{
    uint64_t left = 1024 * read_number("/proc", "meminfo", "MemAvailable:", SPACE_UNLIMITED / 1024);

    left = space_min(left, left_in_control_groups());
    left = space_min(left, left_of_limit(RLIMIT_AS, "VmSize:"));
    return space_min(left, left_of_limit(RLIMIT_DATA, "VmData:"));
}

void space_limit_own_growth(uint64_t bytes)
{
    struct rlimit limit;
    const uint64_t used =
        1024 * read_number("/proc/self", "status", "VmData:", SPACE_UNLIMITED / 1024);
    if (getrlimit(RLIMIT_DATA, &limit))
        return;

    limit.rlim_cur = space_min(limit.rlim_cur, used + bytes);
    setrlimit(RLIMIT_DATA, &limit);
}

uint64_t space_in_file_system(int fd, uint64_t memory_bytes)
{
    struct statfs system;
    if (fstatfs(fd, &system))
        return SPACE_UNLIMITED;

    /* A file system without a size reports no blocks at all. */
    const uint64_t left =
        system.f_blocks ? (uint64_t)system.f_bavail * (uint64_t)system.f_frsize : SPACE_UNLIMITED;
    return space_min(left, system.f_type == TMPFS_MAGIC ? memory_bytes : SPACE_UNLIMITED);
}

bool space_is_local(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system))
        return false;

    const uint32_t type = (uint32_t)system.f_type;
    return type == TMPFS_MAGIC || type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC ||
           type == BTRFS_SUPER_MAGIC || type == OVERLAYFS_SUPER_MAGIC;
}

uint64_t space_in_one_file(void)
{
    return limit_of(RLIMIT_FSIZE);
}
