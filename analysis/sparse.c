#include "analysis/sparse.h"

#include <stdlib.h>
#include <string.h>

#include "common/index.h"

void sparse_put_key(struct parcel *parcel, uint32_t key)
{
    PARCEL_PUT(parcel, key);
}

bool sparse_take_key(struct parcel *parcel, uint32_t *key)
{
    parcel_take(parcel, key, sizeof *key);
    return *key != NONE;
}

void sparse_put(struct parcel *parcel, const void *items, size_t count, size_t size)
{
    void *const zeros = xcalloc(1, size);

    for (uint32_t i = 0; i < count; i++) {
        const char *const item = (const char *)items + i * size;
        if (memcmp(item, zeros, size) == 0)
            continue;

        sparse_put_key(parcel, i);
        parcel_put(parcel, item, size);
    }

    sparse_put_key(parcel, NONE);
    free(zeros);
}

void sparse_take(struct parcel *parcel, void *items, size_t size,
                 void (*add)(void *sum, const void *more))
{
    void *const more = xcalloc(1, size);

    for (uint32_t i; sparse_take_key(parcel, &i);) {
        char *const item = (char *)items + i * size;
        parcel_take(parcel, add ? more : item, size);
        if (add)
            add(item, more);
    }
    free(more);
}

void sparse_add_integer(void *sum, const void *more)
{
    *(uint64_t *)sum += *(const uint64_t *)more;
}
