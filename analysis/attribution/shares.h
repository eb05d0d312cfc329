/* The sums of the portions that each code has been given, and their place in a table. */
#pragma once

#include "analysis/attribution/division.h"
#include "analysis/fixed_sum.h"

struct share {
    struct amounts exclusive, low, high;
    struct amounts nested; /* given to code inside it */
    struct fixed_sum nested_bytes_low, nested_bytes_high;
    struct measured measured;

    /* Its thread time where traffic was measured, nested code included. */
    struct fixed_sum traffic_ns;
    struct fixed_sum weighted_gbs;     /* the same, times the socket's GB/s */
    struct fixed_sum weighted_threads; /* the same, times the socket's busy threads */
};

#define RANGE_COLUMNS(key, unit)                                                                   \
    {key "_low", unit},                                                                            \
    {                                                                                              \
        key "_high", unit                                                                          \
    }
#define SHARE_RANGE_COLUMNS                                                                        \
    RANGE_COLUMNS("exclusive_bytes", UNIT_BYTES),                                                  \
        RANGE_COLUMNS("exclusive_hbm_bytes", UNIT_BYTES),                                          \
        RANGE_COLUMNS("exclusive_package_joules", UNIT_JOULES),                                    \
        RANGE_COLUMNS("exclusive_dram_joules", UNIT_JOULES)

#define SHARE_LOAD_COLUMNS                                                                         \
    {"socket_threads", UNIT_NUMBER}, {"thread_gbs", UNIT_GBS}, RANGE_COLUMNS("thread_gbs", UNIT_GBS)

void share_take(struct share *share, const struct portion *portion);
void share_take_nested(struct share *share, const struct portion *portion);

/* Both are shares. */
void share_add(void *total, const void *addend);

/* Narrows each range to what the ranges of all the others leave. */
void shares_narrow(struct share *shares, size_t count);

/* Fills AMOUNT_COLUMNS("exclusive_") and SHARE_RANGE_COLUMNS. */
void share_put(struct table_row *row, const struct share *share);

/* Fills SHARE_LOAD_COLUMNS and "socket_gbs", with nested code. Its bytes were moved in its own time
 * and in `extrapolated_ns`, and each thread's time counted on `sockets_a_thread`. */
void share_put_load(struct table_row *row, const struct share *share, double extrapolated_ns,
                    double sockets_a_thread);

/* For a view: a row's own bytes and their range in percent of all, as "82 (81-83)". */
char *share_range_text(const struct table_row *row);
