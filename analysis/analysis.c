#include "analysis/analysis.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/prefetch.h"
#include "timeline/read_ahead.h"
#include "timeline/slices.h"

#define PASS(name) extern const struct pass name##_pass;
#include "analysis/passes.def"
#undef PASS

static const struct pass *const passes[] = {
#define PASS(name) &name##_pass,
#include "analysis/passes.def"
#undef PASS
};

enum { PASSES = COUNT_OF(passes) };

/* The state of fewer rows stays in the cache. The distance is in events. */
enum { PREFETCH_ROWS_MIN = 512 };
#define PREFETCH_DISTANCE ((size_t)8)

/* A worker that is alone ends a slice after about so many events. */
enum { SLICE_EVENTS = 8192 };

/* The first worker holds the parcels of so many others at a time. */
enum { JOINED_AT_ONCE = 8 };

/* A pass's function with its state. A list of these ends with one that has no state. */
struct receiver {
    void *state;
    union {
        void (*take)(void *state, const struct event *event);
        void (*take_span)(void *state, const struct span *span);
        void (*take_rate)(void *state, const struct rate *rate);
        void (*prefetch)(const void *state, uint32_t later_row, uint32_t sooner_row);
    };
};

struct analysis {
    struct pass_input input;
    struct layout *layout;
    struct thread *threads;
    struct rates *rates;
    bool has_devices;
    void *states[PASSES]; /* NULL for a pass that has none, or does not run */

    /* Of a worker that is alone. */
    size_t events_in_slice;
    uint64_t last_event_ns;

    /* So that an event costs only the passes that take its kind. */
    struct receiver event_receivers[PASS_EVENT_KINDS_MAX][PASSES + 1];
    struct receiver span_receivers[PASSES + 1], rate_receivers[PASSES + 1];
    struct receiver remote_receivers[PASSES + 1], prefetchers[PASSES + 1];
};

static void give_rate(void *context, const struct rate *rate)
{
    const struct analysis *const analysis = context;
    for (const struct receiver *to = analysis->rate_receivers; to->state; to++)
        to->take_rate(to->state, rate);
}

static void add_receiver(struct receiver *list, struct receiver receiver)
{
    while (list->state)
        list++;
    *list = receiver;
}

static bool is_wanted(const struct analysis *analysis, const struct pass *pass)
{
    return !analysis->input.options.wants || analysis->input.options.wants(pass);
}

static void start_pass(struct analysis *analysis, size_t index)
{
    const struct pass *const pass = passes[index];
    const bool is_shared = analysis->input.workers->size > 1;
    if (!pass->create || !is_wanted(analysis, pass) || (is_shared && !pass->join))
        return;

    void *const state = pass->create(&analysis->input);
    if (!state)
        return;
    analysis->states[index] = state;

    for (size_t kind = 0; kind < PASS_EVENT_KINDS_MAX; kind++)
        if (pass->take[kind])
            add_receiver(analysis->event_receivers[kind],
                         (struct receiver){.state = state, .take = pass->take[kind]});
    if (pass->take_span)
        add_receiver(analysis->span_receivers,
                     (struct receiver){.state = state, .take_span = pass->take_span});
    if (pass->take_remote_message)
        add_receiver(analysis->remote_receivers,
                     (struct receiver){.state = state, .take = pass->take_remote_message});
    if (pass->take_rate)
        add_receiver(analysis->rate_receivers,
                     (struct receiver){.state = state, .take_rate = pass->take_rate});
    if (pass->prefetch)
        add_receiver(analysis->prefetchers,
                     (struct receiver){.state = state, .prefetch = pass->prefetch});
}

struct analysis *analysis_create(const struct model *model, const struct pass_options *options)
{
    struct analysis *const analysis = xcalloc(1, sizeof *analysis);
    const struct workers *const workers = options->workers ? options->workers : &workers_alone;
    analysis->layout = layout_create(model);
    analysis->threads = threads_create(model, workers->rank);
    analysis->rates = rates_create(model, analysis->layout, give_rate, analysis);
    analysis->input = (struct pass_input){.options = *options,
                                          .model = model,
                                          .layout = analysis->layout,
                                          .workers = workers,
                                          .threads = analysis->threads};

    for (size_t row = 0; row < model->row_count; row++)
        analysis->has_devices |= model->rows[row].of_device;

    for (size_t i = 0; i < PASSES; i++)
        start_pass(analysis, i);
    return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;

    for (size_t i = 0; i < PASSES; i++)
        if (analysis->states[i])
            passes[i]->destroy(analysis->states[i]);
    rates_destroy(analysis->rates);
    threads_destroy(analysis->threads, analysis->input.model);
    layout_destroy(analysis->layout);
    free(analysis);
}

static inline void give_event(const struct analysis *analysis, const struct event *event)
{
    for (const struct receiver *to = analysis->event_receivers[event->kind]; to->state; to++)
        to->take(to->state, event);
}

/* Gives the span that ends because the thread is about to change. */
static inline void give_span(const struct analysis *analysis, const struct thread *thread,
                             uint32_t row, uint64_t now)
{
    struct span span;
    if (!thread_span(thread, row, analysis->input.model, now, &span))
        return;

    for (const struct receiver *to = analysis->span_receivers; to->state; to++)
        to->take_span(to->state, &span);
}

static void start_without_states(const struct analysis *analysis, struct thread *thread,
                                 const struct event *entry)
{
    const struct event start = {
        .time = entry->time,
        .row = entry->row,
        .kind = EVENT_STATE,
        .state = {.end = analysis->input.model->duration_ns, .state = STATE_UNKNOWN}};
    thread_set_state(thread, &start);
    give_event(analysis, &start);
}

/* A device is never active, so it has no part in the efficiencies or in a socket's traffic, and its
 * transfers are no messages between ranks. Only its regions count. False for an event that is no
 * device's, and for a sample. */
static bool take_device_event(const struct analysis *analysis, const struct event *event)
{
    const struct row *const rows = analysis->input.model->rows;
    if (event->kind == EVENT_MESSAGE && rows[event->message.to].of_device)
        return true;
    if (event->kind == EVENT_RECEIVE && rows[event->receive.from].of_device)
        return true;
    if (!rows[event->row].of_device || event->kind == EVENT_SAMPLE)
        return false;

    struct thread *const device = &analysis->threads[event->row];
    if (event->kind == EVENT_ENTER) {
        thread_enter(device, event);
    } else if (event->kind == EVENT_LEAVE && device->depth) {
        for (size_t i = 0; i < PASSES; i++)
            if (analysis->states[i] && passes[i]->take_device_exit)
                passes[i]->take_device_exit(analysis->states[i], event);
        thread_leave(device, event);
    }
    return true;
}

/* Another tool's samples have no socket, but their thread's may be known. */
static void take_profile_event(struct analysis *analysis, const struct event *event)
{
    struct event placed = *event;
    if (event->kind != EVENT_PROFILED && event->code.socket == NONE && event->row != NONE)
        placed.code.socket = analysis->threads[event->row].socket;

    give_event(analysis, &placed);
}

static inline void take_message(const struct analysis *analysis, const struct event *event)
{
    const struct pass_input *const input = &analysis->input;
    if (input->workers->size == 1 || pass_has_node(input, input->model->rows[event->row].node)) {
        give_event(analysis, event);
        return;
    }

    for (const struct receiver *to = analysis->remote_receivers; to->state; to++)
        to->take(to->state, event);
}

/* A foreign trace may have states and regions on rows of counters, which are no threads. */
static inline void take_event(struct analysis *analysis, const struct event *event)
{
    if (event_is_of_profile(event)) {
        take_profile_event(analysis, event);
        return;
    }

    if (analysis->has_devices && take_device_event(analysis, event))
        return;

    struct thread *const thread = &analysis->threads[event->row];

    if (event->kind == EVENT_STATE) {
        if (thread->of_counters)
            return;
        give_span(analysis, thread, event->row, event->time);
        thread_set_state(thread, event);
        give_event(analysis, event);
    } else if (event->kind == EVENT_ENTER) {
        if (thread->of_counters)
            return;
        if (!thread->has_states && !thread->was_active)
            start_without_states(analysis, thread, event);
        give_span(analysis, thread, event->row, event->time);
        thread_enter(thread, event);
        give_event(analysis, event);
    } else if (event->kind == EVENT_LEAVE) {
        if (!thread->depth)
            return;
        give_span(analysis, thread, event->row, event->time);
        give_event(analysis, event);
        thread_leave(thread, event);
    } else if (event->kind == EVENT_MESSAGE) {
        take_message(analysis, event);
    } else if (event->kind == EVENT_PLACE) {
        if (thread->of_counters)
            return;
        if (event->place.socket != thread->socket) {
            give_span(analysis, thread, event->row, event->time);
            thread_move(thread, event);
        }
        give_event(analysis, event);
    } else {
        give_event(analysis, event);
        if (event->kind == EVENT_SAMPLE)
            rates_take(analysis->rates, event);
    }
}

static inline void prefetch(const struct analysis *analysis, const struct event *event)
{
    const uint32_t later_row = event[2 * PREFETCH_DISTANCE].row;
    const uint32_t sooner_row = event[PREFETCH_DISTANCE].row;
    if (later_row == NONE || sooner_row == NONE)
        return;

    /* A row mostly has several events at once. */
    if (later_row == event[2 * PREFETCH_DISTANCE - 1].row &&
        sooner_row == event[PREFETCH_DISTANCE - 1].row)
        return;

    __builtin_prefetch(&analysis->input.model->rows[later_row]);
    prefetch_bytes(&analysis->threads[later_row], sizeof *analysis->threads);
    __builtin_prefetch(analysis->threads[sooner_row].frames);
    for (const struct receiver *to = analysis->prefetchers; to->state; to++)
        to->prefetch(to->state, later_row, sooner_row);
}

static void take_events(struct analysis *analysis, const struct event *events, size_t count)
{
    const bool prefetches = analysis->input.model->row_count >= PREFETCH_ROWS_MIN;
    for (size_t i = 0; i < count; i++) {
        if (prefetches && i + 2 * PREFETCH_DISTANCE < count)
            prefetch(analysis, &events[i]);
        take_event(analysis, &events[i]);
    }
}

static void end_slice(const struct analysis *analysis, uint64_t horizon_ns)
{
    for (size_t i = 0; i < PASSES; i++)
        if (analysis->states[i] && passes[i]->end_slice)
            passes[i]->end_slice(analysis->states[i], horizon_ns);
}

void analysis_take(struct analysis *analysis, const struct event *events, size_t count)
{
    /* A slice can only end between two instants. */
    size_t before = 0;
    while (before < count && events[before].time == analysis->last_event_ns)
        before++;
    take_events(analysis, events, before);
    if (before == count)
        return;

    const size_t wanted = analysis->input.options.slice_events;
    if (analysis->events_in_slice >= (wanted ? wanted : SLICE_EVENTS)) {
        end_slice(analysis, events[before].time);
        analysis->events_in_slice = 0;
    }

    take_events(analysis, events + before, count - before);
    analysis->events_in_slice += count;
    analysis->last_event_ns = events[count - 1].time;
}

void analysis_finish(struct analysis *analysis)
{
    end_slice(analysis, UINT64_MAX);
    rates_finish(analysis->rates);
    for (uint32_t row = 0; row < analysis->input.model->row_count; row++)
        give_span(analysis, &analysis->threads[row], row, UINT64_MAX);

    for (size_t i = 0; i < PASSES; i++)
        if (analysis->states[i] && passes[i]->finish)
            passes[i]->finish(analysis->states[i]);
}

static void take_batch(void *analysis, const struct event *events, size_t count)
{
    analysis_take(analysis, events, count);
}

static int read_alone(struct analysis *analysis, struct timeline *timeline, struct error *error)
{
    const uint32_t allowed = analysis->input.workers->threads;
    const bool has_two_cpus = (allowed ? allowed : workers_count_cpus()) > 1;

    if (timeline_rewind(timeline, &(struct scope){.receives = true}, error))
        return -1;
    return read_ahead(timeline, has_two_cpus, take_batch, analysis, error);
}

static int read_in_slices(struct analysis *analysis, struct timeline *timeline, struct error *error)
{
    const struct slices_options options = {.receives = true,
                                           .events = analysis->input.options.slice_events};
    struct slices *const slices = slices_create(timeline, analysis->input.workers, options);

    struct slice slice;
    int result;
    while ((result = slices_next(slices, &slice, error)) == 0) {
        take_events(analysis, slice.events, slice.count);
        if (slice_is_last(&slice))
            break;
        end_slice(analysis, slice.horizon);
    }

    slices_destroy(slices);
    return result;
}

static void pack(const struct analysis *analysis, struct parcel *parcel)
{
    threads_pack(analysis->threads, analysis->input.model, parcel);
    for (size_t i = 0; i < PASSES; i++)
        if (analysis->states[i])
            passes[i]->pack(analysis->states[i], parcel);
}

static void join(struct analysis *analysis, struct parcel *parcel)
{
    threads_join(analysis->threads, parcel);
    for (size_t i = 0; i < PASSES; i++)
        if (analysis->states[i])
            passes[i]->join(analysis->states[i], parcel);

    if (parcel->overrun || parcel_left(parcel)) {
        fputs("bug: a pass does not join what it packs\n", stderr);
        abort();
    }
}

static void join_on_first(struct analysis *analysis)
{
    const struct workers *const workers = analysis->input.workers;
    struct parcel packed = {0};
    if (workers->rank > 0)
        pack(analysis, &packed);

    for (uint32_t first = 1; first < workers->size; first += JOINED_AT_ONCE) {
        const uint32_t end = MIN(first + JOINED_AT_ONCE, workers->size);
        struct parcel *const outgoing = parcels_create(workers->size);
        struct parcel *const incoming = parcels_create(workers->size);
        if (workers->rank >= first && workers->rank < end)
            outgoing[0] = packed;

        workers_exchange(workers, outgoing, incoming);
        parcels_destroy(outgoing, workers->size);

        for (uint32_t rank = first; workers->rank == 0 && rank < end; rank++)
            join(analysis, &incoming[rank]);
        parcels_destroy(incoming, workers->size);
    }
}

int analysis_run(struct analysis *analysis, struct timeline *timeline, struct error *error)
{
    const int result = analysis->input.workers->size == 1
                           ? read_alone(analysis, timeline, error)
                           : read_in_slices(analysis, timeline, error);

    /* The parcels and the tables take the memory that the readers give back. */
    timeline_end_reading(timeline);
    if (result)
        return -1;

    analysis_finish(analysis);
    join_on_first(analysis);
    return 0;
}

const void *analysis_state(const struct analysis *analysis, const struct pass *pass)
{
    for (size_t i = 0; i < PASSES; i++)
        if (passes[i] == pass)
            return analysis->states[i];
    return NULL;
}

struct tables *analysis_empty_tables(void)
{
    const struct table_definition *definitions[PASSES * PASS_TABLES_MAX];
    const struct view *views[PASSES * PASS_VIEWS_MAX];
    size_t definition_count = 0;
    size_t view_count = 0;

    for (size_t i = 0; i < PASSES; i++) {
        for (size_t j = 0; j < PASS_TABLES_MAX && passes[i]->tables[j]; j++)
            definitions[definition_count++] = passes[i]->tables[j];
        for (size_t j = 0; j < PASS_VIEWS_MAX && passes[i]->views[j]; j++)
            views[view_count++] = passes[i]->views[j];
    }
    return tables_create(definitions, definition_count, views, view_count);
}

struct tables *analysis_tables(const struct analysis *analysis)
{
    struct tables *const tables = analysis_empty_tables();
    for (size_t i = 0; i < PASSES; i++) {
        const bool runs = analysis->states[i] || !passes[i]->create;
        if (runs && passes[i]->fill && is_wanted(analysis, passes[i]))
            passes[i]->fill(analysis->states[i], &analysis->input, tables);
    }
    return tables;
}
