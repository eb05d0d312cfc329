#include "tracer/openmp/constructs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "tracer/loaded.h"
#include "tracer/openmp/announce.h"
#include "tracer/openmp/fork_call.h"
#include "tracer/symbols.h"

enum { BUCKETS = 1024 };

struct construct {
    struct construct *next;
    const void *address;
    uint64_t identity;
    struct region *region;     /* NULL if it is not recorded */
    _Atomic uint64_t verified; /* `libraries_loaded` when it was last found at its address */
};

/* Only ever added to. Two threads may add the same construct at once, which does no harm. */
static _Atomic(struct construct *) buckets[BUCKETS];
static _Atomic uint64_t libraries_loaded;

bool constructs_are_wanted(void)
{
    const struct segment *segment = process_segment();
    return segment && segment->settings.trace_openmp;
}

void constructs_note_new_library(void)
{
    libraries_loaded++;
}

/* An object's notes hold its build id. The file's name tells apart those that have none. */
static uint64_t identify(const struct loaded *object, const void *address)
{
    uint64_t hash = hash_text((uintptr_t)address - object->base, basename(object->path));

    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        const uint8_t *notes = (const uint8_t *)(object->base + segment->p_vaddr);
        if (segment->p_type != PT_NOTE || !loaded_segment(object, (uintptr_t)notes))
            continue;

        for (size_t byte = 0; byte < segment->p_memsz; byte++)
            hash = hash_mix(hash, notes[byte]);
    }
    return hash >> NAME_KIND_BITS;
}

static struct region *name_region(const struct loaded *object, const void *address,
                                  uint64_t identity)
{
    /* LLVM's runtime starts a team of its own, whose threads sleep until there are target tasks. */
    if (loaded_address(object, FORK_CALL_SYMBOL))
        return NULL;

    char name[RECORD_NAME_MAX + 1];
    symbols_describe(object, address, name, sizeof name);

    /* Clang's outlined functions have no name that tells where they are from. */
    if (strstr(name, ".omp_outlined") || strstr(name, "__omp_outlined")) {
        const void *starter = fork_call_find_starter(object, address);
        if (starter)
            symbols_describe(object, starter, name, sizeof name);
    }

    announce_construct(identity, address);
    return region_named(NAME_OPENMP | identity << NAME_KIND_BITS, name);
}

static __attribute__((cold)) struct construct *verify_or_add(_Atomic(struct construct *) *bucket,
                                                             const void *address)
{
    struct loaded object = {.path = ""}; /* as it stays for generated code */
    struct loaded found;
    if (loaded_find_address(address, &found))
        object = found;
    const uint64_t identity = identify(&object, address);

    for (struct construct *known = *bucket; known; known = known->next)
        if (known->address == address && known->identity == identity)
            return known;

    struct construct *construct = calloc(1, sizeof *construct);
    if (!construct)
        return NULL;

    construct->address = address;
    construct->identity = identity;
    construct->region = name_region(&object, address, identity);

    /* Each try that fails sets `next` to the bucket's present head. */
    while (!atomic_compare_exchange_weak(bucket, &construct->next, construct))
        continue;
    return construct;
}

struct region *construct_region(const void *address)
{
    if (!constructs_are_wanted())
        return NULL;

    const uint64_t loaded = libraries_loaded;
    _Atomic(struct construct *) *bucket = &buckets[hash_mix(0, (uintptr_t)address) % BUCKETS];
    struct construct *construct = *bucket;
    while (construct && (construct->address != address || construct->verified != loaded))
        construct = construct->next;

    if (!construct) {
        const int saved = errno;
        construct = verify_or_add(bucket, address);
        if (construct)
            construct->verified = loaded;
        errno = saved;
    }

    /* A thread that starts a team is no worker, unless it is known as one already. */
    if (!construct || !construct->region || !thread_enter(THREAD_OWN, THIS_FRAME))
        return NULL;

    thread_leave();
    return construct->region;
}
