/* The node daemon: one process a node, which the first launcher starts with its own command line.
 * It reads the settings, plans, records, and ends when its launchers are gone. The same program
 * prints the dry run. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/text.h"
#include "launcher/daemon/ending.h"
#include "launcher/daemon/marker.h"
#include "launcher/daemon/notice.h"
#include "launcher/daemon/profiler_child.h"
#include "launcher/daemon/recorder.h"
#include "launcher/daemon/reducer.h"
#include "launcher/extrae.h"
#include "launcher/process.h"
#include "stream/segment_file.h"

#define POLL_NS (200 * NS_PER_MS) /* a launcher or helper that is killed wakes nobody */

/* After a failure the last launcher may have left without waiting for the daemon. */
#define MERGE_START_LIMIT_NS NS_PER_S

/* For the profiler to name the samples that it still holds. */
#define PROFILER_END_LIMIT_NS (10 * NS_PER_S)
#define PROFILER_END_LEAST_NS (200 * NS_PER_MS)

#define NO_KEY "this MPI launcher gives the job no name by which its nodes can find each other"
#define NO_KEY_ADVICE NO_KEY ", so each records a run of its own; add --run-id NAME"

/* The pointers are NULL until the start has come that far. */
struct daemon {
    struct options options;
    struct settings settings;
    struct run_info run;
    uint64_t start_ns;
    struct rendezvous *rendezvous;
    const struct rendezvous_state *state;
    struct plan *plan;
    struct rundir *dir;
    struct recorder *recorder;
    struct profiler_child *profiler;
    struct ending *ending;
};

#define TELL(daemon, ...) notice_post((daemon)->rendezvous, (daemon)->dir, __VA_ARGS__)

/* Fails for a bad configuration. */
static int make_plan(struct daemon *daemon, struct error *error)
{
    if (settings_load(&daemon->settings, &daemon->options, error))
        return -1;
    if (!daemon->options.dry_run &&
        extrae_find(&daemon->settings, daemon->run.extrae.library, error))
        return -1;

    daemon->plan = plan_create(&daemon->settings, error);
    return daemon->plan ? 0 : -1;
}

static int print_dry_run(struct daemon *daemon, struct error *error)
{
    if (make_plan(daemon, error))
        return -1;

    struct job job;
    job_identify(&job, NULL);
    if (job.rank <= 0)
        plan_print(daemon->plan, &daemon->settings, daemon->options.json, stdout);
    return fflush(stdout) ? error_set(error, "cannot write the plan: %m") : 0;
}

static bool lacks_common_key(const struct job *job)
{
    return job->node_key && job->local_size && job->local_size < job->size;
}

/* Fails if memory traffic of the command would go unmeasured. */
static int check_strictly(const struct daemon *daemon, struct error *error)
{
    char *const *command = daemon->options.command;
    if (plan_shortfall(daemon->plan))
        return error_set(error, "%s", plan_shortfall(daemon->plan));
    if (!daemon->state->step_ranks && job_command_leaves_host(command))
        return error_set(error,
                         "%s starts ranks on other hosts, and only this one is measured: put "
                         "uncover after it, or use --helpers step in a Slurm allocation",
                         command[0]);

    if (plan_try_memory(daemon->plan, error))
        return -1;
    if (lacks_common_key(&daemon->state->job))
        return error_set(error, NO_KEY "; add --run-id NAME");
    return 0;
}

static void tell_directory(struct daemon *daemon)
{
    const struct rundir *dir = daemon->dir;
    const char *output = daemon->options.output;

    if (dir->late)
        TELL(daemon, "a node has begun after the others had ended, and joins their run in %s",
             dir->shown);
    else if (!output)
        TELL(daemon, "recording in %s", dir->shown);
    else if (dir->displaced)
        TELL(daemon,
             "%s holds a run that is in use, or files that cannot be moved; this run goes to %s",
             output, dir->shown);

    if (output && dir->archived[0])
        TELL(daemon, "%s held an earlier run, which is now in %s%s%s", output, output,
             text_ends_with(output, "/") ? "" : "/", dir->archived);
}

/* If the folder of -o cannot be used, the default one is. */
static int open_directory(struct daemon *daemon, struct error *error)
{
    const struct job *job = &daemon->state->job;
    daemon->dir = rundir_create(job, daemon->options.output, &daemon->settings, error);
    if (daemon->dir) {
        tell_directory(daemon);
        return 0;
    }
    if (!daemon->options.output || daemon->options.strict)
        return -1;

    struct error ignored;
    daemon->dir = rundir_create(job, NULL, &daemon->settings, &ignored);
    if (!daemon->dir)
        return -1;

    TELL(daemon, "%s; recording in %s instead", error->text, daemon->dir->shown);
    return 0;
}

static void publish_run(struct daemon *daemon)
{
    memcpy(daemon->run.directory, daemon->dir->path, sizeof daemon->run.directory);
    rendezvous_set_run(daemon->rendezvous, &daemon->run);
}

static void tell_warnings(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->settings.warning_count; i++)
        TELL(daemon, "%s", daemon->settings.warnings[i]);
    if (plan_shortfall(daemon->plan))
        TELL(daemon, "%s", plan_shortfall(daemon->plan));
    if (lacks_common_key(&daemon->state->job))
        TELL(daemon, NO_KEY_ADVICE);

    const bool has_step = daemon->state->step_ranks > 0;
    if (!has_step && daemon->settings.helpers == HELPERS_STEP)
        TELL(daemon, "--helpers step must be on the command line, before srun, in a Slurm "
                     "allocation, and needs a build with PMI2; using sidecars");
    if (!has_step && job_command_is_launcher(daemon->options.command))
        TELL(daemon,
             "only this host is measured; for all nodes put uncover after %s, or use "
             "--helpers step in a Slurm allocation",
             basename(daemon->options.command[0]));

    const long held = job_allocated_cpus();
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (held && held < online)
        recorder_warn(daemon->recorder, false,
                      "the job holds %ld of the node's %ld CPUs, and the counters also see other "
                      "jobs on its sockets; ask Slurm for --exclusive",
                      held, online);
}

static int start_measuring(struct daemon *daemon, struct error *error)
{
    if (daemon->options.strict && check_strictly(daemon, error))
        return -1;
    if (open_directory(daemon, error))
        return -1;
    if (extrae_prepare(&daemon->settings, daemon->dir, &daemon->run, error))
        return -1;
    publish_run(daemon);

    daemon->recorder = recorder_create(daemon->state, daemon->dir, &daemon->settings, daemon->plan,
                                       daemon->options.command, error);
    if (!daemon->recorder)
        return -1;
    rendezvous_set_holds_data(daemon->rendezvous, daemon->settings.in_memory);
    rendezvous_set_phase(daemon->rendezvous, PHASE_PLANNED);

    if (recorder_start(daemon->recorder, daemon->options.strict, error))
        return -1;
    daemon->profiler = profiler_child_start(daemon->rendezvous, daemon->dir, &daemon->settings,
                                            discovery_core_events(plan_discovery(daemon->plan)));
    daemon->ending = ending_create(daemon->rendezvous, daemon->dir, &daemon->settings);
    tell_warnings(daemon);

    /* From this first write on the file can be merged, whatever becomes of us or the disk. */
    recorder_flush(daemon->recorder);
    return 0;
}

/* Gives the phase in which the commands start. */
static enum phase start(struct daemon *daemon)
{
    struct error error;
    if (make_plan(daemon, &error)) {
        rendezvous_post_message(daemon->rendezvous, error.text);
        return PHASE_REFUSED;
    }
    if (start_measuring(daemon, &error) == 0)
        return PHASE_MEASURING;

    if (daemon->recorder)
        recorder_stop(daemon->recorder);
    if (daemon->dir)
        rundir_remove_stream(daemon->dir);

    if (daemon->options.strict) {
        TELL(daemon, "%s; stopping because of --strict", error.text);
        return PHASE_REFUSED;
    }
    TELL(daemon, "%s; the command runs unmeasured", error.text);
    return PHASE_UNMEASURED;
}

static void record_exits(struct daemon *daemon)
{
    for (uint32_t i = 0; i < daemon->state->slot_count; i++) {
        const struct slot *slot = &daemon->state->slots[i];
        if (slot->state != SLOT_ENDED)
            continue;

        recorder_add_exit(daemon->recorder, slot);
        ending_add_exit(daemon->ending, slot);
        rendezvous_set_recorded(daemon->rendezvous, i);
    }
}

/* While the node's file is open, they go into the run as well. */
static void tell_profiler_messages(struct daemon *daemon)
{
    struct error message;
    while (profiler_child_take_message(daemon->profiler, &message)) {
        TELL(daemon, "%s", message.text);
        if (daemon->recorder)
            recorder_add_profiler_message(daemon->recorder, message.text);
    }
}

/* Returns when no launcher's command runs, and no more launchers are to be expected. */
static void serve(struct daemon *daemon)
{
    struct rendezvous *rendezvous = daemon->rendezvous;
    for (;;) {
        const uint32_t seen = daemon->state->changes;
        if (!rendezvous_expects_ranks(rendezvous) && rendezvous_try_close(rendezvous))
            return;

        if (daemon->state->phase == PHASE_MEASURING) {
            recorder_step(daemon->recorder, POLL_NS);
            tell_profiler_messages(daemon);
            record_exits(daemon);
            rendezvous_set_holds_data(rendezvous, recorder_holds_data(daemon->recorder));
        } else {
            rendezvous_wait(rendezvous, seen, clock_monotonic_ns() + POLL_NS);
        }
    }
}

static void stop_measuring(struct daemon *daemon)
{
    const struct rendezvous_state *state = daemon->state;
    profiler_child_stop(daemon->profiler);
    record_exits(daemon);
    recorder_stop(daemon->recorder);
    tell_profiler_messages(daemon);

    /* Where the launcher does not say how many ranks the node has, this shows only now. */
    if (state->job.node_key && !state->job.local_size && state->slot_count < state->job.size)
        TELL(daemon, NO_KEY_ADVICE);

    uint32_t killed = 0;
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].state == SLOT_RUNNING)
            killed++;

    if (killed) {
        recorder_warn(daemon->recorder, true,
                      "%s: %u of %u commands were killed together with their launchers",
                      job_host_name().text, killed, state->slot_count);
        marker_set(daemon->dir->raw_fd, MARKER_FAILED);
    }
}

static void finish_profile(struct daemon *daemon)
{
    const uint64_t now_ns = clock_monotonic_ns();
    uint64_t deadline_ns = rendezvous_exit_limit(daemon->rendezvous).deadline_ns;
    deadline_ns = MIN(deadline_ns, now_ns + PROFILER_END_LIMIT_NS);
    deadline_ns = MAX(deadline_ns, now_ns + PROFILER_END_LEAST_NS);

    profiler_child_wait(daemon->profiler, deadline_ns);
    tell_profiler_messages(daemon);
    profiler_child_destroy(daemon->profiler);
}

static enum merge_action finish(struct daemon *daemon)
{
    const bool measured = daemon->state->phase == PHASE_MEASURING;
    if (measured)
        stop_measuring(daemon);
    unlink(daemon->state->path);

    struct error error;
    uint64_t saved_bytes = 0;
    if (daemon->recorder && recorder_finish(daemon->recorder, &saved_bytes, &error))
        TELL(daemon, "%s", error.text);
    daemon->recorder = NULL;
    if (!measured)
        return ACTION_NONE;

    if (rundir_close_stream(daemon->dir, &error))
        TELL(daemon, "%s", error.text);
    finish_profile(daemon);
    if (rundir_follow(daemon->dir)) {
        publish_run(daemon);
        TELL(daemon, "a later run has moved this one to %s", daemon->dir->shown);
    }

    daemon->run.has_summary = reducer_run(daemon->rendezvous, daemon->dir, daemon->start_ns);
    if (daemon->run.has_summary)
        publish_run(daemon);
    return ending_decide(daemon->ending, saved_bytes);
}

/* The daemon's hold on the run directory must last until the launcher that merges has its own. */
static void await_merge_start(struct daemon *daemon)
{
    const uint64_t deadline_ns = clock_monotonic_ns() + MERGE_START_LIMIT_NS;
    while (clock_monotonic_ns() < deadline_ns) {
        const uint32_t seen = daemon->state->changes;
        if (daemon->state->merge_started)
            return;
        rendezvous_wait(daemon->rendezvous, seen, deadline_ns);
    }
}

static int fail(const struct error *error, int status)
{
    process_say("%s", error->text);
    return status;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    struct error error;
    const bool understood = options_parse(&daemon.options, argc, argv, &error) == 0;
    if (understood && daemon.options.dry_run)
        return print_dry_run(&daemon, &error) ? fail(&error, EXIT_REFUSED) : 0;

    daemon.rendezvous = rendezvous_inherit(&error);
    if (!daemon.rendezvous || !understood)
        return fail(&error, 2);
    daemon.state = rendezvous_state(daemon.rendezvous);
    segment_file_hold(daemon.state->path);

    daemon.start_ns = clock_monotonic_ns();
    const enum phase phase = start(&daemon);
    rendezvous_set_phase(daemon.rendezvous, phase);
    serve(&daemon);

    const enum merge_action action = finish(&daemon);
    rendezvous_set_finished(daemon.rendezvous, action);
    if (action != ACTION_NONE)
        await_merge_start(&daemon);

    ending_destroy(daemon.ending);
    rundir_destroy(daemon.dir);
    return 0;
}
