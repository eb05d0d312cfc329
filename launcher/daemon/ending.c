#include "launcher/daemon/ending.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/quantity.h"
#include "common/space.h"
#include "launcher/daemon/marker.h"
#include "launcher/daemon/notice.h"
#include "launcher/folder.h"
#include "launcher/merge_command.h"

/* How long the job may be held up. After a failure it must end at once. */
#define MERGE_LIMIT_NS (30 * NS_PER_S)
#define QUICK_LIMIT_BYTES (UINT64_C(10) * 1000 * 1000)

/* The raw data that merging, and reading for the totals, get through. Here it always counts as
 * unpacked, since the work and the trace grow with the records. */
#define MERGE_BYTES_PER_MS UINT64_C(30000)
#define TOTALS_BYTES_PER_MS (10 * MERGE_BYTES_PER_MS)

/* What a merge needs at most: a trace and temporary files for each byte of raw data, and memory. */
#define MERGE_GROWTH 32
#define MERGE_FIXED_BYTES (UINT64_C(64) << 10)
#define MERGE_MEMORY_MIN (UINT64_C(16) << 20)
#define MERGE_MEMORY_MAX (UINT64_C(256) << 20)

#define POLL_US 10000

struct ending {
    struct rendezvous *rendezvous;
    const struct rendezvous_state *state;
    const struct rundir *dir;
    const struct settings *settings;
    uint64_t start_ns;
    bool saw_exit, told_failure;
};

/* The XML may name a trace outside the run directory, where every run would write the same file. */
static void keep_earlier_trace(const struct ending *ending)
{
    const char *trace_name = ending->settings->trace_name;
    char *folder = archive_outside_trace(ending->dir->path, trace_name);
    if (folder)
        notice_post(ending->rendezvous, ending->dir, "%s was an earlier trace, which is now in %s",
                    trace_name, folder);
    free(folder);
}

struct ending *ending_create(struct rendezvous *rendezvous, const struct rundir *dir,
                             const struct settings *settings)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    struct ending *ending = xcalloc(1, sizeof *ending);
    *ending = (struct ending){.rendezvous = rendezvous,
                              .state = state,
                              .dir = dir,
                              .settings = settings,
                              .start_ns = clock_monotonic_ns()};

    if (settings->trace_name && marker_set(dir->raw_fd, "trace-kept"))
        keep_earlier_trace(ending);

    /* Launchers get the timeout now, so that they have it even if this daemon gets stuck. */
    if (state->job.size > 1 && !state->step_ranks && settings->merge != MERGE_ALWAYS) {
        const uint32_t timeout_s = job_exit_timeout_s();
        marker_set_exit_timeout(dir->raw_fd, timeout_s);
        rendezvous_set_exit_timeout(rendezvous, timeout_s, UINT64_MAX);
    }
    return ending;
}

void ending_destroy(struct ending *ending)
{
    free(ending);
}

/* Another node may know of a lower timeout, and its commands may have ended before ours. */
static void share_exit_timeout(const struct ending *ending, uint32_t timeout_s)
{
    if (!timeout_s)
        return;

    const uint64_t age_ns = marker_age_ns(ending->dir->raw_fd, MARKER_FIRST_EXIT);
    const uint64_t first_exit_ns = space_after(clock_monotonic_ns(), age_ns);
    rendezvous_set_exit_timeout(ending->rendezvous, timeout_s, first_exit_ns);
}

static void advise_merge(const struct ending *ending, const char *why)
{
    char *advice = merge_command_advice(&ending->state->run, why);
    notice_post(ending->rendezvous, ending->dir, "%s", advice);
    free(advice);
}

static void tell_failure(struct ending *ending, const char *cause)
{
    /* When a job is cancelled every rank of every node fails, and all markers are in one folder. */
    if (ending->told_failure)
        return;
    ending->told_failure = true;

    marker_set(ending->dir->raw_fd, MARKER_FAILED);
    if (marker_set(ending->dir->raw_fd, "said-failure"))
        advise_merge(ending, cause);
}

void ending_add_exit(struct ending *ending, const struct slot *slot)
{
    const int raw = ending->dir->raw_fd;
    if (!ending->saw_exit) {
        ending->saw_exit = true;
        marker_set(raw, MARKER_FIRST_EXIT);
        if (folder_has(raw, MARKER_HAS_TIMEOUT))
            share_exit_timeout(ending, marker_count(raw).exit_timeout_s);
    }
    if (slot->status == 0)
        return;

    char who[32] = "the command";
    if (slot->rank >= 0)
        snprintf(who, sizeof who, "rank %d", slot->rank);

    char cause[160];
    if (WIFSIGNALED(slot->status))
        snprintf(cause, sizeof cause, "%s ended by signal %d (%s)", who, WTERMSIG(slot->status),
                 strsignal(WTERMSIG(slot->status)));
    else
        snprintf(cause, sizeof cause, "%s ended with status %d", who, WEXITSTATUS(slot->status));
    tell_failure(ending, cause);
}

/* With a key that holds on one node only, no other node can come. */
static bool has_all_ranks(const struct job *job, const struct run_progress *progress)
{
    return progress->ranks_done >= job->size || job->node_key;
}

/* A short command may be over before other nodes have begun. */
static struct run_progress await_late_nodes(const struct ending *ending)
{
    const bool failed = folder_has(ending->dir->raw_fd, MARKER_FAILED);
    for (;;) {
        const struct run_progress progress = marker_count(ending->dir->raw_fd);
        const bool others_run = progress.nodes_done < progress.nodes;
        if (failed || others_run || has_all_ranks(&ending->state->job, &progress) ||
            clock_monotonic_ns() >= ending->start_ns + RENDEZVOUS_GRACE_NS)
            return progress;
        usleep(POLL_US);
    }
}

static uint64_t bytes_to_merge(const struct ending *ending)
{
    char *raw = xprintf("%s/raw", ending->dir->path);
    uint64_t bytes = folder_bytes(raw);
    free(raw);

    const char *extrae_folder = ending->state->run.extrae.final_directory;
    if (*extrae_folder)
        bytes += folder_bytes(extrae_folder);
    return bytes;
}

static bool has_first_rank(const struct rendezvous_state *state)
{
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].rank == 0)
            return true;
    return state->job.rank <= 0;
}

/* Why a merge would leave the job less than it takes, or NULL. */
static const char *find_shortage(const struct ending *ending, uint64_t raw_bytes)
{
    const uint64_t memory_bytes = space_in_memory();
    const uint64_t trace_bytes = MERGE_FIXED_BYTES + MERGE_GROWTH * raw_bytes;

    if (memory_bytes < MIN(MERGE_MEMORY_MIN + trace_bytes, MERGE_MEMORY_MAX))
        return "the job has too little memory left for a merge";
    if (trace_bytes > space_in_file_system(ending->dir->raw_fd, memory_bytes) / 2)
        return "the trace might take over half of the disk's free space";
    if (trace_bytes > space_in_one_file())
        return "the trace might exceed the limit on file size (ulimit -f)";
    return NULL;
}

/* For a run whose commands have all succeeded. */
static enum merge_action choose_by_size(const struct ending *ending, uint64_t bytes)
{
    const uint64_t deadline_ns = rendezvous_exit_limit(ending->rendezvous).deadline_ns;
    const uint64_t left_ns = space_after(deadline_ns, clock_monotonic_ns());
    const uint64_t spare_ns = job_spare_ns();
    const uint64_t limit_ms = MIN(MIN(left_ns, spare_ns), MERGE_LIMIT_NS) / NS_PER_MS;

    if (ending->settings->merge == MERGE_NEVER) {
        advise_merge(ending, "the run is not merged, as you asked");
    } else if (bytes < limit_ms * MERGE_BYTES_PER_MS) {
        const char *shortage = find_shortage(ending, bytes);
        if (!shortage)
            return ACTION_MERGE;

        advise_merge(ending, shortage);
        if (space_in_memory() < MERGE_MEMORY_MIN)
            return ACTION_NONE;
    } else if (left_ns < MERGE_LIMIT_NS) {
        advise_merge(ending, MERGE_NO_TIME);
    } else if (spare_ns < MERGE_LIMIT_NS) {
        advise_merge(ending, "the job is too near its time limit for a merge");
    } else {
        char why[128];
        snprintf(why, sizeof why, "%s of data would hold up the job", size_text(bytes).text);
        advise_merge(ending, why);
    }

    if (bytes < limit_ms * TOTALS_BYTES_PER_MS)
        return ACTION_TOTALS;
    return ending->state->run.has_summary ? ACTION_SUMMARY : ACTION_NONE;
}

enum merge_action ending_decide(struct ending *ending, uint64_t saved_bytes)
{
    const struct job *job = &ending->state->job;
    const struct rundir *dir = ending->dir;
    const uint32_t ranks = job->local_size ? job->local_size : ending->state->slot_count;
    marker_set_node_done(dir->raw_fd, dir->node, ranks, saved_bytes);

    const struct run_progress progress = await_late_nodes(ending);
    const bool failed = folder_has(dir->raw_fd, MARKER_FAILED);
    const bool whole = has_all_ranks(job, &progress);
    if (progress.nodes_done < progress.nodes || (failed && !whole))
        return ACTION_NONE;

    /* One node ends the run. A node that joins later raises the count, and so ends it again. */
    if (!marker_set(dir->raw_fd, "ended-with-%u", progress.nodes))
        return ACTION_NONE;

    /* A job that ran at the same time may have written its trace meanwhile. */
    if (marker_set(dir->raw_fd, MARKER_ENDED))
        keep_earlier_trace(ending);

    if (!whole)
        notice_post(ending->rendezvous, dir,
                    "%s holds the nodes of %" PRIu64 " of the job's %u ranks; if it is node-local, "
                    "collect every node's copy and give them all to uncover-merge",
                    dir->shown, progress.ranks_done, job->size);
    if (ending->settings->merge == MERGE_ALWAYS)
        return ACTION_MERGE;

    /* Where each node has a folder of its own, only the first rank's merges. */
    if (!whole && progress.nodes == 1 && !has_first_rank(ending->state))
        return ACTION_NONE;

    share_exit_timeout(ending, progress.exit_timeout_s);
    const uint64_t bytes = bytes_to_merge(ending) + progress.saved_bytes;
    if (!failed)
        return choose_by_size(ending, bytes);

    /* Any other cause has been told by now. */
    tell_failure(ending, "a part of the job was killed");
    return bytes < QUICK_LIMIT_BYTES ? ACTION_TOTALS : ACTION_NONE;
}
