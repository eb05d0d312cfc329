/* A socket's traffic and its threads' counts on one grid of intervals. Threads are read at their
 * own times, so each reading is spread evenly over the intervals that it covers. When the series is
 * full, neighbouring intervals are joined, so its memory is fixed. */
#pragma once

#include "analysis/presets.h"
#include "analysis/rates.h"
#include "common/parcel.h"

/* The presets up to that one. */
enum { SERIES_EVENTS = PRESET_LLC_MISSES + 1 };

struct event_count {
    double count;
    double ns; /* of thread time, in which it was counted */
};

struct series_interval {
    uint64_t since; /* it lasts until the next begins */
    double read_bytes, write_bytes;
    double traffic_ns; /* in which all channels were counted */
    double flawed_ns;  /* in which only some were */
    struct event_count events[SERIES_EVENTS];
};

/* The part of an interval's events that lies in one region. */
struct series_part {
    uint32_t interval, region;
    struct event_count events[SERIES_EVENTS];
};

/* Only series.c changes it. */
struct series {
    struct series_interval *intervals;
    struct series_part *parts;
    size_t interval_count, part_count;

    /* private */
    size_t intervals_max;
    uint64_t marks_an_interval, marks;
    struct map part_index;
};

struct series *series_create(size_t intervals_max);
void series_destroy(struct series *series);

/* The socket's counters were read at this time, so an interval may end there. */
void series_mark(struct series *series, uint64_t time);

/* Takes a RATE_SOCKET that tells reads from writes. */
void series_add_traffic(struct series *series, const struct rate *rate);

/* Adds what a thread counted in (since, until], to a region or with NONE to the socket's sum. */
void series_add_count(struct series *series, uint32_t region, enum preset event, uint64_t since,
                      uint64_t until, struct event_count count);

/* Unpacking makes a new series a copy of the packed one, which can then only be read. */
void series_pack(const struct series *series, struct parcel *parcel);
void series_unpack(struct series *series, struct parcel *parcel);
