/* A pass answers one question about a timeline. It takes events into a state of its own, whose
 * size does not grow with the run's length, and puts its answers into tables. To add one, write a
 * file in passes/ that defines `const struct pass NAME_pass`, name it in passes.def, and list it in
 * local.mk. passes/cut_short.c is a short example.
 *
 * Several workers may share an analysis. Each then has a state of its own and takes the events of
 * its own nodes, and the first joins all states and fills the tables. No figure may depend on the
 * number of workers, or on the order in which the events of different nodes come. So a sum over
 * nodes is an integer or a fixed_sum, a bounded table has room for each node, and ties are sorted
 * by a key. State by row, socket or node stays zero for other workers' nodes: see sparse.h. */
#pragma once

#include "analysis/fixed_sum.h"
#include "analysis/layout.h"
#include "analysis/processors.h"
#include "analysis/rates.h"
#include "analysis/sparse.h"
#include "analysis/table.h"
#include "analysis/thread_tracker.h"
#include "common/workers.h"
#include "timeline/ceilings.h"

struct pass;

enum { STATED_NAME_BYTES = 1024 };

/* The bytes that the user says a function or region moves, over all its calls and threads. */
struct stated_traffic {
    char name[STATED_NAME_BYTES]; /* empty if nothing is stated */
    uint64_t read_bytes, write_bytes;
};

/* What the user asked for. What it points to must outlive the analysis. */
struct pass_options {
    /* Each may be NULL, and replaces the nodes' own. Passes ask socket_ceilings.h. */
    const struct curves *curves;
    const struct ceilings *ceilings;

    /* For a prediction: the other memory or NULL, and what replaces the cores' own figures. */
    const struct curves *target_curves;
    struct core core;
    double cpu_ghz; /* or 0 */

    bool (*wants)(const struct pass *pass); /* NULL, or which passes run */

    struct stated_traffic stated;

    bool with_plots;
    bool without_messages; /* the events have none, so the passes that need them do not run */

    /* Those with which the timeline was opened, or NULL. */
    const struct workers *workers;
    size_t slice_events; /* about how many events lie between two horizons; 0 for the default */

    /* The name of a TABLE_STREAMED whose rows go to `stream_row` as they arise, or NULL. */
    const char *streamed_table;
    void (*stream_row)(const struct table_row *row);
};

/* What all passes may read. It outlives them, so they may keep its address. */
struct pass_input {
    struct pass_options options;
    const struct model *model;
    const struct layout *layout;
    const struct workers *workers; /* never NULL */

    /* For each row of this worker, as of the event that is being taken; in `fill`, for all rows. */
    const struct thread *threads;
};

/* Whether this worker takes the node's events. */
static inline bool pass_has_node(const struct pass_input *input, uint32_t node)
{
    return input->model->nodes[node].worker == input->workers->rank;
}

enum { PASS_EVENT_KINDS_MAX = 32, PASS_TABLES_MAX = 6, PASS_VIEWS_MAX = 6 };

/* A pass sets the members that it needs. One without `create` has no state, and works from the
 * model and from the tables of the passes before it. */
struct pass {
    const struct table_definition *tables[PASS_TABLES_MAX];
    const struct view *views[PASS_VIEWS_MAX];

    /* Gives NULL if there is nothing to do for this input. The pass's cells then stay unknown.
     * All workers must decide alike. */
    void *(*create)(const struct pass_input *input);
    void (*destroy)(void *state);

    /* By kind of event. A region is on its thread's stack during both its entry and its exit. */
    void (*take[PASS_EVENT_KINDS_MAX])(void *state, const struct event *event);

    /* It comes just before the event that ends it. */
    void (*take_span)(void *state, const struct span *span);

    /* An exit on a device's row. Of such a row's events, only samples go to `take`. */
    void (*take_device_exit)(void *state, const struct event *event);

    /* An EVENT_MESSAGE from another worker's row to one of ours, where one worker would have had
     * it. No other function sees it. Its EVENT_RECEIVE comes as any other. */
    void (*take_remote_message)(void *state, const struct event *event);

    /* A socket, node or channel ran at a constant rate. It comes a little after its samples. */
    void (*take_rate)(void *state, const struct rate *rate);

    /* Events on these rows will come soon, those on the second sooner. With thousands of threads, a
     * pass with much state for each can ask for it here, before it misses the cache. */
    void (*prefetch)(const void *state, uint32_t later_row, uint32_t sooner_row);

    /* All events before the horizon have come, and no other. It is called every few thousand
     * events, and with UINT64_MAX after the last. All workers call it together, so it may use
     * collectives. No figure may depend on where the horizons fall. */
    void (*end_slice)(void *state, uint64_t horizon_ns);

    /* After the last event, span and rate. It may use collectives too. */
    void (*finish)(void *state);

    /* After `finish`, each worker but the first packs what `fill` needs. The first joins one parcel
     * after the other, in the order of the workers, and must take exactly what was packed. A pass
     * with a state and without these runs only on a worker that is alone. */
    void (*pack)(const void *state, struct parcel *parcel);
    void (*join)(void *state, struct parcel *parcel);

    /* Writes the figures so far. It may be called at any time, and again after more events. */
    void (*fill)(const void *state, const struct pass_input *input, struct tables *tables);
};
