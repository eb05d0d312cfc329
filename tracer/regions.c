#include "tracer/regions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/hooks.h"
#include "tracer/counters.h"

enum { BUCKETS = 4096 };

struct region {
    const struct region *next;
    enum name_kind kind;
    uint32_t number;
    char name[];
};

struct nest {
    const struct region **regions;
    size_t depth, capacity;
    struct counters *counters;
};

/* Only ever added to. Two threads may add the same name at once; readers go by names. */
static _Atomic(const struct region *) buckets[BUCKETS];
static _Atomic uint32_t region_count;

static THREAD_LOCAL struct nest nest;
static pthread_key_t nest_end;
static bool has_nest_end;

static bool is_named(const struct region *region, enum name_kind kind, const char *name)
{
    return region->kind == kind && !strncmp(region->name, name, RECORD_NAME_MAX);
}

static const struct region *add(_Atomic(const struct region *) *bucket, enum name_kind kind,
                                const char *name, size_t length)
{
    const int saved = errno;
    struct region *region =
        region_count < RECORD_REGIONS_MAX ? calloc(1, sizeof *region + length + 1) : NULL;
    errno = saved;
    if (!region || (region->number = region_count++) >= RECORD_REGIONS_MAX) {
        free(region);
        return NULL;
    }
    region->kind = kind;
    memcpy(region->name, name, length);
    pen_name(&this_thread.pen, region->number, kind, name);
    while (!atomic_compare_exchange_weak(bucket, &region->next, region))
        continue;
    return region;
}

const struct region *region_named(enum name_kind kind, const char *name)
{
    size_t hash = 0, length = 0;
    for (; name[length] && length < RECORD_NAME_MAX; length++)
        hash = 33 * hash + (unsigned char)name[length];
    for (const struct region *region = buckets[hash % BUCKETS]; region; region = region->next)
        if (is_named(region, kind, name))
            return region;
    return add(&buckets[hash % BUCKETS], kind, name, length);
}

static void free_nest(void *unused)
{
    (void)unused;
    counters_close(nest.counters);
    free(nest.regions);
    nest = (struct nest){0};
}

static void create_key(void)
{
    has_nest_end = pthread_key_create(&nest_end, free_nest) == 0;
}

static bool grow_nest(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const int saved = errno;
    const size_t capacity = nest.capacity ? 2 * nest.capacity : 16;
    const struct region **regions = reallocarray(nest.regions, capacity, sizeof(void *));
    if (regions && !nest.capacity) {
        pthread_once(&once, create_key);
        if (has_nest_end)
            pthread_setspecific(nest_end, &nest);
        nest.counters = counters_open(this_thread.pen.pool->board->settings.cpu_counters);
    }
    if (regions) {
        nest.regions = regions;
        nest.capacity = capacity;
    }
    errno = saved;
    return regions;
}

static inline void cross(enum record_kind kind, const struct region *region)
{
    struct pen *pen = &this_thread.pen;
    const uint64_t now = pen_now(pen);
    if (UNLIKELY(nest.counters))
        counters_sample(nest.counters, pen, now);
    pen_mark(pen, kind, now, region->number);
}

bool region_enter(const struct region *region)
{
    if (UNLIKELY(nest.depth == nest.capacity) && !grow_nest())
        return false;
    nest.regions[nest.depth++] = region;
    cross(RECORD_ENTER, region);
    return true;
}

void region_leave(const struct region *region)
{
    while (nest.depth) {
        const struct region *innermost = nest.regions[--nest.depth];
        cross(RECORD_LEAVE, innermost);
        if (innermost == region)
            return;
    }
}

static bool begin_user_region(const char *name)
{
    if (!thread_ready(THREAD_OWN))
        return true;
    const struct region *region = region_named(NAME_USER, name);
    return region && region_enter(region);
}

static const char *end_user_region(const char *name)
{
    if (!thread_ready(THREAD_OWN))
        return NULL;
    const struct region *innermost = nest.depth ? nest.regions[nest.depth - 1] : NULL;
    if (UNLIKELY(!innermost || !is_named(innermost, NAME_USER, name)))
        return innermost ? innermost->name : "";
    nest.depth--;
    cross(RECORD_LEAVE, innermost);
    return NULL;
}

EXPORT const struct hooks uncover_private_hooks_1 = {begin_user_region, end_user_region};
