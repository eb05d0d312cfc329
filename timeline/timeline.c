#include "timeline/timeline.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "timeline/filters/scope.h"

struct timeline {
    struct model **models;   /* the importers', then those of the filters */
    struct source **sources; /* the importers', then the filters, each reading the one before */
    size_t model_count, source_count;
    struct source *scoped; /* over the last source, from the first rewind on */
};

struct timeline *timeline_create(struct model *model, struct source *source)
{
    struct timeline *timeline = xcalloc(1, sizeof *timeline);
    *APPEND(timeline->models, timeline->model_count) = model;
    *APPEND(timeline->sources, timeline->source_count) = source;
    return timeline;
}

void timeline_close(struct timeline *timeline)
{
    if (!timeline)
        return;

    timeline_end_reading(timeline);
    for (size_t i = 0; i < timeline->model_count; i++) {
        model_free(timeline->models[i]);
        free(timeline->models[i]);
    }

    free(timeline->models);
    free(timeline->sources);
    free(timeline);
}

const struct model *timeline_model(const struct timeline *timeline)
{
    return timeline->models[timeline->model_count - 1];
}

static struct source *last_source(const struct timeline *timeline)
{
    return timeline->sources[timeline->source_count - 1];
}

int timeline_read(struct timeline *timeline, struct event *events, size_t capacity, size_t *count,
                  struct error *error)
{
    struct source *source = last_source(timeline);
    return source->read(source, events, capacity, count, error);
}

int timeline_rewind(struct timeline *timeline, const struct scope *scope, struct error *error)
{
    if (!timeline->scoped) {
        struct source *scoped =
            scope_filter_create(last_source(timeline), timeline_model(timeline));
        timeline_add_filter(timeline, scoped);
        timeline->scoped = scoped;
    }

    return timeline->scoped->rewind(timeline->scoped, scope, error);
}

int timeline_rewind_own(struct timeline *timeline, const struct workers *workers,
                        struct error *error)
{
    bool *nodes = model_nodes_of_worker(timeline_model(timeline), workers->rank);
    const struct scope scope = {.nodes = workers->size > 1 ? nodes : NULL};
    const int result = timeline_rewind(timeline, &scope, error);

    free(nodes);
    return result;
}

void timeline_end_reading(struct timeline *timeline)
{
    for (; timeline->source_count; timeline->source_count--)
        last_source(timeline)->close(last_source(timeline));
}

struct source *timeline_add_filter(struct timeline *timeline, struct source *filter)
{
    /* A scope is enforced last, so the next rewind adds that filter again. */
    if (timeline->scoped) {
        timeline->scoped->close(timeline->scoped);
        timeline->scoped = NULL;
        timeline->source_count--;
    }

    struct source *input = last_source(timeline);
    *APPEND(timeline->sources, timeline->source_count) = filter;
    return input;
}

struct model *timeline_fork_model(struct timeline *timeline)
{
    struct model *copy = xcalloc(1, sizeof *copy);
    model_copy(copy, timeline_model(timeline));

    *APPEND(timeline->models, timeline->model_count) = copy;
    return copy;
}
