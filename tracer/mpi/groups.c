#include "tracer/mpi/groups.h"

#include <stdlib.h>
#include <sys/param.h>

#include "tracer/mpi/world.h"

static void count_known(struct group *group, int count)
{
    group->unknown_count -= count;
    if (!group->unknown_count)
        LIBRARY(Group_free)(&group->handle);
}

static bool is_unknown(const struct group *group, int index)
{
    return index >= 0 && index < group->size && group->ranks[index] == GROUP_RANK_UNKNOWN;
}

static void search(struct group *group, MPI_Group everyone, int index)
{
    int rank = MPI_UNDEFINED;
    LIBRARY(Group_translate_ranks)(group->handle, 1, &index, everyone, &rank);

    group->ranks[index] = rank;
    count_known(group, 1);
}

#ifdef OPEN_MPI

enum {
    GUESSES_MAX = 16,

    /* A new group may have so many runs translated, or if that is more, as many as take so many
     * comparisons. That is a few milliseconds, and enough for any group of a job of 2,048 ranks. */
    RUNS_AT_ONCE = 16,
    COMPARISONS_AT_ONCE = 1 << 22
};

/* Guesses that the unknown members beyond `last` keep the stride of that one and the one before it.
 * `step` is the direction, 1 or -1. Checks the guesses, and gives how many were right. */
static int guess_members(struct group *group, MPI_Group everyone, int last, int step)
{
    if (group->ranks[last] < 0 || group->ranks[last - step] < 0)
        return 0;

    const int stride = group->ranks[last] - group->ranks[last - step];
    int indices[GUESSES_MAX], guesses[GUESSES_MAX];
    int count = 0;
    for (; count < GUESSES_MAX; count++) {
        indices[count] = last + (count + 1) * step;
        guesses[count] = group->ranks[last] + (count + 1) * stride;
        if (!is_unknown(group, indices[count]) || guesses[count] < 0 ||
            guesses[count] >= world.size)
            break;
    }
    if (!count)
        return 0;

    MPI_Group guessed;
    int places[GUESSES_MAX];
    LIBRARY(Group_incl)(everyone, count, guesses, &guessed);
    LIBRARY(Group_translate_ranks)(group->handle, count, indices, guessed, places);
    LIBRARY(Group_free)(&guessed);

    int right = 0;
    for (; right < count && places[right] == right; right++)
        group->ranks[indices[right]] = guesses[right];
    count_known(group, right);
    return right;
}

/* Most groups are made of a few runs with one stride each. So only a member and its neighbours are
 * searched for, and the rest of their run is guessed. */
static void translate_run(struct group *group, MPI_Group everyone, int index)
{
    search(group, everyone, index);

    for (int step = -1; step <= 1; step += 2) {
        int last = index + step;
        if (!is_unknown(group, last))
            continue;

        search(group, everyone, last);
        while (guess_members(group, everyone, last, step) == GUESSES_MAX)
            last += GUESSES_MAX * step;
    }
}

static int count_runs_at_once(void)
{
    return MAX(RUNS_AT_ONCE, COMPARISONS_AT_ONCE / world.size);
}

#else

/* Other libraries are quick to translate many members in one call. The run is the whole group. */
static void translate_run(struct group *group, MPI_Group everyone, int index)
{
    int *indices = calloc((size_t)group->size, sizeof *indices);
    if (!indices) {
        search(group, everyone, index);
        return;
    }

    for (int i = 0; i < group->size; i++)
        indices[i] = i;
    LIBRARY(Group_translate_ranks)(group->handle, group->size, indices, everyone, group->ranks);

    free(indices);
    count_known(group, group->unknown_count);
}

static int count_runs_at_once(void)
{
    return INT_MAX;
}

#endif

/* Translates so many runs, from the first unknown member at or after `first`. */
static void translate(struct group *group, int first, int runs)
{
    if (!group->unknown_count)
        return;

    MPI_Group everyone = world_group();
    for (int i = first; i < group->size && runs > 0; i++) {
        if (is_unknown(group, i)) {
            translate_run(group, everyone, i);
            runs--;
        }
    }
    LIBRARY(Group_free)(&everyone);
}

struct group *group_create(MPI_Group handle)
{
    int size = 0;
    LIBRARY(Group_size)(handle, &size);

    struct group *group = malloc(sizeof *group + (size_t)size * sizeof *group->ranks);
    if (!group) {
        LIBRARY(Group_free)(&handle);
        return NULL;
    }

    *group = (struct group){.holders = 1, .size = size, .unknown_count = size, .handle = handle};
    for (int i = 0; i < size; i++)
        group->ranks[i] = GROUP_RANK_UNKNOWN;

    translate(group, 0, count_runs_at_once());
    return group;
}

void group_complete(struct group *group)
{
    translate(group, 0, INT_MAX);
}

int group_find_member(struct group *group, int index)
{
    translate(group, index, 1);
    return group->ranks[index];
}

struct group *group_hold(struct group *group)
{
    if (group)
        group->holders++;
    return group;
}

void group_release(struct group *group)
{
    if (!group)
        return;

    group->holders--;
    if (group->holders)
        return;

    if (group->unknown_count)
        LIBRARY(Group_free)(&group->handle);
    free(group);
}
