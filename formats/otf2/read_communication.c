#include "formats/otf2/read_communication.h"

#include "formats/otf2/read_row.h"

static uint64_t call_begin(const struct row_reader *reader)
{
    return row_reader_is_in_call(reader) ? stack_call(reader->stack)->begin : reader->now;
}

/* Gives the communicator's identity, and tells the model its members. */
static uint64_t use_communicator(const struct row_reader *reader, uint32_t comm)
{
    const uint64_t identity =
        locations_communicator(reader->locations, comm, reader->location->task);
    const uint32_t group = locations_group(reader->locations, comm);

    if (group != NONE)
        index_put(&reader->model->communicator_groups, identity, group);
    if (comm == 0) /* as we and Score-P number them */
        reader->model->world_communicator = identity;
    return identity;
}

/* A send is the same, with its kind and its bytes. */
static struct endpoint make_receive(const struct row_reader *reader, uint32_t rank, uint32_t comm,
                                    uint32_t tag)
{
    const uint32_t task = reader->location->task;
    struct endpoint endpoint = {.time = call_begin(reader),
                                .end = reader->now,
                                .peer = locations_peer(reader->locations, comm, rank, task),
                                .tag = tag & INT32_MAX,
                                .kind = ENDPOINT_RECEIVE};
    endpoint.communicator = use_communicator(reader, comm);
    return endpoint;
}

/* Whether no member can leave the open call before all have entered it. Some tools end a
 * nonblocking collective inside the call that starts it, so the call must not be one of those. */
static bool holds_back_members(const struct row_reader *reader, OTF2_CollectiveOp operation,
                               uint64_t received_bytes)
{
    const bool needs_all = operation == OTF2_COLLECTIVE_OP_BARRIER ||
                           (operation == OTF2_COLLECTIVE_OP_ALLREDUCE && received_bytes);
    if (!needs_all)
        return false;

    const int32_t call = call_find(reader->model->regions[stack_call(reader->stack)->region].name);
    return call >= 0 && calls[call].mode == CALL_BLOCKING &&
           calls[call].type == CALL_TYPE_COLLECTIVE;
}

/* Remembers the row's first collective that holds back all ranks. */
static void find_barrier(struct row_reader *reader, OTF2_CollectiveOp operation, uint32_t group,
                         uint64_t received_bytes)
{
    if (reader->summary->barrier_end || group == NONE ||
        reader->model->groups[group].size != reader->definitions->rank_count)
        return;

    if (holds_back_members(reader, operation, received_bytes)) {
        reader->summary->barrier_begin = call_begin(reader);
        reader->summary->barrier_end = reader->now;
    }
}

/* The library's callbacks have many parameters that are of no use here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static OTF2_CallbackCode on_send(RECORD_PARAMETERS, uint32_t rank, OTF2_CommRef comm, uint32_t tag,
                                 uint64_t bytes)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    struct endpoint send = make_receive(reader, rank, comm, tag);
    send.kind = ENDPOINT_SEND;
    send.bytes = bytes & INT64_MAX;
    endpoints_add(reader->endpoints, &send, row_reader_is_in_call(reader));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_isend(RECORD_PARAMETERS, uint32_t rank, OTF2_CommRef comm, uint32_t tag,
                                  uint64_t bytes, uint64_t request)
{
    const struct row_reader *reader = context;
    const OTF2_CallbackCode code = on_send(RECORD_ARGUMENTS, rank, comm, tag, bytes);
    if (code == OTF2_CALLBACK_SUCCESS)
        endpoints_begin_send(reader->endpoints, request);
    return code;
}

static OTF2_CallbackCode on_isend_complete(RECORD_PARAMETERS, uint64_t request)
{
    const struct row_reader *reader = context;
    endpoints_end_send(reader->endpoints, request);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_receive(RECORD_PARAMETERS, uint32_t rank, OTF2_CommRef comm,
                                    uint32_t tag, uint64_t bytes)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    const struct endpoint receive = make_receive(reader, rank, comm, tag);
    endpoints_add(reader->endpoints, &receive, row_reader_is_in_call(reader));
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_post(RECORD_PARAMETERS, uint64_t request)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    endpoints_post(reader->endpoints, request, call_begin(reader));
    reader->summary->postings++;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_complete(RECORD_PARAMETERS, uint32_t rank, OTF2_CommRef comm,
                                     uint32_t tag, uint64_t bytes, uint64_t request)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    const struct endpoint receive = make_receive(reader, rank, comm, tag);
    endpoints_complete(reader->endpoints, request, receive, row_reader_is_in_call(reader));
    reader->summary->completions++;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_cancel(RECORD_PARAMETERS, uint64_t request)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    if (endpoints_cancel(reader->endpoints, request))
        reader->summary->completions++;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_collective(RECORD_PARAMETERS, OTF2_CollectiveOp operation,
                                       OTF2_CommRef comm, uint32_t root, uint64_t sent,
                                       uint64_t received)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;
    if (!row_reader_is_in_call(reader) || operation >= OTF2_COLLECTIVE_OP_CREATE_HANDLE)
        return OTF2_CALLBACK_SUCCESS;

    const uint32_t task = reader->location->task;
    uint32_t root_task = task;
    if (root != OTF2_COLLECTIVE_ROOT_SELF)
        root_task = locations_peer(reader->locations, comm, root, task);

    /* OTF2 describes a collective at its end, and a timeline straight after its entry. */
    struct event event = {.time = reader->last_event_time, .kind = EVENT_COLLECTIVE};
    event.collective.sent_bytes = sent & INT64_MAX;
    event.collective.received_bytes = received & INT64_MAX;
    event.collective.communicator = use_communicator(reader, comm);
    event.collective.group = locations_group(reader->locations, comm);
    event.collective.root = root_task ? root_task : NONE;
    row_reader_put(reader, &event);

    find_barrier(reader, operation, event.collective.group, received);
    return OTF2_CALLBACK_SUCCESS;
}

/* Our archives describe a nonblocking collective at its start too. */
static OTF2_CallbackCode on_collective_request(RECORD_PARAMETERS, uint64_t request)
{
    const struct row_reader *reader = context;
    if (!reader->definitions->from_uncover)
        return OTF2_CALLBACK_SUCCESS;

    return on_collective(RECORD_ARGUMENTS, OTF2_COLLECTIVE_OP_BARRIER,
                         (uint32_t)otf2_attribute(attributes, ATTRIBUTE_COMMUNICATOR),
                         (uint32_t)otf2_attribute(attributes, ATTRIBUTE_ROOT),
                         otf2_attribute(attributes, ATTRIBUTE_SENT_BYTES),
                         otf2_attribute(attributes, ATTRIBUTE_RECEIVED_BYTES));
}

/* Only ours are read: other tools also record the transfers by which a call is carried out. */
static OTF2_CallbackCode take_transfer(struct row_reader *reader, uint64_t ticks, uint32_t type,
                                       uint64_t bytes)
{
    if (!reader->definitions->from_uncover)
        return OTF2_CALLBACK_SUCCESS;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    struct event event = {.time = reader->now, .kind = EVENT_VALUE};
    event.value.type = type;
    event.value.value = (int64_t)(bytes & INT64_MAX);
    row_reader_put(reader, &event);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_one_sided(RECORD_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                      uint64_t bytes, uint64_t id)
{
    return take_transfer(context, ticks, TYPE_RMA_BYTES, bytes);
}

static OTF2_CallbackCode on_atomic(RECORD_PARAMETERS, OTF2_RmaWinRef window, uint32_t target,
                                   OTF2_RmaAtomicType type, uint64_t sent, uint64_t received,
                                   uint64_t id)
{
    return take_transfer(context, ticks, TYPE_RMA_BYTES, sent);
}

static OTF2_CallbackCode on_io(RECORD_PARAMETERS, OTF2_IoHandleRef handle,
                               OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
                               uint64_t bytes, uint64_t id)
{
    return take_transfer(context, ticks, TYPE_IO_BYTES, bytes);
}

// NOLINTEND(misc-unused-parameters)

void otf2_set_communication_callbacks(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks, on_send);
    OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks, on_isend);
    OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks, on_isend_complete);
    OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks, on_receive);
    OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks, on_post);
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks, on_complete);
    OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(callbacks, on_cancel);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks, on_collective);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(callbacks,
                                                                    on_collective_request);
    OTF2_EvtReaderCallbacks_SetRmaPutCallback(callbacks, on_one_sided);
    OTF2_EvtReaderCallbacks_SetRmaGetCallback(callbacks, on_one_sided);
    OTF2_EvtReaderCallbacks_SetRmaAtomicCallback(callbacks, on_atomic);
    OTF2_EvtReaderCallbacks_SetIoOperationBeginCallback(callbacks, on_io);
}
