/* groups KIND SIZE PEERS: notes a group of a large job with tracer/mpi/groups.c, on a library that
 * searches as Open MPI does, and asks for so many of its members. It prints the comparisons a
 * member, and fails if a rank is wrong or a group is not freed. The size is a power of 2. */
#include <stdio.h>
#include <stdlib.h>

#include "tracer/mpi/groups.h"
#include "tracer/mpi/world.h"

#ifdef OPEN_MPI

enum { ROWS = 64 };

struct ompi_group_t {
    int size, members[];
};

struct library library;
struct world world;
static long comparisons, open_groups;

static MPI_Group new_group(int size)
{
    MPI_Group group = malloc(sizeof *group + (size_t)size * sizeof(int));
    group->size = size;
    open_groups++;
    return group;
}

MPI_Group world_group(void)
{
    MPI_Group group = new_group(world.size);
    for (int i = 0; i < world.size; i++)
        group->members[i] = i;
    return group;
}

static int include(MPI_Group group, int count, const int *ranks, MPI_Group *made)
{
    *made = new_group(count);
    for (int i = 0; i < count; i++) {
        if (ranks[i] < 0 || ranks[i] >= group->size)
            abort();
        (*made)->members[i] = group->members[ranks[i]];
    }
    return MPI_SUCCESS;
}

static int search(MPI_Group from, int count, const int *ranks, MPI_Group to, int *found)
{
    for (int i = 0; i < count; i++) {
        found[i] = MPI_UNDEFINED;
        for (int j = 0; j < to->size && found[i] < 0; j++, comparisons++)
            if (to->members[j] == from->members[ranks[i]])
                found[i] = j;
    }
    return MPI_SUCCESS;
}

static int get_size(MPI_Group group, int *size)
{
    *size = group->size;
    return MPI_SUCCESS;
}

static int release(MPI_Group *group)
{
    free(*group);
    *group = NULL;
    open_groups--;
    return MPI_SUCCESS;
}

/* Members from its size on are outside the world. */
static int member(const char *kind, int i)
{
    switch (*kind) {
    case 'a': /* all */
        return i;
    case 'r': /* reversed */
        return world.size - 1 - i;
    case 't': /* transposed */
        return i % (world.size / ROWS) * ROWS + i / (world.size / ROWS);
    case 'm': /* merged */
        return i + world.size / 2;
    default: /* shuffled */
        return (int)((long)i * (i + 1) / 2 % world.size);
    }
}

static bool is_right(struct group *group, const char *kind, int index)
{
    const int expected = member(kind, index);
    return group_world_rank(group, index) == (expected < world.size ? expected : MPI_UNDEFINED);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const char *kind = argv[1];
    world.size = (int)strtol(argv[2], NULL, 10);
    const int peers = (int)strtol(argv[3], NULL, 10);

    library.Group_incl = include;
    library.Group_translate_ranks = search;
    library.Group_size = get_size;
    library.Group_free = release;

    MPI_Group handle = new_group(world.size);
    for (int i = 0; i < world.size; i++)
        handle->members[i] = member(kind, i);

    /* Peers are asked for from the last one down, against the order of the first translation. */
    struct group *group = group_create(handle);
    for (int i = peers - 1; i >= 0; i--)
        if (!is_right(group, kind, i * (world.size / peers)))
            return 1;

    group_release(group);
    printf("%ld\n", comparisons / world.size);
    return open_groups != 0;
}

#endif
