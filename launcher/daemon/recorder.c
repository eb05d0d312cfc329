#include "launcher/daemon/recorder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "launcher/daemon/command_watch.h"
#include "launcher/daemon/helper_placement.h"
#include "launcher/daemon/helper_set.h"
#include "launcher/daemon/results_server.h"
#include "stream/drain/drain.h"

struct recorder {
    const struct rendezvous_state *state;
    const struct rundir *dir;
    struct segment *segment;
    struct drain *drain;
    struct helper_set *helpers;
    struct helper_placement *placement;
    struct command_watch *commands;
    struct results_server results_server;
};

/* How many ranks a launcher starts at least. The merger says so if fewer record MPI. */
static uint32_t count_launched(const struct rendezvous_state *state, char *const *command)
{
    if (state->step_ranks || job_command_is_launcher(command))
        return 1;
    return state->job.rank >= 0 ? state->job.size : 0;
}

/* The "node" fact of doc/format.md, without what the plan adds. */
static json_t *describe_node(const struct rendezvous_state *state, const struct rundir *dir,
                             const struct settings *settings, char *const *command)
{
    json_t *words = json_array();
    for (char *const *word = command; *word; word++)
        json_array_append_new(words, fact_string(*word));

    json_t *node = json_pack("{ss so so so}", "fact", "node", "key", fact_string(dir->key), "host",
                             fact_string(job_host_name().text), "command", words);
    if (state->job.nodes)
        json_object_set_new(node, "nodes", json_integer(state->job.nodes));
    if (settings->tracer == TRACER_BUILTIN && settings->trace_mpi)
        json_object_set_new(node, "launched", json_integer(count_launched(state, command)));
    if (settings->trace_name)
        json_object_set_new(node, "trace", fact_string(settings->trace_name));
    if (settings->tracer == TRACER_EXTRAE)
        json_object_set_new(node, "foreign", json_string(EXTRAE_TRACE));
    return node;
}

static void add_ceilings(struct recorder *recorder, const struct discovery *discovery)
{
    json_t *ceilings = discovery_machine(discovery)->ceilings;
    if (ceilings)
        drain_fact(recorder->drain, json_pack("{ss sO}", "fact", "ceilings", "ceilings", ceilings));
    if (discovery_ceilings_warning(discovery))
        recorder_warn(recorder, false, "%s", discovery_ceilings_warning(discovery));
}

struct recorder *recorder_create(const struct rendezvous_state *state, const struct rundir *dir,
                                 const struct settings *settings, const struct plan *plan,
                                 char *const *command, struct error *error)
{
    const bool builtin = settings->tracer == TRACER_BUILTIN;
    struct segment_settings shared = {.local_ranks = state->job.local_size,
                                      .trace_mpi = builtin && settings->trace_mpi,
                                      .trace_openmp = builtin && settings->trace_openmp,
                                      .count_calls = settings->count_calls,
                                      .spawn_helpers = settings->helpers == HELPERS_RANKS};
    struct drain_policy policy = {.min_duration_ns = settings->min_duration_ns,
                                  .excluded = settings->excluded,
                                  .excluded_count = settings->excluded_count,
                                  .nodes = state->job.nodes,
                                  .has_profile = settings->profile_hz > 0};
    memcpy(shared.run_dir, dir->path, sizeof shared.run_dir);
    drain_share_buffer(settings->buffer_bytes, settings->in_memory, &shared, &policy);

    struct segment *segment =
        segment_create(RENDEZVOUS_DAEMON_FD, &shared, plan_helper_count(plan), error);
    if (!segment)
        return NULL;
    plan_post(plan, segment);

    json_t *node = describe_node(state, dir, settings, command);
    plan_describe(plan, node);

    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.state = state, .dir = dir, .segment = segment};
    recorder->drain = drain_create(segment, RENDEZVOUS_DAEMON_FD, dir->stream_fd, &policy, node);
    recorder->helpers = helper_set_create(segment);
    recorder->placement = helper_placement_create(plan, state, segment);
    recorder->commands = command_watch_create(state, recorder->drain);
    add_ceilings(recorder, plan_discovery(plan));
    return recorder;
}

static void warn_of_lost_helpers(struct recorder *recorder)
{
    struct error loss;
    while (helper_set_find_loss(recorder->helpers, &loss))
        recorder_warn(recorder, true, "%s: %s", job_host_name().text, loss.text);
}

int recorder_start(struct recorder *recorder, bool strict, struct error *error)
{
    const struct rendezvous_state *state = recorder->state;
    if (helper_set_start(recorder->helpers, state->path, state->step_ranks, error))
        return -1;

    if (!strict) {
        warn_of_lost_helpers(recorder);
        return 0;
    }
    if (helper_set_find_loss(recorder->helpers, error))
        return -1;

    struct stat file;
    if (fstat(recorder->dir->stream_fd, &file) || !file.st_size)
        return error_set(error, "nothing can be written to %s/raw: check the disk and the quota",
                         recorder->dir->shown);
    return 0;
}

void recorder_flush(struct recorder *recorder)
{
    recorder->segment->flush_asked++;
    drain_step(recorder->drain, 0);
}

void recorder_step(struct recorder *recorder, uint64_t timeout_ns)
{
    drain_step(recorder->drain, timeout_ns);
    command_watch_step(recorder->commands);
    helper_placement_step(recorder->placement);
    warn_of_lost_helpers(recorder);
    results_server_update(&recorder->results_server, recorder->segment, recorder->state->path);
}

bool recorder_holds_data(const struct recorder *recorder)
{
    return drain_is_holding(recorder->drain);
}

void recorder_add_exit(struct recorder *recorder, const struct slot *slot)
{
    json_t *fact = json_pack("{ss si}", "fact", "exit", "rank", slot->rank);
    if (WIFSIGNALED(slot->status))
        json_object_set_new(fact, "signal", json_integer(WTERMSIG(slot->status)));
    else
        json_object_set_new(fact, "status", json_integer(WEXITSTATUS(slot->status)));
    drain_fact(recorder->drain, fact);

    command_watch_end(recorder->commands, (uint32_t)(slot - recorder->state->slots));
}

void recorder_warn(struct recorder *recorder, bool partial, const char *format, ...)
{
    char text[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    drain_fact(recorder->drain, json_pack("{ss so sb}", "fact", "warning", "text",
                                          fact_string(text), "partial", partial));
}

void recorder_add_profiler_message(struct recorder *recorder, const char *text)
{
    drain_fact(recorder->drain,
               json_pack("{ss so}", "fact", "profiler", "text", fact_string(text)));
}

void recorder_stop(struct recorder *recorder)
{
    warn_of_lost_helpers(recorder);
    helper_set_stop(recorder->helpers);
    warn_of_lost_helpers(recorder);
}

int recorder_finish(struct recorder *recorder, uint64_t *saved_bytes, struct error *error)
{
    results_server_stop(&recorder->results_server);
    /* Some commands may have been killed together with their launchers. */
    for (uint32_t slot = 0; slot < recorder->state->slot_count; slot++)
        command_watch_end(recorder->commands, slot);
    command_watch_destroy(recorder->commands);

    helper_placement_destroy(recorder->placement);
    helper_set_destroy(recorder->helpers);
    const int result = drain_finish(recorder->drain, saved_bytes, error);
    free(recorder);
    return result;
}
