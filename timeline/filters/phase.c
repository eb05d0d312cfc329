#include "timeline/filters/phase.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/quantity.h"
#include "common/spill.h"
#include "timeline/filters/window.h"

enum { STRETCHES_A_ROUND = 1024 };

struct search {
    bool *is_wanted; /* by region; those of different kinds may share a name */
    uint64_t open_count, since;
    struct stretches found;
};

static void take_event(struct search *search, const struct event *event)
{
    if (event->kind == EVENT_ENTER && search->is_wanted[event->region]) {
        if (!search->open_count)
            search->since = event->time;
        search->open_count++;
    } else if (event->kind == EVENT_LEAVE && search->is_wanted[event->region] &&
               search->open_count) {
        search->open_count--;
        if (!search->open_count)
            stretches_add(&search->found, search->since, event->time);
    }
}

static int find_stretches(struct search *search, struct timeline *timeline,
                          const struct workers *workers, struct error *error)
{
    int result = timeline_rewind_own(timeline, workers, error);

    struct event *events = xcalloc(SOURCE_BATCH_MIN, sizeof *events);
    for (size_t count = 1; !result && count;) {
        result = timeline_read(timeline, events, SOURCE_BATCH_MIN, &count, error);
        for (size_t i = 0; !result && i < count; i++)
            take_event(search, &events[i]);
    }

    free(events);
    return result;
}

static int earliest_first(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

/* Collective. Adds the stretches in each worker's parcel. */
static void add_shared(struct stretches *united, const struct parcel *mine,
                       const struct workers *workers)
{
    struct parcel *shared = workers_share(workers, mine);
    struct parcel all = {0};
    for (uint32_t rank = 0; rank < workers->size; rank++)
        parcel_put(&all, shared[rank].bytes, shared[rank].length);
    parcels_destroy(shared, workers->size);

    struct stretch *stretches = (void *)all.bytes;
    const size_t count = all.length / sizeof *stretches;
    if (count)
        qsort(stretches, count, sizeof *stretches, earliest_first);

    for (size_t i = 0; i < count; i++)
        stretches_add(united, stretches[i].from, stretches[i].to);
    parcel_clear(&all);
}

/* Collective. Gives the union of all workers' stretches. They are shared a few at a time, up to a
 * horizon that is the same on all, so that memory stays fixed. */
static struct stretches unite(const struct stretches *own, const struct workers *workers)
{
    struct stretches united = {0};
    struct parcel mine = {0};

    for (uint64_t next = 0, horizon = 0; horizon != UINT64_MAX;) {
        const uint64_t beyond = next + STRETCHES_A_ROUND;
        const uint64_t offered = beyond < own->count ? stretch_at(own, beyond).from : UINT64_MAX;
        horizon = workers_least(workers, offered);

        parcel_reset(&mine);
        for (; next < own->count && stretch_at(own, next).from <= horizon; next++) {
            const struct stretch stretch = stretch_at(own, next);
            PARCEL_PUT(&mine, stretch);
        }
        add_shared(&united, &mine, workers);
    }

    parcel_clear(&mine);
    return united;
}

/* Collective. The caller clears `found` in any case. */
static int find_phase(struct timeline *timeline, const char *name, const struct workers *workers,
                      struct stretches *found, struct error *error)
{
    const struct model *model = timeline_model(timeline);
    struct search search = {.is_wanted = xcalloc(model->region_count, sizeof(bool))};
    bool exists = false;
    for (size_t i = 0; i < model->region_count; i++) {
        search.is_wanted[i] = strcmp(model->regions[i].name, name) == 0;
        exists |= search.is_wanted[i];
    }

    int result = exists
                     ? find_stretches(&search, timeline, workers, error)
                     : error_set(error, "there is no region '%s'; --csv regions lists them", name);
    *found = unite(&search.found, workers);
    if (!result && search.found.count)
        result = spill_check(search.found.items, error);

    stretches_clear(&search.found);
    free(search.is_wanted);
    if (workers_agree(workers, result, error))
        return -1;

    if (!found->count)
        result = error_set(error, "no thread is shown inside '%s' in this part of the run", name);
    return workers_agree(workers, result, error);
}

int phase_add_filter(struct timeline *timeline, const char *name, const struct workers *workers,
                     struct error *error)
{
    const struct model *whole = timeline_model(timeline);
    struct stretches found;
    if (find_phase(timeline, name, workers, &found, error)) {
        stretches_clear(&found);
        return -1;
    }

    const uint64_t count = found.count;
    struct model *model = window_add_stretches(timeline, &found, error);
    if (workers_agree(workers, model ? 0 : -1, error) || !model)
        return -1;

    model_warn(model,
               "this is the time in which any thread is inside %s: %s of %s, in %" PRIu64
               " stretch%s; samples that cross an edge are left out of the totals and means",
               name, duration_text(model->duration_ns).text, duration_text(whole->duration_ns).text,
               count, count == 1 ? "" : "es");
    return 0;
}
