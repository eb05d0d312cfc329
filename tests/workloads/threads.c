/* 10,000 messages between 4 threads on each of 2 ranks, completed by every Wait and Test form. Each
 * thread has a communicator, so that wildcards take only its own messages. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 10, BATCH = 125, REQUESTS = 2 * BATCH, FORMS = 8 };

static int rank;

/* Gives how many requests it completed. */
static int complete_some(int form, MPI_Request *requests, int done)
{
    int flag = 1, index, count, indices[REQUESTS];
    switch (form) {
    case 0:
        MPI_Wait(&requests[done], MPI_STATUS_IGNORE);
        return 1;
    case 1:
        MPI_Test(&requests[done], &flag, MPI_STATUS_IGNORE);
        return flag;
    case 2:
        MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
        return REQUESTS;
    case 3:
        MPI_Testall(REQUESTS, requests, &flag, MPI_STATUSES_IGNORE);
        return flag * REQUESTS;
    case 4:
        MPI_Waitany(REQUESTS, requests, &index, MPI_STATUS_IGNORE);
        return 1;
    case 5:
        MPI_Testany(REQUESTS, requests, &index, &flag, MPI_STATUS_IGNORE);
        return flag;
    case 6:
        MPI_Waitsome(REQUESTS, requests, &count, indices, MPI_STATUSES_IGNORE);
        return count;
    default:
        MPI_Testsome(REQUESTS, requests, &count, indices, MPI_STATUSES_IGNORE);
        return count;
    }
}

static void *exchange(void *argument)
{
    const MPI_Comm *comm = argument;
    int in[BATCH];
    MPI_Request requests[REQUESTS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BATCH; i++) {
            MPI_Irecv(&in[i], 1, MPI_INT, i & 1 ? MPI_ANY_SOURCE : 1 - rank,
                      i & 2 ? MPI_ANY_TAG : round, *comm, &requests[i]);
            MPI_Isend(&rank, 1, MPI_INT, 1 - rank, round, *comm, &requests[BATCH + i]);
        }
        for (int done = 0; done < REQUESTS;) {
            const int more = complete_some(round % FORMS, requests, done);
            done += more;
            if (!more)
                sched_yield();
        }
    }
    return NULL;
}

int main(void)
{
    int level;
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (level != MPI_THREAD_MULTIPLE)
        return 1;
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
