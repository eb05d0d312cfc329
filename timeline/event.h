/* The events of a timeline, and the interface of whatever gives them. */
#pragma once

#include "common/calls.h"
#include "common/reading.h"
#include "timeline/model.h"

enum event_kind {
    EVENT_STATE, /* a row's states do not overlap, and come at their beginning */
    EVENT_ENTER, /* regions nest on a row, and each is left */
    EVENT_LEAVE,
    EVENT_COLLECTIVE, /* straight after the entry to a collective */
    EVENT_MESSAGE,    /* a matched message, on the sender's row at the entry to its call */
    EVENT_RECEIVE,    /* the same message, on the receiver's row; see struct scope */
    EVENT_SAMPLE,     /* at the end of its interval */
    EVENT_TALLY,      /* calls on this row, before now, that are counted and not shown */
    EVENT_OWN_TIME,   /* what such calls change in a region's exclusive time */
    EVENT_PLACE,      /* where the thread runs from now on */
    EVENT_VALUE,      /* any other Paraver event */

    /* Only a run gives these, at the entry to their call, and only if the scope asks for them. */
    EVENT_STARTED,  /* the call's next message, collective or transfer goes on under a request */
    EVENT_FINISHED, /* the call completes that request, or frees it; not every request has one */
    EVENT_ACCESS,   /* the window or file that the call works on; before the size of a transfer */

    /* The profile's. Their row is NONE where there is none, so index nothing by it unchecked. */
    EVENT_PROFILED, /* a stretch of a node's time in which samples were kept; before those */
    EVENT_CORE,     /* an event of a thread's core has counted another amount, at a location */
    EVENT_ADDRESS,  /* a thread is at a location */
    EVENT_STACK     /* the same with its callers; a sampling of its own, at a lower rate */
};

/* A counter that has not run for longer has no turn to come, and is not estimated. */
enum { ESTIMATE_WAIT_NS_MAX = 100000000 };

/* What a node's counter missed while other events had their turn, in counts. Importers leave it to
 * filters/estimate.h, which every opened timeline has. */
struct estimate {
    float missed;
    float margin;        /* adds to the possible error of the total, but is not this sample's */
    bool fills_interval; /* the reading is not whole, and `missed` stands for all the rest */
    bool takes_turns;    /* this sample or an earlier one of the counter was estimated */
};

/* A `communicator` is an identity: the same number on all its members, and another one for any
 * other communicator, even with the same members. It is 0 where the input does not tell, as for the
 * messages of a Paraver trace. */
struct event {
    uint64_t time; /* ns, as all times here */
    uint32_t row;
    enum event_kind kind;
    union {
        struct {
            uint64_t end;
            uint32_t state;
        } state;
        uint32_t region;
        struct {
            uint64_t sent_bytes, received_bytes;
            uint64_t communicator;
            uint32_t group; /* or NONE */
            uint32_t root;  /* its task, or NONE; a foreign trace may know it on the root only */
        } collective;
        struct {
            uint64_t sent;             /* the end of the sending call */
            uint64_t posted, received; /* never received before `time` or `posted` */
            uint64_t bytes, communicator;
            uint32_t to; /* row */
            int32_t tag;
        } message;
        struct {
            uint64_t send_began, sent; /* the sending call's entry and end */
            uint64_t posted;           /* the event's own time is when it was received */
            uint64_t bytes, communicator;
            uint32_t from; /* row */
            int32_t tag;
        } receive;
        struct {
            /* The interval is (since, time]. One of no length says that counting starts or starts
             * again; time that no interval covers was not measured. */
            uint64_t since;
            struct reading reading;
            uint32_t counter;
            struct estimate estimate;
        } sample;
        struct {
            uint64_t calls, ns, least_ns, most_ns;
            float squares; /* the sum of the squared durations, over ns * ns */
            uint32_t region;
        } tally;
        struct {
            /* Entries and exits give the time of calls that are not shown to what encloses them.
             * These events move it back; the time outside all regions takes the balance. */
            int64_t ns;
            uint64_t recursive_ns; /* of the region's tallies, inside another call of itself */
            uint32_t region;       /* NONE for the time of waiting in a loop of polls */
        } own_time;
        struct {
            uint32_t cpu, socket; /* either may be NONE */
        } place;
        struct {
            int64_t value;
            uint32_t type;
        } value;
        struct {
            uint64_t number;              /* unique in its process */
            enum call_operation prepared; /* of a persistent collective, else OPERATION_OTHER */
        } request;
        struct {
            uint64_t communicator; /* each window and each opened file has one of its own */
            uint32_t target;       /* a task, or NONE */
            uint32_t of_file;      /* 1 or 0 */
        } access;
        struct {
            /* A node's stretches do not overlap. Within one, a thread without samples was not
             * running in user mode; outside them, nothing is known. A long run keeps one second in
             * every `weight`. Stretches are short, and the next may begin where this one ends. */
            uint64_t end;
            uint64_t lost; /* about so many samples are missing from it, or from just before it */
            uint32_t node, weight;
        } profiled;
        struct {
            /* The sample stands for `period_ns` of its thread's CPU time within its stretch: use
             * that to compare with counters. For totals of the run, multiply by `weight`.
             * Addresses and stacks each add up to all the time, so never add the two. A sample on
             * a row may be earlier than the row's first state, or later than its last. */
            uint32_t period_ns, weight;
            uint32_t thread;      /* in model->sampled_threads */
            uint32_t location;    /* in model->code; of a stack, its innermost frame's */
            uint32_t stack;       /* in model->code; NONE for an address */
            uint32_t cpu, socket; /* either may be NONE */

            /* An EVENT_CORE has no period. It stands for so many cycles, instructions or bytes. */
            enum core_event event;
            uint64_t amount;
        } code;
    };
};

static inline bool event_is_of_profile(const struct event *event)
{
    return event->kind >= EVENT_PROFILED;
}

/* Whether an EVENT_VALUE stands for a Mess value that there is not. */
static inline bool value_is_missing(const struct event *event)
{
    return type_is_of_mess(event->value.type) && event->value.value == MESS_MISSING;
}

/* Whether an EVENT_SAMPLE has a count or an estimate. */
static inline bool sample_has_value(const struct event *event)
{
    return reading_has_count(&event->sample.reading) || event->sample.estimate.fills_interval;
}

/* Whether these stand for all of its interval. */
static inline bool sample_is_complete(const struct event *event)
{
    return event->sample.reading.status == READING_OK || event->sample.estimate.fills_interval;
}

/* Its counts with the estimated ones, and 0 if it has no value. */
static inline double sample_value(const struct event *event)
{
    const struct reading *reading = &event->sample.reading;
    const double counted = reading_has_count(reading) ? (double)reading->count : 0;
    return counted + event->sample.estimate.missed;
}

/* The EVENT_RECEIVE that belongs to an EVENT_MESSAGE. */
static inline struct event event_receive_of(const struct event *send)
{
    return (struct event){.time = send->message.received,
                          .row = send->message.to,
                          .kind = EVENT_RECEIVE,
                          .receive = {.send_began = send->time,
                                      .sent = send->message.sent,
                                      .posted = send->message.posted,
                                      .bytes = send->message.bytes,
                                      .communicator = send->message.communicator,
                                      .from = send->row,
                                      .tag = send->message.tag}};
}

/* The node of any event, even of one without a row. */
uint32_t event_node(const struct event *event, const struct model *model);

/* Adds to every time in an event that a source gave, modulo 2^64. */
void event_shift(struct event *event, uint64_t ns);

/* What one reading of a timeline is to give. A zeroed scope is all nodes, without receives. */
struct scope {
    /* For each node of the model, whether its rows' events are wanted; NULL for all. It need not
     * outlive the rewind. */
    const bool *nodes;

    /* Whether each message between the scope's nodes also gives an EVENT_RECEIVE when it is
     * received. That comes after its EVENT_MESSAGE and before any later event of its instant, so
     * that it is inside the call that completes it. */
    bool receives;

    /* Whether EVENT_STARTED, EVENT_FINISHED and EVENT_ACCESS are wanted. */
    bool requests;
};

enum { SOURCE_BATCH_MIN = 1024 };

/* Events in time order. An importer or a filter embeds this as its first member. A new source
 * stands at its start, with a zeroed scope. */
struct source {
    /* Gives up to `capacity` events, at least SOURCE_BATCH_MIN, and *count = 0 at the end. */
    int (*read)(struct source *source, struct event *events, size_t capacity, size_t *count,
                struct error *error);

    /* Goes back to the start. The source may ignore the scope, which the timeline enforces. To save
     * work it may leave out the rows of other nodes. It never gives an EVENT_RECEIVE itself. */
    int (*rewind)(struct source *source, const struct scope *scope, struct error *error);

    void (*close)(struct source *source);
};

/* Two clocks at one instant: a foreign trace's, and the monotonic one of a node. */
struct anchor {
    uint32_t node;
    uint64_t trace_ns, node_ns;
};

/* What ties a foreign trace to a run. */
struct foreign_clock {
    struct anchor *anchors; /* owned; for each node its best early one, then its best late one */
    size_t anchor_count;
    uint64_t anchor_error_ns;
    uint64_t start_real_ns; /* the trace's time 0 since the epoch; 0 if unknown */
};

/* Which samples of a trace become its model's profile. Extrae's otherwise stay plain events, and
 * any others are left out. */
enum samples_wanted { SAMPLES_NONE, SAMPLES_NOT_EXTRAE, SAMPLES_ALL };

/* An importer of foreign traces. It fills an empty model, which outlives it, and the clock.
 * NULL on failure. */
typedef struct source *importer(const char *path, enum samples_wanted samples, struct model *model,
                                struct foreign_clock *clock, struct error *error);
