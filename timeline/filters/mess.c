#include "timeline/filters/mess.h"

#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/spill.h"
#include "timeline/bandwidth.h"
#include "timeline/curves_file.h"
#include "timeline/lookahead.h"

enum { DECIMAL_PLACES = 8, LINE_BYTES = 64 };

static const char *const metric_names[] = {"Writes (% of the traffic)",
                                           "Bandwidth (GB/s)",
                                           "Maximum bandwidth (GB/s)",
                                           "Latency (ns)",
                                           "Lead-off latency (ns)",
                                           "Maximum latency (ns)",
                                           "Stress score",
                                           "Reads of 64 bytes a second",
                                           "Writes of 64 bytes a second"};

struct kept_step {
    struct flow_step step;
    uint32_t row; /* or NONE */
};

struct mess_filter {
    struct source source;
    struct model *model;
    struct curves *curves;
    struct bandwidth *bandwidth;
    uint32_t *rows; /* for each of the bandwidth's sockets, or NONE */

    /* A step is known only when the last channel has passed its end, which may be any number of
     * events later. So all are found beforehand, and kept in the order of their ends. */
    struct spill *steps;
    uint64_t next_step;
    struct lookahead input;
};

static int64_t to_fixed_point(double value)
{
    return llround(fmax(-9e18, fmin(value * 1e8, 9e18)));
}

/* A value that there is not still has its event, so that a view does not draw the next one over its
 * stretch. Without traffic there is no share of reads, and so no curve. */
static void put_values(const struct mess_filter *filter, const struct kept_step *kept,
                       struct event *events)
{
    const struct flow_step *step = &kept->step;
    struct mess mess = {.max_gbs = NAN,
                        .latency_ns = NAN,
                        .lead_off_ns = NAN,
                        .max_latency_ns = NAN,
                        .stress = NAN};
    if (step->complete && step->gbs > 0)
        mess = curves_evaluate(filter->curves, step->read_gbs, step->write_gbs);

    const double metrics[COUNT_OF(metric_names)] = {100 * step->write_gbs / step->gbs,
                                                    step->gbs,
                                                    mess.max_gbs,
                                                    mess.latency_ns,
                                                    mess.lead_off_ns,
                                                    mess.max_latency_ns,
                                                    mess.stress,
                                                    step->read_gbs * 1e9 / LINE_BYTES,
                                                    step->write_gbs * 1e9 / LINE_BYTES};
    for (uint32_t i = 0; i < COUNT_OF(metrics); i++) {
        const bool is_known = step->complete && !isnan(metrics[i]);
        events[i] =
            (struct event){step->time, kept->row, EVENT_VALUE, .value.type = TYPE_MESS_FIRST + i};
        events[i].value.value = is_known ? to_fixed_point(metrics[i]) : MESS_MISSING;
    }
}

/* NULL after the last. */
static const struct kept_step *peek_step(struct mess_filter *filter)
{
    for (; filter->next_step < filter->bandwidth->step_count; filter->next_step++) {
        const struct kept_step *kept = spill_at(filter->steps, filter->next_step, false);
        if (kept->row != NONE)
            return kept;
    }
    return NULL;
}

/* A step's values follow the other events of their instant. */
static int mess_read(struct source *source, struct event *events, size_t capacity, size_t *count,
                     struct error *error)
{
    struct mess_filter *filter = (struct mess_filter *)source;
    const struct kept_step *kept = peek_step(filter);

    for (*count = 0; *count + COUNT_OF(metric_names) <= capacity;) {
        const struct event *next;
        if (lookahead_peek(&filter->input, &next, error))
            return -1;
        if (!next && !kept)
            break;

        if (next && (!kept || next->time <= kept->step.time)) {
            events[(*count)++] = lookahead_take(&filter->input);
        } else {
            put_values(filter, kept, events + *count);
            *count += COUNT_OF(metric_names);
            filter->next_step++;
            kept = peek_step(filter);
        }
    }
    return spill_check(filter->steps, error);
}

static int mess_rewind(struct source *source, const struct scope *scope, struct error *error)
{
    struct mess_filter *filter = (struct mess_filter *)source;
    filter->next_step = 0;
    return lookahead_rewind(&filter->input, scope, error);
}

static void mess_close(struct source *source)
{
    struct mess_filter *filter = (struct mess_filter *)source;
    curves_free(filter->curves);
    bandwidth_destroy(filter->bandwidth);
    spill_destroy(filter->steps);
    free(filter->rows);
    free(filter);
}

static void keep_step(void *context, size_t socket, const struct flow_step *step)
{
    struct mess_filter *filter = context;
    struct kept_step *kept = spill_at(filter->steps, step->number, true);
    *kept = (struct kept_step){*step, filter->rows[socket]};
}

static int find_steps(struct mess_filter *filter, const struct scope *scope, struct error *error)
{
    if (lookahead_rewind(&filter->input, scope, error))
        return -1;

    for (;;) {
        const struct event *next;
        if (lookahead_peek(&filter->input, &next, error))
            return -1;
        if (!next)
            break;

        const struct event event = lookahead_take(&filter->input);
        if (event.kind == EVENT_SAMPLE)
            bandwidth_add(filter->bandwidth, &event);
    }

    bandwidth_finish(filter->bandwidth);
    return mess_rewind(&filter->source, scope, error);
}

/* Gives how many it added. */
static uint32_t add_rows(struct mess_filter *filter)
{
    struct model *model = filter->model;
    const uint32_t application = model_next_application(model);
    uint32_t tasks = 0;

    filter->rows = xcalloc(filter->bandwidth->socket_count, sizeof *filter->rows);
    for (size_t i = 0; i < filter->bandwidth->socket_count; i++) {
        const struct socket_flow *socket = &filter->bandwidth->sockets[i];
        filter->rows[i] = NONE;
        if (!socket->split || socket->hbm || socket->socket == NONE)
            continue;

        tasks++;
        filter->rows[i] = (uint32_t)model->row_count;
        struct row *row = model_add_row(model, application, tasks, 1, socket->node);
        row->of_counters = true;
        row->name = xprintf("%s socket %u Mess", model->nodes[socket->node].name, socket->socket);
    }
    return tasks;
}

int mess_add_filter(struct timeline *timeline, const char *curves, double cpu_ghz,
                    const struct workers *workers, struct error *error)
{
    struct curves *loaded = curves_load(curves, cpu_ghz, error);
    if (!loaded)
        return -1;

    struct model *model = timeline_fork_model(timeline);
    struct mess_filter *filter = xcalloc(1, sizeof *filter);
    filter->source = (struct source){mess_read, mess_rewind, mess_close};
    filter->model = model;
    filter->curves = loaded;
    filter->bandwidth = bandwidth_create(model, keep_step, filter);
    filter->steps = spill_create(sizeof(struct kept_step));

    const uint32_t row_count = add_rows(filter);
    if (!row_count) {
        model_warn(model, "the curves are not used: no socket has counts of reads and of writes");
        mess_close(&filter->source);
        return 0;
    }

    for (uint32_t i = 0; i < COUNT_OF(metric_names); i++)
        *APPEND(model->labels, model->label_count) =
            (struct label){.type = TYPE_MESS_FIRST + i,
                           .precision = DECIMAL_PLACES,
                           .text = xstrdup(metric_names[i])};

    filter->input.source = timeline_add_filter(timeline, &filter->source);

    bool *nodes = model_nodes_of_worker(model, workers->rank);
    const int result = find_steps(filter, &(struct scope){.nodes = nodes}, error);
    free(nodes);
    return result;
}
