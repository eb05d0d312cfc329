#include "tracer/mpi/completions.h"

#include <string.h>

#include "tracer/mpi/requests.h"
#include "tracer/mpi/workspace.h"

static __attribute__((noinline)) MPI_Status *copy_many_handles(struct call_frame *frame, int count)
{
    struct workspace *workspace = workspace_get();
    if (!workspace || !workspace_reserve(workspace, (size_t)count))
        return NULL;

    frame->saved = memcpy(workspace->handles, frame->handles, (size_t)count * sizeof(MPI_Request));
    frame->count = count;
    return workspace->statuses;
}

/* Gives space for as many statuses, or NULL if there is nothing to follow. */
static ALWAYS_INLINE MPI_Status *copy_handles(struct call_frame *frame, int count,
                                              const MPI_Request *handles)
{
    frame->count = 0;
    frame->serial = known_requests.serial;
    frame->handles = handles;
    frame->saved = frame->few_handles;
    if (UNLIKELY(!handles || count <= 0))
        return NULL;

    if (UNLIKELY(count > FRAME_HANDLES))
        return copy_many_handles(frame, count);

    for (int i = 0; i < count; i++)
        frame->few_handles[i] = handles[i];
    frame->count = count;
    return frame->few_statuses;
}

void completion_before_one(struct call_frame *frame, int count, const MPI_Request *handles,
                           MPI_Status **status)
{
    const MPI_Status *spare = copy_handles(frame, count, handles);
    if (spare && status)
        call_frame_need_status(frame, status);
}

void completion_before_many(struct call_frame *frame, int count, const MPI_Request *handles,
                            MPI_Status **statuses)
{
    MPI_Status *spare = copy_handles(frame, count, handles);
    if (spare && *statuses == MPI_STATUSES_IGNORE)
        *statuses = spare;
}

static inline struct request *saved_request(const struct call_frame *frame, int index)
{
    if (index < 0 || index >= frame->count || frame->saved[index] == MPI_REQUEST_NULL)
        return NULL;

    return request_find(&known_requests, KEY(frame->saved[index]), frame->serial);
}

static inline bool was_cancelled(const MPI_Status *status)
{
#ifdef OPEN_MPI
    return status->_cancelled; /* part of its binary interface, and quicker than a call */
#else
    int cancelled = 0;
    LIBRARY(Test_cancelled)(status, &cancelled);
    return cancelled;
#endif
}

/* A status that does not fit is not this receive's, which then completed earlier, unseen. `from` is
 * the status's source as a world rank. */
static inline bool status_fits(const struct request *request, const MPI_Status *status, int from)
{
    if (status->MPI_SOURCE < 0 || (request->peer != ANY && request->peer != from))
        return false;
    return request->tag == ANY || request->tag == status->MPI_TAG;
}

static ALWAYS_INLINE void complete_receive(struct call_frame *frame, struct request *request,
                                           const MPI_Status *status, int code)
{
    if (UNLIKELY(was_cancelled(status))) {
        const bool is_certain = request->style != RECEIVE_NO_STATUS;
        request_abandon(frame, request, is_certain ? CANCEL_YES : CANCEL_UNKNOWN);
        return;
    }

    const int from = comm_peer(request->comm, status->MPI_SOURCE);
    const bool fits = status_fits(request, status, from);

    /* The status of a truncated receive may be incomplete, so only one with a wildcard needs it. */
    const bool is_as_posted =
        !request_has_wildcard(request) && (code == MPI_SUCCESS ? fits : library_took_message(code));
    const bool has_no_status =
        UNLIKELY(!fits) && code == MPI_SUCCESS && request->style == RECEIVE_NO_STATUS;

    if (is_as_posted || has_no_status)
        FRAME_ATTACH(frame, RECORD_DONE, request->id.number);
    else if (!fits || !library_took_message(code))
        request_abandon(frame, request, CANCEL_UNKNOWN);
    else if (from < 0) /* from outside MPI_COMM_WORLD, so none of the messages that we record */
        request_abandon(frame, request, CANCEL_YES);
    else
        FRAME_ATTACH(frame, RECORD_DONE_FROM, request->id.number, (uint32_t)from,
                     (uint32_t)status->MPI_TAG);
}

static ALWAYS_INLINE void complete(struct call_frame *frame, struct request *request,
                                   const MPI_Status *status, int code)
{
    request_record_finish(frame, request);
    if (!request->active)
        return;

    if (request->kind == REQUEST_RECEIVE)
        complete_receive(frame, request, status, code);
    else if (UNLIKELY(request->cancelling) && was_cancelled(status))
        request_abandon(frame, request, CANCEL_YES);

    request->active = false;
}

/* The call says that the request at this index has completed. */
static ALWAYS_INLINE void complete_index(struct call_frame *frame, int index,
                                         const MPI_Status *status)
{
    struct request *request = saved_request(frame, index);
    if (!request)
        return;

    int code = frame->result;
    if (UNLIKELY(code != MPI_SUCCESS)) {
        if (library_error_class(code) == MPI_ERR_IN_STATUS)
            code = status->MPI_ERROR;
        if (library_error_class(code) == MPI_ERR_PENDING)
            return;
    }

    complete(frame, request, status, code);
    if (frame->handles[index] == MPI_REQUEST_NULL)
        request_forget(frame, request);
}

/* A call that fails may free requests that it does not name. */
static void forget_freed(struct call_frame *frame)
{
    for (int i = 0; i < frame->count; i++) {
        struct request *request =
            frame->handles[i] == MPI_REQUEST_NULL ? saved_request(frame, i) : NULL;
        if (request)
            request_forget(frame, request);
    }
}

/* Whether the call got as far as to set its flag, indices and statuses. */
static inline bool has_results(const struct call_frame *frame)
{
    return library_took_message(frame->result) ||
           library_error_class(frame->result) == MPI_ERR_IN_STATUS;
}

static inline bool all_were_null(const struct call_frame *frame)
{
    for (int i = 0; i < frame->count; i++)
        if (frame->saved[i] != MPI_REQUEST_NULL)
            return false;

    return true;
}

void completion_one(struct call_frame *frame, const int *flag, const int *index,
                    const MPI_Status *status)
{
    if (has_results(frame)) {
        if (flag && index)
            frame->found_nothing = !*flag || *index == MPI_UNDEFINED;
        else if (flag)
            frame->found_nothing = !*flag || all_were_null(frame);

        if (!frame->found_nothing)
            complete_index(frame, index ? *index : 0, status);
    }

    if (UNLIKELY(frame->result != MPI_SUCCESS))
        forget_freed(frame);
}

void completion_all(struct call_frame *frame, const int *flag, const MPI_Status *statuses)
{
    if (has_results(frame)) {
        if (flag && frame->result == MPI_SUCCESS)
            frame->found_nothing = !*flag || all_were_null(frame);

        for (int i = 0; !frame->found_nothing && i < frame->count; i++)
            complete_index(frame, i, &statuses[i]);
    }

    if (UNLIKELY(frame->result != MPI_SUCCESS))
        forget_freed(frame);
}

void completion_some(struct call_frame *frame, bool polls, const int *count, const int *indices,
                     const MPI_Status *statuses)
{
    if (has_results(frame)) {
        frame->found_nothing = polls && *count <= 0;
        for (int i = 0; frame->count && i < *count; i++)
            complete_index(frame, indices[i], &statuses[i]);
    }

    if (UNLIKELY(frame->result != MPI_SUCCESS))
        forget_freed(frame);
}

/* Before the call, since another thread's wait may return before it does. */
void completion_before_cancel(const MPI_Request *handle)
{
    struct request *request =
        handle ? request_find(&known_requests, KEY(*handle), known_requests.serial) : NULL;

    if (request && request->active)
        request->cancelling = true;
}

#ifdef OPEN_MPI

/* Whether the request is complete, and then its status. Open MPI calls no error handler here. */
static bool peek(const struct request *request, MPI_Request handle, MPI_Status *status)
{
    (void)request;
    int complete = 0;

    return ORIGINAL(Request_get_status)(handle, &complete, status) == MPI_SUCCESS && complete;
}

#else

/* MPICH would give a truncated receive to an error handler, which by default ends the job. So the
 * handlers that it may choose are set aside, which is safe only while no other thread is in MPI. */
static bool peek(const struct request *request, MPI_Request handle, MPI_Status *status)
{
    enum { HANDLERS = 3 };
    MPI_Comm owners[HANDLERS] = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_SELF};
    MPI_Errhandler handlers[HANDLERS];
    int complete = 0;

    if (world.threaded || (request->comm && !comm_has_handle(request->comm)))
        return false;
    if (request->comm)
        owners[HANDLERS - 1] = request->comm->handle;

    for (int i = 0; i < HANDLERS; i++) {
        LIBRARY(Comm_get_errhandler)(owners[i], &handlers[i]);
        LIBRARY(Comm_set_errhandler)(owners[i], MPI_ERRORS_RETURN);
    }

    const int result = ORIGINAL(Request_get_status)(handle, &complete, status);

    for (int i = HANDLERS - 1; i >= 0; i--) {
        LIBRARY(Comm_set_errhandler)(owners[i], handlers[i]);
        LIBRARY(Errhandler_free)(&handlers[i]);
    }
    return result == MPI_SUCCESS && complete;
}

#endif

/* This is the last chance to learn whether a cancel took effect, or what a wildcard matched. */
void completion_before_free(struct call_frame *frame, const MPI_Request *handle)
{
    copy_handles(frame, 1, handle);
    frame->peeked = false;

    const struct request *request = saved_request(frame, 0);
    if (request && request->active && (request->cancelling || request_has_wildcard(request)))
        frame->peeked = peek(request, *handle, frame->few_statuses);
}

void completion_free(struct call_frame *frame)
{
    struct request *request = frame->result == MPI_SUCCESS ? saved_request(frame, 0) : NULL;
    if (!request)
        return;

    request_record_finish(frame, request);
    if (frame->peeked)
        complete(frame, request, frame->few_statuses, MPI_SUCCESS);
    else
        request_abandon(frame, request, request->cancelling ? CANCEL_UNKNOWN : CANCEL_NO);

    request_forget(frame, request);
}
