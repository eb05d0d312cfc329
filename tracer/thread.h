/* The traced process and its threads. This state lives in the preload, which shares it with the MPI
 * back end. Nothing here changes errno. */
#pragma once

#include "stream/pen.h"

#define EXPORT __attribute__((visibility("default")))
#define SHARED_AS(name) __asm__("uncover_private_" #name) EXPORT
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum thread_state {
    THREAD_UNOPENED,
    THREAD_READY,
    THREAD_IN_MPI, /* whatever it calls now is the library's doing, and is not recorded */
    THREAD_CLOSED
};

struct thread {
    enum thread_state state;
    bool switched_off; /* what its stream last said of MPI_Pcontrol */
    struct pen pen;
};

extern THREAD_LOCAL struct thread this_thread SHARED_AS(this_thread);

/* The node's board; NULL if this process is not to be traced. It does not join. */
struct board *process_board(void);

/* Joins the board, once. NULL if that failed, or if this is a child of a traced process: only an
 * MPI program under a traced process that is not one counts as the application. */
struct pool *process_join(bool as_mpi) SHARED_AS(process_join);

/* Adds a sentence to the run's summary. The process must have joined. */
void process_warn(const char *format, ...) SHARED_AS(process_warn) PRINTF_LIKE(1);

bool thread_open(enum thread_role role) SHARED_AS(thread_open);

/* True if the calling thread may write now. Its first call gives it a stream with that role. */
static inline bool thread_ready(enum thread_role role)
{
    return !UNLIKELY(this_thread.state != THREAD_READY) || thread_open(role);
}
