#include "formats/paraver/write_body.h"

#include <errno.h>
#include <libdeflate.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/text.h"
#include "formats/paraver/write_lines.h"

enum { BATCH_EVENTS = 4096, BATCHES_A_RANK = 16 };

/* One thread at a time reads the timeline, so more threads would only wait and take memory. */
enum { THREADS_MAX = 8, GZIP_THREADS_MAX = 16 };

enum { GZIP_LEVEL = 1 };

/* What the threads of a process share. */
struct body {
    struct timeline *timeline;
    struct prv_lines *lines;
    int fd;
    const char *path;
    bool gzip;

    pthread_mutex_t reading; /* guards the timeline and batches_read */
    uint64_t batches_read;

    pthread_mutex_t placing; /* guards the next three */
    pthread_cond_t placed;
    uint64_t batches_placed; /* they have their offsets in the file */
    uint64_t size;           /* of the file, once they are written */

    atomic_bool failed;
    struct error *error; /* the first to set `failed` writes it */
};

/* One thread's buffers. */
struct encoder {
    struct event events[BATCH_EVENTS];
    char text[BATCH_EVENTS * PRV_EVENT_BYTES]; /* before compression */
    struct libdeflate_compressor *compressor;
    char *bytes; /* ready for the file */
    size_t used, capacity;
};

static struct encoder *encoder_create(const struct body *body)
{
    struct encoder *encoder = xcalloc(1, sizeof *encoder);
    if (body->gzip)
        encoder->compressor = must_have(libdeflate_alloc_compressor(GZIP_LEVEL));
    return encoder;
}

static void encoder_destroy(struct encoder *encoder)
{
    libdeflate_free_compressor(encoder->compressor);
    free(encoder->bytes);
    free(encoder);
}

/* Gives space for that many more bytes. */
static char *reserve(struct encoder *encoder, size_t bytes)
{
    if (encoder->capacity <= encoder->used + bytes) {
        encoder->capacity = encoder->used + bytes + 1;
        encoder->bytes = must_have(realloc(encoder->bytes, encoder->capacity));
    }
    return encoder->bytes + encoder->used;
}

static void add_text(const struct body *body, struct encoder *encoder, const char *text,
                     size_t length)
{
    if (!body->gzip) {
        memcpy(reserve(encoder, length), text, length);
        encoder->used += length;
        return;
    }

    const size_t bound = libdeflate_gzip_compress_bound(encoder->compressor, length);
    char *member = reserve(encoder, bound);
    encoder->used += libdeflate_gzip_compress(encoder->compressor, text, length, member, bound);
}

static void add_events(const struct body *body, struct encoder *encoder, size_t count)
{
    char *text = body->gzip ? encoder->text : reserve(encoder, sizeof encoder->text);
    const size_t length = prv_lines_put(body->lines, encoder->events, count, text);

    if (!body->gzip)
        encoder->used += length;
    else if (length)
        add_text(body, encoder, text, length);
}

/* True for the first caller only, who then describes the failure. */
static bool claim_failure(struct body *body)
{
    return !atomic_exchange(&body->failed, true);
}

static void flush_at(struct body *body, struct encoder *encoder, uint64_t offset)
{
    size_t done = 0;
    while (done < encoder->used && !body->failed) {
        const ssize_t written =
            pwrite(body->fd, encoder->bytes + done, encoder->used - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (errno != EINTR && claim_failure(body))
            error_format(body->error, "cannot write %s: %m", body->path);
    }

    encoder->used = 0;
}

/* Gives the number of events: 0 at the end, or after a failure. */
static size_t read_batch(struct body *body, struct encoder *encoder)
{
    if (body->failed)
        return 0;

    struct error error;
    size_t count = 0;
    if (timeline_read(body->timeline, encoder->events, BATCH_EVENTS, &count, &error) == 0)
        return count;

    if (claim_failure(body))
        *body->error = error;
    return 0;
}

/* Waits until all earlier batches have their offsets in the file, and gives this one's. */
static uint64_t place_batch(struct body *body, uint64_t batch, size_t length)
{
    pthread_mutex_lock(&body->placing);
    while (body->batches_placed != batch)
        pthread_cond_wait(&body->placed, &body->placing);

    const uint64_t offset = body->size;
    body->size += length;
    body->batches_placed++;

    pthread_cond_broadcast(&body->placed);
    pthread_mutex_unlock(&body->placing);
    return offset;
}

static void *write_batches(void *argument)
{
    struct body *body = argument;
    struct encoder *encoder = encoder_create(body);

    for (;;) {
        pthread_mutex_lock(&body->reading);
        const size_t count = read_batch(body, encoder);
        const uint64_t batch = body->batches_read;
        if (count)
            body->batches_read++;
        pthread_mutex_unlock(&body->reading);
        if (!count)
            break;

        add_events(body, encoder, count);
        const uint64_t offset = place_batch(body, batch, encoder->used);
        flush_at(body, encoder, offset);
    }

    encoder_destroy(encoder);
    return NULL;
}

static void write_on_threads(struct body *body, uint32_t wanted)
{
    cpu_set_t cpus[16];
    if (!wanted && sched_getaffinity(0, sizeof cpus, cpus) == 0)
        wanted = (uint32_t)CPU_COUNT_S(sizeof cpus, cpus);
    const uint32_t limit = body->gzip ? GZIP_THREADS_MAX : THREADS_MAX;

    /* This thread is one of them. */
    pthread_t others[GZIP_THREADS_MAX];
    uint32_t started = 0;
    for (; started + 1 < MIN(wanted, limit); started++)
        if (pthread_create(&others[started], NULL, write_batches, body))
            break;

    write_batches(body);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(others[i], NULL);
}

/* Fails unless all ranks have read the same events, since the file would be a mixture. */
static void compare_inputs(struct body *body, uint64_t digest, const struct workers *workers)
{
    /* A rank that has already failed sends 0, and reports its own error. */
    uint64_t *digests = xcalloc(workers->size, sizeof *digests);
    workers_gather(workers, body->failed ? 0 : digest | 1, digests);

    bool comparable = true, same = true;
    for (uint32_t rank = 0; rank < workers->size; rank++) {
        comparable &= digests[rank] != 0;
        same &= digests[rank] == digests[0];
    }
    free(digests);

    if (comparable && !same && claim_failure(body))
        error_format(body->error, "the ranks read different data: each must see all of the run, "
                                  "and the job must have ended. Or merge without MPI");
}

/* Ends a round: tells all ranks how many bytes this one holds, and gives their offset in the file.
 * `*ended` becomes true on all ranks if it is on any. */
static uint64_t place_share(struct body *body, size_t length, bool *ended,
                            const struct workers *workers)
{
    const uint64_t ended_flag = UINT64_C(1) << 63;
    uint64_t *shares = xcalloc(workers->size, sizeof *shares);
    workers_gather(workers, *ended ? length | ended_flag : length, shares);

    uint64_t offset = 0;
    for (uint32_t rank = 0; rank < workers->size; rank++) {
        if (rank == workers->rank)
            offset = body->size;
        if (shares[rank] & ended_flag)
            *ended = true;
        body->size += shares[rank] & ~ended_flag;
    }

    free(shares);
    return offset;
}

/* Every rank reads all events. In each round it formats its share of the batches. It writes them
 * in the next round, just before its next share, so that the ranks do not all write at once. */
static void write_on_ranks(struct body *body, struct encoder *encoder, uint64_t digest,
                           const struct workers *workers)
{
    const uint64_t round_batches = (uint64_t)workers->size * BATCHES_A_RANK;
    const uint64_t first_of_share = (uint64_t)workers->rank * BATCHES_A_RANK;
    uint64_t offset = 0;

    for (bool ended = false; !ended;) {
        uint64_t batch = 0;
        for (; !ended && batch < round_batches; batch++) {
            if (batch == first_of_share)
                flush_at(body, encoder, offset);

            const size_t count = read_batch(body, encoder);
            if (batch / BATCHES_A_RANK == workers->rank)
                add_events(body, encoder, count);

            if (count)
                digest = hash_mix(hash_mix(digest, count), encoder->events[count - 1].time);
            else
                ended = true;
        }

        if (batch <= first_of_share) /* the events ended before this rank's share */
            flush_at(body, encoder, offset);
        offset = place_share(body, encoder->used, &ended, workers);
    }

    flush_at(body, encoder, offset);
    compare_inputs(body, digest, workers);
}

int prv_body_write(struct timeline *timeline, const char *header, int fd, const char *path,
                   const struct workers *workers, struct error *error)
{
    struct body body = {.timeline = timeline,
                        .lines = prv_lines_create(timeline_model(timeline)),
                        .fd = fd,
                        .path = path,
                        .gzip = text_ends_with(path, ".gz"),
                        .reading = PTHREAD_MUTEX_INITIALIZER,
                        .placing = PTHREAD_MUTEX_INITIALIZER,
                        .placed = PTHREAD_COND_INITIALIZER,
                        .error = error};
    struct encoder *encoder = encoder_create(&body);

    /* Every rank needs the header's length, and the first writes it. */
    add_text(&body, encoder, header, strlen(header));
    body.size = encoder->used;
    if (workers->rank == 0)
        flush_at(&body, encoder, 0);
    encoder->used = 0;

    if (workers->size > 1)
        write_on_ranks(&body, encoder, hash_text(0, header), workers);
    else
        write_on_threads(&body, workers->threads);

    encoder_destroy(encoder);
    prv_lines_destroy(body.lines);
    return body.failed ? -1 : 0;
}
