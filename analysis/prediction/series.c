#include "analysis/prediction/series.h"

#include <stdlib.h>
#include <sys/param.h>

/* With more parts than so many for each interval that there may be, intervals are joined early. */
enum { PARTS_AN_INTERVAL = 8 };

struct series *series_create(size_t intervals_max)
{
    struct series *const series = xcalloc(1, sizeof *series);
    series->intervals_max = intervals_max;
    series->marks_an_interval = 1;
    *APPEND(series->intervals, series->interval_count) = (struct series_interval){0};
    return series;
}

void series_destroy(struct series *series)
{
    if (!series)
        return;

    free(series->intervals);
    free(series->parts);
    map_clear(&series->part_index);
    free(series);
}

static void add_events(struct event_count *sum, const struct event_count *more)
{
    for (size_t i = 0; i < SERIES_EVENTS; i++) {
        sum[i].count += more[i].count;
        sum[i].ns += more[i].ns;
    }
}

/* The part is added if new. */
static struct event_count *part_events(struct series *series, size_t interval, uint32_t region)
{
    const uint64_t key = (uint64_t)interval << 32 | region;
    const uint32_t known = index_find(&series->part_index, key);
    if (known != NONE)
        return series->parts[known].events;

    index_put(&series->part_index, key, series->part_count);
    struct series_part *const part = APPEND(series->parts, series->part_count);
    *part = (struct series_part){.interval = (uint32_t)interval, .region = region};
    return part->events;
}

static void join_pairs(struct series *series)
{
    for (size_t i = 0; i < series->interval_count; i++) {
        const struct series_interval old = series->intervals[i];
        struct series_interval *const joined = &series->intervals[i / 2];
        if (i % 2 == 0)
            *joined = (struct series_interval){.since = old.since};

        joined->read_bytes += old.read_bytes;
        joined->write_bytes += old.write_bytes;
        joined->traffic_ns += old.traffic_ns;
        joined->flawed_ns += old.flawed_ns;
        add_events(joined->events, old.events);
    }
    series->interval_count = (series->interval_count + 1) / 2;
    series->marks_an_interval *= 2;

    struct series_part *const parts = series->parts;
    const size_t part_count = series->part_count;
    series->parts = NULL;
    series->part_count = 0;
    map_clear(&series->part_index);
    for (size_t i = 0; i < part_count; i++)
        add_events(part_events(series, parts[i].interval / 2, parts[i].region), parts[i].events);
    free(parts);
}

static void join_if_full(struct series *series)
{
    const bool too_many_parts = series->part_count > PARTS_AN_INTERVAL * series->intervals_max;
    if (series->interval_count > series->intervals_max ||
        (too_many_parts && series->interval_count > 1))
        join_pairs(series);
}

void series_mark(struct series *series, uint64_t time)
{
    if (time <= series->intervals[series->interval_count - 1].since)
        return;

    series->marks++;
    if (series->marks < series->marks_an_interval)
        return;

    series->marks = 0;
    *APPEND(series->intervals, series->interval_count) = (struct series_interval){.since = time};
    join_if_full(series);
}

/* Goes through the intervals that a stretch of time covers, from its end backwards. */
struct overlap {
    uint64_t since, until; /* what is left */
    size_t interval;       /* begins as their count */
    double ns;
};

static bool next_overlap(const struct series *series, struct overlap *overlap)
{
    if (overlap->until <= overlap->since)
        return false;

    /* The first interval begins at 0. */
    do
        overlap->interval--;
    while (series->intervals[overlap->interval].since >= overlap->until);

    const uint64_t begin = MAX(overlap->since, series->intervals[overlap->interval].since);
    overlap->ns = (double)(overlap->until - begin);
    overlap->until = begin;
    return true;
}

void series_add_traffic(struct series *series, const struct rate *rate)
{
    struct overlap overlap = {
        .since = rate->since, .until = rate->until, .interval = series->interval_count};
    while (next_overlap(series, &overlap)) {
        struct series_interval *const interval = &series->intervals[overlap.interval];
        if (rate->complete && !rate->inflated) {
            interval->read_bytes += overlap.ns * rate->read_gbs;
            interval->write_bytes += overlap.ns * rate->write_gbs;
            interval->traffic_ns += overlap.ns;
        } else {
            interval->flawed_ns += overlap.ns;
        }
    }
}

void series_add_count(struct series *series, uint32_t region, enum preset event, uint64_t since,
                      uint64_t until, struct event_count count)
{
    struct overlap overlap = {.since = since, .until = until, .interval = series->interval_count};
    while (next_overlap(series, &overlap)) {
        struct event_count *events = series->intervals[overlap.interval].events;
        if (region != NONE)
            events = part_events(series, overlap.interval, region);

        const double share = overlap.ns / (double)(until - since);
        events[event].count += share * count.count;
        events[event].ns += share * count.ns;
    }
    join_if_full(series);
}

void series_pack(const struct series *series, struct parcel *parcel)
{
    PARCEL_PUT(parcel, series->interval_count);
    PARCEL_PUT(parcel, series->part_count);
    parcel_put(parcel, series->intervals, series->interval_count * sizeof *series->intervals);
    parcel_put(parcel, series->parts, series->part_count * sizeof *series->parts);
}

void series_unpack(struct series *series, struct parcel *parcel)
{
    PARCEL_TAKE(parcel, series->interval_count);
    PARCEL_TAKE(parcel, series->part_count);

    free(series->intervals);
    series->intervals = xcalloc(series->interval_count, sizeof *series->intervals);
    series->parts = xcalloc(series->part_count, sizeof *series->parts);
    parcel_take(parcel, series->intervals, series->interval_count * sizeof *series->intervals);
    parcel_take(parcel, series->parts, series->part_count * sizeof *series->parts);
}
