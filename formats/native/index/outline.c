#include "formats/native/index/outline.h"

#include <stdlib.h>

#include "formats/native/index/repeat.h"

/* All members keep the same few collectives, for the clocks: four in each doubling of their count.
 */
enum { COLLECTIVE_SIGNIFICANT_BITS = 3 };

enum fate {
    FATE_DROPPED,
    FATE_KEPT,
    FATE_COUNTED,   /* a send, receive or collective that only adds to its channel's count */
    FATE_STANDS_FOR /* the first of those, which stands for `count` */
};

/* A record of the piece that may get into the outline. */
struct item {
    struct record record; /* its bytes are in the outliner's, at `bytes_offset` */
    uint64_t begin;       /* of a timed one */
    uint32_t needs;       /* the call that it belongs to, the entry of an exit, or NONE */
    uint32_t bytes_offset, count;
    enum fate fate;
};

struct outliner {
    const struct process_rules *rules;
    bool has_shown_call[CALL_COUNT];
    struct map collectives; /* by communicator: how many the thread has had */

    /* Of the piece. These are indexes of items, or NONE. */
    struct item *items;
    size_t count, capacity;
    struct parcel bytes;
    uint32_t first_timed, last_timed, last_cpu, last_wait;
    uint32_t call;
    uint32_t open_region; /* an open entry `needs` the one that it is in */
    struct map pending;   /* by request: its RECORD_POST */
};

static void begin_piece(struct outliner *outliner)
{
    outliner->count = 0;
    outliner->first_timed = outliner->last_timed = NONE;
    outliner->last_cpu = outliner->last_wait = NONE;
    outliner->call = outliner->open_region = NONE;
    parcel_reset(&outliner->bytes);
    map_clear(&outliner->pending);
}

struct outliner *outliner_create(const struct process_rules *rules)
{
    struct outliner *outliner = xcalloc(1, sizeof *outliner);
    outliner->rules = rules;
    begin_piece(outliner);
    return outliner;
}

void outliner_destroy(struct outliner *outliner)
{
    map_clear(&outliner->collectives);
    map_clear(&outliner->pending);
    parcel_clear(&outliner->bytes);
    free(outliner->items);
    free(outliner);
}

/* It may move the items. */
static inline uint32_t add_item(struct outliner *outliner, const struct record *record,
                                enum fate fate, uint32_t needs)
{
    if (outliner->count == outliner->capacity) {
        outliner->capacity = 2 * outliner->capacity + 16;
        outliner->items =
            must_have(reallocarray(outliner->items, outliner->capacity, sizeof *outliner->items));
    }

    struct item *item = &outliner->items[outliner->count];
    item->record = *record;
    item->needs = needs;
    item->fate = fate;
    item->bytes_offset = (uint32_t)outliner->bytes.length;
    parcel_put(&outliner->bytes, record->bytes, record_byte_count(record));
    return (uint32_t)outliner->count++;
}

/* So that the model has the same regions as that of the whole run. */
static bool is_new_call(struct outliner *outliner, uint64_t call)
{
    if (call >= CALL_COUNT || outliner->has_shown_call[call])
        return false;

    outliner->has_shown_call[call] = true;
    return true;
}

/* An entry is kept unless the piece has its exit too. */
static void take_region(struct outliner *outliner, uint32_t index)
{
    struct item *item = &outliner->items[index];
    const uint64_t region = item->record.region.number;
    struct item *entry =
        outliner->open_region == NONE ? NULL : &outliner->items[outliner->open_region];

    if (process_rules_is_wait(outliner->rules, region)) {
        outliner->last_wait = index;
    } else if (item->record.kind == RECORD_ENTER) {
        item->fate = FATE_KEPT;
        item->needs = outliner->open_region;
        outliner->open_region = index;
    } else if (entry && entry->record.region.number == region) {
        item->needs = outliner->open_region;
        outliner->open_region = entry->needs;
        entry->fate = FATE_DROPPED;
        entry->needs = NONE;
    } else {
        /* It may leave any of the open regions. */
        item->fate = FATE_KEPT;
        outliner->open_region = NONE;
    }
}

static void take_timed(struct outliner *outliner, const struct thread_reader *reader)
{
    const struct record *record = &reader->record;
    const uint32_t index = add_item(outliner, record, FATE_DROPPED, NONE);
    struct item *item = &outliner->items[index];
    item->begin = reader->begin;

    if (outliner->first_timed == NONE)
        outliner->first_timed = index;
    outliner->last_timed = index;
    outliner->call = record->kind == RECORD_CALL || record->kind == RECORD_HIDDEN ? index : NONE;

    switch (record->kind) {
    case RECORD_CALL:
        if (is_new_call(outliner, record->call.number))
            item->fate = FATE_KEPT;
        break;
    case RECORD_ENTER:
    case RECORD_LEAVE:
        take_region(outliner, index);
        break;
    case RECORD_CPU:
        outliner->last_cpu = index;
        break;
    case RECORD_SAMPLE:
        if (record->sample.missed_deadlines || process_rules_keeps_samples(outliner->rules))
            item->fate = FATE_KEPT;
        break;
    case RECORD_LOST:
        item->fate = FATE_KEPT;
        outliner->open_region = NONE;
        map_clear(&outliner->pending);
        break;
    case RECORD_THREAD:
    case RECORD_END:
    case RECORD_SWITCH:
        item->fate = FATE_KEPT;
        break;
    default:
        break;
    }
}

static bool is_kept_for_clocks(struct outliner *outliner, uint64_t communicator)
{
    const uint64_t number = map_get(&outliner->collectives, communicator) + 1;
    xmap_put(&outliner->collectives, communicator, number);
    return number >> __builtin_ctzll(number) < 1 << COLLECTIVE_SIGNIFICANT_BITS;
}

static void take_countable(struct outliner *outliner, const struct thread_reader *reader)
{
    const struct record *record = &reader->record;
    const bool is_for_clocks =
        record->kind == RECORD_COLLECTIVE && is_kept_for_clocks(outliner, record->collective.comm);
    const bool is_counted =
        !is_for_clocks && process_rules_may_count(outliner->rules, record, reader->finish);

    add_item(outliner, record, is_counted ? FATE_COUNTED : FATE_KEPT, outliner->call);
}

/* Makes a posted receive a plain one, in the place of its posting. False if it must stay. */
static bool count_as_receive(const struct outliner *outliner, struct item *post,
                             const struct record *done)
{
    const struct record *posted = &post->record;
    struct record receive = {
        RECORD_RECEIVE,
        .receive = {posted->post.peer_plus_1 - 1, posted->post.tag_plus_1 - 1, posted->post.comm}};
    if (done->kind == RECORD_DONE_FROM) {
        receive.receive.peer = done->done_from.peer;
        receive.receive.tag = done->done_from.tag;
    } else if (!posted->post.peer_plus_1 || !posted->post.tag_plus_1) {
        return false;
    }
    if (!process_rules_may_count(outliner->rules, &receive, 0))
        return false;

    post->record = receive;
    post->fate = FATE_COUNTED;
    return true;
}

static void take_completion(struct outliner *outliner, const struct record *record)
{
    const uint32_t index = index_find(&outliner->pending, record->done.request);
    map_take(&outliner->pending, record->done.request);

    if (index != NONE && record->kind != RECORD_FREED &&
        process_rules_may_pair_requests(outliner->rules)) {
        struct item *post = &outliner->items[index];
        if (record->kind == RECORD_CANCELLED) {
            post->fate = FATE_DROPPED;
            return;
        }
        if (count_as_receive(outliner, post, record))
            return;
    }
    add_item(outliner, record, FATE_KEPT, outliner->call);
}

static void take_of_call(struct outliner *outliner, const struct thread_reader *reader)
{
    const struct record *record = &reader->record;

    switch (record->kind) {
    case RECORD_SEND:
    case RECORD_RECEIVE:
    case RECORD_COLLECTIVE:
        take_countable(outliner, reader);
        break;
    case RECORD_POST:
        index_put(&outliner->pending, record->post.request,
                  add_item(outliner, record, FATE_KEPT, outliner->call));
        break;
    case RECORD_DONE:
    case RECORD_DONE_FROM:
    case RECORD_CANCELLED:
    case RECORD_FREED:
        take_completion(outliner, record);
        break;
    case RECORD_UNSENT:
    case RECORD_SYNC_POINT:
        add_item(outliner, record, FATE_KEPT, outliner->call);
        break;
    default:
        break;
    }
}

void outliner_take(struct outliner *outliner, const struct thread_reader *reader)
{
    const struct record *record = &reader->record;

    if (record_is_timed(record->kind)) {
        take_timed(outliner, reader);
    } else if (record->kind == RECORD_COMM) {
        map_take(&outliner->collectives, record->comm.number);
        add_item(outliner, record, FATE_KEPT, outliner->last_timed);
    } else if (record->kind == RECORD_NAME) {
        add_item(outliner, record, FATE_KEPT, NONE);
    } else if (record->kind == RECORD_TALLY) {
        const uint64_t call = record->tally.subject / 2;
        if (record->tally.subject == TALLY_OF_CALL(call) && is_new_call(outliner, call))
            add_item(outliner, record, FATE_KEPT, NONE);
    } else if (outliner->call != NONE) {
        take_of_call(outliner, reader);
    }
}

/* Whether what is counted before this record must stay apart from what is counted after it. */
static bool ends_counts(enum record_kind kind)
{
    return kind == RECORD_SEND || kind == RECORD_RECEIVE || kind == RECORD_POST ||
           kind == RECORD_COLLECTIVE || kind == RECORD_COMM || kind == RECORD_LOST;
}

static void add_up_counts(struct outliner *outliner)
{
    struct map firsts = {0};
    uint64_t series = 0;

    for (size_t i = 0; i < outliner->count; i++) {
        struct item *item = &outliner->items[i];
        if (item->fate == FATE_KEPT && ends_counts(item->record.kind))
            series = hash_mix(series, 1);
        if (item->fate != FATE_COUNTED)
            continue;

        const uint64_t key = channel_of_record(&item->record) ^ series;
        const uint32_t first = index_find(&firsts, key);
        if (first == NONE) {
            index_put(&firsts, key, i);
            item->fate = FATE_STANDS_FOR;
            item->count = 1;
        } else {
            outliner->items[first].count++;
            item->fate = FATE_DROPPED;
        }
    }
    map_clear(&firsts);
}

static void keep(struct outliner *outliner, uint32_t index)
{
    if (index != NONE)
        outliner->items[index].fate = FATE_KEPT;
}

/* An entry and its exit are kept or dropped together. */
static void keep_what_is_needed(struct outliner *outliner)
{
    for (size_t i = outliner->count; i-- > 0;) {
        const struct item *item = &outliner->items[i];
        if (item->fate != FATE_DROPPED)
            keep(outliner, item->needs);
    }

    for (uint32_t i = 0; i < outliner->count; i++) {
        const struct item *item = &outliner->items[i];
        if (item->record.kind == RECORD_LEAVE && item->needs != NONE &&
            outliner->items[item->needs].fate == FATE_KEPT)
            keep(outliner, i);
    }
}

static void put_record(struct parcel *outline, const struct record *record)
{
    parcel_reserve(outline, RECORD_HEAD_MAX + record_byte_count(record));
    outline->length =
        (size_t)(record_put(outline->bytes + outline->length, record) - outline->bytes);
}

void outliner_finish(struct outliner *outliner, uint64_t base, struct parcel *outline)
{
    /* The first and the last timed record decide the states before and after the piece. */
    keep(outliner, outliner->first_timed);
    keep(outliner, outliner->last_timed);
    keep(outliner, outliner->last_cpu);
    keep(outliner, outliner->last_wait);
    add_up_counts(outliner);
    keep_what_is_needed(outliner);

    uint64_t ticks = base;
    for (size_t i = 0; i < outliner->count; i++) {
        struct item *item = &outliner->items[i];
        struct record *record = &item->record;
        if (item->fate == FATE_DROPPED)
            continue;

        uint8_t bytes[REPEAT_BYTES_MAX];
        if (item->fate == FATE_STANDS_FOR) {
            const struct record repeat = repeat_record(item->count, bytes);
            put_record(outline, &repeat);
        }
        if (record_is_timed(record->kind)) {
            record->timed.time = item->begin - ticks;
            ticks = item->begin + record_length(record);
        }
        if (record_byte_count(record))
            record->bytes = outliner->bytes.bytes + item->bytes_offset;
        put_record(outline, record);
    }
    begin_piece(outliner);
}
