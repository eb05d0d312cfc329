/* The recording on one node: the shared segment, the daemon's child processes that write into it,
 * and the drain that takes it to the node's file. A new kind of child is started in recorder_start,
 * looked after in recorder_step and ended in recorder_stop. */
#pragma once

#include "launcher/daemon/rundir.h"
#include "launcher/plan.h"
#include "launcher/rendezvous.h"

struct recorder;

/* Lays out the segment behind the inherited rendezvous. The arguments stay the caller's, and must
 * outlive the recorder. NULL on failure. */
struct recorder *recorder_create(const struct rendezvous_state *state, const struct rundir *dir,
                                 const struct settings *settings, const struct plan *plan,
                                 char *const *command, struct error *error);

/* Starts the helpers and waits for their first samples. With `strict` it fails if one has none, or
 * if the node's file takes no data. */
MUST_CHECK int recorder_start(struct recorder *recorder, bool strict, struct error *error);

/* Writes all that there is. */
void recorder_flush(struct recorder *recorder);

/* Sleeps until somebody wakes the daemon or the time has passed, and writes what is due. */
void recorder_step(struct recorder *recorder, uint64_t timeout_ns);

/* Whether records stay in memory until their processes end. */
bool recorder_holds_data(const struct recorder *recorder);

void recorder_add_exit(struct recorder *recorder, const struct slot *slot);

/* Records a warning for the summary and the report. `partial` says that data is missing. */
void recorder_warn(struct recorder *recorder, bool partial, const char *format, ...) PRINTF_LIKE(3);

/* Records why the profile is missing or incomplete, for readers that ask for the profile. */
void recorder_add_profiler_message(struct recorder *recorder, const char *text);

/* Has the helpers take their last samples, and leaves no child behind. */
void recorder_stop(struct recorder *recorder);

/* After that: completes the node's file and frees the recorder. Fails if anything was lost.
 * `saved_bytes` is what packing has taken off the file. */
MUST_CHECK int recorder_finish(struct recorder *recorder, uint64_t *saved_bytes,
                               struct error *error);
