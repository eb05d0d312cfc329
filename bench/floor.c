/* The least that any tracer can add to the calls of tests/workloads/storm.c: a preloaded wrapper
 * that reads the cycle counter twice and stores one record. The records go round a buffer that
 * stays in the cache, and nobody reads them. */
#include <mpi.h>

#include "common/clock.h"

enum { RECORDS = 1024 };

struct call_record {
    uint64_t begin, end;
};

static volatile struct call_record records[RECORDS];
static uint32_t record_count;

#define TIMED(call)                                                                                \
    const uint64_t begin = clock_ticks(true);                                                      \
    const int result = call;                                                                       \
    records[record_count % RECORDS] = (struct call_record){begin, clock_ticks(true)};              \
    record_count++;                                                                                \
    return result

int MPI_Barrier(MPI_Comm comm)
{
    TIMED(PMPI_Barrier(comm));
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    TIMED(PMPI_Irecv(buffer, count, type, source, tag, comm, request));
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    TIMED(PMPI_Isend(buffer, count, type, target, tag, comm, request));
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses)
{
    TIMED(PMPI_Waitall(count, requests, statuses));
}
