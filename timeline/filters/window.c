#include "timeline/filters/window.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/quantity.h"
#include "common/spill.h"
#include "timeline/lookahead.h"

/* What is in progress on a row, to be taken up at the window's start or cut at its end. */
struct progress {
    struct event state, place;
    bool has_state, has_place;
    uint32_t *regions; /* that are open, the outermost first */
    size_t depth;
    size_t edge_step; /* how many of these things the opening or the closing has dealt with */
};

enum phase { BEFORE, OPENING, WITHIN, CLOSING, AFTER };

struct window {
    struct source source;
    struct stretches stretches;
    uint64_t stretch_index;
    struct stretch stretch;
    enum phase phase;
    struct progress *rows;
    size_t row_count;
    struct event *profiled; /* the last EVENT_PROFILED of each node */
    size_t node_count;
    uint32_t edge_node, edge_row; /* how far the opening or the closing has got */
    struct lookahead input;
};

struct stretch stretch_at(const struct stretches *stretches, uint64_t index)
{
    return *(const struct stretch *)spill_at(stretches->items, index, false);
}

void stretches_add(struct stretches *stretches, uint64_t from_ns, uint64_t to_ns)
{
    if (from_ns >= to_ns)
        return;
    if (!stretches->items)
        stretches->items = spill_create(sizeof(struct stretch));

    struct stretch added = {.from = from_ns, .to = to_ns};
    if (stretches->count) {
        struct stretch *last = spill_at(stretches->items, stretches->count - 1, true);
        if (last->to >= from_ns) {
            last->to = MAX(last->to, to_ns);
            return;
        }
        added.kept_before = last->kept_before + last->to - last->from;
    }

    *(struct stretch *)spill_at(stretches->items, stretches->count, true) = added;
    stretches->count++;
}

void stretches_clear(struct stretches *stretches)
{
    if (stretches->items)
        spill_destroy(stretches->items);
    *stretches = (struct stretches){0};
}

static void move_to_stretch(struct window *window, uint64_t index)
{
    window->phase = index < window->stretches.count ? BEFORE : AFTER;
    window->stretch_index = index;
    if (window->phase == BEFORE)
        window->stretch = stretch_at(&window->stretches, index);
}

static void follow(struct progress *row, const struct event *event)
{
    if (event->kind == EVENT_STATE) {
        row->state = *event;
        row->has_state = true;
    } else if (event->kind == EVENT_PLACE) {
        row->place = *event;
        row->has_place = true;
    } else if (event->kind == EVENT_ENTER) {
        *APPEND(row->regions, row->depth) = event->region;
    } else if (event->kind == EVENT_LEAVE && row->depth) {
        row->depth--;
    }
}

/* Gives the next event that takes up what was in progress on the row. False if none is left. */
static bool reopen(struct progress *row, uint64_t time, struct event *event)
{
    enum { STEP_PLACE, STEP_STATE, STEP_REGIONS };
    if (row->edge_step == STEP_PLACE && !row->has_place)
        row->edge_step++;
    if (row->edge_step == STEP_STATE && !(row->has_state && row->state.state.end > time))
        row->edge_step++;

    if (row->edge_step == STEP_PLACE)
        *event = row->place;
    else if (row->edge_step == STEP_STATE)
        *event = row->state;
    else if (row->edge_step - STEP_REGIONS < row->depth)
        *event = (struct event){.kind = EVENT_ENTER,
                                .region = row->regions[row->edge_step - STEP_REGIONS]};
    else
        return false;

    row->edge_step++;
    event->time = time;
    return true;
}

/* Gives the exit from the row's innermost region. False if none is open. */
static bool leave(struct progress *row, uint64_t time, struct event *event)
{
    if (row->edge_step == row->depth)
        return false;

    row->edge_step++;
    const uint32_t region = row->regions[row->depth - row->edge_step];
    *event = (struct event){.time = time, .kind = EVENT_LEAVE, .region = region};
    return true;
}

/* Gives the next event of the opening or the closing, or else moves on to the next phase. */
static bool next_at_edge(struct window *window, struct event *event)
{
    while (window->phase == OPENING && window->edge_node < window->node_count) {
        *event = window->profiled[window->edge_node];
        window->edge_node++;
        event->time = window->stretch.from;
        if (event->profiled.end > window->stretch.from)
            return true;
    }

    for (; window->edge_row < window->row_count; window->edge_row++) {
        struct progress *row = &window->rows[window->edge_row];
        const bool found = window->phase == OPENING ? reopen(row, window->stretch.from, event)
                                                    : leave(row, window->stretch.to, event);
        if (found) {
            event->row = window->edge_row;
            return true;
        }
        row->edge_step = 0;
    }

    window->edge_node = 0;
    window->edge_row = 0;
    if (window->phase == OPENING)
        window->phase = WITHIN;
    else
        move_to_stretch(window, window->stretch_index + 1);
    return false;
}

/* Takes the input's `next` event, or moves on to an edge. True if the event is within the window.
 */
static bool next_of_input(struct window *window, const struct event *next, struct event *event)
{
    const uint64_t phase_end =
        window->phase == BEFORE ? window->stretch.from : window->stretch.to + 1;
    if (!next || next->time >= phase_end) {
        window->phase++;
        return false;
    }

    *event = lookahead_take(&window->input);
    if (!event_is_of_profile(event))
        follow(&window->rows[event->row], event);
    else if (event->kind == EVENT_PROFILED)
        window->profiled[event->profiled.node] = *event;

    return window->phase == WITHIN;
}

/* Cuts the event to the window. False if nothing of it is left. */
static bool clip(const struct window *window, struct event *event)
{
    if (event->kind == EVENT_STATE) {
        event->state.end = MIN(event->state.end, window->stretch.to);
    } else if (event->kind == EVENT_PROFILED) {
        event->profiled.end = MIN(event->profiled.end, window->stretch.to);
    } else if (event->kind == EVENT_MESSAGE) {
        event->message.sent = MIN(event->message.sent, window->stretch.to);
        event->message.posted = MAX(event->message.posted, window->stretch.from);
        return event->message.received <= window->stretch.to;
    } else if (event->kind == EVENT_SAMPLE && event->sample.since < window->stretch.from) {
        /* It only says that counting starts at its end. */
        event->sample.since = event->time;
        event->sample.reading = reading_whole(0);
        event->sample.estimate = (struct estimate){0};
    }
    return true;
}

static int window_read(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    struct window *window = (struct window *)source;

    for (*count = 0; *count < capacity && window->phase != AFTER;) {
        struct event *event = &events[*count];
        bool found;

        if (window->phase == OPENING || window->phase == CLOSING) {
            found = next_at_edge(window, event);
        } else {
            const struct event *next;
            if (lookahead_peek(&window->input, &next, error))
                return -1;
            found = next_of_input(window, next, event);
        }

        if (found && clip(window, event)) {
            event_shift(event, window->stretch.kept_before - window->stretch.from);
            ++*count;
        }
    }
    return spill_check(window->stretches.items, error);
}

static void forget_progress(struct window *window)
{
    for (size_t i = 0; i < window->row_count; i++) {
        free(window->rows[i].regions);
        window->rows[i] = (struct progress){0};
    }

    for (size_t i = 0; i < window->node_count; i++)
        window->profiled[i] = (struct event){0};
}

static int window_rewind(struct source *source, const struct scope *scope, struct error *error)
{
    struct window *window = (struct window *)source;
    forget_progress(window);
    move_to_stretch(window, 0);
    window->edge_node = 0;
    window->edge_row = 0;
    return lookahead_rewind(&window->input, scope, error);
}

static void window_close(struct source *source)
{
    struct window *window = (struct window *)source;
    forget_progress(window);
    stretches_clear(&window->stretches);
    free(window->profiled);
    free(window->rows);
    free(window);
}

/* How much of the time before that instant is kept. */
static uint64_t kept_until(const struct stretches *stretches, uint64_t time)
{
    uint64_t low = 0;
    uint64_t high = stretches->count;
    while (high - low > 1) {
        const uint64_t middle = low + (high - low) / 2;
        if (stretch_at(stretches, middle).from <= time)
            low = middle;
        else
            high = middle;
    }

    const struct stretch stretch = stretch_at(stretches, low);
    return stretch.kept_before + MAX(stretch.from, MIN(time, stretch.to)) - stretch.from;
}

static void clip_model(struct model *model, const struct stretches *stretches)
{
    const uint64_t end = stretch_at(stretches, stretches->count - 1).to;
    for (struct row *row = model->rows; row < model->rows + model->row_count; row++) {
        if (row->last_ns > end)
            row->cut_short = false;
        row->last_ns = kept_until(stretches, row->last_ns);
    }

    model->duration_ns = kept_until(stretches, end);
    if (model->start_real_ns)
        model->start_real_ns += stretch_at(stretches, 0).from;
}

static struct window *add_window(struct timeline *timeline, struct model *model,
                                 struct stretches *stretches)
{
    clip_model(model, stretches);

    struct window *window = xcalloc(1, sizeof *window);
    window->source = (struct source){window_read, window_rewind, window_close};
    window->stretches = *stretches;
    *stretches = (struct stretches){0};
    move_to_stretch(window, 0);

    window->node_count = model->node_count;
    window->profiled = xcalloc(model->node_count, sizeof *window->profiled);
    window->row_count = model->row_count;
    window->rows = xcalloc(model->row_count, sizeof *window->rows);
    window->input.source = timeline_add_filter(timeline, &window->source);
    return window;
}

struct model *window_add_stretches(struct timeline *timeline, struct stretches *stretches,
                                   struct error *error)
{
    struct model *model = timeline_fork_model(timeline);
    struct window *window = add_window(timeline, model, stretches);
    model->is_part = true;
    return window_rewind(&window->source, &(struct scope){0}, error) ? NULL : model;
}

int window_add_filter(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns,
                      struct error *error)
{
    const uint64_t duration_ns = timeline_model(timeline)->duration_ns;
    if (!to_ns || to_ns > duration_ns)
        to_ns = duration_ns;
    if (from_ns >= to_ns)
        return error_set(error, "nothing lies between %s and %s: the trace lasts %s",
                         duration_text(from_ns).text, duration_text(to_ns).text,
                         duration_text(duration_ns).text);

    struct stretches stretches = {0};
    stretches_add(&stretches, from_ns, to_ns);
    struct model *model = timeline_fork_model(timeline);
    add_window(timeline, model, &stretches);

    model->is_part |= to_ns - from_ns < duration_ns;
    if (to_ns - from_ns < duration_ns)
        model_warn(model,
                   "this is the part from %s to %s, and its time starts at 0; samples that cross "
                   "its edges are left out of its totals and means",
                   duration_text(from_ns).text, duration_text(to_ns).text);
    return 0;
}
