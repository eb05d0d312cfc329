#include "timeline/filters/scope.h"

#include "timeline/event_queue.h"
#include "timeline/lookahead.h"

struct scope_filter {
    struct source source;
    const struct model *model;
    bool *wanted_rows, *wanted_nodes;
    bool all_rows, wants_receives;
    struct event_queue receives; /* of the messages in flight */
    struct lookahead input;
};

/* A writer files the samples of a node without rows under a row of another node. */
static bool is_wanted(const struct scope_filter *filter, const struct event *event)
{
    if (event_is_of_profile(event))
        return filter->wanted_nodes[event_node(event, filter->model)];
    return filter->wanted_rows[event->row];
}

static int read_wanted(struct scope_filter *filter, struct event *events, size_t capacity,
                       size_t *count, struct error *error)
{
    struct source *input = filter->input.source;
    if (filter->all_rows)
        return input->read(input, events, capacity, count, error);

    size_t read;
    *count = 0;
    do {
        if (input->read(input, events, capacity, &read, error))
            return -1;

        for (size_t i = 0; i < read; i++) {
            if (!is_wanted(filter, &events[i]))
                continue;
            if (*count != i)
                events[*count] = events[i];
            ++*count;
        }
    } while (read && !*count);
    return 0;
}

static int scope_read(struct source *source, struct event *events, size_t capacity, size_t *count,
                      struct error *error)
{
    struct scope_filter *filter = (struct scope_filter *)source;
    if (!filter->wants_receives)
        return read_wanted(filter, events, capacity, count, error);

    for (*count = 0; *count < capacity;) {
        const struct event *next;
        if (lookahead_peek(&filter->input, &next, error))
            return -1;
        if (!next && !event_queue_count(&filter->receives))
            break;

        if (!next || event_queue_first_time(&filter->receives) <= next->time) {
            events[(*count)++] = event_queue_pop(&filter->receives);
            continue;
        }

        const struct event event = lookahead_take(&filter->input);
        if (!is_wanted(filter, &event))
            continue;

        events[(*count)++] = event;
        if (event.kind == EVENT_MESSAGE && filter->wanted_rows[event.message.to]) {
            const struct event receive = event_receive_of(&event);
            event_queue_push(&filter->receives, &receive);
        }
    }
    return 0;
}

static int scope_rewind(struct source *source, const struct scope *scope, struct error *error)
{
    struct scope_filter *filter = (struct scope_filter *)source;
    const struct model *model = filter->model;

    filter->all_rows = !scope->nodes;
    filter->wants_receives = scope->receives;
    for (size_t i = 0; i < model->node_count; i++)
        filter->wanted_nodes[i] = !scope->nodes || scope->nodes[i];
    for (size_t i = 0; i < model->row_count; i++)
        filter->wanted_rows[i] = filter->wanted_nodes[model->rows[i].node];

    event_queue_clear(&filter->receives);
    return lookahead_rewind(&filter->input, scope, error);
}

static void scope_close(struct source *source)
{
    struct scope_filter *filter = (struct scope_filter *)source;
    event_queue_clear(&filter->receives);
    free(filter->wanted_rows);
    free(filter->wanted_nodes);
    free(filter);
}

struct source *scope_filter_create(struct source *input, const struct model *model)
{
    struct scope_filter *filter = xcalloc(1, sizeof *filter);
    filter->source = (struct source){scope_read, scope_rewind, scope_close};
    filter->model = model;
    filter->wanted_rows = xcalloc(model->row_count, sizeof *filter->wanted_rows);
    filter->wanted_nodes = xcalloc(model->node_count, sizeof *filter->wanted_nodes);
    filter->input.source = input;
    return &filter->source;
}
