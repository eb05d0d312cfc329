#include "timeline/read_ahead.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "common/alloc.h"

enum { BATCHES = 4, BATCH_EVENTS = 8192 };

struct batch {
    size_t count; /* 0 in the last */
    struct event events[BATCH_EVENTS];
};

struct reader {
    struct timeline *timeline;
    struct error *error;
    int result;
    sem_t empty, full; /* they count the batches of the ring */
    struct batch ring[BATCHES];
};

/* False if this is the last batch. */
static bool fill(struct reader *reader, struct batch *batch)
{
    reader->result =
        timeline_read(reader->timeline, batch->events, BATCH_EVENTS, &batch->count, reader->error);
    if (reader->result)
        batch->count = 0;
    return batch->count > 0;
}

/* A signal may interrupt the wait. */
static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        continue;
}

static void *read_all(void *argument)
{
    struct reader *reader = argument;
    bool more = true;

    for (size_t i = 0; more; i++) {
        await(&reader->empty);
        more = fill(reader, &reader->ring[i % BATCHES]);
        sem_post(&reader->full);
    }
    return NULL;
}

int read_ahead(struct timeline *timeline, bool with_thread,
               void (*take)(void *context, const struct event *events, size_t count), void *context,
               struct error *error)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->timeline = timeline;
    reader->error = error;
    sem_init(&reader->empty, 0, BATCHES);
    sem_init(&reader->full, 0, 0);

    /* Where no thread can be made, this one reads too. */
    pthread_t thread;
    const bool threaded = with_thread && pthread_create(&thread, NULL, read_all, reader) == 0;

    bool more = true;
    for (size_t i = 0; more; i++) {
        struct batch *batch = &reader->ring[threaded ? i % BATCHES : 0];
        if (threaded)
            await(&reader->full);
        else
            fill(reader, batch);

        more = batch->count > 0;
        take(context, batch->events, batch->count);
        sem_post(&reader->empty);
    }

    if (threaded)
        pthread_join(thread, NULL);
    const int result = reader->result;

    sem_destroy(&reader->empty);
    sem_destroy(&reader->full);
    free(reader);
    return result;
}
