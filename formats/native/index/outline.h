/* An outline stands for a piece of a thread's records, when a reader wants none of its time. It has
 * the few records that matter outside the piece, at their true times: what leaves the thread in
 * another state, and how many messages each channel had. doc/format.md lists them. */
#pragma once

#include "formats/native/index/process_rules.h"

/* Makes the outlines of one thread's pieces, in their order. */
struct outliner;

/* The rules must outlive it. */
struct outliner *outliner_create(const struct process_rules *rules);
void outliner_destroy(struct outliner *outliner);

/* Takes the reader's record. No record of a piece may belong to a call of the piece before. */
void outliner_take(struct outliner *outliner, const struct thread_reader *reader);

/* Ends the piece, and appends its outline, whose first timed record counts from `base`. */
void outliner_finish(struct outliner *outliner, uint64_t base, struct parcel *outline);
