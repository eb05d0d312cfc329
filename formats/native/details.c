#include "formats/native/details.h"

#include <stdlib.h>
#include <sys/param.h>

struct details {
    const struct run_layout *layout;
    const struct node_clock *clocks;
    const struct run_names *names;
    const struct model *model;

    struct communicators *communicators; /* by process */
    struct match_reader *matches;        /* by node */
};

struct details *details_create(const struct run_layout *layout, const struct node_clock *clocks,
                               const struct matching *matching, const struct model *model)
{
    const struct scan *scan = layout->scan;
    struct details *details = xcalloc(1, sizeof *details);
    *details = (struct details){layout,
                                clocks,
                                matching->names,
                                model,
                                .communicators =
                                    xcalloc(scan->process_count, sizeof *details->communicators),
                                .matches = xcalloc(scan->node_count, sizeof *details->matches)};

    for (uint32_t node = 0; matching->matches && node < scan->node_count; node++)
        details->matches[node] = match_reader_open(matching->matches, node);
    return details;
}

void details_destroy(struct details *details)
{
    const struct scan *scan = details->layout->scan;
    for (size_t i = 0; i < scan->process_count; i++)
        communicators_clear(&details->communicators[i]);
    for (size_t i = 0; i < scan->node_count; i++)
        match_reader_close(&details->matches[i]);

    free(details->communicators);
    free(details->matches);
    free(details);
}

void details_add_communicator(struct details *details, uint32_t process,
                              const struct record *record)
{
    communicators_add(&details->communicators[process], details->layout->tasks->job_of[process],
                      record);
}

static void begin_event(const struct details *details, struct described_call call,
                        enum event_kind kind, struct event *event)
{
    event->time = call.begin;
    event->row = details->layout->threads[call.thread].row;
    event->kind = kind;
}

static struct communicator communicator_of(const struct details *details,
                                           struct described_call call, uint64_t number)
{
    const uint32_t process = details->layout->threads[call.thread].process;
    return communicators_find(&details->communicators[process], number);
}

/* NONE for 0, or a rank that the job lacks. */
static uint32_t task_of(const struct details *details, struct described_call call,
                        uint64_t rank_plus_1)
{
    const uint32_t process = details->layout->threads[call.thread].process;
    const struct mpi_job *job = tasks_job(details->layout->tasks, process);
    const uint64_t rank = rank_plus_1 - 1;
    return job && rank < job->size ? job->first_task + (uint32_t)rank : NONE;
}

static bool works_on_file(const struct details *details, struct described_call call)
{
    return details->model->regions[call.region].type == CALL_TYPE_IO;
}

bool details_decode_send(struct details *details, struct described_call call,
                         const struct record *record, struct event *event)
{
    const struct run_thread *threads = details->layout->threads;
    const struct match *match =
        match_reader_next_of(&details->matches[threads[call.thread].node], call.thread);
    if (!match || !match->is_shown)
        return false;

    const struct run_thread *receiver = &threads[match->receiver];
    const struct node_clock *clock = &details->clocks[receiver->node];
    const uint64_t received = node_clock_ns_of_count(clock, match->received);

    begin_event(details, call, EVENT_MESSAGE, event);
    event->message.sent = call.end;
    event->message.posted = node_clock_ns_of_count(clock, match->posted);
    event->message.received = MAX(received, call.begin);
    event->message.bytes = record->send.bytes & INT64_MAX;
    event->message.communicator = communicator_of(details, call, record->send.comm).identity;
    event->message.to = receiver->row;
    event->message.tag = (int32_t)(record->send.tag & INT32_MAX);
    return true;
}

bool details_decode_operation(const struct details *details, struct described_call call,
                              const struct record *record, struct event *event)
{
    if (record->kind == RECORD_TRANSFER) {
        begin_event(details, call, EVENT_VALUE, event);
        event->value.type = works_on_file(details, call) ? TYPE_IO_BYTES : TYPE_RMA_BYTES;
        event->value.value = (int64_t)(record->transfer.bytes & INT64_MAX);
        return true;
    }

    const struct communicator communicator =
        communicator_of(details, call, record->collective.comm);
    begin_event(details, call, EVENT_COLLECTIVE, event);
    event->collective.sent_bytes = record->collective.sent_bytes & INT64_MAX;
    event->collective.received_bytes = record->collective.received_bytes & INT64_MAX;
    event->collective.communicator = communicator.identity;
    event->collective.group = run_names_group(details->names, communicator);
    event->collective.root = task_of(details, call, record->collective.root_plus_1);
    return true;
}

bool details_decode_request(const struct details *details, struct described_call call,
                            const struct record *record, struct event *event)
{
    if (record->kind == RECORD_STARTED) {
        const uint64_t prepared = record->started.call_plus_1 - 1;
        begin_event(details, call, EVENT_STARTED, event);
        event->request.number = record->started.serial;
        event->request.prepared =
            prepared < CALL_COUNT ? calls[prepared].operation : OPERATION_OTHER;
        return true;
    }
    if (record->kind == RECORD_FINISHED) {
        begin_event(details, call, EVENT_FINISHED, event);
        event->request.number = record->finished.serial;
        return true;
    }
    if (record->kind != RECORD_ACCESS)
        return false;

    begin_event(details, call, EVENT_ACCESS, event);
    event->access.communicator = communicator_of(details, call, record->access.comm).identity;
    event->access.target = task_of(details, call, record->access.peer_plus_1);
    event->access.of_file = works_on_file(details, call);
    return event->access.communicator != 0;
}
