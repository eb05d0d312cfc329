#include "stream/drain/record_filter.h"

#include <stdlib.h>
#include <string.h>

#include "common/index.h"
#include "stream/drain/own_time.h"
#include "stream/record.h"

enum { REMOVABLE_MAX = 32 };

/* Whole records, which become one chunk. */
struct piece {
    struct piece *next;
    uint64_t base;
    size_t used, capacity;
    size_t definition_bytes; /* of those that are used */
    uint8_t *bytes;
};

/* Samples that will be written as one. */
struct joined_sample {
    bool pending;
    uint64_t since, time, missed_deadlines;
    size_t count;
    struct reading_sum sums[];
};

/* The beginning of a region, or of a pause by MPI_Pcontrol. */
struct entry {
    uint64_t subject, time;
    uint64_t time_before; /* the queue's time and ... */
    size_t offset;        /* ... the size of its last piece, before the entry was written */
};

/* A list of pieces, with the state of filtering records onto its end. Inside this file, a record's
 * time is absolute, except as it is encoded. */
struct queue {
    struct record_filter *filter;
    struct piece *first, *last;
    uint64_t time;              /* the end of the last timed record */
    enum record_kind last_kind; /* of that record */
    uint64_t cpu_time;          /* of the last RECORD_CPU */
    struct joined_sample *joined;

    /* Entries with nothing after them yet. An exit that comes too soon removes the last one. */
    struct entry removable[REMOVABLE_MAX];
    size_t removable_count;
    struct entry *excluded; /* open entries that were never written */
    size_t excluded_count;
    struct nesting nesting;

    /* The last span, and what became of it. */
    struct record span;
    enum { SPAN_KEPT, SPAN_LEFT_OUT, SPAN_HIDDEN } span_state;
};

/* The thread's records are those of `older` and then those of `newer`. A pass moves them from the
 * one to the other, and outside a pass `older` is empty. */
struct record_filter {
    struct filter_rules *rules;
    struct filter_memory *memory;
    struct queue older, newer;

    struct subject_tally {
        uint64_t subject;
        struct tally tally;
    } * tallies;
    size_t tally_count;
    struct map tally_indexes; /* by subject */
    struct own_times own_times;
};

const size_t record_filter_bytes = sizeof(struct record_filter);

static struct tally *tally_of(struct record_filter *filter, uint64_t subject)
{
    const uint32_t index = index_find(&filter->tally_indexes, subject);
    if (index != NONE)
        return &filter->tallies[index].tally;

    index_put(&filter->tally_indexes, subject, filter->tally_count);
    struct subject_tally *added = APPEND(filter->tallies, filter->tally_count);
    added->subject = subject;
    return &added->tally;
}

/* A new piece starts only at a timed record, so that a call and its own records stay together. */
static struct piece *reserve(struct queue *queue, size_t bytes, bool timed)
{
    struct filter_memory *memory = queue->filter->memory;

    if (!queue->last || (timed && queue->last->used >= memory->piece_bytes)) {
        struct piece **link = queue->last ? &queue->last->next : &queue->first;
        *link = queue->last = xcalloc(1, sizeof(struct piece));
        queue->last->base = queue->time;
        queue->removable_count = 0;
        memory->held_bytes += sizeof(struct piece);
    }

    struct piece *piece = queue->last;
    if (piece->capacity - piece->used < bytes) {
        const size_t more = bytes + memory->piece_bytes / 8;
        piece->capacity += more;
        piece->bytes = must_have(realloc(piece->bytes, piece->capacity));
        memory->held_bytes += more;
    }
    return piece;
}

static void free_first_piece(struct queue *queue)
{
    struct piece *piece = queue->first;
    queue->first = piece->next;
    if (!queue->first) {
        queue->last = NULL;
        queue->removable_count = 0;
    }

    queue->filter->memory->held_bytes -= sizeof *piece + piece->capacity;
    queue->filter->memory->definition_bytes -= piece->definition_bytes;
    free(piece->bytes);
    free(piece);
}

static void encode(struct queue *queue, struct record record)
{
    const bool timed = record_is_timed(record.kind);
    struct piece *piece = reserve(queue, RECORD_HEAD_MAX + record_byte_count(&record), timed);

    if (timed) {
        queue->last_kind = record.kind;
        record.timed.time -= queue->time;
        queue->time += record.timed.time + record_length(&record);
    }

    uint8_t *const start = piece->bytes + piece->used;
    const size_t length = (size_t)(record_put(start, &record) - start);
    piece->used += length;

    if (record.kind == RECORD_NAME || record.kind == RECORD_COMM) {
        piece->definition_bytes += length;
        queue->filter->memory->definition_bytes += length;
    }
}

static void write_joined_sample(struct queue *queue)
{
    struct joined_sample *joined = queue->joined;
    if (!joined || !joined->pending)
        return;

    const uint64_t ticks = joined->time - joined->since;
    struct reading readings[RECORD_READINGS_MAX];
    for (size_t i = 0; i < joined->count; i++)
        readings[i] = reading_sum_take(&joined->sums[i], ticks);

    /* The rules only count it: a sample is never left out. */
    uint8_t bytes[RECORD_BYTES_MAX];
    filter_rules_keep(queue->filter->rules, SUBJECT_SAMPLES, ticks);
    encode(queue, record_of_sample(joined->time, joined->missed_deadlines, readings, joined->count,
                                   bytes));

    joined->since = joined->time;
    joined->missed_deadlines = 0;
    joined->pending = false;
    queue->removable_count = 0;
}

static void keep(struct queue *queue, const struct record *record)
{
    if (record_is_timed(record->kind))
        write_joined_sample(queue);

    encode(queue, *record);
    queue->removable_count = 0;
}

/* Keeps a record that belongs to a call. A call that was left out is written as hidden for it. */
static void keep_with_call(struct queue *queue, const struct record *record)
{
    if (queue->span_state == SPAN_LEFT_OUT) {
        queue->span.kind = RECORD_HIDDEN;
        queue->span_state = SPAN_HIDDEN;
        keep(queue, &queue->span);
    }
    keep(queue, record);
}

static size_t decode_readings(const struct record *record, struct reading *readings)
{
    const uint8_t *at = record->bytes;
    const uint8_t *end = at + record->sample.byte_count;

    for (size_t count = 0; count < RECORD_READINGS_MAX; count++) {
        at = reading_get(at, end, &readings[count]);
        if (!at)
            return count;
    }
    return RECORD_READINGS_MAX;
}

static void take_sample(struct queue *queue, const struct record *record)
{
    struct reading readings[RECORD_READINGS_MAX];
    const size_t count = decode_readings(record, readings);
    const uint64_t time = record->sample.time;

    /* The first sample marks the start of counting, and is not joined with others. */
    if (!queue->joined) {
        queue->joined = xcalloc(1, sizeof *queue->joined + count * sizeof(struct reading_sum));
        *queue->joined = (struct joined_sample){.since = time, .time = time, .count = count};
        keep(queue, record);
        return;
    }

    struct joined_sample *joined = queue->joined;
    for (size_t i = 0; i < count && i < joined->count; i++)
        reading_sum_add(&joined->sums[i], &readings[i], time - joined->time);
    joined->time = time;
    joined->missed_deadlines += record->sample.missed_deadlines;
    joined->pending = true;

    const bool ends_kept_call = queue->last_kind == RECORD_CALL && time == queue->time;
    if (ends_kept_call || filter_rules_end_sample(queue->filter->rules, time - joined->since))
        write_joined_sample(queue);
}

static void take_entry(struct queue *queue, const struct record *record, uint64_t subject)
{
    struct entry entry = {.subject = subject, .time = record->timed.time};
    if (filter_rules_exclude(queue->filter->rules, subject)) {
        *APPEND(queue->excluded, queue->excluded_count) = entry;
        return;
    }

    write_joined_sample(queue);
    entry.time_before = queue->time;
    entry.offset = reserve(queue, RECORD_HEAD_MAX, true)->used;
    encode(queue, *record);

    if (queue->removable_count == REMOVABLE_MAX)
        queue->removable_count = 0;
    queue->removable[queue->removable_count++] = entry;
}

/* The last of the entries if it has that subject, else NULL. */
static const struct entry *innermost(const struct entry *entries, size_t count, uint64_t subject)
{
    return count && entries[count - 1].subject == subject ? &entries[count - 1] : NULL;
}

/* False if the exit and its entry are left out. */
static bool take_exit(struct queue *queue, const struct record *record, uint64_t subject)
{
    const uint64_t time = record->timed.time;
    const struct entry *entry = innermost(queue->excluded, queue->excluded_count, subject);

    if (entry) {
        queue->excluded_count--;
    } else {
        entry = innermost(queue->removable, queue->removable_count, subject);
        if (!entry || filter_rules_keep(queue->filter->rules, subject, time - entry->time)) {
            keep(queue, record);
            return true;
        }

        queue->removable_count--;
        queue->last->used = entry->offset;
        queue->time = entry->time_before;
    }

    if (subject >= SUBJECT_TALLIED)
        tally_count(tally_of(queue->filter, subject - SUBJECT_TALLIED), time - entry->time);
    return false;
}

static void take_boundary(struct queue *queue, const struct record *record)
{
    const uint64_t subject = TALLY_OF_REGION(record->region.number);
    const uint64_t time = record->region.time;

    if (record->kind == RECORD_ENTER) {
        take_entry(queue, record, SUBJECT_TALLIED + subject);
        nesting_enter(&queue->nesting, subject, time);
    } else {
        const bool shown = take_exit(queue, record, SUBJECT_TALLIED + subject);
        nesting_leave(&queue->nesting, subject, time, shown, &queue->filter->own_times);
    }
}

static void add_calls(struct queue *queue, uint64_t subject, const struct tally *calls)
{
    tally_add(tally_of(queue->filter, subject), calls);
    nesting_hide_calls(&queue->nesting, subject, calls->ticks, &queue->filter->own_times);
}

static void take_span(struct queue *queue, const struct record *record, uint64_t subject)
{
    const uint64_t ticks = record->span.length;
    if (record->kind != RECORD_HIDDEN && filter_rules_keep(queue->filter->rules, subject, ticks)) {
        keep(queue, record);
        if (record->kind != RECORD_STALL)
            nesting_show_calls(&queue->nesting, ticks);
        return;
    }

    queue->span = *record;
    queue->span_state = SPAN_LEFT_OUT;
    if (record->kind == RECORD_CALL) {
        struct tally call = {0};
        tally_count(&call, ticks);
        add_calls(queue, subject - SUBJECT_TALLIED, &call);
    }
}

static void take_record(struct queue *queue, const struct record *record)
{
    struct filter_rules *rules = queue->filter->rules;

    switch (record->kind) {
    case RECORD_ENTER:
    case RECORD_LEAVE:
        take_boundary(queue, record);
        break;
    case RECORD_SWITCH:
        if (record->tracing.on)
            take_exit(queue, record, SUBJECT_PAUSE);
        else
            take_entry(queue, record, SUBJECT_PAUSE);
        break;

    case RECORD_STALL:
        take_span(queue, record, SUBJECT_STALL);
        break;
    case RECORD_POLLS:
        take_span(queue, record, SUBJECT_POLLS);
        break;
    case RECORD_HIDDEN:
    case RECORD_CALL:
        take_span(queue, record, SUBJECT_TALLIED + TALLY_OF_CALL(record->call.number));
        break;

    case RECORD_THREAD:
    case RECORD_END:
        keep(queue, record);
        break;
    case RECORD_CPU:
        if (filter_rules_keep(rules, SUBJECT_CPU, record->cpu.time - queue->cpu_time)) {
            keep(queue, record);
            queue->cpu_time = record->cpu.time;
        }
        break;
    case RECORD_SAMPLE:
        take_sample(queue, record);
        break;
    case RECORD_LOST:
        keep(queue, record);
        queue->excluded_count = 0; /* their exits may be among what was lost */
        nesting_clear(&queue->nesting);
        if (queue->joined)
            queue->joined->since = queue->joined->time = record->lost.time;
        break;

    case RECORD_NAME: {
        char *name = must_have(strndup((const char *)record->bytes, record->name.byte_count));
        filter_rules_name_region(rules, record->name.region, name);
        free(name);
        keep(queue, record);
        break;
    }
    case RECORD_COMM: /* collectives need it too, so it outlasts the messages */
    case RECORD_SYNC_POINT:
        keep_with_call(queue, record);
        break;
    case RECORD_TALLY:
    case RECORD_COLLECTIVE:
    case RECORD_TRANSFER:
    case RECORD_STARTED:
    case RECORD_FINISHED:
    case RECORD_ACCESS:
        if (queue->span_state == SPAN_KEPT) {
            keep(queue, record);
        } else if (record->kind == RECORD_TALLY) {
            const struct tally tally = tally_of_record(record);
            add_calls(queue, record->tally.subject, &tally);
        }
        break;

    default: /* the records of messages */
        if (filter_rules_keep_message(rules))
            keep_with_call(queue, record);
    }
}

static void take_records(struct queue *queue, const uint8_t *at, size_t length, uint64_t time)
{
    if (!queue->time)
        queue->time = time;

    struct record record = {0};
    for (const uint8_t *end = at + length; at < end;) {
        at = record_get(at, end, &record);
        if (!at)
            return;

        if (record_is_timed(record.kind)) {
            record.timed.time += time;
            time = record.timed.time + record_length(&record);
            queue->span_state = SPAN_KEPT;
        }
        take_record(queue, &record);
    }
}

static void clear_queue(struct queue *queue)
{
    while (queue->first)
        free_first_piece(queue);

    free(queue->joined);
    free(queue->excluded);
    nesting_clear(&queue->nesting);
    *queue = (struct queue){.filter = queue->filter};
}

struct record_filter *record_filter_create(struct filter_rules *rules, struct filter_memory *memory)
{
    struct record_filter *filter = xcalloc(1, sizeof *filter);
    filter->rules = rules;
    filter->memory = memory;
    filter->older.filter = filter->newer.filter = filter;
    return filter;
}

void record_filter_destroy(struct record_filter *filter)
{
    if (!filter)
        return;

    clear_queue(&filter->older);
    clear_queue(&filter->newer);
    map_clear(&filter->tally_indexes);
    own_times_clear(&filter->own_times);
    free(filter->tallies);
    free(filter);
}

void record_filter_add(struct record_filter *filter, const uint8_t *bytes, size_t length,
                       uint64_t base)
{
    take_records(&filter->newer, bytes, length, base);
}

bool record_filter_step_pass(struct record_filter *filter, bool to_the_end)
{
    if (to_the_end)
        write_joined_sample(&filter->newer);

    const struct piece *piece = filter->newer.first;
    if (!piece || (!piece->next && !to_the_end))
        return false;

    take_records(&filter->older, piece->bytes, piece->used, piece->base);
    free_first_piece(&filter->newer);
    return true;
}

void record_filter_end_pass(struct record_filter *filter)
{
    struct queue *older = &filter->older;
    struct queue *newer = &filter->newer;
    write_joined_sample(older);

    /* The older pieces go back in front of the newer ones. */
    if (older->last) {
        older->last->next = newer->first;
        newer->first = older->first;
        if (!newer->last) {
            newer->last = older->last;
            newer->time = older->time;
        }
        older->first = NULL;
    }
    clear_queue(older);
}

void record_filter_flush(struct record_filter *filter, record_sink *sink, void *context)
{
    struct queue *queue = &filter->newer;
    write_joined_sample(queue);

    /* These come first, which tells the tallies apart from those of a span of polls. */
    for (size_t i = 0; i < filter->own_times.count; i++) {
        const struct own_time *own = &filter->own_times.items[i];
        keep(queue, &(struct record){RECORD_OWN_TIME, .own_time = {own->subject, own->gained,
                                                                   own->lost, own->recursive}});
    }
    own_times_clear(&filter->own_times);

    for (size_t i = 0; i < filter->tally_count; i++) {
        const struct subject_tally *item = &filter->tallies[i];
        const struct record record = tally_record(item->subject, &item->tally);
        if (item->tally.count)
            keep(queue, &record);
    }
    filter->tally_count = 0;
    map_clear(&filter->tally_indexes);

    while (queue->first) {
        sink(context, queue->first->base, queue->first->bytes, queue->first->used);
        free_first_piece(queue);
    }
    sink(context, queue->time, NULL, 0);
}
