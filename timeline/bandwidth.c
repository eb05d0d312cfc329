#include "timeline/bandwidth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

/* A counter that falls so many steps behind the others is given up for them. */
enum { WAITING_STEPS_MAX = 8192 };

struct waiting_step {
    struct flow_step step;
    size_t passed; /* the counters that have been read beyond it */
    size_t good;   /* those of them whose sample was complete */
};

/* The steps of a socket that some counter has not yet been read for. */
struct flow_queue {
    struct waiting_step *steps; /* from `first` to before `end` */
    size_t first, end, capacity;
    uint64_t time; /* where the last step ends */
};

struct flow_counter {
    uint32_t socket; /* or NONE */
    uint64_t time;   /* of its last sample */
    uint64_t total;
    double missed, margin;
    uint64_t first_waits, waits_since; /* readings that were not counted, before any that was */
    bool has_counted;
};

/* Gives the index of the counter's socket, which is added if new. */
static uint32_t add_to_socket(struct bandwidth *bandwidth, struct map *known,
                              const struct counter *counter)
{
    const uint64_t key =
        hash_mix(hash_mix(counter->node, (uint64_t)counter->hbm << 32), counter->socket);
    if (index_find(known, key) == NONE) {
        index_put(known, key, bandwidth->socket_count);
        *APPEND(bandwidth->sockets, bandwidth->socket_count) =
            (struct socket_flow){counter->node, counter->socket, counter->hbm, .split = true};
    }

    const uint32_t index = index_find(known, key);
    struct socket_flow *socket = &bandwidth->sockets[index];
    socket->counter_count++;
    if (counter->kind == COUNTER_TRAFFIC)
        socket->split = false;
    if (!socket->caveat)
        socket->caveat = counter->caveat;
    return index;
}

struct bandwidth *bandwidth_create(const struct model *model, flow_step_taker *take_step,
                                   void *context)
{
    struct bandwidth *bandwidth = xcalloc(1, sizeof *bandwidth);
    bandwidth->model = model;
    bandwidth->take_step = take_step;
    bandwidth->context = context;

    struct map known = {0};
    bandwidth->counters = xcalloc(model->counter_count, sizeof *bandwidth->counters);
    for (size_t i = 0; i < model->counter_count; i++) {
        bandwidth->counters[i].socket = NONE;
        if (counter_kind_is_memory(model->counters[i].kind))
            bandwidth->counters[i].socket = add_to_socket(bandwidth, &known, &model->counters[i]);
    }
    map_clear(&known);

    bandwidth->queues = xcalloc(bandwidth->socket_count, sizeof *bandwidth->queues);
    return bandwidth;
}

void bandwidth_destroy(struct bandwidth *bandwidth)
{
    if (!bandwidth)
        return;

    for (size_t i = 0; i < bandwidth->socket_count; i++)
        free(bandwidth->queues[i].steps);
    free(bandwidth->queues);
    free(bandwidth->counters);
    free(bandwidth->sockets);
    free(bandwidth);
}

char *socket_flow_name(const struct model *model, const struct socket_flow *socket)
{
    const char *node = model->nodes[socket->node].name;
    return socket->socket == NONE ? xstrdup(node) : xprintf("%s socket %u", node, socket->socket);
}

char *socket_flow_range_text(const struct model *model, const struct socket_flow *socket)
{
    return xprintf("estimated, as counters took turns: a mean of %.4g to %.4g GB/s",
                   socket->low_bytes / (double)model->duration_ns,
                   socket->high_bytes / (double)model->duration_ns);
}

static void add_step(struct flow_queue *queue, uint64_t time, uint64_t number)
{
    if (queue->end == queue->capacity && queue->first > queue->end / 2) {
        queue->end -= queue->first;
        memmove(queue->steps, queue->steps + queue->first, queue->end * sizeof *queue->steps);
        queue->first = 0;
    } else if (queue->end == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 8;
        queue->steps = must_have(reallocarray(queue->steps, queue->capacity, sizeof *queue->steps));
    }

    queue->steps[queue->end++] =
        (struct waiting_step){.step = {.since = queue->time, .time = time, .number = number}};
    queue->time = time;
}

/* Gives out the steps that all counters have passed, and more if over `may_wait` would be left. */
static void give_steps(struct bandwidth *bandwidth, size_t index, size_t may_wait)
{
    struct flow_queue *queue = &bandwidth->queues[index];
    struct socket_flow *socket = &bandwidth->sockets[index];

    for (; queue->first < queue->end; queue->first++) {
        struct waiting_step *waiting = &queue->steps[queue->first];
        if (waiting->passed < socket->counter_count && queue->end - queue->first <= may_wait)
            break;

        waiting->step.complete = waiting->good == socket->counter_count;
        if (waiting->step.gbs > socket->peak_gbs && !waiting->step.inflated)
            socket->peak_gbs = waiting->step.gbs;
        if (bandwidth->take_step)
            bandwidth->take_step(bandwidth->context, index, &waiting->step);
    }
}

/* Adds the rate of a sample whose interval covers the step. */
static void add_rate(const struct model *model, struct waiting_step *waiting,
                     const struct event *event)
{
    const struct counter *counter = &model->counters[event->sample.counter];
    const uint64_t since = event->sample.since;
    const double length_ns = (double)(event->time - since);
    const double gbs = sample_value(event) * counter->scale / length_ns;

    waiting->step.gbs += gbs;
    if (counter->kind == COUNTER_READ)
        waiting->step.read_gbs += gbs;
    if (counter->kind == COUNTER_WRITE)
        waiting->step.write_gbs += gbs;

    if (event->sample.estimate.takes_turns) {
        waiting->step.estimated = true;
        waiting->step.margin_gbs += event->sample.estimate.margin * counter->scale / length_ns;
    }

    if (sample_is_complete(event))
        waiting->good++;
    if (model_inflates(model, since))
        waiting->step.inflated = true;
}

/* The wait for a counter's first turn has no estimate, but the margin covers it. */
static void excuse_first_waits(struct socket_flow *socket, struct flow_counter *counter,
                               const struct event *event)
{
    if (event->sample.reading.status == READING_NOT_COUNTED) {
        if (!counter->first_waits)
            counter->waits_since = event->sample.since;
        counter->first_waits++;
    } else if (event->time > event->sample.since) {
        counter->has_counted = true;
        const bool was_short = event->sample.since - counter->waits_since <= ESTIMATE_WAIT_NS_MAX;
        if (was_short && sample_has_value(event))
            socket->flawed_readings -= counter->first_waits;
    }
}

void bandwidth_add(struct bandwidth *bandwidth, const struct event *event)
{
    struct flow_counter *counter = &bandwidth->counters[event->sample.counter];
    if (counter->socket == NONE)
        return;

    struct socket_flow *socket = &bandwidth->sockets[counter->socket];
    counter->total += event->sample.reading.count;
    counter->missed += event->sample.estimate.missed;
    counter->margin += event->sample.estimate.margin;
    socket->estimated |= event->sample.estimate.takes_turns;
    if (event->time > event->sample.since)
        socket->readings++;
    if (!sample_is_complete(event))
        socket->flawed_readings++;
    if (!counter->has_counted)
        excuse_first_waits(socket, counter, event);

    struct flow_queue *queue = &bandwidth->queues[counter->socket];
    if (event->time > queue->time) {
        add_step(queue, event->time, bandwidth->step_count);
        bandwidth->step_count++;
    }

    for (size_t i = queue->end; i > queue->first; i--) {
        struct waiting_step *waiting = &queue->steps[i - 1];
        if (waiting->step.time <= counter->time)
            break;

        waiting->passed++;
        if (waiting->step.time > event->sample.since)
            add_rate(bandwidth->model, waiting, event);
    }

    counter->time = event->time;
    give_steps(bandwidth, counter->socket, WAITING_STEPS_MAX);
}

void bandwidth_finish(struct bandwidth *bandwidth)
{
    for (size_t i = 0; i < bandwidth->socket_count; i++)
        give_steps(bandwidth, i, 0);

    for (size_t i = 0; i < bandwidth->model->counter_count; i++) {
        if (bandwidth->counters[i].socket == NONE)
            continue;

        const struct counter *counter = &bandwidth->model->counters[i];
        struct socket_flow *socket = &bandwidth->sockets[bandwidth->counters[i].socket];
        const struct flow_counter *sums = &bandwidth->counters[i];
        const double bytes = ((double)sums->total + sums->missed) * counter->scale;
        socket->low_bytes += bytes - fmin(sums->margin, sums->missed) * counter->scale;
        socket->high_bytes += bytes + sums->margin * counter->scale;
        socket->bytes += bytes;
        if (counter->kind == COUNTER_READ)
            socket->read_bytes += bytes;
        if (counter->kind == COUNTER_WRITE)
            socket->write_bytes += bytes;
    }
}

void bandwidth_share(struct bandwidth *bandwidth, const struct workers *workers)
{
    const struct node *nodes = bandwidth->model->nodes;
    struct parcel mine = {0};
    for (size_t i = 0; i < bandwidth->socket_count; i++)
        if (nodes[bandwidth->sockets[i].node].worker == workers->rank)
            PARCEL_PUT(&mine, bandwidth->sockets[i]);

    struct parcel *all = workers_share(workers, &mine);
    for (size_t i = 0; i < bandwidth->socket_count; i++) {
        struct socket_flow *socket = &bandwidth->sockets[i];
        struct socket_flow shared;
        PARCEL_TAKE(&all[nodes[socket->node].worker], shared);

        /* What refers to the model stays this worker's. */
        shared.node = socket->node;
        shared.caveat = socket->caveat;
        *socket = shared;
    }

    parcels_destroy(all, workers->size);
    parcel_clear(&mine);
}
