/* Follows each wait back to the rank and the code that began it, and carries the critical path.
 * A code is a number for a region or a function. doc/waits.md has the method. */
#pragma once

#include "analysis/waits/arrival.h"
#include "analysis/waits/delays.h"
#include "analysis/waits/polls.h"

/* The delays must outlive the causes. */
struct causes *causes_create(const struct model *model, size_t code_count, struct delays *delays);
void causes_destroy(struct causes *causes);

/* Forgets what the thread has done so far, which must include no wait. */
void causes_restart(struct causes *causes, uint32_t row);

/* The thread spent this time in the code, and did not wait. */
void causes_work(struct causes *causes, uint32_t row, uint32_t code, struct stretch stretch);

/* The thread arrives at a point that another could be waiting for. */
void causes_arrive(struct causes *causes, uint32_t row);

/* Gives a reference to what has led up to that point, at that time. It changes nothing. The waiter
 * was level with the thread at `level_ns` or later, and is a member of `group` unless that is NONE.
 */
struct past *causes_past(const struct causes *causes, uint32_t row, uint64_t time,
                         uint64_t level_ns, uint32_t group);

/* The thread waited within the stretch, which ends with its partner's arrival. The delays are
 * added at `now`. */
void causes_wait(struct causes *causes, uint32_t row, struct stretch stretch,
                 const struct arrival *partner, uint64_t now);

/* The thread leaves a collective that all members were in at that time. Call it after the wait. */
void causes_meet(struct causes *causes, uint32_t row, uint64_t time, uint32_t group,
                 bool of_whole_job);

/* Asks for the thread's state, and then for what that points to. */
void causes_prefetch(const struct causes *causes, uint32_t later_row, uint32_t sooner_row);

/* The time that all threads spent in the code, without waiting. */
double causes_total_ns(const struct causes *causes, uint32_t code);

/* The thread's path so far, which is not a reference. */
struct path *causes_path(const struct causes *causes, uint32_t row);

/* Gives back the memory of the thread's history, which has ended. */
void causes_end(struct causes *causes, uint32_t row);

/* Only the totals travel. */
void causes_pack(const struct causes *causes, struct parcel *parcel);
void causes_join(struct causes *causes, struct parcel *parcel);
