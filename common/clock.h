/* The node's clocks. Everything recorded on a node is stamped in "ticks": the CPU's cycle counter
 * where that is safe, else monotonic nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t clock_monotonic_ns(void);
uint64_t clock_real_ns(void);

/* True if the kernel itself keeps time by the cycle counter, which it does only while the counter
 * is steady and agrees between CPUs. */
bool clock_cycles_are_safe(void);

static inline uint64_t clock_ticks(bool cycles)
{
    if (__builtin_expect(cycles, 1)) {
#if defined(__x86_64__)
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
#elif defined(__powerpc64__)
        uint64_t ticks;
        __asm__ volatile("mfspr %0, 268" : "=r"(ticks));
        return ticks;
#endif
    }
    return clock_monotonic_ns();
}

/* The three clocks at one instant. */
struct clock_reading {
    uint64_t ticks, monotonic_ns, real_ns;
};

struct clock_reading clock_read_all(bool cycles);
