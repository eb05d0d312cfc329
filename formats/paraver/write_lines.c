/* Each put_ function writes at `out`, and gives the end of what it wrote. */
#include "formats/paraver/write_lines.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/paraver/conventions.h"
#include "formats/paraver/estimate_types.h"
#include "formats/paraver/write_samples.h"
#include "timeline/filters/sample_rows.h"

/* A text that is formatted once. Copying one or both halves is quicker than copying by length. */
struct fragment {
    char text[31];
    uint8_t length; /* 0 if it did not fit */
};

struct prv_lines {
    const struct model *model;
    struct fragment *rows;            /* ":cpu:application:task:thread:" */
    struct fragment *entries, *exits; /* of regions: ":type:value" */
    struct fragment *counters;        /* ":type" */
    bool uses_extrae_types;           /* for the profile */
    uint32_t triples[1000];           /* the three digits of each number, the first lowest */
};

/* Times within one millisecond share all but their last six digits. */
struct time_prefix {
    uint64_t first_ns;
    struct fragment digits;
    const uint32_t *triples;
};

/* Space for one event's text, and for the excess of copies of fixed length. */
enum { EVENT_BYTES = 640 };

enum { PREFIX_RANGE_NS = 1000000, DIGITS_MAX = 20 };

static const char digit_pairs[200] =
    "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
    "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
    "8081828384858687888990919293949596979899";

uint32_t *prv_cpu_counts(const struct model *model)
{
    uint32_t *counts = xcalloc(model->node_count, sizeof *counts);
    for (size_t i = 0; i < model->row_count; i++)
        counts[model->rows[i].node]++;

    for (size_t i = 0; i < model->node_count; i++)
        if (!counts[i])
            counts[i] = 1;
    return counts;
}

static void set_length(struct fragment *fragment, int printed)
{
    fragment->length = printed < (int)sizeof fragment->text ? (uint8_t)printed : 0;
}

#define FRAGMENT_PRINT(fragment, ...)                                                              \
    set_length(&(fragment), snprintf((fragment).text, sizeof(fragment).text, __VA_ARGS__))

static void format_rows(struct fragment *fragments, const struct model *model)
{
    /* CPUs are numbered from 1, across all nodes. */
    uint32_t *next_cpu = prv_cpu_counts(model);
    for (uint32_t node = 0, first = 1; node < model->node_count; node++) {
        const uint32_t count = next_cpu[node];
        next_cpu[node] = first;
        first += count;
    }

    for (size_t i = 0; i < model->row_count; i++) {
        const struct row *row = &model->rows[i];
        FRAGMENT_PRINT(fragments[i], ":%u:%u:%u:%u:", next_cpu[row->node], row->application,
                       row->task, row->thread);
        next_cpu[row->node]++;
    }
    free(next_cpu);
}

struct prv_lines *prv_lines_create(const struct model *model)
{
    struct prv_lines *lines = xcalloc(1, sizeof *lines);
    lines->model = model;
    lines->rows = xcalloc(model->row_count, sizeof *lines->rows);
    lines->entries = xcalloc(model->region_count, sizeof *lines->entries);
    lines->exits = xcalloc(model->region_count, sizeof *lines->exits);
    lines->counters = xcalloc(model->counter_count, sizeof *lines->counters);

    for (uint32_t i = 0; i < COUNT_OF(lines->triples); i++)
        lines->triples[i] = ('0' + i / 100) | ('0' + i / 10 % 10) << 8 | ('0' + i % 10) << 16;

    lines->uses_extrae_types = !prv_has_extrae_samples(model);
    format_rows(lines->rows, model);
    for (size_t i = 0; i < model->region_count; i++) {
        const struct region *region = &model->regions[i];
        FRAGMENT_PRINT(lines->entries[i], ":%u:%" PRId64, region->type, region->value);
        FRAGMENT_PRINT(lines->exits[i], ":%u:0", region->type);
    }
    for (size_t i = 0; i < model->counter_count; i++)
        FRAGMENT_PRINT(lines->counters[i], ":%u", model->counters[i].type);

    return lines;
}

void prv_lines_destroy(struct prv_lines *lines)
{
    if (!lines)
        return;

    free(lines->rows);
    free(lines->entries);
    free(lines->exits);
    free(lines->counters);
    free(lines);
}

static inline char *put_two_digits(char *out, uint64_t value)
{
    memcpy(out, &digit_pairs[2 * value], 2);
    return out + 2;
}

static inline char *put_char(char *out, char character)
{
    *out = character;
    return out + 1;
}

static char *put_unsigned(char *out, uint64_t value)
{
    if (value < 10)
        return put_char(out, (char)('0' + value));

    /* The digits are made from the right, and end in the middle of the buffer, so that a copy of
     * fixed length stays inside it. */
    char digits[2 * DIGITS_MAX] = {0};
    char *const end = digits + DIGITS_MAX;
    char *first = end;
    for (; value >= 10; value /= 100) {
        first -= 2;
        put_two_digits(first, value % 100);
    }
    if (value)
        *--first = (char)('0' + value);

    memcpy(out, first, DIGITS_MAX);
    return out + (end - first);
}

/* A field is a colon and a number. */
static inline char *put_field(char *out, uint64_t value)
{
    out = put_char(out, ':');
    if (value >= 100)
        return put_unsigned(out, value);
    if (value >= 10)
        return put_two_digits(out, value);
    return put_char(out, (char)('0' + value));
}

static char *put_signed_field(char *out, int64_t value)
{
    if (value >= 0)
        return put_field(out, (uint64_t)value);

    out = mempcpy(out, ":-", 2);
    return put_unsigned(out, -(uint64_t)value);
}

static char *put_pair(char *out, uint32_t type, uint64_t value)
{
    out = put_field(out, type);
    return put_field(out, value);
}

static char *put_signed_pair(char *out, uint32_t type, int64_t value)
{
    out = put_field(out, type);
    return put_signed_field(out, value);
}

static inline char *put_fragment(char *out, const struct fragment *fragment)
{
    enum { HALF = sizeof *fragment / 2 };
    memcpy(out, fragment, HALF);
    if (fragment->length > HALF)
        memcpy(out + HALF, (const char *)fragment + HALF, HALF);
    return out + fragment->length;
}

static inline void update_prefix(struct time_prefix *prefix, uint64_t time)
{
    if (time - prefix->first_ns < PREFIX_RANGE_NS)
        return;

    const char *end = put_unsigned(prefix->digits.text, time / PREFIX_RANGE_NS);
    prefix->digits.length = (uint8_t)(end - prefix->digits.text);
    prefix->first_ns = time - time % PREFIX_RANGE_NS;
}

static inline char *put_time(char *out, const struct time_prefix *prefix, uint64_t time)
{
    if (time - prefix->first_ns >= PREFIX_RANGE_NS || !prefix->first_ns)
        return put_unsigned(out, time);

    const uint32_t rest = (uint32_t)(time - prefix->first_ns);
    const uint64_t six = prefix->triples[rest / 1000] | (uint64_t)prefix->triples[rest % 1000]
                                                            << 24;
    out = put_fragment(out, &prefix->digits);
    memcpy(out, &six, sizeof six);
    return out + 6;
}

static inline char *put_time_field(char *out, const struct time_prefix *prefix, uint64_t time)
{
    out = put_char(out, ':');
    return put_time(out, prefix, time);
}

static uint64_t whole_bytes(double bytes)
{
    return bytes > 0 && bytes < READING_COUNT_LIMIT ? (uint64_t)(bytes + 0.5) : 0;
}

static char *put_sample(char *out, const struct prv_lines *lines, const struct event *event)
{
    const struct reading *reading = &event->sample.reading;
    const struct counter *counter = &lines->model->counters[event->sample.counter];
    const bool starts_counting = event->sample.since == event->time && !reading->count;

    if (reading->status != READING_OK)
        out = put_pair(out, TYPE_READING_STATUS, reading->status);
    else if (starts_counting && counter->kind != COUNTER_THREAD)
        out = put_pair(out, TYPE_READING_STATUS, READING_STATUS_START);
    if (reading->status == READING_PARTIAL)
        out = put_pair(out, TYPE_READING_COUNTED, reading->counted_ppm);

    out = put_fragment(out, &lines->counters[event->sample.counter]);
    out = put_field(out, reading->count);

    const struct estimate *estimate = &event->sample.estimate;
    if (!estimate->takes_turns || !prv_has_estimates(counter))
        return out;
    out = put_pair(out, prv_missed_type(counter), whole_bytes(estimate->missed * counter->scale));
    return put_pair(out, TYPE_MARGIN_BYTES, whole_bytes(estimate->margin * counter->scale));
}

static char *put_collective(char *out, const struct model *model, const struct event *event)
{
    out = put_pair(out, TYPE_SENT_BYTES, event->collective.sent_bytes);
    out = put_pair(out, TYPE_RECEIVED_BYTES, event->collective.received_bytes);

    if (event->collective.group != NONE)
        out = put_pair(out, TYPE_COMMUNICATOR, model->groups[event->collective.group].id);
    if (event->collective.root == model->rows[event->row].task)
        out = put_pair(out, TYPE_IS_ROOT, 1);
    return out;
}

/* The type and value pairs of an event that is neither a state nor a message. */
static inline char *put_pairs(char *out, const struct prv_lines *lines, const struct event *event)
{
    const struct region *regions = lines->model->regions;

    switch (event->kind) {
    case EVENT_ENTER:
        if (lines->entries[event->region].length)
            return put_fragment(out, &lines->entries[event->region]);
        return put_signed_pair(out, regions[event->region].type, regions[event->region].value);
    case EVENT_LEAVE:
        return put_fragment(out, &lines->exits[event->region]);
    case EVENT_SAMPLE:
        return put_sample(out, lines, event);
    case EVENT_COLLECTIVE:
        return put_collective(out, lines->model, event);
    case EVENT_TALLY:
        out = put_pair(out, TYPE_TALLY_REGION, event->tally.region + 1);
        out = put_pair(out, TYPE_TALLY_CALLS, event->tally.calls);
        return put_pair(out, TYPE_TALLY_NS, event->tally.ns);
    case EVENT_OWN_TIME:
        out = put_pair(out, TYPE_TALLY_REGION,
                       event->own_time.region == NONE ? 0 : event->own_time.region + 1);
        out = put_signed_pair(out, TYPE_OWN_NS, event->own_time.ns);
        return put_pair(out, TYPE_RECURSIVE_NS, event->own_time.recursive_ns);
    case EVENT_PLACE:
        if (event->place.cpu != NONE)
            out = put_pair(out, TYPE_CPU, event->place.cpu + 1);
        if (event->place.socket != NONE)
            out = put_pair(out, TYPE_SOCKET, event->place.socket);
        return out;
    default:
        return put_signed_pair(out, event->value.type, event->value.value);
    }
}

static char *put_stretch(char *out, const struct event *event)
{
    out = put_pair(out, TYPE_PROFILE_STRETCH, event->profiled.end - event->time);
    out = put_pair(out, TYPE_PROFILE_NODE, event->profiled.node);

    if (event->profiled.weight > 1)
        out = put_pair(out, TYPE_PROFILE_WEIGHT, event->profiled.weight);
    if (event->profiled.lost)
        out = put_pair(out, TYPE_PROFILE_LOST, event->profiled.lost);
    return out;
}

static char *put_frame(char *out, const struct code_table *code, uint32_t depth, uint32_t location)
{
    out = put_pair(out, TYPE_SAMPLED_FUNCTION + depth, prv_function_value(code, location));
    return put_pair(out, TYPE_SAMPLED_LINE + depth, prv_line_value(code, location));
}

static char *put_code_sample(char *out, const struct prv_lines *lines, const struct event *event)
{
    if (event->kind == EVENT_STACK)
        out = put_pair(out, TYPE_PROFILE_STACK, event->code.stack);
    else
        out = put_pair(out, TYPE_PROFILE_LOCATION, event->code.location);

    if (event->code.socket != NONE)
        out = put_pair(out, TYPE_PROFILE_SOCKET, event->code.socket);
    if (event->code.weight > 1)
        out = put_pair(out, TYPE_PROFILE_WEIGHT, event->code.weight);

    /* With Extrae's types, views would show it as the row's own. */
    if (sample_is_guest(event, lines->model))
        return put_pair(out, TYPE_PROFILE_THREAD, event->code.thread);
    if (!lines->uses_extrae_types)
        return out;

    const struct code_table *code = lines->model->code;
    if (event->kind == EVENT_ADDRESS)
        return put_frame(out, code, 0, event->code.location);

    uint32_t frame = event->code.stack;
    for (uint32_t depth = 0; frame != NONE && depth <= PRV_CALLERS_MAX; depth++) {
        out = put_frame(out, code, depth, code->stacks[frame].location);
        frame = code->stacks[frame].caller;
    }
    return out;
}

/* RECORD:cpu:application:task:thread:time */
static inline char *put_line_start(char *out, enum prv_record record, const struct prv_lines *lines,
                                   const struct time_prefix *prefix, const struct event *event)
{
    out = put_char(out, (char)record);
    out = put_fragment(out, &lines->rows[event->row]);
    return put_time(out, prefix, event->time);
}

static inline char *put_message(char *out, const struct prv_lines *lines,
                                const struct time_prefix *prefix, const struct event *event)
{
    out = put_line_start(out, PRV_RECORD_MESSAGE, lines, prefix, event);
    out = put_time_field(out, prefix, event->message.sent);

    out = put_fragment(out, &lines->rows[event->message.to]);
    out = put_time(out, prefix, event->message.posted);
    out = put_time_field(out, prefix, event->message.received);

    out = put_field(out, event->message.bytes);
    return put_signed_field(out, event->message.tag);
}

static inline bool is_written(const struct event *event)
{
    if (event->kind == EVENT_PLACE)
        return event->place.cpu != NONE || event->place.socket != NONE;
    return true;
}

/* Gives where `out` is afterwards, and in `last` where the last event that fits may begin. */
static char *make_room(struct parcel *text, const char *out, const char **last)
{
    text->length = (size_t)(out - (char *)text->bytes);
    parcel_reserve(text, EVENT_BYTES);

    *last = (char *)text->bytes + text->capacity - EVENT_BYTES;
    return (char *)text->bytes + text->length;
}

void prv_lines_put(const struct prv_lines *lines, const struct event *events, size_t count,
                   struct parcel *text)
{
    parcel_reserve(text, EVENT_BYTES);
    char *out = (char *)text->bytes + text->length;
    const char *last = out;
    struct time_prefix prefix = {.triples = lines->triples};
    const struct event *joinable = NULL; /* the last line's event, if more pairs may join it */

    for (const struct event *event = events; event < events + count; event++) {
        if (!is_written(event))
            continue;
        if (UNLIKELY(out > last))
            out = make_room(text, out, &last);
        update_prefix(&prefix, event->time);

        if (event->kind == EVENT_STATE) {
            out = put_line_start(out, PRV_RECORD_STATE, lines, &prefix, event);
            out = put_time_field(out, &prefix, event->state.end);
            out = put_field(out, event->state.state);
            joinable = NULL;
        } else if (event->kind == EVENT_MESSAGE) {
            out = put_message(out, lines, &prefix, event);
            joinable = NULL;
        } else if (event_is_of_profile(event)) {
            out = put_line_start(out, PRV_RECORD_EVENTS, lines, &prefix, event);
            out = event->kind == EVENT_PROFILED ? put_stretch(out, event)
                                                : put_code_sample(out, lines, event);
            joinable = NULL;
        } else {
            if (joinable && joinable->row == event->row && joinable->time == event->time)
                out--; /* takes the newline back */
            else
                out = put_line_start(out, PRV_RECORD_EVENTS, lines, &prefix, event);
            out = put_pairs(out, lines, event);
            joinable = event;
        }
        out = put_char(out, '\n');
    }

    text->length = (size_t)(out - (char *)text->bytes);
}
