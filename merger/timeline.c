#include "merger/timeline.h"

#include <stdlib.h>

#include "common/alloc.h"

struct timeline *timeline_open(const struct timeline_input *input, struct error *error)
{
    struct timeline *timeline = xcalloc(1, sizeof *timeline);
    error_format(error, "%s: no importer reads this",
                 input->foreign ? input->foreign : input->runs[0]);
    if (timeline->source)
        return timeline;
    timeline_close(timeline);
    return NULL;
}

void timeline_close(struct timeline *timeline)
{
    if (!timeline)
        return;
    if (timeline->source)
        timeline->source->close(timeline->source);
    model_free(&timeline->model);
    free(timeline);
}
