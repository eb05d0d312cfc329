/* How each thread spent its time: in all, within its rank's window, and in each marked region. A
 * rank's window runs from the end of MPI_Init to the start of MPI_Finalize, as far as the trace has
 * them, and leaves out the time in which its first thread is not traced. */
#pragma once

#include "analysis/pass.h"

/* None of these has the time in which a thread is idle. */
struct times {
    uint64_t elapsed_ns;
    uint64_t running_ns;
    uint64_t serial_ns;           /* of running, outside parallel regions */
    uint64_t mpi_ns, file_ns;     /* the first is without MPI-IO */
    uint64_t openmp_ns, lock_ns;  /* waiting, also for accelerators; the first is with locks */
    uint64_t counted_ns;          /* of running, in calls and waits that are only counted */
    uint64_t counted_parallel_ns; /* of serial, in parallel regions that are only counted */
};

static inline uint64_t times_useful_ns(const struct times *times)
{
    return times->running_ns - MIN(times->running_ns, times->counted_ns);
}

void times_add(struct times *sum, const struct times *more);

struct thread_account {
    uint32_t rank; /* an index of the ranks here */
    struct times total, in_window;
    uint64_t called_mpi_ns; /* in all its MPI calls, whatever its states say */
    uint64_t untraced_ns;   /* within the window */
    uint64_t ended_ns;      /* the end of its last state, even if that is idle */
    bool was_idle;

    /* private to accounts.c */
    uint32_t parallel_depth, marked_depth;
    struct times unassigned; /* to the marked regions that it is in */
};

/* A process, whose threads are adjacent rows. */
struct rank_account {
    uint32_t first_row, row_count;
    bool has_init, has_finalize;
    uint64_t begin_ns, end_ns; /* where it has the call; else 0 and UINT64_MAX */
    uint64_t hidden_ns;
    uint64_t counted_start_up_ns;   /* in MPI_Init and MPI_Finalize, where they are only counted */
    uint64_t sampled_ns, unseen_ns; /* CPU time in the window, of threads with and without a row */
    bool is_from_extrae, has_parallel_regions, uses_accelerator;
};

/* One thread in one marked region. */
struct region_account {
    uint32_t region, row;
    bool has_team; /* the rank's first thread was in it outside parallel regions */
    bool after_init;
    struct times times;
};

/* Only accounts.c changes it. */
struct accounts {
    const struct model *model;
    const struct thread *tracked;
    struct thread_account *threads; /* by row */
    struct rank_account *ranks;
    struct region_account *regions;
    size_t rank_count, region_count;
    bool *is_incomplete; /* by the model's region: not all its accounts found room */
    bool has_tallies;

    struct region_traits *traits;
    uint32_t *room;        /* by node: for how many more region accounts */
    struct map rank_index; /* by node and the rank of the model's rows, if there is a profile */
    struct map region_index;
};

struct accounts *accounts_create(const struct pass_input *input);

/* These have the types of a pass's functions. */
void accounts_destroy(void *state);
void accounts_take_state(void *state, const struct event *event);
void accounts_take_entry(void *state, const struct event *event);
void accounts_take_exit(void *state, const struct event *event);
void accounts_take_tally(void *state, const struct event *event);
void accounts_take_value(void *state, const struct event *event);
void accounts_take_address(void *state, const struct event *event);
void accounts_take_span(void *state, const struct span *span);
void accounts_prefetch(const void *state, uint32_t later_row, uint32_t sooner_row);
void accounts_pack(const void *state, struct parcel *parcel);
void accounts_join(void *state, struct parcel *parcel);

/* False for one that has only time from before its rank's MPI_Init. */
bool accounts_region_counts(const struct accounts *accounts, const struct region_account *account);
