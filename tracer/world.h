/* This process's place in its MPI job, from MPI_Init to MPI_Finalize. */
#pragma once

#include <mpi.h>

#include "tracer/backend.h"

struct world {
    bool tracing;
    bool threaded;             /* MPI_THREAD_MULTIPLE: the tables need the lock */
    _Atomic bool switched_off; /* by MPI_Pcontrol */
    int rank, size;
    struct pool *pool;
    pthread_mutex_t lock;
    void *const *library; /* its own functions, by call number */
};

extern struct world world;

#define LIBRARY(name) ((__typeof__(PMPI_##name) *)world.library[CALL_##name])

/* The wrappers that stream/calls.def marks OWN. */
__typeof__(PMPI_Init) wrap_Init;
__typeof__(PMPI_Init_thread) wrap_Init_thread;
__typeof__(PMPI_Finalize) wrap_Finalize;
__typeof__(PMPI_Abort) wrap_Abort;
__typeof__(PMPI_Pcontrol) wrap_Pcontrol;
