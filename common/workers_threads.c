/* Workers that are the threads of one process. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/workers.h"

struct member {
    struct workers workers;
    pthread_t thread;
    int result;

    /* What it offers in the present collective. */
    uint64_t number;
    const struct parcel *outgoing;
};

struct team {
    worker_function *function;
    void *context;
    pthread_mutex_t starting; /* held until the number of members is known */
    pthread_barrier_t barrier;
    struct member members[];
};

static void gather(const struct workers *workers, uint64_t mine, uint64_t *all)
{
    struct team *team = workers->context;
    team->members[workers->rank].number = mine;
    pthread_barrier_wait(&team->barrier);

    for (uint32_t rank = 0; rank < workers->size; rank++)
        all[rank] = team->members[rank].number;
    pthread_barrier_wait(&team->barrier);
}

static void exchange(const struct workers *workers, const struct parcel *outgoing,
                     struct parcel *incoming)
{
    struct team *team = workers->context;
    team->members[workers->rank].outgoing = outgoing;
    pthread_barrier_wait(&team->barrier);

    for (uint32_t rank = 0; rank < workers->size; rank++) {
        const struct parcel *sent = &team->members[rank].outgoing[workers->rank];
        parcel_put(&incoming[rank], sent->bytes, sent->length);
    }
    pthread_barrier_wait(&team->barrier);
}

static void *run_member(void *argument)
{
    struct member *member = argument;
    struct team *team = member->workers.context;
    pthread_mutex_lock(&team->starting);
    pthread_mutex_unlock(&team->starting);

    member->result = team->function(&member->workers, team->context);
    return NULL;
}

/* Gives how many members there are. */
static uint32_t start_members(struct team *team, uint32_t wanted)
{
    pthread_mutex_lock(&team->starting);

    uint32_t size = 0;
    for (; size < wanted; size++) {
        struct member *member = &team->members[size];
        member->workers = (struct workers){
            .rank = size, .threads = 1, .gather = gather, .exchange = exchange, .context = team};
        if (size > 0 && pthread_create(&member->thread, NULL, run_member, member))
            break;
    }

    for (uint32_t rank = 0; rank < size; rank++)
        team->members[rank].workers.size = size;
    pthread_barrier_init(&team->barrier, NULL, size);

    pthread_mutex_unlock(&team->starting);
    return size;
}

int workers_run_threads(uint32_t count, worker_function *function, void *context)
{
    if (count <= 1)
        return function(&workers_alone, context);

    struct team *team = xcalloc(1, sizeof *team + count * sizeof *team->members);
    team->function = function;
    team->context = context;
    pthread_mutex_init(&team->starting, NULL);

    const uint32_t size = start_members(team, count);
    run_member(&team->members[0]);

    int result = team->members[0].result;
    for (uint32_t rank = 1; rank < size; rank++) {
        pthread_join(team->members[rank].thread, NULL);
        if (result == 0)
            result = team->members[rank].result;
    }

    pthread_barrier_destroy(&team->barrier);
    pthread_mutex_destroy(&team->starting);
    free(team);
    return result;
}

uint32_t workers_count_cpus(void)
{
    cpu_set_t cpus[16];
    if (sched_getaffinity(0, sizeof cpus, cpus))
        return 1;
    return (uint32_t)CPU_COUNT_S(sizeof cpus, cpus);
}
