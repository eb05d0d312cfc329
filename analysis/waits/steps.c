#include "analysis/waits/steps.h"

#include <stdlib.h>

/* Calls whose dependencies are not known count as transfer, up to this share of the time. */
#define OPAQUE_PERCENT_MAX 5

struct doubts {
    bool has_hidden_time, has_several_callers;
    double opaque_ns, partnerless_ns;
};

/* Of the threads that begin together, those of the lower rows come first. */
static int compare_begins(const void *left, const void *right)
{
    const struct replayed_thread *const a = *(const struct replayed_thread *const *)left;
    const struct replayed_thread *const b = *(const struct replayed_thread *const *)right;
    if (a->window.begin != b->window.begin)
        return a->window.begin < b->window.begin ? -1 : 1;
    return (a > b) - (a < b);
}

/* Adds the step that begins with the first of these threads, and gives how many it has. */
static size_t add_step(struct step_sums *sums, const struct replayed_thread *const *threads,
                       size_t count)
{
    const struct replayed_thread *last = threads[0];
    const uint64_t begin = last->window.begin;
    uint64_t ideal_end = begin;
    double most_outside_ns = 0;
    size_t size = 0;
    for (; size < count && threads[size]->window.begin <= last->window.end; size++) {
        const struct replayed_thread *const thread = threads[size];
        const uint64_t end = thread->window.end;
        const double ns = (double)(end - thread->window.begin);
        sums->thread_ns += ns;
        most_outside_ns = MAX(most_outside_ns, ns - (double)thread->sums.communication_ns);
        ideal_end = MAX(ideal_end, end - MIN(end, thread->sums.saved_ns));
        if (end > last->window.end)
            last = thread;
    }

    sums->step_count++;
    sums->elapsed_ns += (double)(last->window.end - begin);
    sums->ideal_ns += (double)(ideal_end - begin);
    sums->most_outside_ns += most_outside_ns;
    for (uint32_t i = 0; last->path && i < last->path->count; i++)
        sums->critical_path = path_extend(sums->critical_path, last->path->parts[i], UINT32_MAX);
    return MAX(size, 1);
}

/* A filter on a trace can take out its messages and leave its calls. */
static bool has_sends_without_messages(const struct replay *replay, const struct model *model,
                                       size_t thread_count)
{
    return !model->messages && thread_count > 1 && replay_facts(replay).saw_point_to_point;
}

/* Why events may be missing, or NULL. */
static const char *find_loss(const struct replay *replay, const struct model *model,
                             const struct doubts *doubts, const struct step_sums *sums)
{
    if (model->reduction.messages)
        return "messages were left out to fit the buffer";
    if (model_hides_calls(model))
        return "calls were filtered out, and their messages with them";
    if (model->partial)
        return "the run did not end in order, or data is missing";
    if (model->cut_out)
        return "the trace was cut from a longer one, and lacks the messages that cross the cut";
    if (model->is_part && 100 * doubts->partnerless_ns > OPAQUE_PERCENT_MAX * sums->thread_ns)
        return "over 5 % of the time is in calls whose partners may lie outside the chosen part";
    if (doubts->has_hidden_time)
        return "some ranks' calls and messages were not traced for a time";
    if (model->unmatched_sends || model->unmatched_receives)
        return "some messages are unmatched";
    if (has_sends_without_messages(replay, model, sums->thread_count))
        return "there are point-to-point calls and no messages";
    if (replay_facts(replay).lacks_collectives)
        return "some collectives could not be matched on all their ranks";
    return NULL;
}

static const char *find_limit(const struct doubts *doubts, double thread_ns)
{
    if (doubts->has_several_callers)
        return "several threads of a rank call MPI, and the trace does not say how they depend on "
               "each other";
    if (100 * doubts->opaque_ns > OPAQUE_PERCENT_MAX * thread_ns)
        return "over 5 % of the time is in MPI calls whose partners the trace does not name, such "
               "as one-sided ones or those that make communicators";
    return NULL;
}

struct step_sums steps_sum(const struct replay *replay, const struct model *model)
{
    const struct replayed_thread **const threads = xcalloc(model->row_count, sizeof(void *));
    struct step_sums sums = {0};
    struct doubts doubts = {0};
    const struct row *previous = NULL;

    for (uint32_t i = 0; i < model->row_count; i++) {
        const struct replayed_thread *const thread = &replay_threads(replay)[i];
        const struct row *const row = &model->rows[i];
        if (!thread->window.calls_mpi)
            continue;

        if (previous && previous->application == row->application && previous->task == row->task)
            doubts.has_several_callers = true;
        doubts.has_hidden_time |= thread->window.has_hidden_time;
        doubts.opaque_ns += (double)thread->sums.opaque_ns;
        doubts.partnerless_ns += (double)thread->sums.partnerless_ns;
        threads[sums.thread_count++] = thread;
        previous = row;
    }

    qsort(threads, sums.thread_count, sizeof(void *), compare_begins);
    for (size_t i = 0; i < sums.thread_count;)
        i += add_step(&sums, threads + i, sums.thread_count - i);
    free(threads);

    sums.obstacle = find_loss(replay, model, &doubts, &sums);
    sums.lacks_events = sums.obstacle != NULL;
    if (!sums.obstacle)
        sums.obstacle = find_limit(&doubts, sums.thread_ns);
    return sums;
}
