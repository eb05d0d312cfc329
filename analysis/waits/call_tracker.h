/* Turns the events of this worker's threads into actions for the replay. From real times alone it
 * finds which messages each call depends on, and for which of them it waited. */
#pragma once

#include "analysis/pass.h"
#include "analysis/waits/early_exits.h"
#include "analysis/waits/membership.h"

/* A thread counts from the end of MPI_Init to MPI_Finalize, or as much of that as the trace has. */
struct thread_window {
    uint64_t begin, end;
    bool calls_mpi;
    bool has_hidden_time; /* in which its calls were not traced */
};

struct call_tracker *call_tracker_create(const struct pass_input *input, struct mail *mail,
                                         struct actions *actions, struct flights *flights,
                                         struct membership *membership,
                                         struct early_exits *early_exits);
void call_tracker_destroy(struct call_tracker *tracker);

void call_tracker_take_state(struct call_tracker *tracker, const struct event *event);
void call_tracker_take_enter(struct call_tracker *tracker, const struct event *event);
void call_tracker_take_leave(struct call_tracker *tracker, const struct event *event);
void call_tracker_take_collective(struct call_tracker *tracker, const struct event *event);
void call_tracker_take_receive(struct call_tracker *tracker, const struct event *event);

/* Its sender may be another worker's. */
void call_tracker_take_message(struct call_tracker *tracker, const struct event *event);

/* Gives whether the span is work within the thread's window, for the caller to name and give to
 * call_tracker_add_work. Its first part may come too, before it has ended. */
bool call_tracker_take_span(struct call_tracker *tracker, const struct span *span);
void call_tracker_add_work(struct call_tracker *tracker, uint32_t row, uint32_t code,
                           uint64_t since, uint64_t until);

/* See struct pass. After the last horizon, which is UINT64_MAX, all calls have their actions. */
void call_tracker_end_slice(struct call_tracker *tracker, uint64_t horizon_ns);
void call_tracker_prefetch(const struct call_tracker *tracker, uint32_t row);

struct thread_window call_tracker_window(const struct call_tracker *tracker, uint32_t row);

/* Since when the calls of this worker's threads may be missing, or NEVER. */
uint64_t call_tracker_gaps_since(const struct call_tracker *tracker);

/* Whether any of them made a blocking send or receive. */
bool call_tracker_saw_point_to_point(const struct call_tracker *tracker);
