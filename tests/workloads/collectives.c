/* Collectives, communicators, one-sided calls and files, on 3 ranks. Arguments that MPI ignores are
 * invalid here, so a tracer that looks at them ends the job. */
#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define NO_TYPE MPI_DATATYPE_NULL

static int out[64], in[64];
static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16, 24};
static const char *members = "0,1,2";
static int is_root;

#define DATA(name, sent, received)                                                                 \
    EXPECT("data", "MPI_%s %d %d %d %s", #name, sent, received, is_root, members)

#define BOTH(name, immediate, sent, received, ...)                                                 \
    do {                                                                                           \
        MPI_Request request;                                                                       \
        CALL(name, __VA_ARGS__);                                                                   \
        DATA(name, sent, received);                                                                \
        CALL(immediate, __VA_ARGS__, &request);                                                    \
        DATA(immediate, sent, received);                                                           \
        CALL(Wait, &request, MPI_STATUS_IGNORE);                                                   \
    } while (0)

static void rooted(void)
{
    const int own = 4 * counts[rank];
    is_root = rank == 1;
    BOTH(Bcast, Ibcast, is_root ? 8 : 0, is_root ? 0 : 8, in, 2, MPI_INT, 1, WORLD);
    BOTH(Reduce, Ireduce, 8, is_root ? 8 : 0, out, in, 2, MPI_INT, MPI_SUM, 1, WORLD);
    if (is_root) {
        BOTH(Gather, Igather, 8, 24, MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, 1, WORLD);
        BOTH(Gatherv, Igatherv, own, 24, out, 2, MPI_INT, in, counts, places, MPI_INT, 1, WORLD);
        BOTH(Scatter, Iscatter, 24, 8, out, 2, MPI_INT, in, 2, MPI_INT, 1, WORLD);
        BOTH(Scatterv, Iscatterv, 24, own, out, counts, places, MPI_INT, MPI_IN_PLACE, 9, NO_TYPE,
             1, WORLD);
    } else {
        BOTH(Gather, Igather, 8, 0, out, 2, MPI_INT, NULL, 9, NO_TYPE, 1, WORLD);
        BOTH(Gatherv, Igatherv, own, 0, out, own / 4, MPI_INT, NULL, NULL, NULL, NO_TYPE, 1, WORLD);
        BOTH(Scatter, Iscatter, 0, 8, NULL, 9, NO_TYPE, in, 2, MPI_INT, 1, WORLD);
        BOTH(Scatterv, Iscatterv, 0, own, NULL, NULL, NULL, NO_TYPE, in, own / 4, MPI_INT, 1,
             WORLD);
    }
    is_root = 0;
}

static void unrooted(void)
{
    const int own = 4 * counts[rank], mine[] = {own / 4, own / 4, own / 4}, ones[] = {1, 1, 1};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT};
    const MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};
    BOTH(Barrier, Ibarrier, 0, 0, WORLD);
    BOTH(Allreduce, Iallreduce, 8, 8, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Scan, Iscan, 8, 8, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Exscan, Iexscan, 8, 8, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter, Ireduce_scatter, 24, own, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, 12, 4, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(Allgather, Iallgather, 8, 24, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    BOTH(Allgatherv, Iallgatherv, own, 24, MPI_IN_PLACE, 9, NO_TYPE, in, counts, places, MPI_INT,
         WORLD);
    BOTH(Alltoall, Ialltoall, 24, 24, MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, WORLD);
    BOTH(Alltoallv, Ialltoallv, 24, 3 * own, out, counts, places, MPI_INT, in, mine, places,
         MPI_INT, WORLD);
    BOTH(Alltoallw, Ialltoallw, 7, 3 << rank, out, ones, places, types, in, ones, places, my_types,
         WORLD);
}

static void neighbours(MPI_Comm comm, int sources, int targets)
{
    const int twos[] = {2, 2}, to = 8 * targets, from = 8 * sources, once = targets ? 8 : 0;
    const MPI_Aint offsets[] = {0, 16};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    BOTH(Neighbor_allgather, Ineighbor_allgather, once, from, out, 2, MPI_INT, in, 2, MPI_INT,
         comm);
    BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, once, from, out, 2, MPI_INT, in, twos, places,
         MPI_INT, comm);
    BOTH(Neighbor_alltoall, Ineighbor_alltoall, to, from, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, to, from, out, twos, places, MPI_INT, in, twos,
         places, MPI_INT, comm);
    BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, to, from, out, twos, offsets, types, in, twos,
         offsets, types, comm);
    CALL(Comm_free, &comm);
}

static void topologies(void)
{
    const int yes = 1, zero = 0, leaves[] = {1, 2}, weights[] = {1, 1};
    const int sources = rank ? 1 : 0, targets = rank ? 0 : 2;
    MPI_Comm comm;
    CALL(Cart_create, WORLD, 1, &size, &yes, 0, &comm);
    neighbours(comm, 2, 2);
    CALL(Graph_create, WORLD, 3, (const int[]){2, 3, 4}, (const int[]){1, 2, 0, 0}, 0, &comm);
    neighbours(comm, rank ? 1 : 2, rank ? 1 : 2);
    CALL(Dist_graph_create_adjacent, WORLD, sources, &zero, weights, targets, leaves, weights,
         MPI_INFO_NULL, 0, &comm);
    neighbours(comm, sources, targets);
}

/* Communicators of the same ranks, with messages that are received in the other order. */
static void twins(void)
{
    enum { COUNT = 7 };
    MPI_Comm comms[COUNT];
    MPI_Request requests[COUNT];
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    CALL(Comm_dup, WORLD, &comms[0]);
    CALL(Comm_dup_with_info, comms[0], MPI_INFO_NULL, &comms[1]);
    CALL(Comm_idup, WORLD, &comms[2], &requests[0]);
    CALL(Wait, &requests[0], MPI_STATUS_IGNORE);
    CALL(Comm_create, WORLD, group, &comms[3]);
    CALL(Comm_create_group, WORLD, group, 4, &comms[4]);
    CALL(Comm_create_group, WORLD, group, 4, &comms[5]);
    CALL(Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &comms[6]);
    MPI_Group_free(&group);
    for (int i = 0; i < COUNT; i++)
        CALL(Isend, out, i, MPI_CHAR, (rank + 1) % 3, 0, comms[i], &requests[i]);
    for (int i = COUNT - 1; i >= 0; i--) {
        MPI_Request request;
        if (i % 3) {
            CALL(Recv, in, i, MPI_CHAR, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
        } else {
            CALL(Irecv, in, i, MPI_CHAR, MPI_ANY_SOURCE, 0, comms[i], &request);
            CALL(Waitall, 1, &request, MPI_STATUSES_IGNORE);
        }
        expect_message((rank + 2) % 3, 0, i, "MPI_Isend", i % 3 ? "MPI_Recv" : "MPI_Waitall");
    }
    CALL(Waitall, COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CALL(Comm_free, &comms[i]);
}

/* One side is ranks 2 and 0, in that order, and the other is rank 1. */
static void two_sides(void)
{
    MPI_Comm side, inter, merged;
    CALL(Comm_split, WORLD, rank % 2, -rank, &side);
    members = rank == 1 ? "1" : "2,0";
    BOTH(Barrier, Ibarrier, 0, 0, side);
    CALL(Intercomm_create, side, 0, WORLD, rank == 1 ? 2 : 1, 9, &inter);
    if (rank == 1) {
        CALL(Send, out, 3, MPI_CHAR, 1, 1, inter);
        CALL(Recv, in, 4, MPI_CHAR, MPI_ANY_SOURCE, 1, inter, MPI_STATUS_IGNORE);
        expect_message(2, 1, 4, "MPI_Send", "MPI_Recv");
    } else if (rank == 0) {
        CALL(Recv, in, 3, MPI_CHAR, 0, 1, inter, MPI_STATUS_IGNORE);
        expect_message(1, 1, 3, "MPI_Send", "MPI_Recv");
    } else {
        CALL(Send, out, 4, MPI_CHAR, 0, 1, inter);
    }
    members = "1,2,0";
    is_root = rank == 0;
    const int roots[] = {MPI_ROOT, 1, MPI_PROC_NULL};
    BOTH(Bcast, Ibcast, rank == 0 ? 8 : 0, rank == 1 ? 8 : 0, in, 2, MPI_INT, roots[rank], inter);
    BOTH(Gather, Igather, rank == 1 ? 8 : 0, rank == 0 ? 8 : 0, out, 2, MPI_INT, in, 2, MPI_INT,
         roots[rank], inter);
    is_root = 0;
    CALL(Intercomm_merge, inter, rank == 1, &merged);
    members = "2,0,1";
    BOTH(Barrier, Ibarrier, 0, 0, merged);
    CALL(Comm_free, &merged);
    CALL(Comm_free, &inter);
    CALL(Comm_free, &side);
}

#define MOVES(bytes, name, ...)                                                                    \
    (CALL(name, __VA_ARGS__), EXPECT("moved", "MPI_%s %d", #name, bytes))

static void one_sided(void)
{
    const int next = (rank + 1) % 3;
    MPI_Request request;
    MPI_Win win;
    int *base;
    CALL(Win_allocate, 256, 4, MPI_INFO_NULL, WORLD, &base, &win);
    CALL(Win_fence, 0, win);
    MOVES(4, Put, &rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MOVES(8, Get, in, 2, MPI_INT, next, 1, 2, MPI_INT, win);
    MOVES(12, Accumulate, out, 3, MPI_INT, next, 4, 3, MPI_INT, MPI_SUM, win);
    CALL(Win_fence, MPI_MODE_NOSUCCEED, win);
    CHECK(base[0] == (rank + 2) % 3);
    CALL(Win_lock_all, 0, win);
    MOVES(16, Rget_accumulate, out, 4, MPI_INT, in, 4, MPI_INT, next, 8, 4, MPI_INT, MPI_SUM, win,
          &request);
    CALL(Wait, &request, MPI_STATUS_IGNORE);
    MOVES(4, Fetch_and_op, out, in, MPI_INT, next, 20, MPI_SUM, win);
    CALL(Win_flush, next, win);
    CALL(Win_unlock_all, win);
    CALL(Win_free, &win);
}

/* These communicate inside the library, and none of that is the application's. */
static void files(void)
{
    MPI_Request request;
    MPI_File file;
    CHECK(!CALL(File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    CALL(File_set_size, file, 100);
    CALL(File_set_view, file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MOVES(4, File_write_at_all, file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_sync, file);
    CALL(File_seek_shared, file, 3, MPI_SEEK_SET);
    MOVES(8, File_write_ordered, file, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MOVES(12, File_iread_at_all, file, 0, in, 3, MPI_INT, &request);
    CALL(Wait, &request, MPI_STATUS_IGNORE);
    CHECK(in[rank] == rank);
    CALL(File_close, &file);
}

int main(void)
{
    start();
    rooted();
    unrooted();
    topologies();
    twins();
    two_sides();
    one_sided();
    files();
    return finish();
}
