/* Finds what each MPI call depended on. That gives the waits, and the time that each thread would
 * take on an ideal network. It keeps only the operations that are open.
 *
 * While a slice's events come, call_tracker.c turns them into actions. At its end membership.c
 * and early_exits.c match the collectives, and then each thread goes through its actions, in
 * caller.c, until it needs an arrival that has not come. Workers exchange the arrivals until none
 * can go on. doc/waits.md has the method. */
#pragma once

#include "analysis/waits/call_tracker.h"
#include "analysis/waits/caller.h"

struct replayed_thread {
    struct thread_window window;
    struct caller_sums sums;
    struct path *path; /* up to its end; the replay owns it */
};

/* What holds for all threads. */
struct replay_facts {
    bool lacks_collectives;  /* some lacked members */
    bool saw_point_to_point; /* a blocking send or receive */
};

/* The last three must outlive the replay. */
struct replay *replay_create(const struct pass_input *input, struct causes *causes,
                             struct wait_sums *waits, struct delays *delays);
void replay_destroy(struct replay *replay);

/* It takes the events. */
struct call_tracker *replay_tracker(const struct replay *replay);

/* See struct pass. */
void replay_end_slice(struct replay *replay, uint64_t horizon_ns);
void replay_finish(struct replay *replay);
void replay_pack(const struct replay *replay, struct parcel *parcel);
void replay_join(struct replay *replay, struct parcel *parcel);

/* One for each row. They, and the facts, are zero until the replay has finished. */
const struct replayed_thread *replay_threads(const struct replay *replay);
struct replay_facts replay_facts(const struct replay *replay);
