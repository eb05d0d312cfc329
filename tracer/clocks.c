/* In each round every node that knows the reference time tells it to one that does not, so n nodes
 * take log2(n) rounds. The answer to the fastest of many round trips was given within half of that
 * trip's length of its middle, and these errors add up on the way down. */
#include "tracer/clocks.h"

#include <unistd.h>

#include "tracer/world.h"

enum { TRIPS_MIN = 4, TRIPS_MAX = 100, DRIFT_PPM_MAX = 100 };

#define TRIPS_NS (50 * NS_PER_MS)

static MPI_Comm nodes;

struct answer {
    uint64_t reference_ns, error_ns;
};

static int serve(int child, const struct board_sync *own, bool is_reference)
{
    for (;;) {
        int more = 0;
        if (PMPI_Recv(&more, 1, MPI_INT, child, 0, nodes, MPI_STATUS_IGNORE))
            return -1;
        if (!more)
            return 0;
        const uint64_t age = clock_monotonic_ns() - own->local_ns;
        const uint64_t drift = is_reference ? 0 : age * DRIFT_PPM_MAX / 1000000;
        const struct answer answer = {own->reference_ns + age, own->error_ns + drift};
        if (PMPI_Send(&answer, 2, MPI_UINT64_T, child, 0, nodes))
            return -1;
    }
}

static int ask(int parent, struct board_sync *best)
{
    const uint64_t start = clock_monotonic_ns();
    best->error_ns = UINT64_MAX;
    for (int trip = 0;; trip++) {
        struct answer answer;
        const uint64_t asked = clock_monotonic_ns();
        const int more = trip < TRIPS_MIN || (trip < TRIPS_MAX && asked - start < TRIPS_NS);
        if (PMPI_Send(&more, 1, MPI_INT, parent, 0, nodes))
            return -1;
        if (!more)
            return 0;
        if (PMPI_Recv(&answer, 2, MPI_UINT64_T, parent, 0, nodes, MPI_STATUS_IGNORE))
            return -1;
        const uint64_t half = (clock_monotonic_ns() - asked + 1) / 2;
        if (answer.error_ns + half < best->error_ns)
            *best = (struct board_sync){asked + half, answer.reference_ns, answer.error_ns + half};
    }
}

static void measure(void)
{
    struct board_facts *facts = &world.pool->process->facts;
    int node, count;
    PMPI_Comm_rank(nodes, &node);
    PMPI_Comm_size(nodes, &count);
    /* Without this a node would pass on an offset that has drifted while it waited for a late one.
     */
    int failed = PMPI_Barrier(nodes);
    const uint64_t now = clock_monotonic_ns();
    struct board_sync sync = {now, now, 0};
    for (int known = 1; !failed && known < count; known *= 2)
        if (node < known && node + known < count)
            failed = serve(node + known, &sync, node == 0);
        else if (node >= known && node < 2 * known)
            failed = ask(node - known, &sync);
    if (failed) {
        process_warn("MPI failed while the nodes' clocks were compared");
        return;
    }
    facts->sync[facts->sync_count] = sync;
    facts->sync_count++;
    pool_publish(world.pool);
}

static int at_finalize(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    if (world.pool->process->facts.pid == getpid()) {
        measure();
        PMPI_Comm_free(&nodes);
    }
    return MPI_SUCCESS;
}

void clocks_start(const int *leaders, int count)
{
    MPI_Group everyone, group;
    int key;
    PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    PMPI_Group_incl(everyone, count, leaders, &group);
    const int failed = PMPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &nodes);
    PMPI_Group_free(&group);
    PMPI_Group_free(&everyone);
    if (failed)
        return;
    PMPI_Comm_set_errhandler(nodes, MPI_ERRORS_RETURN);
    measure();
    /* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So we wait for
     * the other nodes only after the application's own callbacks, which they may be waiting for. */
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}
