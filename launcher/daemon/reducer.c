#include "launcher/daemon/reducer.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/home.h"
#include "common/space.h"
#include "common/workers.h"
#include "launcher/daemon/marker.h"
#include "launcher/folder.h"
#include "launcher/process.h"
#include "stream/profile_record.h"

/* A smaller run is read in a moment anyway. */
#define RUN_BYTES_MIN (UINT64_C(4) << 20)

/* The job is held up for a share of its time, within these limits. */
#define TIME_PERCENT 2
#define TIME_LEAST_NS (3 * NS_PER_S)
#define TIME_MOST_NS (60 * NS_PER_S)

/* What is left of a launcher's time limit, for the job's closing lines. */
#define CLOSING_NS (2 * NS_PER_S)

/* No CPU reduces more, so for a node with more data it is not tried. */
#define BYTES_PER_MS UINT64_C(60000)

#define MEMORY_MIN (UINT64_C(256) << 20)

enum { POLL_MS = 5, FAILURE_POLLS = 50, END_POLLS = 20 };

static uint64_t size_of(const struct rundir *dir, const char *suffix)
{
    char *name = xprintf("%s%s", dir->node, suffix);
    struct stat status;
    const bool is_there = fstatat(dir->raw_fd, name, &status, 0) == 0;
    free(name);
    return is_there ? (uint64_t)status.st_size : 0;
}

static uint64_t find_deadline(const struct rendezvous *rendezvous, uint64_t start_ns)
{
    const uint64_t now_ns = clock_monotonic_ns();
    const uint64_t share_ns = (now_ns - start_ns) / 100 * TIME_PERCENT;
    uint64_t limit_ns = MIN(MAX(share_ns, TIME_LEAST_NS), TIME_MOST_NS);
    limit_ns = space_min(limit_ns, job_spare_ns());

    const uint64_t job_deadline_ns = rendezvous_exit_limit(rendezvous).deadline_ns;
    return MIN(now_ns + limit_ns, space_after(job_deadline_ns, CLOSING_NS));
}

static bool is_worth_trying(const struct job *job, const struct rundir *dir, uint64_t deadline_ns)
{
    const uint64_t bytes = size_of(dir, ".stream") + size_of(dir, PROFILE_SUFFIX);
    if (bytes * MAX(job->nodes, 1) < RUN_BYTES_MIN)
        return false;

    const uint64_t limit_ms = space_after(deadline_ns, clock_monotonic_ns()) / NS_PER_MS;
    const uint64_t memory_bytes = space_in_memory();
    return bytes < limit_ms * BYTES_PER_MS * workers_count_cpus() && memory_bytes >= MEMORY_MIN &&
           bytes < space_in_file_system(dir->raw_fd, memory_bytes);
}

static noreturn void exec_reducer(char *program, char *path, pid_t daemon)
{
    /* SIGTERM, so that it removes its temporary file. */
    signal(SIGTERM, SIG_DFL);
    const sigset_t sigterm = signal_set_of(SIGTERM);
    sigprocmask(SIG_UNBLOCK, &sigterm, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    /* A crash must not leave a core file among the job's results. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    /* Whoever holds the daemon's descriptor passes for the daemon. */
    process_close_from(RENDEZVOUS_DAEMON_FD);
    if (getppid() == daemon)
        execv(program, (char *const[]){program, path, NULL});
    _exit(EXIT_FAILURE);
}

static pid_t start_reducer(const struct rundir *dir)
{
    char program[PATH_MAX];
    struct error ignored;
    if (home_find(program, "libexec/uncover/uncover-reduce", &ignored))
        return -1;

    char *path = xprintf("%s/raw/%s", dir->path, dir->stream);
    const pid_t daemon = getpid();
    const pid_t reducer = fork();
    if (reducer == 0)
        exec_reducer(program, path, daemon);

    free(path);
    return reducer;
}

/* One that is stuck in a file system is left behind. */
static void stop_reducer(pid_t reducer)
{
    for (int i = 0; i < END_POLLS && waitpid(reducer, NULL, WNOHANG) == 0; i++) {
        kill(reducer, i + 1 < END_POLLS ? SIGTERM : SIGKILL);
        poll(NULL, 0, POLL_MS);
    }
}

bool reducer_run(struct rendezvous *rendezvous, const struct rundir *dir, uint64_t start_ns)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    const uint64_t deadline_ns = find_deadline(rendezvous, start_ns);
    if (!is_worth_trying(&state->job, dir, deadline_ns) || state->interrupted ||
        folder_has(dir->raw_fd, MARKER_FAILED))
        return false;

    const pid_t reducer = start_reducer(dir);
    for (int polls = 1; reducer > 0 && waitpid(reducer, NULL, WNOHANG) == 0; polls++) {
        /* All nodes share that folder, so it is looked at less often. */
        const bool has_failed =
            polls % FAILURE_POLLS == 0 && folder_has(dir->raw_fd, MARKER_FAILED);
        if (has_failed || state->interrupted || clock_monotonic_ns() >= deadline_ns) {
            stop_reducer(reducer);
            break;
        }
        poll(NULL, 0, POLL_MS);
    }
    return size_of(dir, ".summary") > 0;
}
