#include "common/parcel.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"

void parcel_reserve(struct parcel *parcel, size_t length)
{
    if (parcel->capacity - parcel->length > length)
        return;

    parcel->capacity = MAX(2 * parcel->capacity, parcel->length + length + 1);
    parcel->bytes = must_have(realloc(parcel->bytes, parcel->capacity));
}

void parcel_take(struct parcel *parcel, void *bytes, size_t length)
{
    if (!length)
        return;

    if (length > parcel_left(parcel)) {
        memset(bytes, 0, length);
        parcel->overrun = true;
        parcel->taken = parcel->length;
        return;
    }

    memcpy(bytes, parcel->bytes + parcel->taken, length);
    parcel->taken += length;
}

void parcel_put_number(struct parcel *parcel, uint64_t number)
{
    PARCEL_PUT(parcel, number);
}

uint64_t parcel_take_number(struct parcel *parcel)
{
    uint64_t number;
    PARCEL_TAKE(parcel, number);
    return number;
}

void parcel_put_text(struct parcel *parcel, const char *text)
{
    const size_t length = text ? strlen(text) + 1 : 0;
    parcel_put_number(parcel, length);
    parcel_put(parcel, text, length);
}

const char *parcel_take_text(struct parcel *parcel)
{
    const uint64_t length = parcel_take_number(parcel);
    if (!length)
        return NULL;

    if (length > parcel_left(parcel) || parcel->bytes[parcel->taken + length - 1]) {
        parcel->overrun = true;
        parcel->taken = parcel->length;
        return "";
    }

    const char *text = (const char *)parcel->bytes + parcel->taken;
    parcel->taken += length;
    return text;
}

void parcel_clear(struct parcel *parcel)
{
    free(parcel->bytes);
    *parcel = (struct parcel){0};
}

struct parcel *parcels_create(size_t count)
{
    return xcalloc(count, sizeof(struct parcel));
}

void parcels_destroy(struct parcel *parcels, size_t count)
{
    for (size_t i = 0; parcels && i < count; i++)
        parcel_clear(&parcels[i]);
    free(parcels);
}
