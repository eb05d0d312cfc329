/* Preloaded ahead of Extrae, this writes the node's monotonic clock into Extrae's trace, as the
 * value of an event, just after Extrae starts and just before it ends. The merger maps the trace's
 * time to the node's by these anchors. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#include "common/clock.h"
#include "tracer/loaded.h"

#define EXPORT __attribute__((visibility("default")))

/* The first stamps are late, by cold caches; the merger takes the best. */
enum { ANCHOR_TYPE = 95000001, STAMPS = 8 };

extern void Extrae_event(unsigned type, unsigned long long value) __attribute__((weak));
extern int Extrae_is_initialized(void) __attribute__((weak));

/* Extrae calls these functions too, and gives an event from inside itself the time at which it was
 * entered: an anchor there would be 0.1 ms early. Its own start and end count as inside. */
static _Atomic int depth = 1;

static void stamp(void)
{
    const int saved = errno;
    if (Extrae_event && Extrae_is_initialized && Extrae_is_initialized())
        for (int i = 0; i < STAMPS; i++)
            Extrae_event(ANCHOR_TYPE, clock_monotonic_ns());
    errno = saved;
}

/* Without MPI, Extrae starts in its constructor and ends at exit. Being first in LD_PRELOAD, we are
 * constructed after it and destroyed before it. */
__attribute__((constructor)) static void step_out(void)
{
    if (--depth == 0)
        stamp();
}

__attribute__((destructor)) static void step_in(void)
{
    if (depth++ == 0)
        stamp();
}

/* None of these takes more than four words, and each returns an int or nothing. */
typedef int function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);

#define WRAP(name, before, after)                                                                  \
    EXPORT function name;                                                                          \
    int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)                                   \
    {                                                                                              \
        function *next = (function *)loaded_next(#name);                                           \
        before;                                                                                    \
        const int result = next ? next(a, b, c, d) : 1;                                            \
        after;                                                                                     \
        return result;                                                                             \
    }
#define STARTS(name) WRAP(name, depth++, step_out())
#define ENDS(name) WRAP(name, step_in(), depth--)
#define IN_FORTRAN(wrap, lower, upper) wrap(lower) wrap(lower##_) wrap(lower##__) wrap(upper)

// clang-format off
STARTS(MPI_Init)
STARTS(MPI_Init_thread)
STARTS(Extrae_init)
IN_FORTRAN(STARTS, mpi_init, MPI_INIT)
IN_FORTRAN(STARTS, mpi_init_thread, MPI_INIT_THREAD)
IN_FORTRAN(STARTS, extrae_init, EXTRAE_INIT)
STARTS(mpi_init_f08_)
STARTS(mpi_init_thread_f08_)

ENDS(MPI_Finalize)
ENDS(Extrae_fini)
IN_FORTRAN(ENDS, mpi_finalize, MPI_FINALIZE)
IN_FORTRAN(ENDS, extrae_fini, EXTRAE_FINI)
ENDS(mpi_finalize_f08_)
