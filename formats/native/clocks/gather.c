#include "formats/native/clocks/gather.h"

#include <stdlib.h>
#include <sys/param.h>

#include "formats/native/clocks/collective_order.h"
#include "formats/native/node_mail.h"

/* A thread's last receive, and the end of the call that posted it. */
struct posting {
    struct envelope envelope;
    uint64_t until;
};

struct process {
    uint32_t first_thread, thread_count;
    uint64_t posted_until;

    /* By a communicator's number. It counts from 1, alike on all members, and lacks those that may
     * be intercommunicators. */
    struct map next_collective;

    bool may_have_inter;    /* communicators made from now on may be intercommunicators */
    bool lacks_collectives; /* some were not recorded, so counting no longer numbers them */
    bool receives_race;     /* the order of its receives is in doubt */
};

struct gatherer {
    const struct run_layout *layout;
    const struct node_clock *clocks;
    struct precedence *precedence;
    bool is_filtered;

    struct posting *postings; /* by thread */
    struct process *processes;
    struct node_mail *orderings; /* to the nodes that are to keep them */
    struct collective_order *collectives;
};

struct gatherer *gatherer_create(const struct run_layout *layout, const struct node_clock *clocks,
                                 const struct model *model, struct precedence *precedence)
{
    const struct scan *scan = layout->scan;
    struct gatherer *gatherer = xcalloc(1, sizeof *gatherer);
    gatherer->layout = layout;
    gatherer->clocks = clocks;
    gatherer->precedence = precedence;
    gatherer->is_filtered =
        model->reduction.least_ns || model->reduction.excluded || model->reduction.messages;

    gatherer->postings = xcalloc(layout->thread_count, sizeof *gatherer->postings);
    gatherer->processes = xcalloc(scan->process_count, sizeof *gatherer->processes);
    gatherer->orderings = node_mail_create(scan, sizeof(struct ordering));
    gatherer->collectives = collective_order_create(scan, gatherer->orderings);

    for (uint32_t i = 0; i < layout->thread_count; i++) {
        if (!scan_is_own(scan, layout->threads[i].node))
            continue;

        struct process *process = &gatherer->processes[layout->threads[i].process];
        if (!process->thread_count)
            process->first_thread = i;
        process->thread_count++;
    }
    return gatherer;
}

static struct node_time time_of(const struct gatherer *gatherer, uint32_t thread, uint64_t count)
{
    const uint32_t node = gatherer->layout->threads[thread].node;
    return (struct node_time){node, node_clock_ns_of_count(&gatherer->clocks[node], count)};
}

void gatherer_take_message(struct gatherer *gatherer, uint32_t sender, uint64_t sent,
                           uint32_t receiver, uint64_t received)
{
    if (gatherer->layout->threads[sender].node == gatherer->layout->threads[receiver].node)
        return;

    const struct ordering ordering = {time_of(gatherer, sender, sent),
                                      time_of(gatherer, receiver, received), LINK_MESSAGE};
    if (!precedence_add(gatherer->precedence, ordering.earlier.node, &ordering))
        node_mail_send(gatherer->orderings, ordering.earlier.node, ordering.later.node, &ordering);
}

/* Records do not say which communicators are intercommunicators, but these calls make one only from
 * another. */
static bool keeps_intra(uint64_t call)
{
    if (call >= CALL_COUNT)
        return false;

    return calls[call].operation == OPERATION_INIT || calls[call].operation == OPERATION_NEW_COMM ||
           calls[call].mode == CALL_PERSISTENT;
}

static void take_communicator(struct process *process, const struct record *record, uint64_t call)
{
    if (!keeps_intra(call))
        process->may_have_inter = true;

    if (process->may_have_inter)
        map_take(&process->next_collective, record->comm.number);
    else
        xmap_put(&process->next_collective, record->comm.number, 1);
}

/* Whether each rank that receives data in this call gets some from each that sends any, before the
 * call returns. Scans, MPI_Alltoallv and the neighbourhood and non-blocking calls promise less. */
static bool joins_all_senders(uint64_t call)
{
    if (call >= CALL_COUNT || calls[call].mode != CALL_BLOCKING)
        return false;

    switch (calls[call].operation) {
    case OPERATION_ALLREDUCE:
    case OPERATION_ALLGATHER:
    case OPERATION_ALLGATHERV:
    case OPERATION_ALLTOALL:
    case OPERATION_REDUCE_SCATTER:
    case OPERATION_REDUCE_SCATTER_BLOCK:
    case OPERATION_BCAST:
    case OPERATION_SCATTER:
    case OPERATION_SCATTERV:
    case OPERATION_REDUCE:
    case OPERATION_GATHER:
    case OPERATION_GATHERV:
        return true;
    default:
        return false;
    }
}

static struct collective_part part_of(const struct gatherer *gatherer, uint32_t thread,
                                      const struct cursor *cursor)
{
    const struct run_layout *layout = gatherer->layout;
    const struct scan_process *owner = &layout->scan->processes[layout->threads[thread].process];
    return (struct collective_part){.entry_ns = time_of(gatherer, thread, cursor->begin).ns,
                                    .exit_ns = time_of(gatherer, thread, cursor->finish).ns,
                                    .rank = (uint32_t)owner->rank,
                                    .gives = true,
                                    .takes = true};
}

static void take_collective(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor,
                            const struct communicators *communicators, uint64_t call)
{
    struct process *process = &gatherer->processes[gatherer->layout->threads[thread].process];
    const struct record *record = &cursor->record;

    const uint64_t serial = map_get(&process->next_collective, record->collective.comm);
    if (!serial || process->lacks_collectives || gatherer->is_filtered)
        return;
    xmap_put(&process->next_collective, record->collective.comm, serial + 1);

    struct collective_part part = part_of(gatherer, thread, cursor);
    if (joins_all_senders(call)) {
        part.gives = record->collective.sent_bytes > 0;
        part.takes = record->collective.received_bytes > 0;
    } else if (call != CALL_Barrier) {
        return;
    }

    const struct communicator communicator =
        communicators_find(communicators, record->collective.comm);
    collective_order_add(gatherer->collectives, hash_mix(communicator.identity, serial),
                         communicator.size, &part);
}

static void take_sync_point(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor)
{
    const struct tasks *tasks = gatherer->layout->tasks;
    const uint32_t job = tasks->job_of[gatherer->layout->threads[thread].process];
    const uint64_t key = hash_mix(cursor->record.sync_point.name, ~(uint64_t)job);
    const struct collective_part part = part_of(gatherer, thread, cursor);

    collective_order_add(gatherer->collectives, key, tasks->jobs[job].size, &part);
}

void gatherer_take_record(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor,
                          const struct communicators *communicators, uint64_t call)
{
    const uint32_t process = gatherer->layout->threads[thread].process;
    if (!tasks_job(gatherer->layout->tasks, process))
        return;

    if (cursor->record.kind == RECORD_COMM)
        take_communicator(&gatherer->processes[process], &cursor->record, call);
    else if (cursor->record.kind == RECORD_COLLECTIVE)
        take_collective(gatherer, thread, cursor, communicators, call);
    else
        take_sync_point(gatherer, thread, cursor);
}

void gatherer_count_collectives(struct gatherer *gatherer, uint32_t thread,
                                const struct record *record, uint32_t count)
{
    struct process *process = &gatherer->processes[gatherer->layout->threads[thread].process];
    const uint64_t serial = map_get(&process->next_collective, record->collective.comm);
    if (serial)
        xmap_put(&process->next_collective, record->collective.comm, serial + count);
}

void gatherer_miss_collectives(struct gatherer *gatherer, uint32_t process)
{
    gatherer->processes[process].lacks_collectives = true;
}

static bool may_be_equal(uint32_t a, uint32_t b)
{
    return a == b || a == MATCH_ANY || b == MATCH_ANY;
}

void gatherer_watch_posting(struct gatherer *gatherer, uint32_t thread, const struct cursor *cursor,
                            struct envelope envelope)
{
    struct process *process = &gatherer->processes[gatherer->layout->threads[thread].process];
    const uint64_t begin = cursor->begin;

    for (uint32_t i = 0; begin < process->posted_until && i < process->thread_count; i++) {
        const struct posting *other = &gatherer->postings[process->first_thread + i];
        if (process->first_thread + i != thread && begin < other->until &&
            other->envelope.comm == envelope.comm &&
            may_be_equal(other->envelope.from, envelope.from) &&
            may_be_equal(other->envelope.tag, envelope.tag))
            process->receives_race = true;
    }

    gatherer->postings[thread] = (struct posting){envelope, cursor->finish};
    process->posted_until = MAX(process->posted_until, cursor->finish);
}

bool gatherer_saw_race(const struct gatherer *gatherer, uint32_t process)
{
    return gatherer->processes[process].receives_race;
}

void gatherer_end_turn(struct gatherer *gatherer, uint32_t node)
{
    collective_order_end_turn(gatherer->collectives, node);
}

static void keep_ordering(void *precedence, uint32_t node, const void *ordering)
{
    precedence_add(precedence, node, ordering);
}

void gatherer_end_round(struct gatherer *gatherer)
{
    collective_order_end_round(gatherer->collectives);
    node_mail_deliver(gatherer->orderings, keep_ordering, gatherer->precedence);
}

void gatherer_finish(struct gatherer *gatherer)
{
    collective_order_finish(gatherer->collectives);
    node_mail_deliver(gatherer->orderings, keep_ordering, gatherer->precedence);

    for (size_t i = 0; i < gatherer->layout->scan->process_count; i++)
        map_clear(&gatherer->processes[i].next_collective);
    node_mail_destroy(gatherer->orderings);
    free(gatherer->postings);
    free(gatherer->processes);
    free(gatherer);
}
