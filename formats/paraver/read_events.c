/* Each decode_ function is false if its pair turns out to have no meaning to us. */
#include "formats/paraver/read_events.h"
#include "formats/paraver/estimate_types.h"

#include <stdlib.h>
#include <sys/param.h>

#include "formats/paraver/read_intervals.h"

/* How many pairs a search looks at, which keeps a huge line from taking quadratic time. */
enum { SEARCH_PAIRS = 64 };

/* The event types of regions: those of MPI calls, then these two. */
enum { SLOT_OPENMP = CALL_TYPE_IO - CALL_TYPE_P2P + 1, SLOT_USER, TYPE_SLOTS };

/* Extrae's event for a change of the counters that a thread reads. */
enum { TYPE_COUNTER_SET = 41999999 };

struct row_state {
    uint32_t *open; /* regions, the outermost first */
    uint32_t depth, capacity;
    uint32_t open_of_type[TYPE_SLOTS]; /* how many; an exit without an entry needs no search */
};

struct prv_decoder {
    struct prv_context context;
    struct reorder *out;
    struct row_state *rows;
    size_t row_count;
    struct prv_intervals *intervals;
    uint64_t bad_values;

    /* The current line, joined with those just before it that have its row and time */
    uint64_t time;
    uint32_t row;
    struct pair *pairs;
    size_t pair_count, pair_capacity;
};

struct prv_decoder *prv_decoder_create(const struct prv_context *context, struct reorder *out)
{
    struct prv_decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->context = *context;
    decoder->out = out;

    decoder->row_count = context->model->row_count;
    decoder->rows = xcalloc(decoder->row_count, sizeof *decoder->rows);
    decoder->intervals = prv_intervals_create(context->model);
    return decoder;
}

void prv_decoder_destroy(struct prv_decoder *decoder)
{
    if (!decoder)
        return;

    for (size_t i = 0; i < decoder->row_count; i++)
        free(decoder->rows[i].open);
    free(decoder->rows);
    prv_intervals_destroy(decoder->intervals);
    free(decoder->pairs);
    free(decoder);
}

static struct event new_event(const struct prv_decoder *decoder, enum event_kind kind)
{
    return (struct event){.time = decoder->time, .row = decoder->row, .kind = kind};
}

/* The first pair of that type from `from` on that is not taken and not negative, or NULL. */
static struct pair *find_pair(const struct prv_decoder *decoder, size_t from, uint32_t type)
{
    for (size_t i = from; i < MIN(decoder->pair_count, from + SEARCH_PAIRS); i++) {
        struct pair *pair = &decoder->pairs[i];
        if (pair->type == type && !pair->taken && pair->value >= 0)
            return pair;
    }
    return NULL;
}

/* Gives 0 for NULL. */
static uint64_t take_value(struct pair *pair)
{
    if (!pair)
        return 0;

    pair->taken = true;
    return (uint64_t)pair->value;
}

static size_t slot_of_type(uint32_t type)
{
    if (prv_is_call_type(type))
        return type - CALL_TYPE_P2P;
    return type == TYPE_USER_FUNCTION ? SLOT_USER : SLOT_OPENMP;
}

/* The event type of the row's innermost open region, or 0. */
static uint32_t innermost_type(const struct prv_decoder *decoder, const struct row_state *row)
{
    return row->depth ? decoder->context.model->regions[row->open[row->depth - 1]].type : 0;
}

static inline void put_region(struct prv_decoder *decoder, enum event_kind kind, uint32_t region)
{
    struct event *event = reorder_add(decoder->out, decoder->time);
    *event = (struct event){decoder->time, decoder->row, kind, .region = region};
}

static inline void leave_innermost(struct prv_decoder *decoder, struct row_state *row)
{
    row->open_of_type[slot_of_type(innermost_type(decoder, row))]--;
    row->depth--;

    put_region(decoder, EVENT_LEAVE, row->open[row->depth]);
}

void prv_decoder_leave_all(struct prv_decoder *decoder, uint32_t row, uint64_t time)
{
    decoder->row = row;
    decoder->time = time;
    while (decoder->rows[row].depth)
        leave_innermost(decoder, &decoder->rows[row]);
}

uint32_t prv_decoder_open_call(const struct prv_decoder *decoder, uint32_t row)
{
    const struct row_state *state = &decoder->rows[row];
    return prv_is_call_type(innermost_type(decoder, state)) ? state->open[state->depth - 1] : NONE;
}

/* What was entered inside the region and is still open ends with it. */
static bool decode_leave(struct prv_decoder *decoder, uint32_t type)
{
    struct row_state *row = &decoder->rows[decoder->row];
    if (!row->open_of_type[slot_of_type(type)])
        return false;

    while (innermost_type(decoder, row) != type)
        leave_innermost(decoder, row);
    leave_innermost(decoder, row);
    return true;
}

/* The start of a search on both sides of that pair. On a short line it covers all. */
static size_t search_around(const struct prv_decoder *decoder, size_t index)
{
    if (decoder->pair_count <= SEARCH_PAIRS)
        return 0;
    return index - MIN(index, SEARCH_PAIRS / 2);
}

/* A collective's pairs lie together, but on a long line they may be far from its entry. Then this
 * does nothing at the entry, and is called again at the bytes sent. */
static void put_collective(struct prv_decoder *decoder, size_t index)
{
    struct pair *sent = find_pair(decoder, search_around(decoder, index), TYPE_SENT_BYTES);
    if (!sent && decoder->pair_count > SEARCH_PAIRS)
        return;

    const size_t from = sent ? search_around(decoder, (size_t)(sent - decoder->pairs)) : 0;
    struct pair *received = find_pair(decoder, from, TYPE_RECEIVED_BYTES);
    struct pair *communicator = find_pair(decoder, from, TYPE_COMMUNICATOR);
    struct pair *is_root = find_pair(decoder, from, TYPE_IS_ROOT);

    const struct row *row = &decoder->context.model->rows[decoder->row];
    uint32_t group = NONE;
    if (communicator)
        group = prv_header_group(decoder->context.header, row->application, communicator->value);
    if (group == NONE && !sent)
        return;

    struct event event = new_event(decoder, EVENT_COLLECTIVE);
    event.collective.sent_bytes = take_value(sent);
    event.collective.received_bytes = take_value(received);
    event.collective.group = group;
    event.collective.root = NONE;

    /* Each communicator that the trace defines is a group of its own. */
    if (group != NONE) {
        event.collective.communicator = (uint64_t)group + 1;
        communicator->taken = true;
    }
    if (is_root && is_root->value == 1) {
        event.collective.root = row->task;
        is_root->taken = true;
    }
    reorder_put(decoder->out, &event);
}

static bool decode_enter(struct prv_decoder *decoder, size_t index)
{
    const struct pair *pair = &decoder->pairs[index];
    const uint32_t region = prv_labels_region(decoder->context.labels, pair->type, pair->value,
                                              decoder->context.is_first_reading);
    if (region == NONE)
        return false;

    /* Functions are a stack, but one MPI call replaces another of its type. */
    struct row_state *row = &decoder->rows[decoder->row];
    if (prv_is_call_type(pair->type) && innermost_type(decoder, row) == pair->type)
        leave_innermost(decoder, row);

    if (row->depth == row->capacity) {
        row->capacity = MAX(2 * row->capacity, 4);
        row->open = must_have(reallocarray(row->open, row->capacity, sizeof *row->open));
    }
    row->open[row->depth++] = region;
    row->open_of_type[slot_of_type(pair->type)]++;
    put_region(decoder, EVENT_ENTER, region);

    if (pair->type == CALL_TYPE_COLLECTIVE)
        put_collective(decoder, index);
    return true;
}

/* A CPU, which counts from 1 and may be followed by its socket; or a socket alone. */
static bool decode_place(struct prv_decoder *decoder, size_t index)
{
    const struct pair *pair = &decoder->pairs[index];
    const bool is_cpu = pair->type == TYPE_CPU;
    if (pair->value < 0 || pair->value >= NONE || (is_cpu && pair->value == 0))
        return false;

    struct pair *socket = find_pair(decoder, index, TYPE_SOCKET);
    struct event event = new_event(decoder, EVENT_PLACE);
    event.place.cpu = is_cpu ? (uint32_t)pair->value - 1 : NONE;
    event.place.socket = socket ? (uint32_t)take_value(socket) : NONE;
    reorder_put(decoder->out, &event);
    return true;
}

static bool decode_own_time(struct prv_decoder *decoder, size_t index)
{
    const int64_t value = decoder->pairs[index].value;
    struct event event = new_event(decoder, EVENT_OWN_TIME);
    event.own_time.region = NONE;
    if (value) {
        event.own_time.region = prv_labels_tally_region(decoder->context.labels, value,
                                                        decoder->context.is_first_reading);
        if (event.own_time.region == NONE)
            return false;
    }

    event.own_time.ns = (int64_t)take_value(&decoder->pairs[index + 1]);
    event.own_time.recursive_ns = take_value(find_pair(decoder, index, TYPE_RECURSIVE_NS));
    reorder_put(decoder->out, &event);
    return true;
}

static bool decode_tally(struct prv_decoder *decoder, size_t index)
{
    if (index + 1 < decoder->pair_count && decoder->pairs[index + 1].type == TYPE_OWN_NS)
        return decode_own_time(decoder, index);

    struct pair *count = find_pair(decoder, index, TYPE_TALLY_CALLS);
    struct pair *ns = find_pair(decoder, index, TYPE_TALLY_NS);
    if (!count || !ns || !count->value)
        return false;

    struct event event = new_event(decoder, EVENT_TALLY);
    event.tally.region = prv_labels_tally_region(
        decoder->context.labels, decoder->pairs[index].value, decoder->context.is_first_reading);
    if (event.tally.region == NONE)
        return false;

    /* The trace does not keep the spread of the durations, which `squares` of 0 says. */
    event.tally.calls = take_value(count);
    event.tally.ns = take_value(ns);
    event.tally.least_ns = event.tally.ns / event.tally.calls;
    event.tally.most_ns = event.tally.least_ns;
    reorder_put(decoder->out, &event);
    return true;
}

/* The pair before that one, if it has this type; else NULL. */
static struct pair *pair_before(const struct prv_decoder *decoder, struct pair *pair, uint32_t type)
{
    if (pair == decoder->pairs)
        return NULL;

    struct pair *before = pair - 1;
    return before->type == type ? before : NULL;
}

/* Takes a count, and the status and the counted share that may stand before it. Gives whether the
 * status says that counting starts here. */
static bool take_reading(struct prv_decoder *decoder, struct pair *count, struct reading *reading)
{
    *reading = (struct reading){.count = take_value(count)};
    if (count->is_malformed || reading->count >= READING_COUNT_LIMIT) {
        *reading = (struct reading){.status = READING_INVALID};
        return false;
    }

    struct pair *share = pair_before(decoder, count, TYPE_READING_COUNTED);
    struct pair *status = pair_before(decoder, share ? share : count, TYPE_READING_STATUS);
    if (!status || status->value < 0 || status->value > READING_STATUS_START)
        return false;

    const uint64_t value = take_value(status), ppm = take_value(share);
    reading->counted_ppm = (uint32_t)MIN(ppm, READING_WHOLE_PPM);
    if (value == READING_STATUS_START)
        return true;

    reading->status = (enum reading_status)value;
    return false;
}

static void put_sample(struct prv_decoder *decoder, struct pair *pair, uint32_t counter)
{
    struct event event = new_event(decoder, EVENT_SAMPLE);
    event.sample.counter = counter;
    const bool says_start = take_reading(decoder, pair, &event.sample.reading);

    event.sample.since = prv_intervals_take(decoder->intervals, &event);
    if (says_start)
        event.sample.since = decoder->time;

    if (prv_counters_is_absurd(decoder->context.counters, &event))
        event.sample.reading = (struct reading){.status = READING_INVALID};
    reorder_put(decoder->out, &event);
}

static void put_value(struct prv_decoder *decoder, struct pair *pair)
{
    struct event event = new_event(decoder, EVENT_VALUE);
    event.value.type = pair->type;
    event.value.value = pair->value;
    reorder_put(decoder->out, &event);
    pair->taken = true;
}

/* Counters are read just before a region is entered or left, wherever they stand on the line. */
static void decode_samples(struct prv_decoder *decoder)
{
    for (struct pair *pair = decoder->pairs; pair < decoder->pairs + decoder->pair_count; pair++) {
        if (prv_is_region_type(pair->type) && !pair->is_malformed)
            continue;

        const uint32_t counter = prv_counters_find(decoder->context.counters, pair->type,
                                                   decoder->row, decoder->context.is_first_reading);
        if (counter != NONE)
            put_sample(decoder, pair, counter);

        /* A change of set keeps its place, between the old set's counts and the new one's. */
        if (pair->is_malformed) {
            pair->taken = true;
        } else if (pair->type == TYPE_COUNTER_SET) {
            prv_intervals_change_set(decoder->intervals, decoder->row, decoder->time);
            put_value(decoder, pair);
        }
    }
}

static bool decode_pair(struct prv_decoder *decoder, size_t index)
{
    const struct pair *pair = &decoder->pairs[index];
    if (prv_is_region_type(pair->type))
        return pair->value ? decode_enter(decoder, index) : decode_leave(decoder, pair->type);
    if (prv_is_estimate_type(pair->type))
        return true; /* the estimates are made again from the counts */

    switch (pair->type) {
    case TYPE_CPU:
    case TYPE_SOCKET:
        return decode_place(decoder, index);
    case TYPE_TALLY_REGION:
        return decode_tally(decoder, index);
    case TYPE_SENT_BYTES:
        /* Release 1.0 could start a new line straight after the entry. */
        if (innermost_type(decoder, &decoder->rows[decoder->row]) == CALL_TYPE_COLLECTIVE)
            put_collective(decoder, index);
        return pair->taken;
    case TYPE_ANCHOR:
        if (decoder->context.anchors)
            prv_anchors_add(decoder->context.anchors, decoder->row, decoder->time,
                            (uint64_t)pair->value);
        return false;
    default:
        return false;
    }
}

static void add_pair(struct prv_decoder *decoder, struct pair pair)
{
    if (decoder->pair_count == decoder->pair_capacity) {
        decoder->pair_capacity = MAX(2 * decoder->pair_capacity, SEARCH_PAIRS);
        decoder->pairs =
            must_have(reallocarray(decoder->pairs, decoder->pair_capacity, sizeof *decoder->pairs));
    }
    decoder->pairs[decoder->pair_count++] = pair;
}

/* False if its type is not valid. */
static ALWAYS_INLINE bool scan_pair(struct prv_decoder *decoder, const char **at, struct pair *pair)
{
    int64_t type, value;
    const bool has_type = scan_value_field(at, &type) && type >= 0 && type <= UINT32_MAX;
    const bool has_value = scan_value_field(at, &value);
    if (!has_type || !has_value)
        decoder->bad_values++;

    *pair = (struct pair){value, (uint32_t)type, .is_malformed = !has_value};
    return has_type;
}

void prv_decoder_flush(struct prv_decoder *decoder)
{
    if (!decoder->pair_count)
        return;

    decode_samples(decoder);
    prv_samples_take(decoder->context.samples, decoder->row, decoder->time, decoder->pairs,
                     decoder->pair_count, decoder->out);

    for (size_t i = 0; i < decoder->pair_count; i++)
        if (!decoder->pairs[i].taken && !decode_pair(decoder, i))
            put_value(decoder, &decoder->pairs[i]);
    decoder->pair_count = 0;
}

bool prv_decoder_take(struct prv_decoder *decoder, uint32_t row, uint64_t time, const char *pairs)
{
    if (pairs[0] != ':')
        return !pairs[0];

    if (row != decoder->row || time != decoder->time || decoder->pair_count >= SEARCH_PAIRS / 2)
        prv_decoder_flush(decoder);
    decoder->row = row;
    decoder->time = time;

    /* A line may end with a colon. */
    bool stands_alone = false;
    for (const char *at = pairs; at[0] && at[1];) {
        const bool is_first = at == pairs;
        struct pair pair;
        if (!scan_pair(decoder, &at, &pair))
            continue;

        /* A line of our profile is one event, and is not joined with others of its instant. */
        if (is_first && prv_begins_own_sample(pair.type)) {
            stands_alone = true;
            prv_decoder_flush(decoder);
        }
        add_pair(decoder, pair);
    }

    if (stands_alone)
        prv_decoder_flush(decoder);
    return true;
}

uint64_t prv_decoder_bad_values(const struct prv_decoder *decoder)
{
    return decoder->bad_values;
}
