#include "formats/paraver/write_alone.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { READ_EVENTS = 8192 };

/* One thread at a time reads the timeline, so more threads would only wait and take memory. */
enum { THREADS_MAX = 8, GZIP_THREADS_MAX = 16 };

/* What the threads share. */
struct writing {
    const struct prv_file *file;

    pthread_mutex_t reading; /* guards the next three */
    struct timeline *timeline;
    struct parcel unended; /* the events that were read after the last batch's end */
    uint64_t batches_read;

    pthread_mutex_t placing; /* guards the next three */
    pthread_cond_t placed;
    uint64_t batches_placed; /* they have their offsets in the file */
    uint64_t size;           /* of the file, once they are written */

    atomic_bool failed;
    struct error *error; /* the first to set `failed` writes it */
};

static void fail(struct writing *writing, const struct error *error)
{
    if (!atomic_exchange(&writing->failed, true))
        *writing->error = *error;
}

/* How many of the events are known to lie before a block's end; maybe none. The last instant may go
 * on in later events. */
static size_t count_ended(const struct prv_file *file, const struct event *events, size_t count)
{
    size_t ended = 0;
    for (size_t i = count - 1; i > 0; i--) {
        if (events[i - 1].time != events[i].time)
            ended = i;
        if (ended && prv_ends_block(file, &events[i - 1]))
            return ended;
    }
    return 0;
}

/* Gives the events of one or more blocks. At the end, or after a failure, it gives none. */
static void read_batch(struct writing *writing, struct parcel *batch)
{
    parcel_reset(batch);
    parcel_put(batch, writing->unended.bytes, writing->unended.length);
    parcel_reset(&writing->unended);

    for (size_t ended = 0; !ended && !writing->failed;) {
        parcel_reserve(batch, READ_EVENTS * sizeof(struct event));
        struct event *events = (void *)(batch->bytes + batch->length);

        struct error error;
        size_t count;
        if (timeline_read(writing->timeline, events, READ_EVENTS, &count, &error)) {
            fail(writing, &error);
            break;
        }
        if (!count)
            break;

        ended = count_ended(writing->file, events, count);
        const size_t taken = ended ? ended : count;
        batch->length += taken * sizeof *events;
        parcel_put(&writing->unended, events + taken, (count - taken) * sizeof *events);
    }

    if (writing->failed)
        parcel_reset(batch);
}

/* Waits until all earlier batches have their offsets in the file, and gives this one's. */
static uint64_t place_batch(struct writing *writing, uint64_t number, size_t length)
{
    pthread_mutex_lock(&writing->placing);
    while (writing->batches_placed != number)
        pthread_cond_wait(&writing->placed, &writing->placing);

    const uint64_t offset = writing->size;
    writing->size += length;
    writing->batches_placed++;

    pthread_cond_broadcast(&writing->placed);
    pthread_mutex_unlock(&writing->placing);
    return offset;
}

static void *write_batches(void *argument)
{
    struct writing *writing = argument;
    struct prv_encoder *encoder = prv_encoder_create(writing->file);
    struct parcel batch = {0}, bytes = {0};

    for (;;) {
        pthread_mutex_lock(&writing->reading);
        read_batch(writing, &batch);
        const uint64_t number = writing->batches_read;
        if (batch.length)
            writing->batches_read++;
        pthread_mutex_unlock(&writing->reading);
        if (!batch.length)
            break;

        prv_encode_events(encoder, (void *)batch.bytes, batch.length / sizeof(struct event),
                          &bytes);
        const uint64_t offset = place_batch(writing, number, bytes.length);

        struct error error;
        if (prv_file_write(writing->file, &bytes, offset, &error))
            fail(writing, &error);
    }

    parcel_clear(&batch);
    parcel_clear(&bytes);
    prv_encoder_destroy(encoder);
    return NULL;
}

int prv_write_alone(struct timeline *timeline, const struct prv_file *file, uint64_t offset,
                    uint32_t threads, struct error *error)
{
    struct writing writing = {.file = file,
                              .reading = PTHREAD_MUTEX_INITIALIZER,
                              .timeline = timeline,
                              .placing = PTHREAD_MUTEX_INITIALIZER,
                              .placed = PTHREAD_COND_INITIALIZER,
                              .size = offset,
                              .error = error};
    const uint32_t wanted = threads ? threads : workers_count_cpus();
    const uint32_t limit = file->gzip ? GZIP_THREADS_MAX : THREADS_MAX;

    /* This thread is one of them. */
    pthread_t others[GZIP_THREADS_MAX];
    uint32_t started = 0;
    for (; started + 1 < MIN(wanted, limit); started++)
        if (pthread_create(&others[started], NULL, write_batches, &writing))
            break;

    write_batches(&writing);
    for (uint32_t i = 0; i < started; i++)
        pthread_join(others[i], NULL);

    parcel_clear(&writing.unended);
    return writing.failed ? -1 : 0;
}
