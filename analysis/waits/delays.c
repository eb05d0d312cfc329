#include "analysis/waits/delays.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/sparse.h"

enum { DELAYS_MAX = 1 << 16, DELAYS_OF_ROW_MIN = 4 };
enum { PERIODS = 256, PERIOD_MIN_NS = 10000000 };

/* Ranks that are equal modulo this share their room. */
enum { CLASSES = 1024 };

struct delays {
    const struct workers *workers;
    uint64_t period_ns;
    size_t first_open;
    struct bounded_sums periods[PERIODS]; /* without a limit */
    struct bounded_sums classes[CLASSES];
};

struct delays *delays_create(const struct model *model, const struct workers *workers)
{
    struct delays *const delays = xcalloc(1, sizeof *delays);
    delays->workers = workers;
    delays->period_ns = MAX(model->duration_ns / PERIODS, PERIOD_MIN_NS);
    for (size_t i = 0; i < PERIODS; i++)
        delays->periods[i].limit = SIZE_MAX;

    const size_t in_all = MAX(DELAYS_MAX, DELAYS_OF_ROW_MIN * model->row_count);
    for (size_t i = 0; i < CLASSES; i++)
        delays->classes[i].limit = in_all / MIN(model->row_count + 1, CLASSES);
    return delays;
}

void delays_destroy(struct delays *delays)
{
    for (size_t i = 0; i < PERIODS; i++)
        bounded_sums_clear(&delays->periods[i]);
    for (size_t i = 0; i < CLASSES; i++)
        bounded_sums_clear(&delays->classes[i]);
    free(delays);
}

static size_t period_of(const struct delays *delays, uint64_t time)
{
    return MIN(time / delays->period_ns, PERIODS - 1);
}

void delays_add(struct delays *delays, uint64_t time, struct bounded_sum delay)
{
    bounded_sums_add(&delays->periods[period_of(delays, time)], delay);
}

/* Leaves each worker with the sums of its own classes, from all workers. */
static void exchange_periods(struct delays *delays, size_t end)
{
    const uint32_t size = delays->workers->size;
    struct parcel *const outgoing = parcels_create(size);
    struct parcel *const incoming = parcels_create(size);
    for (size_t period = delays->first_open; period < end; period++) {
        struct bounded_sums *const sums = &delays->periods[period];
        for (size_t i = 0; i < sums->count; i++) {
            struct parcel *const parcel = &outgoing[sums->all[i].owner % CLASSES % size];
            parcel_put_number(parcel, period);
            PARCEL_PUT(parcel, sums->all[i]);
        }
        bounded_sums_clear(sums);
    }

    workers_exchange(delays->workers, outgoing, incoming);
    parcels_destroy(outgoing, size);

    for (struct parcel *parcel = incoming; parcel < incoming + size; parcel++) {
        while (parcel_left(parcel)) {
            const uint64_t period = parcel_take_number(parcel);
            struct bounded_sum delay;
            PARCEL_TAKE(parcel, delay);
            bounded_sums_add(&delays->periods[period], delay);
        }
    }
    parcels_destroy(incoming, size);
}

void delays_reach(struct delays *delays, uint64_t time)
{
    const size_t end = time == UINT64_MAX ? PERIODS : period_of(delays, time);
    if (end > delays->first_open && delays->workers->size > 1)
        exchange_periods(delays, end);

    for (; delays->first_open < end; delays->first_open++) {
        struct bounded_sums *const period = &delays->periods[delays->first_open];
        struct bounded_sum *const sorted = bounded_sums_by_owner(period);
        for (size_t i = 0; i < period->count; i++)
            bounded_sums_add(&delays->classes[sorted[i].owner % CLASSES], sorted[i]);

        free(sorted);
        bounded_sums_clear(period);
    }
}

void delays_pack(const struct delays *delays, struct parcel *parcel)
{
    for (uint32_t i = 0; i < CLASSES; i++) {
        if (delays->classes[i].count) {
            sparse_put_key(parcel, i);
            bounded_sums_put(parcel, &delays->classes[i]);
        }
    }
    sparse_put_key(parcel, NONE);
}

void delays_join(struct delays *delays, struct parcel *parcel)
{
    uint32_t class;
    while (sparse_take_key(parcel, &class))
        bounded_sums_take(parcel, &delays->classes[class]);
}

struct bounded_sums delays_sum(const struct delays *delays)
{
    struct bounded_sums sums = {.limit = DELAYS_MAX};
    for (size_t i = 0; i < CLASSES; i++)
        bounded_sums_add_all(&sums, &delays->classes[i]);
    return sums;
}
