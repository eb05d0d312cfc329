/* A counter track shows each value until the next, so a value is written at the beginning of its
 * interval. What is unknown is NaN, and a slice on a track beside it says why. */
#include "merger/perfetto_curves.h"

#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "merger/bandwidth.h"
#include "merger/counter_type.h"

static const char not_measured[] = "not measured", incomplete[] = "incomplete";
static const char *const flaws[READING_STATUSES] = {
    [READING_PARTIAL] = "counted for a part of the time, and not scaled up",
    [READING_NOT_COUNTED] = "not counted",
    [READING_FAILED] = "the read failed",
    [READING_INVALID] = "invalid reading"};

struct curve {
    char *name;
    uint64_t parent, track, flaw_track;
    bool begun;
    uint64_t until;
    const char *flaw; /* of the open slice, or NULL */
};

enum curve_kind { CURVE_COUNTS, CURVE_RATE, CURVE_VALUE, CURVE_FLOW };

struct curves {
    struct packets *packets;
    const struct model *model;
    const uint64_t *nodes, *rows;
    struct bandwidth *bandwidth;
    struct curve *curves;
    size_t count;
    struct map index;
};

static uint64_t key_of(enum curve_kind kind, uint64_t owner, uint32_t number)
{
    return hash_mix(owner << 32 | number, (uint64_t)kind << 62);
}

static struct curve *find(const struct curves *curves, uint64_t key)
{
    const uint64_t found = map_get(&curves->index, key);
    return found ? &curves->curves[found - 1] : NULL;
}

/* Takes the name. */
static struct curve *add(struct curves *curves, uint64_t key, char *name, const char *caveat,
                         struct track track)
{
    struct curve *curve = APPEND(curves->curves, curves->count);
    xmap_put(&curves->index, key, curves->count);
    track.name = curve->name =
        xprintf("%s%s%s", name, caveat ? "; approximate: " : "", caveat ? caveat : "");
    curve->parent = track.parent;
    curve->track = packets_track(curves->packets, track);
    free(name);
    return curve;
}

static void put_real(const struct curves *curves, const struct curve *curve, uint64_t time,
                     double value)
{
    packets_open(curves->packets, time, curve->track, COUNTER_VALUE, NULL);
    packets_real(curves->packets, value);
    packets_close(curves->packets);
}

static void set_flaw(const struct curves *curves, struct curve *curve, uint64_t time,
                     const char *flaw)
{
    struct packets *packets = curves->packets;
    if (flaw == curve->flaw)
        return;
    if (!curve->flaw_track) {
        char *name = xprintf("%s: flaws", curve->name);
        curve->flaw_track = packets_track(packets, (struct track){curve->parent, .name = name});
        free(name);
    }
    if (curve->flaw) {
        packets_open(packets, time, curve->flaw_track, SLICE_END, NULL);
        packets_close(packets);
    }
    if ((curve->flaw = flaw)) {
        packets_open(packets, time, curve->flaw_track, SLICE_BEGIN, flaw);
        packets_close(packets);
    }
}

static void advance(const struct curves *curves, struct curve *curve, uint64_t since, uint64_t time,
                    const char *flaw)
{
    if (curve->begun && since > curve->until) {
        put_real(curves, curve, curve->until, NAN);
        set_flaw(curves, curve, curve->until, not_measured);
    }
    set_flaw(curves, curve, since, flaw);
    curve->begun = true;
    curve->until = time;
}

static void plot(const struct curves *curves, struct curve *curve, uint64_t since, uint64_t time,
                 double value, const char *flaw)
{
    advance(curves, curve, since, time, flaw);
    put_real(curves, curve, since, flaw ? NAN : value);
}

static void plot_flow(void *context, size_t index, const struct flow_step *step)
{
    static const char *const names[] = {"bandwidth", "reads", "writes"};
    struct curves *curves = context;
    const struct socket_flow *socket = &curves->bandwidth->sockets[index];
    const double values[] = {step->gbs, step->read_gbs, step->write_gbs};
    for (uint32_t i = 0; i < (socket->split ? COUNT_OF(names) : 1); i++) {
        const uint64_t key = key_of(CURVE_FLOW, index, i);
        struct curve *curve = find(curves, key);
        if (!curve) {
            char *place = socket_flow_name(curves->model, socket);
            curve =
                add(curves, key,
                    xprintf("%s %s %s (GB/s)", place, socket->hbm ? "HBM" : "memory", names[i]),
                    socket->caveat, (struct track){curves->nodes[socket->node], .unit = "GB/s"});
            free(place);
        }
        /* The time before counting starts is no flaw. */
        if (curve->begun || step->complete || step->since)
            plot(curves, curve, step->since, step->time, values[i],
                 step->complete ? NULL : incomplete);
    }
}

static void plot_rate(struct curves *curves, const struct event *sample)
{
    static const struct {
        const char *name, *unit;
        double factor;
    } rates[COUNTER_KINDS] = {[COUNTER_PACKAGE_ENERGY] = {"package power", "W", NS_PER_S},
                              [COUNTER_DRAM_ENERGY] = {"DRAM power", "W", NS_PER_S},
                              [COUNTER_NETWORK_OUT] = {"sent", "GB/s", 1},
                              [COUNTER_NETWORK_IN] = {"received", "GB/s", 1}};
    const struct counter *counter = &curves->model->counters[sample->sample.counter];
    const uint64_t key = key_of(CURVE_RATE, 0, sample->sample.counter),
                   since = sample->sample.since;
    const char *unit = rates[counter->kind].unit;
    if (!unit || since == sample->time)
        return;
    struct curve *curve = find(curves, key);
    if (!curve)
        curve = add(curves, key,
                    xprintf("%s %s (%s)", curves->model->rows[sample->row].name,
                            rates[counter->kind].name, unit),
                    counter->caveat, (struct track){curves->nodes[counter->node], .unit = unit});
    const double amount = (double)sample->sample.reading.count * counter->scale;
    plot(curves, curve, since, sample->time,
         amount * rates[counter->kind].factor / (double)(sample->time - since),
         flaws[sample->sample.reading.status]);
}

void curves_sample(struct curves *curves, const struct event *sample)
{
    const struct reading *reading = &sample->sample.reading;
    const uint64_t key = key_of(CURVE_COUNTS, sample->row, sample->sample.counter);
    bandwidth_add(curves->bandwidth, sample);
    plot_rate(curves, sample);
    struct curve *curve = find(curves, key);
    if (!curve)
        curve = add(curves, key, counter_label(&curves->model->counters[sample->sample.counter]),
                    NULL, (struct track){curves->rows[sample->row], .unit = "counts"});
    if (sample->sample.since == sample->time && !reading->count)
        return;
    advance(curves, curve, sample->sample.since, sample->time, flaws[reading->status]);
    packets_open(curves->packets, sample->sample.since, curve->track, COUNTER_VALUE, NULL);
    if (reading->status <= READING_PARTIAL)
        packets_count(curves->packets, reading->count);
    else
        packets_real(curves->packets, NAN);
    packets_close(curves->packets);
}

void curves_value(struct curves *curves, const struct event *event, const struct label *type)
{
    const uint64_t key = key_of(CURVE_VALUE, event->row, type->type);
    struct curve *curve = find(curves, key);
    if (!curve) {
        curve = add(curves, key, xstrdup(type->text), NULL,
                    (struct track){curves->rows[event->row], .unit = ""});
        curve->until = event->time;
    }
    plot(curves, curve, curve->until, event->time,
         (double)event->value.value / pow(10, type->precision), NULL);
}

struct curves *curves_create(struct packets *packets, const struct model *model,
                             const uint64_t *nodes, const uint64_t *rows)
{
    struct curves *curves = xcalloc(1, sizeof *curves);
    *curves = (struct curves){packets, model, nodes, rows, .bandwidth = bandwidth_create(model)};
    curves->bandwidth->step = plot_flow;
    curves->bandwidth->context = curves;
    return curves;
}

void curves_finish(struct curves *curves)
{
    bandwidth_finish(curves->bandwidth);
    for (size_t i = 0; i < curves->count; i++) {
        struct curve *curve = &curves->curves[i];
        if (curve->begun)
            put_real(curves, curve, curve->until, NAN);
        set_flaw(curves, curve, curve->until, NULL);
        free(curve->name);
    }
    bandwidth_destroy(curves->bandwidth);
    map_clear(&curves->index);
    free(curves->curves);
    free(curves);
}
