#include "tracer/mpi/comms.h"

/* A communicator's origin tells it from all others with the same members. Most are hashes. */
enum {
    ORIGIN_WORLD = 1,
    ORIGIN_SELF,
    ORIGIN_UNSEEN,
    ORIGIN_PARENT,
    ORIGIN_PARTITIONS,
    ORIGIN_ACCESSES
};

enum { NO_PARTITION };

struct map comms;
static struct numbers numbers;
static struct map connections; /* how often the same members have connected in the same way */

/* NULL stands for the ranks 0, 1, 2... Those outside MPI_COMM_WORLD are negative, and left out. */
static void add_members(struct members *members, const int *ranks, int count)
{
    for (int i = 0; i < count; i++) {
        const int rank = ranks ? ranks[i] : i;
        if (rank < 0)
            continue;

        if (rank == world.rank)
            members->own = members->count;
        members->hash = hash_mix(members->hash, (uint64_t)rank);
        members->count++;
    }
}

static bool is_in_order(const struct group *group)
{
    for (int i = 0; i < group->size; i++)
        if (group->ranks[i] != i)
            return false;
    return true;
}

/* Sets the peers and members of an intercommunicator. Without memory it has no peers. */
static void describe_inter(struct comm *comm, MPI_Comm handle, struct group *local)
{
    MPI_Group remote;
    LIBRARY(Comm_remote_group)(handle, &remote);
    comm->peers = group_create(remote);
    if (!comm->peers)
        return;

    group_complete(local);
    group_complete(comm->peers);

    /* Both sides put first the group whose leader has the lower rank. */
    const bool local_is_first = local->ranks[0] < comm->peers->ranks[0];
    const struct group *first = local_is_first ? local : comm->peers;
    const struct group *second = local_is_first ? comm->peers : local;
    add_members(&comm->members, first->ranks, first->size);
    add_members(&comm->members, second->ranks, second->size);
}

static void describe_intra(struct comm *comm, uint64_t partition)
{
    if (partition != NO_PARTITION && comm->peers->unknown_count) {
        /* No other group of the partition has the same leader. */
        comm->members.hash = hash_mix(partition, (uint64_t)comm->peers->ranks[0]);
        comm->members.count = (uint32_t)comm->size;
        comm->members.own = (uint32_t)comm->rank;
        return;
    }

    group_complete(comm->peers);
    add_members(&comm->members, comm->peers->ranks, comm->size);
}

/* Asks the library for a communicator's groups. False for lack of memory.
 *
 * `partition` is NO_PARTITION, or names the call that has divided ranks of MPI_COMM_WORLD into
 * disjoint communicators, this one among them. Not all members need then be known. */
static bool describe(struct comm *comm, MPI_Comm handle, uint64_t partition)
{
    MPI_Group group;
    int inter = 0;
    LIBRARY(Comm_test_inter)(handle, &inter);
    *comm = (struct comm){.inter = inter};
    LIBRARY(Comm_rank)(handle, &comm->rank);
    LIBRARY(Comm_group)(handle, &group);

    struct group *local = group_create(group);
    if (!local)
        return false;
    comm->size = local->size;

    if (inter) {
        describe_inter(comm, handle, local);
        group_release(local);
    } else {
        comm->peers = local;
        describe_intra(comm, partition);
    }
    if (!comm->peers)
        return false;

    comm->peer_count = comm->peers->size;
    if (is_in_order(comm->peers)) {
        group_release(comm->peers);
        comm->peers = NULL;
    }
    return true;
}

void comm_destroy(struct call_frame *frame, struct comm *comm)
{
    group_release(comm->peers);
    numbers_free(&numbers, &comm->id, frame->end);
}

static void record_comm(struct call_frame *frame, struct comm *comm)
{
    FRAME_ATTACH(frame, RECORD_COMM, comm->id.number, comm->identity, comm->members.hash,
                 comm->members.count, comm->members.own);
    comm->recorded = writer_has_block(&this_thread.writer);
}

/* Takes over the description's peers. NULL for lack of memory. */
static struct comm *create(struct call_frame *frame, MPI_Comm handle, const struct comm *described,
                           uint64_t origin)
{
    struct comm *comm = numbers_take(&numbers, sizeof *comm, frame->begin);
    if (!comm) {
        group_release(described->peers);
        return NULL;
    }

    const uint32_t number = comm->id.number;
    const uint64_t job = world.pool->process->facts.world;
    *comm = *described;
    comm->id = (struct numbered){.number = number};
    comm->holders = 1;
    comm->handle = handle;
    comm->identity = hash_mix(hash_mix(job, origin), comm->members.hash);
    comm->derived_count = comm->object_count = comm->sync_points = 0;
    return comm;
}

/* The same, and enters it into the table. */
static struct comm *add(struct call_frame *frame, MPI_Comm handle, const struct comm *described,
                        uint64_t origin)
{
    /* The table still has the handle's earlier use if we have not seen it freed, or not yet. */
    struct comm *earlier = (struct comm *)map_take(&comms, KEY(handle));
    comm_release(frame, earlier);

    struct comm *comm = create(frame, handle, described, origin);
    if (!comm)
        return NULL;

    if (map_put(&comms, KEY(handle), (uintptr_t)comm)) {
        comm_release(frame, comm);
        return NULL;
    }

    record_comm(frame, comm);
    return comm;
}

static struct comm *describe_and_add(struct call_frame *frame, MPI_Comm handle, uint64_t origin)
{
    struct comm described;
    return describe(&described, handle, NO_PARTITION) ? add(frame, handle, &described, origin)
                                                      : NULL;
}

void comms_start(struct call_frame *frame)
{
    /* Translating the world to itself would take Open MPI the square of its size. */
    struct comm everyone = {.rank = world.rank, .size = world.size, .peer_count = world.size};
    add_members(&everyone.members, NULL, world.size);
    add(frame, MPI_COMM_WORLD, &everyone, ORIGIN_WORLD);

    describe_and_add(frame, MPI_COMM_SELF, ORIGIN_SELF);
}

struct comm *comm_adopt(struct call_frame *frame, MPI_Comm handle)
{
    struct comm *known = comm_lookup(handle);
    if (known) {
        record_comm(frame, known);
        return known;
    }

    /* Nothing tells which of another rank's communicators this is. So it gets an identity that no
     * other has, and its messages are counted as unmatched. */
    static uint64_t unseen_count;
    unseen_count++;
    const uint64_t origin = hash_mix(hash_mix(ORIGIN_UNSEEN, unseen_count), (uint64_t)world.rank);
    return describe_and_add(frame, handle, origin);
}

void comm_found_parent(struct call_frame *frame, MPI_Comm parent)
{
    if (parent != MPI_COMM_NULL && !comm_lookup(parent))
        describe_and_add(frame, parent, ORIGIN_PARENT);
}

/* The origin of the next communicator that is derived from this one. */
static uint64_t next_origin(struct comm *parent)
{
    parent->derived_count++;
    return hash_mix(parent->identity, parent->derived_count);
}

void comm_duplicated(struct call_frame *frame, MPI_Comm parent, MPI_Comm made)
{
    struct comm *original = comm_find(frame, parent);
    if (!original)
        return;

    const uint64_t origin = next_origin(original);
    const struct comm copy = *original;
    group_hold(copy.peers);
    add(frame, made, &copy, origin);
}

/* Whether its members are all in MPI_COMM_WORLD. Takes NULL. */
static bool is_partitionable(const struct comm *comm)
{
    return comm && !comm->inter && comm->members.count == (uint32_t)comm->size;
}

void comm_derived(struct call_frame *frame, MPI_Comm parent, MPI_Comm made)
{
    /* A rank that is left out counts the call too, to stay in step with the others. */
    struct comm *original = comm_find(frame, parent);
    const uint64_t origin = original ? next_origin(original) : 0;
    if (made == MPI_COMM_NULL)
        return;

    struct comm described;
    if (describe(&described, made, is_partitionable(original) ? origin : NO_PARTITION))
        add(frame, made, &described, origin);
}

/* Gives how often that way has been taken, this time included, or 0 for lack of memory. */
static uint64_t count_connection(uint64_t way)
{
    const uint64_t count = map_get(&connections, way) + 1;
    return map_put(&connections, way, count) ? 0 : count;
}

void comm_connected(struct call_frame *frame, MPI_Comm parent, uint64_t tag, MPI_Comm made)
{
    const struct comm *original = parent == MPI_COMM_NULL ? NULL : comm_find(frame, parent);
    struct comm described;
    if (made == MPI_COMM_NULL || !describe(&described, made, NO_PARTITION))
        return;

    const uint64_t parent_identity = original ? original->identity : 0;
    const uint64_t way = hash_mix(hash_mix(described.members.hash, tag), parent_identity);
    const uint64_t count = count_connection(way);

    if (count)
        add(frame, made, &described, hash_mix(way, count));
    else
        group_release(described.peers);
}

/* A channel has its parent's members, and neither peers nor a handle. */
static struct comm *add_channel(struct call_frame *frame, const struct comm *parent,
                                uint64_t origin)
{
    const struct comm described = {.members = parent->members};
    struct comm *channel = create(frame, MPI_COMM_NULL, &described, origin);

    if (channel)
        record_comm(frame, channel);
    return channel;
}

struct comm *comm_for_collective(struct call_frame *frame, MPI_Comm parent)
{
    struct comm *original = comm_find(frame, parent);
    return original ? add_channel(frame, original, next_origin(original)) : NULL;
}

struct comm *comm_for_partitions(struct call_frame *frame, const struct comm *parent, int peer,
                                 int tag, bool sends)
{
    const int from = sends ? world.rank : peer;
    const int to = sends ? peer : world.rank;

    uint64_t way = hash_mix(parent->identity, (uint64_t)tag);
    way = hash_mix(hash_mix(way, (uint64_t)from), (uint64_t)to);
    way = hash_mix(way, ORIGIN_PARTITIONS);

    /* A rank that sends to itself counts both ends apart. */
    const uint64_t count = count_connection(hash_mix(way, sends));
    return count ? add_channel(frame, parent, hash_mix(way, count)) : NULL;
}

struct comm *comm_for_accesses(struct call_frame *frame, MPI_Comm parent)
{
    struct comm *original = comm_find(frame, parent);
    if (!original)
        return NULL;

    /* These are counted apart, since a file may fail to open on some ranks only. */
    original->object_count++;
    const uint64_t origin =
        hash_mix(hash_mix(original->identity, ORIGIN_ACCESSES), original->object_count);

    group_hold(original->peers);
    struct comm *comm = create(frame, MPI_COMM_NULL, original, origin);
    if (comm)
        record_comm(frame, comm);
    return comm;
}

void comm_before_free(struct call_frame *frame, const MPI_Comm *handle)
{
    const struct comm *comm = handle ? comm_lookup(*handle) : NULL;

    frame->key = comm ? KEY(*handle) : 0;
    frame->serial = comm ? comm->identity : 0;
}

void comm_freed(struct call_frame *frame)
{
    struct comm *comm = (struct comm *)map_get(&comms, frame->key);

    /* Another thread may have been given the same handle by now. */
    if (frame->result == MPI_SUCCESS && comm && comm->identity == frame->serial) {
        map_take(&comms, frame->key);
        comm_release(frame, comm);
    }
}

uint64_t comm_name_sync_point(struct comm *comm)
{
    comm->sync_points++;
    return hash_mix(comm->identity, comm->sync_points);
}
