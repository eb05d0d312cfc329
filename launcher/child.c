/* The command stays in the launcher's process group, so signals to the group (terminals, mpirun,
 * Slurm) reach it directly, SIGKILL and SIGSTOP included. Only a signal that was sent to the
 * launcher alone must be passed on. The kernel does not say which kind a signal was, so a witness
 * stands by in the same group: it is told of each, and passes on those that it did not get too. */
#include "launcher/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* The time that a sender gets to reach the witness, if it goes through processes one by one. */
#define WITNESS_PATIENCE_NS (20 * NS_PER_MS)

static sigset_t inherited_mask;
static struct sigaction inherited_sigchld;

struct sighting {
    siginfo_t signal;
    uint64_t time_ns;
};

static sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

void child_prepare(void)
{
    const sigset_t pipe = only(SIGPIPE);
    sigprocmask(SIG_BLOCK, &pipe, &inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_sigchld);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

void child_restore(void)
{
    /* A message of ours to a closed pipe must not kill what comes after. */
    const sigset_t pipe = only(SIGPIPE);
    sigtimedwait(&pipe, NULL, &(struct timespec){0});
    sigaction(SIGCHLD, &inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

static int check_file(const char *path)
{
    struct stat file;
    if (stat(path, &file) || access(path, X_OK))
        return errno;
    return S_ISREG(file.st_mode) ? 0 : EACCES;
}

static int search_path(const char *name, const char *folders)
{
    int failure = ENOENT;
    for (const char *at = folders;; at++) {
        char path[PATH_MAX];
        const int length = (int)strcspn(at, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, at, length ? "/" : "", name);
        const int result = check_file(path);
        if (result == 0)
            return 0;
        failure = result == EACCES ? EACCES : failure;
        at += length;
        if (!*at)
            return failure;
    }
}

int child_check(const char *name, struct error *error)
{
    const char *folders = getenv("PATH");
    errno = !*name || strchr(name, '/') ? check_file(name)
                                        : search_path(name, folders ? folders : "/bin:/usr/bin");
    if (!errno)
        return 0;
    error_format(error, "cannot run %s: %m", name);
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void child_close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= first; fd--) /* Linux before 5.9 */
        close((int)fd);
}

void child_unbind(void)
{
    cpu_set_t all[8];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
}

static void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
}

static noreturn void become(char *const *command, char *const *environment)
{
    for (; environment && *environment; environment++)
        putenv(*environment);
    child_restore();
    execvp(command[0], command);
    const int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    fprintf(stderr, "uncover: cannot run %s: %m\n", command[0]);
    _exit(status);
}

static bool is_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool continue_is_pending(void)
{
    sigset_t pending;
    return !sigpending(&pending) && sigismember(&pending, SIGCONT);
}

static void pass_on(pid_t child, const siginfo_t *signal)
{
    if (signal->si_code == SI_QUEUE)
        sigqueue(child, signal->si_signo, signal->si_value);
    else
        kill(child, signal->si_signo);
}

static bool got_it_too(const struct sighting *seen)
{
    const uint64_t waited_ns = clock_monotonic_ns() - seen->time_ns;
    const struct timespec patience = {
        .tv_nsec = waited_ns < WITNESS_PATIENCE_NS ? (long)(WITNESS_PATIENCE_NS - waited_ns) : 0};
    const sigset_t wanted = only(seen->signal.si_signo);
    int result;
    while ((result = sigtimedwait(&wanted, NULL, &patience)) < 0 && errno == EINTR)
        continue;
    /* SIGCONT wipes out a pending stop, and makes it obsolete. */
    return result > 0 || (is_stop(seen->signal.si_signo) && continue_is_pending());
}

static noreturn void bear_witness(int sightings)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(sightings, STDIN_FILENO);
    child_close_from(STDOUT_FILENO);
    pid_t child;
    struct sighting seen;
    if (read(STDIN_FILENO, &child, sizeof child) == sizeof child)
        while (read(STDIN_FILENO, &seen, sizeof seen) == sizeof seen)
            if (!got_it_too(&seen) || getpgid(child) != getpgrp())
                pass_on(child, &seen.signal);
    _exit(0);
}

/* Gives the pipe to the witness, or -1. */
static int start_witness(pid_t *witness)
{
    int ends[2];
    const pid_t self = getpid();
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    *witness = fork();
    if (*witness == 0) {
        die_with(self);
        bear_witness(ends[0]);
    }
    close(ends[0]);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    return ends[1];
}

/* Returns when the child has ended, and leaves it unreaped, so that its pid stays its own. */
static void watch(pid_t child, int sightings, const sigset_t *signals)
{
    bool stop_asked = false;
    for (;;) {
        siginfo_t change = {0};
        if (waitid(P_PID, (id_t)child, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) ||
            (change.si_pid && change.si_code != CLD_STOPPED))
            return;
        /* A shell waits for us to stop too. A stop that is the child's alone is not ours to share,
         * for nobody would continue us. */
        if (change.si_pid && stop_asked && !continue_is_pending())
            raise(SIGSTOP);
        struct sighting seen;
        const int signal = sigwaitinfo(signals, &seen.signal);
        const bool sent = seen.signal.si_code <= 0;
        if (signal < 0 || (signal == SIGCHLD && !sent) || (sent && seen.signal.si_pid == getpid()))
            continue;
        stop_asked = is_stop(signal) || (stop_asked && signal != SIGCONT);
        seen.time_ns = clock_monotonic_ns();
        if (write(sightings, &seen, sizeof seen) < 0)
            pass_on(child, &seen.signal);
    }
}

int child_run(char *const *command, char *const *environment)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    const pid_t self = getpid(), child = fork();
    if (child == 0)
        die_with(self);
    if (child <= 0)
        become(command, child ? NULL : environment);
    pid_t witness = -1;
    int sightings = start_witness(&witness), status = 0;
    if (write(sightings, &child, sizeof child) < 0) {
        close(sightings);
        sightings = -1;
    }
    watch(child, sightings, &all);
    if (witness > 0 && !kill(witness, SIGKILL))
        waitpid(witness, NULL, 0);
    close(sightings);
    waitpid(child, &status, 0);
    /* What was meant for this child is not for the next. */
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        continue;
    return status;
}

void child_imitate(int status)
{
    if (WIFSIGNALED(status)) {
        const int fatal = WTERMSIG(status);
        const sigset_t set = only(fatal);
        prctl(PR_SET_DUMPABLE, 0); /* our core would replace the command's */
        signal(fatal, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        raise(fatal);
        _exit(128 + fatal);
    }
    _exit(WEXITSTATUS(status));
}
