/* The node daemon's half of the shared segment: it moves what the node's processes record into the
 * node's one file. When the disk runs short or fails, it holds and reduces records as under the
 * memory policy, so that the application never waits for it. One thread only. */
#pragma once

#include "stream/chunk.h"
#include "stream/drain/policy.h"
#include "stream/segment.h"

/* Splits --buffer between a process's pool and, under the memory policy, what is kept for it. */
void drain_share_buffer(uint64_t buffer_bytes, bool in_memory, struct segment_settings *settings,
                        struct drain_policy *policy);

struct drain;

/* `segment_fd` is the segment's file and `fd` the node's new, empty file; both stay the caller's,
 * and the policy's patterns too. Takes the "node" fact (doc/format.md), and writes it first. */
struct drain *drain_create(struct segment *segment, int segment_fd, int fd,
                           const struct drain_policy *policy, json_t *node);

/* Writes one more fact, and takes the reference. */
void drain_fact(struct drain *drain, json_t *fact);

/* Sleeps until segment_wake_daemon is called or `timeout_ns` has passed, and takes what is due:
 * full blocks, and everything each half second or when a flush was asked for. Returns early on a
 * signal, and while there are processes to watch for an end that nobody announces. */
void drain_step(struct drain *drain, uint64_t timeout_ns);

/* Whether any process of the application has joined so far. */
bool drain_has_seen_application(const struct drain *drain);

/* Whether records stay in memory until their processes end. */
bool drain_is_holding(const struct drain *drain);

/* Takes all that is left, writes the "end" fact, closes the segment and frees the drain. Fails if
 * anything could not be written. `saved_bytes` is what packing has taken off the file. */
MUST_CHECK int drain_finish(struct drain *drain, uint64_t *saved_bytes, struct error *error);
