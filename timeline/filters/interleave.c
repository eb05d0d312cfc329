#include "timeline/filters/interleave.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "timeline/lookahead.h"

struct interleave {
    struct source source;
    const struct model *model;
    uint64_t delay_ns;
    struct lookahead trace, run;
};

static void adjust(const struct interleave *both, struct event *events, size_t count)
{
    for (size_t i = 0; both->delay_ns && i < count; i++)
        event_shift(&events[i], both->delay_ns);

    for (size_t i = 0; both->model && i < count; i++) {
        struct event *event = &events[i];
        if (event->kind == EVENT_PLACE && event->place.socket == NONE) {
            const struct node *node = &both->model->nodes[both->model->rows[event->row].node];
            event->place.socket = index_find(&node->socket_of_cpu, event->place.cpu);
        }
    }
}

/* How many of the events lie before or at that time. */
static size_t count_until(const struct event *events, size_t count, uint64_t time)
{
    if (!count || events[count - 1].time <= time)
        return count;

    size_t until = 0;
    while (events[until].time <= time)
        until++;
    return until;
}

/* All of a run's own events pass here if it has a profile. So the trace is read straight into the
 * caller's events, and only those after that time are put aside. Gives how many stay. */
static int read_trace(struct interleave *both, uint64_t until, struct event *events, size_t *kept,
                      struct error *error)
{
    struct lookahead *trace = &both->trace;
    size_t count;
    if (trace->source->read(trace->source, events, SOURCE_BATCH_MIN, &count, error))
        return -1;
    adjust(both, events, count);

    *kept = count_until(events, count, until);
    trace->ended = count == 0;
    trace->next = 0;
    trace->count = count - *kept;
    memcpy(trace->events, events + *kept, trace->count * sizeof *events);
    return 0;
}

/* Takes the events that were put aside, up to that time, and gives their number. */
static size_t take_trace(struct interleave *both, uint64_t until, struct event *events,
                         size_t capacity)
{
    struct lookahead *trace = &both->trace;
    const struct event *first = &trace->events[trace->next];
    const size_t count = count_until(first, MIN(capacity, trace->count - trace->next), until);

    memcpy(events, first, count * sizeof *events);
    trace->next += count;
    return count;
}

static int interleave_read(struct source *source, struct event *events, size_t capacity,
                           size_t *count, struct error *error)
{
    struct interleave *both = (struct interleave *)source;

    for (*count = 0; *count < capacity;) {
        const struct event *of_run;
        if (lookahead_peek(&both->run, &of_run, error))
            return -1;
        const uint64_t until = of_run ? of_run->time : UINT64_MAX;

        size_t taken = 0;
        if (both->trace.next == both->trace.count && !both->trace.ended) {
            if (capacity - *count < SOURCE_BATCH_MIN)
                break;
            if (read_trace(both, until, events + *count, &taken, error))
                return -1;
        } else {
            taken = take_trace(both, until, events + *count, capacity - *count);
        }

        *count += taken;
        if (!taken && !of_run)
            break;
        if (!taken)
            events[(*count)++] = lookahead_take(&both->run);
    }
    return 0;
}

static int interleave_rewind(struct source *source, const struct scope *scope, struct error *error)
{
    struct interleave *both = (struct interleave *)source;
    if (lookahead_rewind(&both->trace, scope, error))
        return -1;
    return lookahead_rewind(&both->run, scope, error);
}

static void interleave_close(struct source *source)
{
    struct interleave *both = (struct interleave *)source;
    both->trace.source->close(both->trace.source);
    both->run.source->close(both->run.source);
    free(both);
}

struct source *interleave_create(struct source *trace, uint64_t delay_ns, struct source *run,
                                 const struct model *model)
{
    struct interleave *both = xcalloc(1, sizeof *both);
    both->source = (struct source){interleave_read, interleave_rewind, interleave_close};
    both->model = model;
    both->delay_ns = delay_ns;
    both->trace.source = trace;
    both->run.source = run;
    return &both->source;
}
