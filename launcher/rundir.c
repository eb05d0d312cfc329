#include "launcher/rundir.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"

enum { RUNS_MAX = 100000 }; /* of one key */

enum claim { CLAIM_FAILED = -1, CLAIM_OURS, CLAIM_TAKEN };

int folder_make(const char *path, struct error *error)
{
    char *part = xstrdup(path);
    int result = 0;
    for (char *end = part + 1; result == 0 && end[-1]; end++) {
        const char saved = *end;
        if (saved && saved != '/')
            continue;
        *end = '\0';
        if (access(part, F_OK) && mkdir(part, 0777) && errno != EEXIST)
            result = error_set(error, "cannot create the folder %s: %m", part);
        *end = saved;
    }
    free(part);
    return result;
}

uint64_t folder_bytes(const char *path)
{
    uint64_t bytes = 0;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            bytes += (uint64_t)entry->fts_statp->st_size;
    fts_close(walk);
    return bytes;
}

static int create_at(int folder, const char *name)
{
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool exists_at(int folder, const char *name)
{
    return !faccessat(folder, name, F_OK, 0);
}

/* raw/ appears with its owner's marker already in it: a rename cannot replace a folder that has
 * files. Unlike locks and links, that works on every file system. */
static int offer_raw(int folder, const char *node, const char *marker)
{
    char draft[160], file[224];
    snprintf(draft, sizeof draft, ".raw.%s.%d.%" PRIx64, node, getpid(), clock_real_ns());
    snprintf(file, sizeof file, "%s/%s", draft, marker);
    if (mkdirat(folder, draft, 0777))
        return -1;
    const int fd = create_at(folder, file);
    if (fd >= 0 && !close(fd) && !renameat(folder, draft, folder, "raw"))
        return 0;
    const int failure = errno;
    unlinkat(folder, file, 0);
    unlinkat(folder, draft, AT_REMOVEDIR);
    errno = failure;
    return failure == ENOTEMPTY || failure == EEXIST || failure == ENOTDIR ? 0 : -1;
}

/* Opens dir->raw_fd if dir->shown is this run's, or can become it. */
static enum claim claim_folder(struct rundir *dir, const struct settings *settings,
                               struct error *error)
{
    char marker[32];
    snprintf(marker, sizeof marker, "key-%016" PRIx64,
             hash_text(hash_text(0, dir->key), settings->config_path ? settings->config_path : ""));
    if (folder_make(dir->shown, error))
        return CLAIM_FAILED;
    const int folder = open(dir->shown, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_set(error, "cannot use the folder %s: %m", dir->shown);
    /* A trace whose raw data was deleted is an earlier run too. */
    const bool has_trace =
        exists_at(folder, "trace.prv") || (settings->trace_name && settings->trace_name[0] != '/' &&
                                           exists_at(folder, settings->trace_name));
    enum claim claim = CLAIM_TAKEN;
    if ((!has_trace && offer_raw(folder, dir->node, marker)) || !realpath(dir->shown, dir->path)) {
        claim = error_set(error, "cannot write in the folder %s: %m", dir->shown);
    } else {
        dir->raw_fd = openat(folder, "raw", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (dir->raw_fd >= 0 && exists_at(dir->raw_fd, marker))
            claim = CLAIM_OURS;
        else
            rundir_close(dir);
    }
    close(folder);
    return claim;
}

static enum claim claim_run(struct rundir *dir, const char *output, const struct settings *settings,
                            struct error *error)
{
    snprintf(dir->shown, sizeof dir->shown, "%s", output ? output : dir->name);
    enum claim claim = claim_folder(dir, settings, error);
    dir->displaced = output && claim == CLAIM_TAKEN;
    if (dir->displaced) {
        snprintf(dir->shown, sizeof dir->shown, "%s%s%s", output,
                 text_ends_with(output, "/") ? "" : "/", dir->name);
        claim = claim_folder(dir, settings, error);
    }
    if (claim != CLAIM_OURS)
        return claim;
    if (rundir_is_marked(dir, RUNDIR_ENDED))
        claim = CLAIM_TAKEN;
    else if ((dir->stream_fd = create_at(dir->raw_fd, dir->stream)) < 0)
        claim = errno == EEXIST ? CLAIM_TAKEN
                                : error_set(error, "cannot write in %s/raw: %m", dir->shown);
    if (claim != CLAIM_OURS)
        rundir_close(dir);
    return claim;
}

static void name_node(struct rundir *dir)
{
    char host[65] = "";
    gethostname(host, sizeof host - 1);
    const uint32_t hash = (uint32_t)hash_text(0, host);
    bool plain = isalnum((unsigned char)host[0]);
    for (const char *at = host; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr(".-_", *at));
    if (plain)
        snprintf(dir->node, sizeof dir->node, "%s", host);
    else
        snprintf(dir->node, sizeof dir->node, "node-%08x", hash);
    snprintf(dir->stream, sizeof dir->stream, "%s.stream", dir->node);
}

/* A key serves several runs when a rank's script calls uncover again. Every node counts them the
 * same way: by the runs that it has been in, or that have ended. */
int rundir_claim(struct rundir *dir, const struct job *job, const char *output,
                 const struct settings *settings, struct error *error)
{
    *dir = (struct rundir){.raw_fd = -1, .stream_fd = -1};
    name_node(dir);
    enum claim claim = CLAIM_TAKEN;
    for (uint32_t number = 1; claim == CLAIM_TAKEN; number++) {
        if (number > RUNS_MAX)
            return error_set(error, "this job has made %d runs here, which is the limit", RUNS_MAX);
        char suffix[16] = "";
        if (number > 1)
            snprintf(suffix, sizeof suffix, "-%u", number);
        snprintf(dir->name, sizeof dir->name, "uncover-%s%s", job->name, suffix);
        snprintf(dir->key, sizeof dir->key, "%s run %u", job->key, number);
        claim = claim_run(dir, output, settings, error);
    }
    return claim == CLAIM_OURS ? 0 : -1;
}

void rundir_close(struct rundir *dir)
{
    if (dir->raw_fd >= 0)
        close(dir->raw_fd);
    if (dir->stream_fd >= 0)
        close(dir->stream_fd);
    dir->raw_fd = dir->stream_fd = -1;
}

void rundir_withdraw(const struct rundir *dir)
{
    if (dir->stream_fd >= 0)
        unlinkat(dir->raw_fd, dir->stream, 0);
}

bool rundir_mark(const struct rundir *dir, const char *marker)
{
    const int fd = create_at(dir->raw_fd, marker);
    if (fd < 0)
        return errno != EEXIST;
    close(fd);
    return true;
}

bool rundir_is_marked(const struct rundir *dir, const char *marker)
{
    return exists_at(dir->raw_fd, marker);
}

void rundir_check_out(const struct rundir *dir, uint32_t ranks)
{
    char marker[128];
    snprintf(marker, sizeof marker, "%u@%s.done", ranks, dir->node);
    rundir_mark(dir, marker);
}

struct census rundir_count(const struct rundir *dir)
{
    struct census census = {0};
    struct dirent **entries;
    const int count = scandirat(dir->raw_fd, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        census.nodes += text_ends_with(name, ".stream");
        if (text_ends_with(name, ".done")) {
            census.nodes_done++;
            census.ranks_done += strtoul(name, NULL, 10);
        }
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return census;
}
