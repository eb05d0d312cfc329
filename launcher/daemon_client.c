#include "launcher/daemon_client.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/home.h"
#include "launcher/auto_merge.h"
#include "launcher/command/environment.h"
#include "launcher/command/interrupt.h"
#include "launcher/process.h"
#include "stream/segment.h"

#define START_LIMIT_NS (90 * NS_PER_S)
#define END_LIMIT_NS (120 * NS_PER_S)
#define BRIEF_LIMIT_NS (500 * NS_PER_MS)
#define POLL_NS (100 * NS_PER_MS) /* a dead daemon wakes nobody */

/* MPI launchers wait for whatever holds their pipes, and signal whatever is in their groups. */
static void detach(int daemon_fd)
{
    setsid();
    process_ignore_signals();
    process_unbind();

    dup2(daemon_fd, RENDEZVOUS_DAEMON_FD);
    fcntl(RENDEZVOUS_DAEMON_FD, F_SETFD, 0);

    const int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    process_close_from(RENDEZVOUS_DAEMON_FD + 1);
}

void daemon_client_start(struct rendezvous *rendezvous, char **argv)
{
    const int daemon_fd = rendezvous_take_daemon_fd(rendezvous);
    if (daemon_fd < 0)
        return;

    char program[PATH_MAX];
    struct error error;
    if (home_find(program, "libexec/uncover/uncover-daemon", &error))
        rendezvous_post_message(rendezvous, error.text);

    /* With two forks the daemon is no child of the launcher. */
    const pid_t middle = fork();
    if (middle == 0) {
        detach(daemon_fd);
        environment_leave_extrae();
        argv[0] = program;
        if (fork() == 0)
            execv(program, argv);
        _exit(0);
    }

    if (middle > 0)
        waitpid(middle, NULL, 0);
    close(daemon_fd);
}

/* Sleeps until the rendezvous changes, or for a moment. False once no change can come in time. */
static bool await_change(struct rendezvous *rendezvous, uint32_t seen, uint64_t deadline_ns)
{
    const uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= deadline_ns)
        return false;
    if (!rendezvous_has_daemon(rendezvous))
        return rendezvous_state(rendezvous)->changes != seen;

    rendezvous_wait(rendezvous, seen, MIN(deadline_ns, now_ns + POLL_NS));
    return true;
}

int daemon_client_await(struct rendezvous *rendezvous, enum phase phase, struct error *error)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    const uint64_t deadline_ns = clock_monotonic_ns() + START_LIMIT_NS;
    for (;;) {
        const uint32_t seen = state->changes;
        const uint32_t reached = state->phase;
        if (reached >= phase)
            return (int)reached;
        if (!await_change(rendezvous, seen, deadline_ns))
            break;
    }

    if (!rendezvous_has_daemon(rendezvous))
        return error_set(error, "the node's daemon did not start");
    return error_set(error, "the node's daemon is not ready after 90 s; is the output folder's "
                            "file system stuck?");
}

/* Wakes the daemon, and gives the segment for the caller to close. NULL unless it is measuring. */
static struct segment *wake_daemon(const struct rendezvous_state *state)
{
    if (state->phase != PHASE_MEASURING)
        return NULL;

    struct error ignored;
    struct segment *segment = segment_open(state->path, &ignored);
    if (segment)
        segment_wake_daemon(segment);
    return segment;
}

/* Once a failure is known, the rest of the job may be killed at any moment, the daemon too. */
static void flush_after_failure(struct rendezvous *rendezvous, const struct slot *slot)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    struct segment *segment = wake_daemon(state);
    if (!segment)
        return;

    const uint64_t deadline_ns = clock_monotonic_ns() + BRIEF_LIMIT_NS;
    for (;;) {
        const uint32_t seen = state->changes;
        if (slot->state == SLOT_RECORDED || !await_change(rendezvous, seen, deadline_ns))
            break;
    }

    if (slot->state == SLOT_RECORDED)
        segment_flush(segment, BRIEF_LIMIT_NS);
    segment_close(segment);
}

/* Slurm kills the daemon when the node's last task ends, so that task waits for it. But a failure
 * must not wait for other ranks, nor keep them waiting unless the node's whole run would be lost.
 */
static bool must_wait_for_data(const struct rendezvous *rendezvous, int status)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    if (state->phase != PHASE_MEASURING)
        return false;
    if (status == 0 || state->step_ranks)
        return true;
    return rendezvous_has_all_ranks(rendezvous) && (state->job.nodes == 1 || state->holds_data);
}

/* When a wait that began at `start_ns` must end, for the job's launcher not to kill this task. */
static uint64_t deadline_of_job(const struct rendezvous *rendezvous, uint64_t start_ns)
{
    const struct exit_limit limit = rendezvous_exit_limit(rendezvous);

    /* A task that has outlived the limit is under another, such as Flux's exit-timeout=none. */
    if (limit.kill_ns < start_ns)
        return UINT64_MAX;
    return MAX(limit.deadline_ns, start_ns + BRIEF_LIMIT_NS);
}

/* False if the daemon is still at work. True also if another launcher arrives, which is then the
 * last. */
static bool await_daemon(struct rendezvous *rendezvous, uint32_t slot_count, uint64_t limit_ns)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    const uint64_t start_ns = clock_monotonic_ns();
    for (;;) {
        const uint32_t seen = state->changes;
        if (state->finished || state->slot_count != slot_count)
            return true;
        if (interrupt_received())
            rendezvous_set_interrupted(rendezvous);

        /* The daemon may learn only now that a task of another node has ended before ours. */
        const uint64_t job_deadline_ns = deadline_of_job(rendezvous, start_ns);
        const uint64_t deadline_ns = MIN(start_ns + limit_ns, job_deadline_ns);
        if (!await_change(rendezvous, seen, interrupt_deadline_ns(deadline_ns)))
            return !rendezvous_has_daemon(rendezvous);
    }
}

static void await_data(struct rendezvous *rendezvous, uint32_t slot_count)
{
    const uint64_t start_ns = clock_monotonic_ns();
    if (await_daemon(rendezvous, slot_count, END_LIMIT_NS))
        return;

    const char *why = "the job's launcher would kill a task that stays for the node's daemon, "
                      "so the run may lack its end";
    if (interrupt_received())
        why = "interrupted while the node's daemon is still writing";
    else if (clock_monotonic_ns() - start_ns >= END_LIMIT_NS)
        why = "the node's daemon is still writing after 120 s, so the run may lack its end";
    auto_merge_advise(&rendezvous_state(rendezvous)->run, why);
}

/* Merges if the daemon asks for that, and cleans up if it was killed. */
static void act_on_daemon_end(struct rendezvous *rendezvous)
{
    const struct rendezvous_state *state = rendezvous_state(rendezvous);
    if (rendezvous_has_daemon(rendezvous) && !state->finished)
        return;
    if (!rendezvous_claim_ending(rendezvous))
        return;

    if (state->finished) {
        if (state->action != ACTION_NONE)
            auto_merge_run(rendezvous);
        return;
    }

    unlink(state->path);
    if (state->phase == PHASE_MEASURING)
        auto_merge_advise(&state->run,
                          "the node's daemon was killed, and nothing was recorded after that");
}

void daemon_client_finish(struct rendezvous *rendezvous, int status)
{
    const struct slot *slot = rendezvous_report_exit(rendezvous, status);
    if (status != 0)
        flush_after_failure(rendezvous, slot);

    uint32_t slot_count;
    const bool last = rendezvous_leave_slot(rendezvous, &slot_count);
    if (last) {
        segment_close(wake_daemon(rendezvous_state(rendezvous)));
        if (must_wait_for_data(rendezvous, status))
            await_data(rendezvous, slot_count);
        else if (rendezvous_has_all_ranks(rendezvous))
            await_daemon(rendezvous, slot_count, BRIEF_LIMIT_NS);
    }

    rendezvous_print_messages(rendezvous);
    if (last)
        act_on_daemon_end(rendezvous);
    rendezvous_release(rendezvous);
}
