#include "launcher/auto_merge.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/space.h"
#include "launcher/archive.h"
#include "launcher/command/environment.h"
#include "launcher/command/interrupt.h"
#include "launcher/merge_command.h"
#include "launcher/process.h"

#define POLL_NS (50 * NS_PER_MS)

/* A report takes a few times as long as a merge. It is tried only after a quick one. */
#define QUICK_MERGE_NS (1 * NS_PER_S)
#define ANSWERS_LIMIT_NS (3 * NS_PER_S)

/* The summary of the largest run takes a few seconds. */
#define SUMMARY_LIMIT_NS (10 * NS_PER_S)

enum result { RESULT_DONE, RESULT_FAILED, RESULT_STOPPED };

static bool must_stop(uint64_t deadline_ns)
{
    return interrupt_received() || clock_monotonic_ns() >= deadline_ns;
}

static noreturn void exec_merger(const struct merge_command *command, pid_t launcher)
{
    /* SIGTERM, so that the merger removes its temporary files. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != launcher)
        _exit(EXIT_FAILURE);
    interrupt_reset_for_exec();

    int output = STDERR_FILENO;
    if (command->log)
        output = open(command->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (output < 0)
        _exit(EXIT_FAILURE);

    const int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);

    environment_leave_extrae();
    execvp(command->argv.items[0], command->argv.items);
    process_say("cannot run %s: %m", command->argv.items[0]);
    _exit(EXIT_NOT_FOUND);
}

/* Leaves SIGCHLD blocked. */
static pid_t start_merger(const struct merge_command *command)
{
    const pid_t launcher = getpid();

    /* Our handlers must not take a signal that is sent to the child. */
    sigset_t mask = process_block_signals();
    const pid_t merger = fork();
    if (merger == 0)
        exec_merger(command, launcher);

    sigaddset(&mask, SIGCHLD);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return merger;
}

static enum result run_merger(const struct merge_command *command, uint64_t deadline_ns)
{
    if (must_stop(deadline_ns))
        return RESULT_STOPPED;

    const pid_t merger = start_merger(command);
    if (merger < 0)
        return RESULT_FAILED;

    const sigset_t sigchld = signal_set_of(SIGCHLD);
    bool stopped = false;
    int status = 0;
    while (waitpid(merger, &status, WNOHANG) == 0) {
        if (!stopped && must_stop(deadline_ns)) {
            kill(merger, SIGTERM);
            kill(merger, SIGCONT);
            stopped = true;
        }
        sigtimedwait(&sigchld, NULL, &(struct timespec){.tv_nsec = POLL_NS});
    }

    if (status == 0)
        return RESULT_DONE;
    return stopped || interrupt_received() ? RESULT_STOPPED : RESULT_FAILED;
}

/* Frees the command. A failure is told with `complaint`. */
static enum result run_step(struct merge_command command, uint64_t deadline_ns,
                            const char *complaint)
{
    const enum result result = run_merger(&command, deadline_ns);
    if (result == RESULT_FAILED)
        process_say("%s: %s", complaint, command.text);

    merge_command_free(&command);
    return result;
}

/* From the full report if that is worth trying and ends in time, and else from the summary. */
static void print_answers(const struct run_info *run, bool tries_report, uint64_t deadline_ns)
{
    enum result result = RESULT_STOPPED;
    if (tries_report) {
        struct merge_command command = merge_command_for_answers(run, false);
        result = run_merger(&command, MIN(deadline_ns, clock_monotonic_ns() + ANSWERS_LIMIT_NS));
        merge_command_free(&command);
    }

    if (result == RESULT_STOPPED && run->has_summary) {
        struct merge_command command = merge_command_for_answers(run, true);
        const uint64_t limit_ns = space_min(SUMMARY_LIMIT_NS, job_spare_ns());
        run_merger(&command, MIN(deadline_ns, clock_monotonic_ns() + limit_ns));
        merge_command_free(&command);
    }
}

void auto_merge_run(struct rendezvous *rendezvous)
{
    const struct run_info *run = &rendezvous_state(rendezvous)->run;
    const enum merge_action action = rendezvous_state(rendezvous)->action;
    const uint64_t deadline_ns = rendezvous_exit_limit(rendezvous).deadline_ns;

    const int hold = archive_hold(run->directory);
    rendezvous_set_merge_started(rendezvous);
    process_unbind();

    /* A node that has joined late merges again, and its trace must be the one that stays. */
    while (!archive_try_lock_merge(hold) && !must_stop(deadline_ns))
        usleep(POLL_NS / NS_PER_US);

    if (action == ACTION_MERGE && run->extrae.library[0])
        run_step(merge_command_for_extrae(run), deadline_ns,
                 "Extrae's trace could not be made; the command was");

    const uint64_t begin_ns = clock_monotonic_ns();
    enum result result = RESULT_DONE;
    if (action != ACTION_SUMMARY)
        result = run_step(merge_command_for_run(run, action), deadline_ns,
                          "the data is kept, but this failed");

    const bool was_quick = clock_monotonic_ns() - begin_ns < QUICK_MERGE_NS;
    if (result == RESULT_DONE)
        print_answers(run, action == ACTION_MERGE && was_quick, deadline_ns);

    if (hold >= 0)
        close(hold);

    /* With ACTION_TOTALS the daemon has said how to merge. */
    if (result != RESULT_STOPPED || action == ACTION_TOTALS)
        return;
    if (interrupt_received())
        auto_merge_advise(run, "the merge was interrupted, and the data is kept");
    else
        auto_merge_advise(run, MERGE_NO_TIME);
}

void auto_merge_advise(const struct run_info *run, const char *why)
{
    char *advice = merge_command_advice(run, why);
    process_say("%s", advice);
    free(advice);
}
