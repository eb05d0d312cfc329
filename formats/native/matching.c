#include "formats/native/matching.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/quantity.h"

/* Messages that arrive too early, and the worst by how much. */
struct backward {
    uint64_t count, ns;
};

/* Each pair of nodes with a message from one of this worker's to the other. */
struct flight_list {
    struct flight *at;
    size_t count;
};

/* On one node only threads that race on one tag can be paired backward, which is no clock error. */
static void time_flights_from(struct flight_list *flights, const struct run_layout *layout,
                              struct match_reader *reader, const struct node_clock *clocks,
                              struct backward *backward)
{
    struct map indexes = {0};

    for (const struct match *match; (match = match_reader_next(reader));) {
        const uint32_t from = layout->threads[match->sender].node;
        const uint32_t to = match->receiver == NONE ? from : layout->threads[match->receiver].node;
        if (to == from)
            continue;

        const int64_t ns = (int64_t)node_clock_ns_of_count(&clocks[to], match->received) -
                           (int64_t)node_clock_ns_of_count(&clocks[from], match->sent);
        if (ns < 0) {
            backward->count++;
            backward->ns = MAX(backward->ns, (uint64_t)-ns);
        }

        const uint32_t known = index_find(&indexes, to);
        if (known == NONE) {
            index_put(&indexes, to, flights->count);
            *APPEND(flights->at, flights->count) = (struct flight){from, to, ns};
        } else if (ns < flights->at[known].shortest_ns) {
            flights->at[known].shortest_ns = ns;
        }
    }
    map_clear(&indexes);
}

/* Collective. */
static struct backward time_flights(struct flight_list *flights, const struct run_layout *layout,
                                    struct matches *matches, const struct node_clock *clocks)
{
    const struct scan *scan = layout->scan;
    struct backward backward = {0};
    flights->count = 0;

    for (uint32_t node = 0; scan->node_count > 1 && node < scan->node_count; node++) {
        struct match_reader reader = match_reader_open(matches, node);
        time_flights_from(flights, layout, &reader, clocks, &backward);
        match_reader_close(&reader);
    }

    backward.count = workers_sum(scan->workers, backward.count);
    backward.ns = workers_most(scan->workers, backward.ns);
    return backward;
}

/* Collective. */
static bool delay_nodes(const struct flight_list *flights, const struct workers *workers,
                        struct run_clocks *clocks, struct model *model)
{
    struct parcel mine = {0}, joined = {0};
    parcel_put(&mine, flights->at, flights->count * sizeof *flights->at);

    struct parcel *all = workers_share(workers, &mine);
    for (uint32_t worker = 0; worker < workers->size; worker++)
        parcel_put(&joined, all[worker].bytes, all[worker].length);
    const bool delayed = align_delay_nodes(clocks, (const void *)joined.bytes,
                                           joined.length / sizeof(struct flight), model);

    parcels_destroy(all, workers->size);
    parcel_clear(&mine);
    parcel_clear(&joined);
    return delayed;
}

struct thread_end matching_find_end(const struct scan *scan, const struct run_thread *thread,
                                    const struct node_clock *clock, uint64_t last_ns, bool has_end)
{
    const struct scan_process *process = &scan->processes[thread->process];
    struct thread_end end = {.ns = last_ns};
    if (thread->row == NONE)
        return end;

    uint64_t process_end = scan->nodes[thread->node].last.ticks;
    if (process->ended)
        process_end = process->ended;
    else if (process->gone)
        process_end = process->gone;
    if (!has_end)
        end.ns = MAX(end.ns, node_clock_ns(clock, process_end));

    end.open_call_ns = node_clock_ns(clock, thread->stream->open_since);
    end.in_call =
        thread->stream->open_since && end.open_call_ns >= last_ns && end.open_call_ns <= end.ns;
    return end;
}

static bool ended_in_order(const struct run_layout *layout, const struct run_thread *thread,
                           const struct thread_end *end)
{
    const struct scan_process *process = &layout->scan->processes[thread->process];
    if (process->finalized)
        return true;
    if (tasks_job(layout->tasks, thread->process))
        return false;

    /* To exec or _exit is no fault, unless a command then failed. */
    const bool node_failed = layout->scan->nodes[thread->node].has_failure;
    return process->ended || (process->gone && !node_failed && !end->in_call);
}

static struct thread_end describe_end(const struct run_layout *layout,
                                      const struct run_thread *thread, struct last_record last,
                                      const struct node_clock *clock, struct run_names *names)
{
    const uint64_t last_ns = node_clock_ns_of_count(clock, last.count);
    const struct thread_end end =
        matching_find_end(layout->scan, thread, clock, last_ns, last.is_end);
    struct model *model = names->model;
    model->duration_ns = MAX(model->duration_ns, end.ns);

    const struct sampled_counters *sampled = &layout->helper_counters[thread->process];
    for (size_t i = 0; i < sampled->count; i++) {
        struct row *row = &model->rows[model->counters[sampled->counters[i]].row];
        row->last_ns = MAX(row->last_ns, end.ns);
    }
    if (thread->row == NONE)
        return end;

    struct row *row = &model->rows[thread->row];
    row->cut_short = !last.is_end && !ended_in_order(layout, thread, &end);
    row->last_ns = last_ns;
    if (end.in_call) {
        run_names_add_call(names, thread->stream->open_call);
        row->open_region = run_names_call(names, thread->stream->open_call);
        row->last_ns = end.open_call_ns;
    }
    return end;
}

static void describe_messages(const struct survey_counts *counts, struct backward backward,
                              struct model *model)
{
    const uint64_t unmatched_sends = counts->sends - counts->messages;
    const uint64_t unmatched_receives = counts->receives - counts->messages;

    model->messages += counts->messages;
    model->unmatched_sends += unmatched_sends;
    model->unmatched_receives += unmatched_receives;
    const bool expects_all = !model->reduction.messages && !model->running && !model->is_one_node;
    if ((unmatched_sends || unmatched_receives) && expects_all)
        model_warn(model,
                   "%" PRIu64 " sends and %" PRIu64 " receives are unmatched, and are not drawn",
                   unmatched_sends, unmatched_receives);

    model->clock_error_ns = MAX(model->clock_error_ns, backward.ns);
    if (backward.count)
        model_warn(model,
                   "%" PRIu64 " messages seem to arrive up to %s before they are sent, which is "
                   "clock error; they are drawn as arriving at once",
                   backward.count, duration_text(backward.ns).text);
}

struct matching *matching_create(const struct run_layout *layout, const struct survey *survey,
                                 struct run_clocks *clocks, struct model *model, bool with_messages)
{
    const struct scan *scan = layout->scan;
    struct matching *matching = xcalloc(1, sizeof *matching);
    matching->names = survey->names;
    matching->matches = with_messages ? survey->matches : NULL;
    matching->ends = xcalloc(layout->thread_count, sizeof *matching->ends);

    struct flight_list flights = {0};
    struct backward backward = time_flights(&flights, layout, survey->matches, clocks->nodes);
    if (backward.count && clocks->may_delay && delay_nodes(&flights, scan->workers, clocks, model))
        backward = time_flights(&flights, layout, survey->matches, clocks->nodes);
    free(flights.at);

    for (size_t i = 0; i < layout->thread_count; i++) {
        const struct run_thread *thread = &layout->threads[i];
        matching->ends[i] = describe_end(layout, thread, survey->last_records[i],
                                         &clocks->nodes[thread->node], survey->names);
    }
    for (size_t i = 0; i < scan->node_count; i++) {
        const uint64_t last_ns = node_clock_ns(&clocks->nodes[i], scan->nodes[i].last.ticks);
        model->duration_ns = MAX(model->duration_ns, last_ns);
    }

    model->missed_deadlines += survey->counts.missed_deadlines;
    describe_messages(&survey->counts, backward, model);
    run_names_finish(survey->names);
    return matching;
}

void matching_destroy(struct matching *matching)
{
    if (!matching)
        return;

    free(matching->ends);
    free(matching);
}
