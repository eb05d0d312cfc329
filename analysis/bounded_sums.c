#include "analysis/bounded_sums.h"

#include <stdlib.h>
#include <sys/param.h>

/* So few are searched without an index, which would take more memory than they do. */
enum { FEW = 8 };

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_owners(const void *left, const void *right)
{
    const struct bounded_sum *const a = left;
    const struct bounded_sum *const b = right;
    if (a->owner != b->owner)
        return compare_numbers(a->owner, b->owner);
    return compare_numbers(a->detail, b->detail);
}

static int compare_amounts(const void *left, const void *right)
{
    const struct bounded_sum *const a = left;
    const struct bounded_sum *const b = right;
    if (a->amount != b->amount)
        return compare_numbers(b->amount, a->amount);
    return compare_owners(left, right);
}

static struct bounded_sum *sorted_copy(const struct bounded_sums *sums,
                                       int (*compare)(const void *, const void *))
{
    struct bounded_sum *const copy = xcalloc(sums->count, sizeof *copy);
    for (size_t i = 0; i < sums->count; i++)
        copy[i] = sums->all[i];
    qsort(copy, sums->count, sizeof *copy, compare);
    return copy;
}

struct bounded_sum *bounded_sums_by_owner(const struct bounded_sums *sums)
{
    return sorted_copy(sums, compare_owners);
}

struct bounded_sum *bounded_sums_highest_first(const struct bounded_sums *sums)
{
    return sorted_copy(sums, compare_amounts);
}

static uint64_t key_of(const struct bounded_sum *sum)
{
    return hash_mix(hash_mix(0, sum->owner), sum->detail);
}

static uint32_t find(const struct bounded_sums *sums, const struct bounded_sum *wanted)
{
    if (sums->count > FEW)
        return index_find(&sums->index, key_of(wanted));

    for (uint32_t i = 0; i < sums->count; i++)
        if (sums->all[i].owner == wanted->owner && sums->all[i].detail == wanted->detail)
            return i;
    return NONE;
}

static void add(struct bounded_sums *sums, struct bounded_sum addend)
{
    const uint32_t index = find(sums, &addend);
    if (index != NONE) {
        sums->all[index].amount += addend.amount;
        sums->all[index].extra += addend.extra;
        return;
    }

    *APPEND(sums->all, sums->count) = addend;
    for (size_t i = sums->index.count; sums->count > FEW && i < sums->count; i++)
        index_put(&sums->index, key_of(&sums->all[i]), i);
}

static void give_up_details(struct bounded_sums *sums)
{
    const size_t count = sums->count;
    struct bounded_sum *const sorted = bounded_sums_highest_first(sums);
    bounded_sums_clear(sums);

    for (size_t i = 0; i < count; i++) {
        if (i >= count / 2)
            sorted[i].detail = NONE;
        add(sums, sorted[i]);
    }
    free(sorted);

    sums->limit = MAX(sums->limit, sums->count + sums->count / 4);
}

void bounded_sums_add(struct bounded_sums *sums, struct bounded_sum addend)
{
    add(sums, addend);
    if (sums->count > sums->limit)
        give_up_details(sums);
}

void bounded_sums_add_all(struct bounded_sums *sums, const struct bounded_sums *more)
{
    for (size_t i = 0; i < more->count; i++)
        bounded_sums_add(sums, more->all[i]);
}

void bounded_sums_put(struct parcel *parcel, const struct bounded_sums *sums)
{
    parcel_put_number(parcel, sums->count);
    parcel_put(parcel, sums->all, sums->count * sizeof *sums->all);
}

void bounded_sums_take(struct parcel *parcel, struct bounded_sums *sums)
{
    for (uint64_t left = parcel_take_number(parcel); left; left--) {
        struct bounded_sum sum;
        PARCEL_TAKE(parcel, sum);
        add(sums, sum);
    }
}

void bounded_sums_clear(struct bounded_sums *sums)
{
    free(sums->all);
    map_clear(&sums->index);
    *sums = (struct bounded_sums){.limit = sums->limit};
}
