#include "analysis/attribution/attributor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/attribution/batch.h"

/* No core moves more than this many bytes, or uses more than this many microjoules, in a ns. */
static const double thread_rate_max[METERS] = {[METER_MEMORY] = 64, [METER_ENERGY] = 0.05};

/* No memory channel is at its limit below this many bytes a ns. */
#define CHANNEL_CEILING_MIN 8.0

/* A region's traffic follows its entry this closely. A profile's samples can also beat against a
 * loop, and then show changes of function as far fewer and longer than they are. */
#define REGION_ERROR_NS 5e5
#define SAMPLE_ERROR_PERIODS 3.5

enum { BATCHES_MEMORY_BYTES = 1 << 17, BATCH_MEMORY_MIN = 4 << 10, SAMPLES_KEPT_MIN = 256 };

struct sample {
    uint64_t time;
    struct presence_sum presence;
};

struct meter_state {
    struct presences presences; /* in its open interval, up to when the socket's begin */
    struct batch batch;
    struct socket_history history;
    struct measured measured;
};

struct socket_state {
    uint32_t index;
    struct presences presences;
    struct meter_state meters[METERS];
    struct map fills; /* for each code, since the memory meter's batch began */

    /* A sample stands for time on both sides of it, so an interval waits for those just after. */
    struct sample *samples;
    struct counted *ended;
    size_t sample_count, ended_count, samples_kept;
    uint64_t sample_period_ns; /* the longest so far, or 0 without samples */
    uint64_t spread_until;     /* the samples' time before this is in the presences */

    struct batch_file *file;
    struct portion_taker taker;
};

struct attributor {
    struct attributor_settings settings;
    struct batch_file *file;
    bool finished;
    struct socket_state sockets[];
};

struct attributor *attributor_create(const struct attributor_settings *settings)
{
    const size_t count = settings->socket_count;
    struct attributor *const attributor =
        xcalloc(1, sizeof *attributor + count * sizeof *attributor->sockets);
    attributor->settings = *settings;
    attributor->file = xcalloc(1, sizeof *attributor->file);
    attributor->file->in_memory_max = MAX(BATCHES_MEMORY_BYTES / MAX(count, 1), BATCH_MEMORY_MIN);

    for (uint32_t i = 0; i < count; i++)
        attributor->sockets[i] =
            (struct socket_state){.index = i, .file = attributor->file, .taker = settings->taker};
    return attributor;
}

static void free_socket(struct socket_state *socket)
{
    for (enum meter meter = 0; meter < METERS; meter++) {
        presences_free(&socket->meters[meter].presences);
        batch_free(&socket->meters[meter].batch);
    }
    presences_free(&socket->presences);
    map_clear(&socket->fills);
    free(socket->samples);
    free(socket->ended);
}

void attributor_destroy(struct attributor *attributor)
{
    if (!attributor)
        return;

    for (size_t i = 0; i < attributor->settings.socket_count; i++)
        free_socket(&attributor->sockets[i]);
    scratch_close(&attributor->file->scratch);
    free(attributor->file);
    free(attributor);
}

struct presences *attributor_presences(struct attributor *attributor, uint32_t socket)
{
    return &attributor->sockets[socket].presences;
}

static void give_portion(void *user, const struct portion *portion)
{
    const struct socket_state *const socket = user;
    socket->taker.take(socket->taker.results, socket->index, portion);
}

static void divide_batch(const struct attributor_settings *settings, struct socket_state *socket,
                         enum meter meter)
{
    const struct layout_socket *const placed = &settings->sockets[socket->index];
    const double channels = MAX(placed->end_channel - placed->first_channel, 1);
    const double period = (double)socket->sample_period_ns;
    struct meter_state *const state = &socket->meters[meter];

    const struct division division = {
        .measured = state->measured,
        .thread_rate_max = thread_rate_max[meter],
        .sampled = period > 0,
        .switch_error_ns = period > 0 ? SAMPLE_ERROR_PERIODS * period : REGION_ERROR_NS,
        .ceiling_min = meter == METER_MEMORY ? channels * CHANNEL_CEILING_MIN : INFINITY,
        .waits = settings->waits,
        .fills = socket->fills.count ? &socket->fills : NULL,
        .take = give_portion,
        .user = socket};

    if (state->batch.filed_bytes) {
        struct batch whole = batch_load(&state->batch, socket->file);
        division_run(&division, &state->history, whole.newest, whole.newest_bytes);
        batch_free(&whole);
    } else {
        division_run(&division, &state->history, state->batch.newest, state->batch.newest_bytes);
    }

    batch_empty(&state->batch);
    state->measured = (struct measured){0};
    if (meter == METER_MEMORY)
        map_clear(&socket->fills);
}

static void store_interval(struct socket_state *socket, const struct counted *counted)
{
    struct meter_state *const meter = &socket->meters[counted->meter];
    size_t count = 0;
    for (size_t i = 0; i < meter->presences.count; i++)
        count += meter->presences.sums[i].ns >= 1;

    struct interval *const interval = batch_append(&meter->batch, socket->file, count);
    interval->length_ns = MAX(counted->until - counted->since, 1);
    memcpy(interval->amounts, counted->amounts, sizeof interval->amounts);
    measured_add(&meter->measured, &counted->measured);

    struct presence *next = interval->presences;
    for (size_t i = 0; i < meter->presences.count; i++) {
        const struct presence_sum *const sum = &meter->presences.sums[i];
        if (sum->ns >= 1)
            *next++ =
                (struct presence){sum->code, sum->context, (float)sum->ns, (float)sum->switches};
    }
}

/* What flows while the job is stopped is not the job's, but for the moments before and after. */
static void give_to_background(struct socket_state *socket, const struct counted *counted)
{
    const struct presences *const presences = &socket->meters[counted->meter].presences;

    for (enum amount kind = 0; kind < AMOUNTS; kind++) {
        if (!counted->measured.of[kind])
            continue;

        const double all = (double)counted->amounts[kind];
        give_portion(socket,
                     &(struct portion){NONE, NONE, kind, counted->amounts[kind], .high = all});
        for (size_t i = 0; i < presences->count; i++) {
            const struct presence_sum *const sum = &presences->sums[i];
            const double most = fmin(all, sum->ns * thread_rate_max[counted->meter]);
            if (sum->ns > 0)
                give_portion(socket,
                             &(struct portion){sum->code, sum->context, kind, .high = most});
        }
    }
}

static void close_interval(const struct attributor_settings *settings, struct socket_state *socket,
                           const struct counted *counted)
{
    for (enum meter meter = 0; meter < METERS; meter++)
        presences_add_all(&socket->meters[meter].presences, &socket->presences);
    presences_reset(&socket->presences);

    if (counted->stopped)
        give_to_background(socket, counted);
    else if (measured_any(&counted->measured))
        store_interval(socket, counted);

    struct meter_state *const meter = &socket->meters[counted->meter];
    presences_reset(&meter->presences);
    if (batch_is_full(&meter->batch))
        divide_batch(settings, socket, counted->meter);
}

/* The share of a sample's time that lies before `time`. A thread changes function anywhere between
 * two samples with equal chance, so each one's weight falls evenly to 0 at its neighbours. */
static double share_before(const struct sample *sample, uint64_t time)
{
    const double periods = (double)(int64_t)(time - sample->time) / sample->presence.ns;
    const double beyond = fmax(1 - fabs(periods), 0);
    return periods < 0 ? beyond * beyond / 2 : 1 - beyond * beyond / 2;
}

/* Moves the samples' time before `until` to the presences, and drops those that have none left. */
static void spread_samples(struct socket_state *socket, uint64_t until)
{
    size_t kept = 0;
    if (until <= socket->spread_until)
        return;

    for (size_t i = 0; i < socket->sample_count; i++) {
        const struct sample *const sample = &socket->samples[i];
        if (sample->time >= until + socket->sample_period_ns) {
            socket->samples[kept++] = *sample;
            continue;
        }

        const double before = share_before(sample, until);
        const double share = before - share_before(sample, socket->spread_until);

        struct presence_sum part = sample->presence;
        part.ns *= share;
        part.switches *= share;
        if (share > 0)
            presences_add(&socket->presences, &part);
        if (before < 1)
            socket->samples[kept++] = *sample;
    }

    socket->sample_count = kept;
    socket->spread_until = until;
}

/* Closes the intervals that ended by `settled`, which no later sample reaches into. */
static void close_ended(const struct attributor_settings *settings, struct socket_state *socket,
                        uint64_t settled)
{
    size_t closed = 0;
    for (; closed < socket->ended_count && socket->ended[closed].until <= settled; closed++) {
        spread_samples(socket, socket->ended[closed].until);
        close_interval(settings, socket, &socket->ended[closed]);
    }
    if (!closed)
        return;

    socket->ended_count -= closed;
    memmove(socket->ended, socket->ended + closed, socket->ended_count * sizeof *socket->ended);
}

static uint64_t settled_at(const struct attributor *attributor, const struct socket_state *socket,
                           uint64_t now)
{
    return now - MIN(now, socket->sample_period_ns + attributor->settings.lateness_ns);
}

void attributor_add_sample(struct attributor *attributor, uint32_t index, uint64_t time,
                           const struct presence_sum *presence)
{
    struct socket_state *const socket = &attributor->sockets[index];
    *APPEND(socket->samples, socket->sample_count) = (struct sample){time, *presence};
    socket->sample_period_ns = MAX(socket->sample_period_ns, (uint64_t)ceil(presence->ns));
    if (socket->sample_count < 2 * socket->samples_kept + SAMPLES_KEPT_MIN)
        return;

    close_ended(&attributor->settings, socket, settled_at(attributor, socket, time));
    spread_samples(socket, settled_at(attributor, socket, time));
    socket->samples_kept = socket->sample_count;
}

void attributor_add_fill(struct attributor *attributor, uint32_t index, uint32_t code)
{
    struct map *const fills = &attributor->sockets[index].fills;
    xmap_put(fills, code, map_get(fills, code) + 1);
}

void attributor_end_interval(struct attributor *attributor, const struct counted *counted)
{
    struct socket_state *const socket = &attributor->sockets[counted->socket];
    *APPEND(socket->ended, socket->ended_count) = *counted;
    close_ended(&attributor->settings, socket, settled_at(attributor, socket, counted->until));
}

/* Gives out the socket's rest, and frees what it has. */
static void finish_socket(const struct attributor_settings *settings, struct socket_state *socket,
                          const struct boundaries *boundaries)
{
    for (enum meter meter = 0; meter < METERS; meter++)
        *APPEND(socket->ended, socket->ended_count) =
            boundaries_rest(boundaries, socket->index, meter);
    close_ended(settings, socket, UINT64_MAX);

    for (enum meter meter = 0; meter < METERS; meter++)
        divide_batch(settings, socket, meter);

    free_socket(socket);
    *socket = (struct socket_state){0};
}

void attributor_finish(struct attributor *attributor, const struct boundaries *boundaries)
{
    for (size_t i = 0; i < attributor->settings.socket_count; i++)
        finish_socket(&attributor->settings, &attributor->sockets[i], boundaries);
    attributor->finished = true;
}

static struct socket_state copy_socket(const struct socket_state *socket)
{
    struct socket_state copy = {.index = socket->index,
                                .sample_period_ns = socket->sample_period_ns,
                                .spread_until = socket->spread_until};
    presences_add_all(&copy.presences, &socket->presences);
    for (size_t i = 0; i < socket->fills.capacity; i++)
        if (socket->fills.slots[i].value)
            xmap_put(&copy.fills, socket->fills.slots[i].key, socket->fills.slots[i].value);

    for (enum meter meter = 0; meter < METERS; meter++) {
        const struct meter_state *const state = &socket->meters[meter];
        presences_add_all(&copy.meters[meter].presences, &state->presences);
        copy.meters[meter].batch = batch_load(&state->batch, socket->file);
        copy.meters[meter].history = state->history;
        copy.meters[meter].measured = state->measured;
    }

    for (size_t i = 0; i < socket->sample_count; i++)
        *APPEND(copy.samples, copy.sample_count) = socket->samples[i];
    for (size_t i = 0; i < socket->ended_count; i++)
        *APPEND(copy.ended, copy.ended_count) = socket->ended[i];
    return copy;
}

void attributor_preview(const struct attributor *attributor, uint32_t index,
                        const struct boundaries *boundaries, const struct portion_taker *taker)
{
    if (attributor->finished)
        return;

    struct socket_state socket = copy_socket(&attributor->sockets[index]);
    socket.taker = *taker;
    finish_socket(&attributor->settings, &socket, boundaries);
}
