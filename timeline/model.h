/* What a timeline's events refer to. Importers add to it when they open; after that it is complete
 * and constant, and a filter changes a copy. Indexes start at 0. Strings are owned, valid UTF-8,
 * and may hold any character. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/calls.h"
#include "common/core_event.h"
#include "common/counter.h"
#include "common/error.h"
#include "common/index.h"
#include "common/parcel.h"
#include "timeline/code_table.h"

/* Paraver keeps times in doubles. */
#define TIME_MAX (UINT64_C(1) << 53)

/* What the profile has of the cores' events on a node. The texts belong to model->code. */
struct node_core_events {
    uint64_t amounts[CORE_EVENTS];         /* that a sample stands for; 0 if there are none */
    const char *fills_name, *fills_misses; /* see struct core_event_set */
};

struct node {
    char *name;
    uint32_t socket_count;     /* 0 if unknown */
    struct map socket_of_cpu;  /* for index_find; empty if unknown */
    struct ceilings *ceilings; /* see ceilings.h; the node is one of its owners. NULL if unknown */
    struct node_core_events core;
    uint32_t worker; /* who has its events; see timeline_input */
};

/* A line of the trace: a thread of the application, or a channel or other source of counters.
 * Rows are ordered by application, task and thread, which are dense and start at 1. */
struct row {
    uint32_t application, task, thread, node;
    bool of_counters;     /* or of anything else that is no traced thread */
    bool of_samples;      /* such a row, which a writer has added for a thread's samples */
    bool of_other_tracer; /* it comes from the trace that a run is read with */
    bool of_device; /* a stream of an accelerator: it stands among its process's threads, and is
                       none */
    bool untraced;  /* it only keeps the place of a task that has no recorded thread */
    char *name;
    /* For a thread that did not end in order: where it was last seen. */
    bool cut_short;
    uint32_t open_region; /* the MPI call it was in, or NONE */
    uint64_t last_ns;     /* also of a row of counters: its last sample, or 0 if unknown */
    /* Of a thread: its process's rank, from 0. It is task - 1 until a selection numbers the tasks
     * anew. The ranks of a run's later MPI jobs count on from those of the earlier ones. */
    uint32_t rank;
};

static inline bool row_is_thread(const struct row *row)
{
    return !row->of_counters && !row->of_device;
}

/* A name that begins so says that the row is a device's, in a format that cannot. */
#define DEVICE_ROW_PREFIX "Device: "

/* A thread that has samples in the profile. After an exec it is a new one. It has a row only if the
 * built-in tracer recorded it too: others, such as a library's own threads or those of a program
 * without MPI and regions, add no rows. */
struct sampled_thread {
    uint32_t node;
    uint32_t row;        /* or NONE */
    uint32_t rank;       /* of its process's rows, else of the command it stems from, else NONE */
    uint32_t pid, tid;   /* the kernel's, on that node; equal in a main thread */
    const char *program; /* its process's name, of at most 15 bytes; belongs to model->code */
    uint32_t address_period_ns, stack_period_ns; /* as in its events */
    uint64_t address_count;                      /* before any filter */
};

/* Where a process could run, and what it used in its whole life. A figure that is not known is NAN.
 * Times are on its node's monotonic clock, not on the timeline. */
struct footprint {
    uint32_t node, rank;
    bool has_mpi;
    char *cpus; /* a list such as "0-3,8", or NULL */
    double begin_ns;
    struct footprint_usage {
        bool complete; /* else it was killed or is running, and this is from the last look at it */
        double end_ns, cpu_ns, peak_rss_bytes, involuntary_switches, read_bytes, write_bytes;
    } usage;
    double looked_ns, running_ns, waiting_ns; /* its threads' time on a CPU, and queued for one */
    double local_bytes, remote_bytes;         /* on its threads' sockets, and on others */
};

enum region_kind { REGION_MPI, REGION_USER, REGION_OPENMP };

struct region {
    char *name;
    enum region_kind kind;
    uint32_t type; /* in Paraver it is type:value at entry and type:0 at exit */
    int64_t value;

    /* For the regions of common/openmp_waits.h, the state of a thread in them; else STATE_IDLE. */
    enum state wait_state;
    uint64_t construct; /* the identity of an OpenMP construct in a run, else 0 */
    const char *file;   /* of that construct, if the profile has it; the code table owns it */
    uint32_t line;

    /* private to model.c: the name that a construct was given, and its number among those */
    struct namesake {
        uint64_t key;
        uint32_t number;
    } namesake;
};

/* The members of one or more communicators. */
struct group {
    uint32_t application;
    uint32_t id;     /* Paraver's, from 1 */
    uint32_t *tasks; /* in rank order; a foreign trace may list tasks that it lacks */
    size_t size;
};

/* A name that a foreign trace gives to a state, an event type, or a value of a type. */
struct label {
    uint32_t type; /* 0 for a state */
    bool of_value; /* also true for a state */
    int64_t value;
    uint32_t precision; /* of a type: decimal places */
    char *text;
};

/* How the commands that a run's launchers started have ended. Other traces do not say. */
struct command_exits {
    uint32_t count;
    uint32_t failures;      /* with a status other than 0, or by a signal */
    uint32_t rank;          /* of the failure that is reported, or NONE if it had no rank */
    int32_t status, signal; /* of that failure; one of them is 0 */
};

enum alignment {
    ALIGNED_ONE_CLOCK,
    ALIGNED_ROUND_TRIPS,
    ALIGNED_ANCHORS,
    ALIGNED_REAL_TIME,
    ALIGNED_BY_HAND,
    ALIGNED_COMMUNICATION,
    ALIGNMENT_COUNT /* OTF2 traces store these numbers, so new ones go last */
};

struct model {
    struct node *nodes;
    struct row *rows;
    struct region *regions;
    struct counter *counters;
    struct absence *absences;
    struct group *groups;
    struct label *labels;
    char **intercommunicators; /* a foreign trace's "i:" lines, as they were */
    char **warnings;
    size_t node_count, row_count, region_count, counter_count, absence_count, group_count,
        label_count, intercommunicator_count, warning_count;

    /* For index_find, from a communicator's identity to its group. It lacks those whose members the
     * input does not tell. */
    struct map communicator_groups;
    uint64_t world_communicator; /* the identity of the first MPI_COMM_WORLD, or 0 */

    /* The profile. `code` is NULL if no node has one, or timeline_input did not ask for it. */
    struct code_table *code;
    struct sampled_thread *sampled_threads;
    size_t sampled_thread_count;

    struct footprint *footprints; /* only a run has them */
    size_t footprint_count;
    struct command_exits exits;

    uint64_t duration_ns;
    uint64_t start_real_ns; /* time 0 since the epoch; 0 if unknown */
    char *command;          /* quoted for a shell; NULL if unknown */
    char *trace_name;       /* the file name that the run asked for, else NULL */
    char *cpu_name;         /* of the first node; NULL if unknown */
    char *mpi_library;      /* its name and version; NULL if unknown */
    bool running;           /* a node still writes; only if timeline_input asks */
    bool partial;           /* the run did not end in order, or data is missing */
    bool reduced;           /* calls were left out, or samples joined */
    bool cut_out;           /* of a longer trace, by Paraver */
    bool is_one_node;       /* of a run, read by itself: other nodes' tasks have no rows */
    bool is_part;           /* in time, by a filter: messages that cross its edges are left out */
    struct reduced_data {   /* how, in a run; the warnings say it too */
        uint64_t least_ns, interval_ns;
        bool excluded, messages;
    } reduction;
    enum alignment alignment;
    uint64_t clock_error_ns; /* the bound on the error between any node and the first */
    uint64_t messages, unmatched_sends, unmatched_receives;
    uint64_t missed_deadlines;

    /* private to model.c */
    struct map node_index, region_index, warning_index;
    struct map construct_counts; /* by the key of their name */
    uint32_t regions_of_kind[REGION_OPENMP + 1];
};

/* The Paraver event types that have a meaning to us: Extrae's, then our own. */
enum {
    TYPE_SAMPLED_FUNCTION = 30000000, /* both plus the depth in the stack */
    TYPE_SAMPLED_LINE = 30000100,
    TYPE_APPLICATION = 40000001,
    TYPE_FLUSH = 40000003,
    TYPE_TRACING = 40000012,
    TYPE_CPU = 40000033, /* from 1 */
    TYPE_IO_BYTES = 50000110,
    TYPE_RMA_BYTES = 50001000,
    TYPE_SENT_BYTES = 50100001,
    TYPE_RECEIVED_BYTES = 50100002,
    TYPE_IS_ROOT = 50100003,
    TYPE_COMMUNICATOR = 50100004,
    TYPE_OPENMP_CONSTRUCT = 60000001,
    TYPE_OPENMP_FUNCTION = 60000018,
    TYPE_USER_FUNCTION = 60000019,
    TYPE_CUDA_CALL = 63000000,
    TYPE_HIP_CALL = 63500000,
    TYPE_OPENCL_CALL = 64000000,
    TYPE_OPENACC_CALL = 66000000,
    TYPE_MESS_FIRST = 94000001, /* Mess-Paraver's, with eight decimal places */
    TYPE_MESS_LAST = 94000009,
    TYPE_ANCHOR = 95000001, /* in a foreign trace: the node's monotonic clock, in ns */
    TYPE_READING_STATUS,
    TYPE_READING_COUNTED,
    TYPE_TALLY_REGION,
    TYPE_TALLY_CALLS,
    TYPE_TALLY_NS,
    TYPE_SOCKET, /* from 0 */
    TYPE_OWN_NS,
    TYPE_RECURSIVE_NS,
    TYPE_PROFILE_FACT = 95000100,
    TYPE_PROFILE_LOCATION,
    TYPE_PROFILE_STACK,
    TYPE_PROFILE_THREAD,
    TYPE_PROFILE_SOCKET,
    TYPE_PROFILE_WEIGHT,
    TYPE_PROFILE_STRETCH,
    TYPE_PROFILE_NODE,
    TYPE_PROFILE_LOST
};

/* The types of the levels, such as a temperature, that another tool has recorded. */
enum { TYPE_FIRST_LEVEL = 95100000, TYPE_LAST_LEVEL = 95199999 };

/* Paraver has only numbers, so a Mess value that there is not is -1, which none can be. */
enum { MESS_MISSING = -100000000 };

static inline bool type_is_accelerator_call(uint32_t type)
{
    return type == TYPE_CUDA_CALL || type == TYPE_HIP_CALL || type == TYPE_OPENCL_CALL ||
           type == TYPE_OPENACC_CALL;
}

static inline bool type_is_of_mess(uint32_t type)
{
    return type >= TYPE_MESS_FIRST && type <= TYPE_MESS_LAST;
}

/* For importers. The index of the node that was added with that name, or of a new one. */
uint32_t model_node(struct model *model, const char *name);

/* For each node, whether that worker has it. The caller frees it. */
bool *model_nodes_of_worker(const struct model *model, uint32_t worker);

/* As model_node, for a region. An MPI call that we know gets Extrae's type and value, any other
 * region its kind's type and a value of its own. */
uint32_t model_region(struct model *model, enum region_kind kind, const char *name);

/* The same for an OpenMP construct of a run. Constructs of one name are numbered as they come. */
uint32_t model_construct(struct model *model, uint64_t identity, const char *name);

/* Numbers the constructs of each name anew, in the order of their identities. Which construct is
 * met first differs from run to run, and their identities do not. */
void model_order_constructs(struct model *model);

/* NONE if there is no such construct. */
uint32_t model_find_construct(const struct model *model, uint64_t identity);

/* Adds to the model's exits. The result does not depend on the order of the calls. */
void model_add_exits(struct model *model, struct command_exits exits);

/* Adds a row without a name, whose rank follows from its task. */
struct row *model_add_row(struct model *model, uint32_t application, uint32_t task, uint32_t thread,
                          uint32_t node);

/* The number for an application that is added after all rows so far. */
uint32_t model_next_application(const struct model *model);

/* Whether a sample that is filed as counting from `since` began earlier. Its rate is no peak. */
static inline bool model_inflates(const struct model *model, uint64_t since)
{
    return model->cut_out && since == 0;
}

/* A channel's count of all accesses, beside one of its reads or writes, would count those twice.
 * The reads and writes hold if both are there, and the rest become plain counters. */
void model_drop_double_counts(struct model *model);

/* Whether calls or messages were filtered out. A Paraver trace does not say how it was reduced. */
static inline bool model_hides_calls(const struct model *model)
{
    const bool says_so =
        model->reduction.least_ns || model->reduction.excluded || model->reduction.messages;
    return says_so || (model->reduced && !model->reduction.interval_ns);
}

/* Adds a sentence for the user, once. */
void model_warn(struct model *model, const char *format, ...) PRINTF_LIKE(2);

/* To bring one worker's warnings into the models of all. */
void model_pack_warnings(const struct model *model, struct parcel *parcel);
void model_unpack_warnings(struct model *model, struct parcel *parcel);

/* How well the clocks agree, as a sentence for the caller to free. NULL if there is one clock. */
char *model_describe_clocks(const struct model *model);

/* The copy shares nothing with the model but the constant ceilings and code. */
void model_copy(struct model *copy, const struct model *model);

/* These free what the structure owns. */
void model_free_node(struct node *node);
void model_free(struct model *model);
