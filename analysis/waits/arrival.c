#include "analysis/waits/arrival.h"

#include <stdlib.h>

struct past *past_create(uint32_t entry_count)
{
    struct past *const past = must_have(malloc(sizeof *past + entry_count * sizeof *past->entries));
    *past = (struct past){.references = 1, .entry_count = entry_count};
    return past;
}

void past_release(struct past *past)
{
    if (!past || --past->references)
        return;

    path_release(past->path);
    free(past);
}

static void put_past(struct parcel *parcel, const struct past *past)
{
    PARCEL_PUT(parcel, past->entry_count);
    PARCEL_PUT(parcel, past->level_ns);
    PARCEL_PUT(parcel, past->met_group_ns);
    parcel_put(parcel, past->entries, past->entry_count * sizeof *past->entries);
    path_put(parcel, past->path);
}

static struct past *take_past(struct parcel *parcel)
{
    uint32_t entry_count;
    PARCEL_TAKE(parcel, entry_count);

    struct past *const past = past_create(entry_count);
    PARCEL_TAKE(parcel, past->level_ns);
    PARCEL_TAKE(parcel, past->met_group_ns);
    parcel_take(parcel, past->entries, entry_count * sizeof *past->entries);
    past->path = path_take(parcel);
    return past;
}

void arrival_put(struct parcel *parcel, const struct arrival *arrival)
{
    const bool has_past = arrival->past != NULL;
    PARCEL_PUT(parcel, arrival->time);
    PARCEL_PUT(parcel, arrival->ideal_time);
    PARCEL_PUT(parcel, arrival->row);
    PARCEL_PUT(parcel, has_past);
    if (has_past)
        put_past(parcel, arrival->past);
}

struct arrival arrival_take(struct parcel *parcel)
{
    struct arrival arrival = {.is_known = true};
    bool has_past;
    PARCEL_TAKE(parcel, arrival.time);
    PARCEL_TAKE(parcel, arrival.ideal_time);
    PARCEL_TAKE(parcel, arrival.row);
    PARCEL_TAKE(parcel, has_past);
    if (has_past)
        arrival.past = take_past(parcel);
    return arrival;
}
