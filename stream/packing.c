#include "stream/packing.h"

#include <string.h>

#include "common/map.h"
#include "stream/record.h"

#define INLINE static inline __attribute__((always_inline))

/* A group takes at least a byte. */
enum { GROUPS_MAX = PACKING_LENGTH_MAX + 1, HASH_SLOTS = 512, SHORT_COPY_BYTES = 16 };

/* The low bit of an item's first number. */
enum { ITEM_NEW, ITEM_REPEAT };

/* A record that has a time or a serial number, and the records up to the next such one. */
struct group {
    uint8_t kind;        /* the first byte */
    uint32_t tail_bytes; /* the tail is all that follows the times or the serial number */
    const uint8_t *tail;
    uint64_t step; /* from the serial number before it, or 0 if it has none */
};

INLINE bool has_serial(uint8_t kind)
{
    return kind == RECORD_STARTED || kind == RECORD_FINISHED;
}

INLINE bool has_time(uint8_t kind)
{
    return kind >= RECORD_FIRST_CALL || record_is_timed(kind);
}

INLINE bool has_length(uint8_t kind)
{
    return kind >= RECORD_FIRST_CALL || record_is_span(kind);
}

/* The bytes that a record's time and length take, or 0 if they are cut short or malformed. */
INLINE size_t measure_times(uint8_t kind, const uint8_t *at, const uint8_t *end)
{
    /* Their sizes vary at random, so a loop over their bytes would mispredict its branches. */
    uint64_t word;
    if (end - at >= (ptrdiff_t)sizeof word) {
        memcpy(&word, at, sizeof word);
        uint64_t last_bytes = ~word & UINT64_C(0x8080808080808080);
        if (has_length(kind))
            last_bytes &= last_bytes - 1;
        if (last_bytes)
            return (size_t)__builtin_ctzll(last_bytes) / 8 + 1;
    }

    const uint8_t *after = varint_get(at, end, &word);
    if (after && has_length(kind))
        after = varint_get(after, end, &word);
    return after ? (size_t)(after - at) : 0;
}

/* Both sides need SHORT_COPY_BYTES of room. Gives the address after the copy. */
INLINE uint8_t *copy_with_room(uint8_t *to, const uint8_t *from, size_t length)
{
    if (length <= SHORT_COPY_BYTES)
        memcpy(to, from, SHORT_COPY_BYTES);
    else
        memcpy(to, from, length);
    return to + length;
}

/* Packing. */

struct packer {
    const uint8_t *end; /* of the records */
    uint8_t *out;
    const uint8_t *out_end;
    uint64_t serial; /* the latest */

    size_t distance;      /* of the last item, or 0 if it is a new group */
    uint8_t *item_count;  /* where its count is */
    struct group *groups; /* of the chunk so far */
    uint16_t *latest;     /* by a group's hash, its index */
};

INLINE bool starts_alike(const uint8_t *left, const uint8_t *right, size_t length)
{
    uint64_t left_word, right_word;
    if (length >= sizeof left_word)
        return memcmp(left, right, length) == 0;

    memcpy(&left_word, left, sizeof left_word);
    memcpy(&right_word, right, sizeof right_word);
    return ((left_word ^ right_word) & ((UINT64_C(1) << 8 * length) - 1)) == 0;
}

/* Whether the group's tail begins with the earlier one's. Equal bytes are equal records, so a
 * group that repeats as expected need not be decoded. */
INLINE bool repeats(const struct group *group, const struct group *earlier, const uint8_t *end)
{
    return group->kind == earlier->kind && group->step == earlier->step &&
           earlier->tail_bytes <= (size_t)(end - group->tail) &&
           starts_alike(group->tail, earlier->tail, earlier->tail_bytes);
}

/* The end of the group that begins at `at`, or NULL if a record is malformed. */
static const uint8_t *find_group_end(const uint8_t *at, const uint8_t *end)
{
    struct record record = {0};
    do
        at = record_get(at, end, &record);
    while (at && at < end && !has_time(*at) && !has_serial(*at));
    return at;
}

static size_t hash_slot(const struct group *group)
{
    uint64_t sum = group->kind + group->step * 256;
    for (size_t i = 0; i < group->tail_bytes; i++)
        sum = sum * 33 + group->tail[i];
    return hash_mix(sum, group->tail_bytes) % HASH_SLOTS;
}

/* Reads all of the group at `start` but its tail. False if that is malformed. */
INLINE bool read_head(struct packer *packer, const uint8_t *start, struct group *group,
                      size_t *time_bytes)
{
    const uint8_t kind = *start;
    *group = (struct group){.kind = kind, .tail = start + 1};
    *time_bytes = 0;

    if (has_time(kind)) {
        *time_bytes = measure_times(kind, group->tail, packer->end);
        group->tail += *time_bytes;
        return *time_bytes != 0;
    }

    if (has_serial(kind)) {
        const uint64_t before = packer->serial;
        group->tail = varint_get(group->tail, packer->end, &packer->serial);
        group->step = packer->serial - before;
    }
    return group->tail != NULL;
}

/* Begins an item with the group at `start`. False if that is malformed or there is no room. */
INLINE bool begin_item(struct packer *packer, const uint8_t *start, struct group *group)
{
    const uint8_t *group_end = find_group_end(start, packer->end);
    if (!group_end)
        return false;
    group->tail_bytes = (uint32_t)(group_end - group->tail);

    uint16_t *latest = &packer->latest[hash_slot(group)];
    const struct group *earlier = &packer->groups[*latest];
    *latest = (uint16_t)(group - packer->groups);

    if (earlier < group && repeats(group, earlier, group_end)) {
        group->tail_bytes = earlier->tail_bytes;
        packer->distance = (size_t)(group - earlier);
        packer->item_count = varint_put(packer->out, 2 * packer->distance + ITEM_REPEAT);
        *packer->item_count = 1;
        packer->out = packer->item_count + 1;
        return true;
    }

    if (group->tail_bytes > (size_t)(packer->out_end - packer->out))
        return false;

    packer->distance = 0;
    packer->out = varint_put(packer->out, 2 * group->tail_bytes + ITEM_NEW);
    *packer->out++ = group->kind;
    if (has_serial(group->kind))
        packer->out = varint_put(packer->out, packer->serial);
    packer->out = mempcpy(packer->out, group->tail, group->tail_bytes);
    return true;
}

size_t packing_pack(const uint8_t *records, size_t length, uint8_t packed[PACKING_BUFFER_BYTES])
{
    /* The copy has room for reading by words, and the application cannot change it meanwhile. */
    uint8_t copy[PACKING_BUFFER_BYTES];
    memset(mempcpy(copy, records, length), 0, SHORT_COPY_BYTES);

    struct group groups[GROUPS_MAX];
    uint16_t latest[HASH_SLOTS] = {0};
    struct packer packer = {.end = copy + length,
                            .out = packed,
                            .out_end = packed + length,
                            .groups = groups,
                            .latest = latest};

    const uint8_t *at = copy;
    for (struct group *group = groups; at < packer.end && packer.out < packer.out_end; group++) {
        size_t time_bytes;
        if (!read_head(&packer, at, group, &time_bytes))
            return 0;

        const struct group *expected = group - packer.distance;
        const bool can_go_on = packer.distance && *packer.item_count < UINT8_MAX;
        if (can_go_on && repeats(group, expected, packer.end)) {
            group->tail_bytes = expected->tail_bytes;
            *packer.item_count += 1;
        } else if (!begin_item(&packer, at, group)) {
            return 0;
        }

        const uint8_t *times = at + 1;
        at = group->tail + group->tail_bytes;
        packer.out = copy_with_room(packer.out, times, time_bytes);
    }
    return packer.out < packer.out_end ? (size_t)(packer.out - packed) : 0;
}

/* Unpacking. */

struct unpacker {
    const uint8_t *at, *end; /* of the packed bytes */
    uint8_t *out;
    const uint8_t *out_end;
    uint64_t serial; /* the latest */
};

/* False if it is malformed. */
INLINE bool read_new_group(struct unpacker *unpacker, uint64_t tail_bytes, struct group *group)
{
    const uint8_t kind = *unpacker->at;
    const uint8_t *tail = unpacker->at + 1;
    uint64_t serial = unpacker->serial;
    if (has_serial(kind))
        tail = varint_get(tail, unpacker->end, &serial);
    if (!tail || tail_bytes > (size_t)(unpacker->end - tail))
        return false;

    *group = (struct group){.kind = kind,
                            .tail_bytes = (uint32_t)tail_bytes,
                            .tail = tail,
                            .step = serial - unpacker->serial};
    unpacker->at = tail + tail_bytes;
    return true;
}

/* Writes the group's records, with the times that come next. False if those are malformed or there
 * is no room. */
INLINE bool write_group(struct unpacker *unpacker, struct group group)
{
    *unpacker->out++ = group.kind;

    if (has_time(group.kind)) {
        const size_t time_bytes = measure_times(group.kind, unpacker->at, unpacker->end);
        if (!time_bytes)
            return false;
        unpacker->out = copy_with_room(unpacker->out, unpacker->at, time_bytes);
        unpacker->at += time_bytes;
    } else if (has_serial(group.kind)) {
        unpacker->serial += group.step;
        unpacker->out = varint_put(unpacker->out, unpacker->serial);
    }

    if (unpacker->out_end - unpacker->out < (ptrdiff_t)group.tail_bytes)
        return false;
    unpacker->out = copy_with_room(unpacker->out, group.tail, group.tail_bytes);
    return true;
}

size_t packing_unpack(const uint8_t packed[PACKING_BUFFER_BYTES], size_t length,
                      uint8_t records[PACKING_BUFFER_BYTES])
{
    struct unpacker unpacker = {.at = packed,
                                .end = packed + length,
                                .out = records,
                                .out_end = records + PACKING_LENGTH_MAX};
    struct group groups[GROUPS_MAX];
    struct group *group = groups;

    while (unpacker.at < unpacker.end) {
        uint64_t number;
        unpacker.at = varint_get(unpacker.at, unpacker.end, &number);
        if (!unpacker.at || unpacker.at == unpacker.end)
            return 0;

        if (number % 2 == ITEM_NEW) {
            if (!read_new_group(&unpacker, number / 2, group) || !write_group(&unpacker, *group))
                return 0;
            group++;
            continue;
        }

        const uint64_t distance = number / 2;
        const uint8_t count = *unpacker.at++;
        if (!distance || distance > (size_t)(group - groups))
            return 0;

        for (uint8_t i = 0; i < count; i++, group++) {
            *group = *(group - distance);
            if (!write_group(&unpacker, *group))
                return 0;
        }
    }
    return (size_t)(unpacker.out - records);
}
