/* Every way to send and receive, on 2 ranks. Most messages share a tag and differ in size, so one
 * that is missed or recorded twice pairs the later ones with the wrong calls. */
#include <errno.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

enum { TAG = 5, ROOM = 256, MANY = 40 };

static char out[ROOM], in[MANY][ROOM];
static int other;

static void arrives(int bytes, const char *sent, const char *got)
{
    expect_message(other, TAG, bytes, sent, got);
}

static void send_bytes(int bytes)
{
    CALL(Bsend, out, bytes, MPI_CHAR, other, TAG, WORLD);
}

static MPI_Request post(int slot, int source, int tag)
{
    MPI_Request request;
    CALL(Irecv, in[slot], ROOM, MPI_CHAR, source, tag, WORLD, &request);
    return request;
}

static void barrier(void)
{
    CALL(Barrier, WORLD);
    EXPECT("data", "%s", "MPI_Barrier 0 0 0 0,1");
}

static void send_modes(void)
{
    static const char *const names[] = {"MPI_Send",  "MPI_Bsend",  "MPI_Ssend",  "MPI_Rsend",
                                        "MPI_Isend", "MPI_Ibsend", "MPI_Issend", "MPI_Irsend"};
    MPI_Request requests[12];
    for (int i = 0; i < 8; i++) {
        requests[i] = post(i, other, TAG);
        arrives(i + 1, names[i], "MPI_Waitall");
    }
    barrier();
    CALL(Send, out, 1, MPI_CHAR, other, TAG, WORLD);
    CALL(Bsend, out, 2, MPI_CHAR, other, TAG, WORLD);
    CALL(Ssend, out, 3, MPI_CHAR, other, TAG, WORLD);
    CALL(Rsend, out, 4, MPI_CHAR, other, TAG, WORLD);
    CALL(Isend, out, 5, MPI_CHAR, other, TAG, WORLD, &requests[8]);
    CALL(Ibsend, out, 6, MPI_CHAR, other, TAG, WORLD, &requests[9]);
    CALL(Issend, out, 7, MPI_CHAR, other, TAG, WORLD, &requests[10]);
    CALL(Irsend, out, 8, MPI_CHAR, other, TAG, WORLD, &requests[11]);
    CALL(Waitall, 12, requests, MPI_STATUSES_IGNORE);
}

static void blocking(void)
{
    MPI_Datatype strided;
    MPI_Status status = {.MPI_ERROR = 77};
    MPI_Type_vector(3, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    CALL(Sendrecv, out, 2, strided, other, TAG, in[0], 2, strided, MPI_ANY_SOURCE, MPI_ANY_TAG,
         WORLD, MPI_STATUS_IGNORE);
    arrives(24, "MPI_Sendrecv", "MPI_Sendrecv");
    MPI_Type_free(&strided);
    CALL(Sendrecv_replace, in[0], 9, MPI_CHAR, other, TAG, other, TAG, WORLD, MPI_STATUS_IGNORE);
    arrives(9, "MPI_Sendrecv_replace", "MPI_Sendrecv_replace");
    send_bytes(0);
    CALL(Probe, MPI_ANY_SOURCE, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Recv, in[0], ROOM, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == other && status.MPI_TAG == TAG && status.MPI_ERROR == 77);
    arrives(0, "MPI_Bsend", "MPI_Recv");
}

static void nobody(void)
{
    MPI_Message message;
    MPI_Request requests[] = {post(0, MPI_PROC_NULL, TAG), post(1, MPI_PROC_NULL, TAG)};
    CALL(Waitall, 2, requests, MPI_STATUSES_IGNORE);
    EXPECT("call", "%s", "MPI_Send");
    errno = EDOM;
    MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, TAG, WORLD);
    CHECK(errno == EDOM);
    CALL(Recv, in[0], 1, MPI_CHAR, MPI_PROC_NULL, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Mprobe, MPI_PROC_NULL, TAG, WORLD, &message, MPI_STATUS_IGNORE);
    CALL(Mrecv, in[0], 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

/* The order of posting decides, not that of completion. */
static void wildcards(void)
{
    MPI_Request first = post(0, MPI_ANY_SOURCE, MPI_ANY_TAG), many[MANY];
    MPI_Request second[] = {MPI_REQUEST_NULL, post(1, other, TAG)};
    MPI_Request third[] = {MPI_REQUEST_NULL, post(2, other, MPI_ANY_TAG)};
    int index, count, indices[2];
    for (int bytes = 10; bytes < 13; bytes++)
        send_bytes(bytes);
    CALL(Waitsome, 2, third, &count, indices, MPI_STATUSES_IGNORE);
    CALL(Waitany, 2, second, &index, MPI_STATUS_IGNORE);
    CALL(Wait, &first, MPI_STATUS_IGNORE);
    arrives(10, "MPI_Bsend", "MPI_Wait");
    arrives(11, "MPI_Bsend", "MPI_Waitany");
    arrives(12, "MPI_Bsend", "MPI_Waitsome");
    for (int i = 0; i < MANY; i++) {
        many[i] = post(i, i % 2 ? other : MPI_ANY_SOURCE, TAG);
        send_bytes(100 + i);
        arrives(100 + i, "MPI_Bsend", "MPI_Waitall");
    }
    CALL(Waitall, MANY, many, MPI_STATUSES_IGNORE);
}

static void matched_probes(void)
{
    MPI_Message first, second;
    MPI_Request request;
    int found;
    for (int bytes = 13; bytes < 16; bytes++)
        send_bytes(bytes);
    CALL(Mprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, MPI_STATUS_IGNORE);
    CALL(Probe, other, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Improbe, other, TAG, WORLD, &found, &second, MPI_STATUS_IGNORE);
    CHECK(found);
    CALL(Recv, in[0], ROOM, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Imrecv, in[0], ROOM, MPI_CHAR, &second, &request);
    CALL(Wait, &request, MPI_STATUS_IGNORE);
    CALL(Mrecv, in[0], ROOM, MPI_CHAR, &first, MPI_STATUS_IGNORE);
    arrives(13, "MPI_Bsend", "MPI_Mrecv");
    arrives(14, "MPI_Bsend", "MPI_Wait");
    arrives(15, "MPI_Bsend", "MPI_Recv");
}

static void persistent(void)
{
    MPI_Request sends[4], receives[4];
    CALL(Send_init, out, 16, MPI_CHAR, other, TAG, WORLD, &sends[0]);
    CALL(Bsend_init, out, 17, MPI_CHAR, other, TAG, WORLD, &sends[1]);
    CALL(Ssend_init, out, 18, MPI_CHAR, other, TAG, WORLD, &sends[2]);
    CALL(Rsend_init, out, 19, MPI_CHAR, other, TAG, WORLD, &sends[3]);
    for (int i = 0; i < 4; i++)
        CALL(Recv_init, in[i], ROOM, MPI_CHAR, i % 2 ? other : MPI_ANY_SOURCE, TAG, WORLD,
             &receives[i]);
    for (int round = 0; round < 3; round++) {
        CALL(Startall, 4, receives);
        barrier();
        for (int i = 0; i < 4; i++) {
            CALL(Start, &sends[i]);
            arrives(16 + i, "MPI_Start", "MPI_Waitall");
        }
        CALL(Waitall, 4, receives, MPI_STATUSES_IGNORE);
        CALL(Waitall, 4, sends, MPI_STATUSES_IGNORE);
        CALL(Wait, &receives[0], MPI_STATUS_IGNORE); /* inactive now */
    }
    for (int i = 0; i < 4; i++) {
        CALL(Request_free, &sends[i]);
        CALL(Request_free, &receives[i]);
    }
}

static void cancelled(void)
{
    MPI_Request waited = post(0, other, TAG), freed = post(1, MPI_ANY_SOURCE, TAG);
    CALL(Cancel, &waited);
    CALL(Wait, &waited, MPI_STATUS_IGNORE);
    CALL(Cancel, &freed);
    CALL(Request_free, &freed);
    barrier();
}

static int errors;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    errors++;
}

/* A call that is refused moves nothing; a receive that is too short takes its message. */
static void failures(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    CHECK(CALL(Send, out, 1, MPI_DATATYPE_NULL, other, TAG, WORLD));
    CHECK(CALL(Recv, in[0], -1, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE));
    CHECK(CALL(Irecv, in[0], 1, MPI_CHAR, 99, TAG, WORLD, &request));
    CHECK(CALL(Wait, NULL, MPI_STATUS_IGNORE));
    for (int bytes = 20; bytes < 23; bytes++)
        send_bytes(bytes);
    CHECK(CALL(Recv, in[0], 1, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE));
    CALL(Irecv, in[0], 1, MPI_CHAR, other, TAG, WORLD, &request);
    CHECK(CALL(Wait, &request, MPI_STATUS_IGNORE));
    CALL(Irecv, in[0], 1, MPI_CHAR, other, TAG, WORLD, &request);
    CHECK(CALL(Waitall, 1, &request, MPI_STATUSES_IGNORE));
    CHECK(errors == 7);
    arrives(20, "MPI_Bsend", "MPI_Recv");
    arrives(21, "MPI_Bsend", "MPI_Wait");
    arrives(22, "MPI_Bsend", "MPI_Waitall");
    MPI_Errhandler_free(&handler);
}

/* The same ranks and tag on two communicators, one of them made while tracing is off. */
static void switched_off(void)
{
    MPI_Comm copy;
    MPI_Request request;
    CALL(Pcontrol, 0);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Barrier(copy);
    MPI_Bsend(out, 30, MPI_CHAR, other, TAG, WORLD);
    MPI_Recv(in[0], ROOM, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in[0], ROOM, MPI_CHAR, other, TAG, copy, &request);
    if (rank == 0)
        MPI_Bsend(out, 31, MPI_CHAR, other, TAG, WORLD);
    else
        MPI_Recv(in[1], ROOM, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Pcontrol, 1);
    send_bytes(32);
    CALL(Bsend, out, 33, MPI_CHAR, other, TAG, copy);
    CALL(Recv, in[1], ROOM, MPI_CHAR, other, TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(Comm_free, &copy);
    CALL(Wait, &request, MPI_STATUS_IGNORE);
    arrives(32, "MPI_Bsend", "MPI_Recv");
    arrives(33, "MPI_Bsend", "MPI_Wait");
}

int main(void)
{
    static char buffer[1 << 16];
    void *detached;
    int bytes;
    start();
    other = 1 - rank;
    MPI_Buffer_attach(buffer, sizeof buffer);
    send_modes();
    blocking();
    nobody();
    wildcards();
    matched_probes();
    persistent();
    cancelled();
    failures();
    switched_off();
    CALL(Buffer_detach, &detached, &bytes);
    return finish();
}
