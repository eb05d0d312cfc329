#include "common/futex.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"

void futex_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t deadline_ns)
{
    const int saved = errno;
    const struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S),
                                      (long)(deadline_ns % NS_PER_S)};
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, seen, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved;
}

void futex_wake(_Atomic uint32_t *word)
{
    const int saved = errno;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    errno = saved;
}
