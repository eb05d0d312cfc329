#include "analysis/waits/wait_sums.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/prefetch.h"
#include "analysis/sparse.h"

/* The processes share the former. With one more than the latter, a thread's array is just full. */
enum { WAITS_MAX = 1 << 17, WAITS_OF_THREAD_MIN = 7 };

struct wait_sums {
    const struct model *model;
    size_t limit;
    struct bounded_sums of_row[];
};

struct wait_sums *wait_sums_create(const struct model *model)
{
    size_t processes = 1;
    for (size_t row = 0; row < model->row_count; row++)
        processes += row_is_thread(&model->rows[row]) && model->rows[row].thread == 1;

    struct wait_sums *const sums =
        xcalloc(1, sizeof *sums + model->row_count * sizeof *sums->of_row);
    sums->model = model;
    sums->limit = MAX(WAITS_MAX / processes, WAITS_OF_THREAD_MIN);
    return sums;
}

void wait_sums_destroy(struct wait_sums *sums)
{
    for (size_t row = 0; row < sums->model->row_count; row++)
        if (sums->of_row[row].count)
            bounded_sums_clear(&sums->of_row[row]);
    free(sums);
}

void wait_sums_add(struct wait_sums *sums, const struct wait *wait)
{
    struct bounded_sums *const own = &sums->of_row[wait->row];
    if (!own->count)
        own->limit = sums->limit;

    const union waiter waiter = {.rank = sums->model->rows[wait->row].rank,
                                 .call = wait->call & 0xfffffff,
                                 .kind = wait->kind & 0xf};
    bounded_sums_add(own, (struct bounded_sum){.owner = waiter.owner,
                                               .detail = sums->model->rows[wait->for_row].rank,
                                               .amount = wait->ns,
                                               .extra = 1});
}

void wait_sums_prefetch(const struct wait_sums *sums, uint32_t later_row, uint32_t sooner_row)
{
    prefetch_bytes(&sums->of_row[later_row], sizeof *sums->of_row);

    const struct bounded_sums *const own = &sums->of_row[sooner_row];
    if (own->count)
        prefetch_bytes(own->all, MIN(own->count, WAITS_OF_THREAD_MIN) * sizeof *own->all);
}

void wait_sums_pack(const struct wait_sums *sums, struct parcel *parcel)
{
    for (uint32_t row = 0; row < sums->model->row_count; row++) {
        if (sums->of_row[row].count) {
            sparse_put_key(parcel, row);
            bounded_sums_put(parcel, &sums->of_row[row]);
        }
    }
    sparse_put_key(parcel, NONE);
}

void wait_sums_join(struct wait_sums *sums, struct parcel *parcel)
{
    uint32_t row;
    while (sparse_take_key(parcel, &row))
        bounded_sums_take(parcel, &sums->of_row[row]);
}

struct bounded_sums wait_sums_by_rank(const struct wait_sums *sums)
{
    struct bounded_sums all = {.limit = WAITS_MAX};
    for (size_t row = 0; row < sums->model->row_count; row++)
        bounded_sums_add_all(&all, &sums->of_row[row]);
    return all;
}
