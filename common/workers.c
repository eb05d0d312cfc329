#include "common/workers.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"

const struct workers workers_alone = {.size = 1};

void workers_gather(const struct workers *workers, uint64_t mine, uint64_t *all)
{
    if (workers->size == 1)
        all[0] = mine;
    else
        workers->gather(workers, mine, all);
}

/* The caller frees them. */
static uint64_t *gather_all(const struct workers *workers, uint64_t mine)
{
    uint64_t *all = xcalloc(workers->size, sizeof *all);
    workers_gather(workers, mine, all);
    return all;
}

uint64_t workers_least(const struct workers *workers, uint64_t mine)
{
    uint64_t *all = gather_all(workers, mine);
    uint64_t least = mine;
    for (uint32_t rank = 0; rank < workers->size; rank++)
        least = MIN(least, all[rank]);

    free(all);
    return least;
}

uint64_t workers_most(const struct workers *workers, uint64_t mine)
{
    return ~workers_least(workers, ~mine);
}

uint64_t workers_sum(const struct workers *workers, uint64_t mine)
{
    uint64_t *all = gather_all(workers, mine);
    uint64_t sum = 0;
    for (uint32_t rank = 0; rank < workers->size; rank++)
        sum += all[rank];

    free(all);
    return sum;
}

void workers_exchange(const struct workers *workers, struct parcel *outgoing,
                      struct parcel *incoming)
{
    for (uint32_t rank = 0; rank < workers->size; rank++)
        parcel_reset(&incoming[rank]);

    /* A worker's parcel to itself is not copied. */
    const struct parcel own = outgoing[workers->rank];
    outgoing[workers->rank] = incoming[workers->rank];
    incoming[workers->rank] = own;

    if (workers->size > 1)
        workers->exchange(workers, outgoing, incoming);

    for (uint32_t rank = 0; rank < workers->size; rank++)
        parcel_reset(&outgoing[rank]);
}

struct parcel *workers_share(const struct workers *workers, const struct parcel *mine)
{
    struct parcel *all = parcels_create(workers->size);
    parcel_put(&all[workers->rank], mine->bytes, mine->length);
    if (workers->size == 1)
        return all;

    struct parcel *aliases = xcalloc(workers->size, sizeof *aliases);
    for (uint32_t rank = 0; rank < workers->size; rank++)
        if (rank != workers->rank)
            aliases[rank] = *mine;

    workers->exchange(workers, aliases, all);
    free(aliases);
    return all;
}

void workers_broadcast(const struct workers *workers, void *bytes, size_t length)
{
    const struct parcel mine = {.bytes = bytes, .length = workers->rank == 0 ? length : 0};
    struct parcel *all = workers_share(workers, &mine);

    parcel_take(&all[0], bytes, length);
    parcels_destroy(all, workers->size);
}

int workers_agree(const struct workers *workers, int result, struct error *error)
{
    if (workers->size == 1)
        return result;

    /* The lowest of these numbers is that of the first worker with a message. */
    const uint64_t failed_silently = workers->size, succeeded = UINT64_MAX;
    uint64_t mine = succeeded;
    if (result)
        mine = error->text[0] ? workers->rank : failed_silently;

    const uint64_t first = workers_least(workers, mine);
    if (first != workers->rank)
        error->text[0] = '\0';
    return first == succeeded ? 0 : -1;
}

bool workers_are_equal(const struct workers *workers, uint64_t mine)
{
    const uint64_t least = workers_least(workers, mine);
    return workers_most(workers, mine) == least;
}
