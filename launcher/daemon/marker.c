#include "launcher/daemon/marker.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "launcher/folder.h"

bool marker_set(int raw, const char *format, ...)
{
    char name[NAME_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);

    const int fd = folder_create_file(raw, name);
    if (fd < 0)
        return errno != EEXIST;
    close(fd);
    return true;
}

uint64_t marker_age_ns(int raw, const char *name)
{
    /* Touching the folder is how to read the file server's clock. */
    utimensat(raw, ".", NULL, 0);

    struct stat marker, folder;
    if (fstatat(raw, name, &marker, 0) || fstatat(raw, ".", &folder, 0))
        return 0;

    const int64_t seconds = folder.st_mtim.tv_sec - marker.st_mtim.tv_sec;
    const int64_t ns =
        seconds * (int64_t)NS_PER_S + folder.st_mtim.tv_nsec - marker.st_mtim.tv_nsec;
    return ns > 0 ? (uint64_t)ns : 0;
}

void marker_set_exit_timeout(int raw, uint32_t timeout_s)
{
    if (timeout_s && marker_set(raw, "%u.timeout", timeout_s))
        marker_set(raw, MARKER_HAS_TIMEOUT);
}

void marker_set_node_done(int raw, const char *node, uint32_t ranks, uint64_t saved_bytes)
{
    marker_set(raw, "%u+%" PRIu64 "@%s.done", ranks, saved_bytes, node);
}

static void count_file(struct run_progress *progress, const char *name)
{
    char *rest;
    const uint32_t number = (uint32_t)strtoul(name, &rest, 10);

    if (text_ends_with(name, ".stream")) {
        progress->nodes++;
    } else if (text_ends_with(name, ".done")) {
        progress->nodes_done++;
        progress->ranks_done += number;
        progress->saved_bytes += strtoull(rest, NULL, 10);
    } else if (text_ends_with(name, ".timeout")) {
        if (!progress->exit_timeout_s || number < progress->exit_timeout_s)
            progress->exit_timeout_s = number;
    }
}

struct run_progress marker_count(int raw)
{
    struct dirent **entries = NULL;
    const int count = scandirat(raw, ".", &entries, NULL, NULL);

    struct run_progress progress = {0};
    for (int i = 0; i < count; i++) {
        count_file(&progress, entries[i]->d_name);
        free(entries[i]);
    }

    free(entries);
    return progress;
}
