/* The timeline: a run, a foreign trace or both, as a model and one stream of events in time order.
 * Importers feed it, filters change it, and writers and analyses read it, in memory that does not
 * grow with its length. formats/open.h opens one. One thread at a time may use it. */
#pragma once

#include "common/workers.h"
#include "timeline/event.h"

struct timeline_input {
    char *const *runs; /* run directories, which are parts of one run */
    size_t run_count;
    const char *foreign; /* a .prv, .prv.gz or .otf2 file, or NULL */
    bool has_offset;
    int64_t offset_ns;  /* the foreign trace's time 0, on the run's time axis */
    bool counters_only; /* leave the application's threads unread */
    bool no_messages;   /* count messages, and give no EVENT_MESSAGE for a run */

    /* Read the profile too: the run's, or if it has none, the trace's. Only then are there
     * model->code and the events of a profile, whose row may be NONE. */
    bool profile;
    bool profiler_messages; /* warn of what the profiler has already told the user in the job */
    bool extrae_as_is; /* its samples stay plain events, for a Paraver trace to keep as they are */

    /* Only this window will be used, as filters/window.h takes it. Where a run has indexes, most
     * events outside it are then missing, and the clocks are fitted from what is left. */
    uint64_t from_ns, to_ns;
    struct window_plan *window_plan; /* NULL; timeline_open sets it for the importer */

    /* Call a job that still writes running. Else it is partial, as a trace of it would be. */
    bool tells_running;

    /* NULL, or those who share the reading. The opening is then collective, and gives each an equal
     * model. A worker may only ask for the events of its own nodes, as timeline/slices.h does. */
    const struct workers *workers;
};

struct timeline;

/* Takes the source, and the model, which must come from malloc. */
struct timeline *timeline_create(struct model *model, struct source *source);

/* Takes NULL. */
void timeline_close(struct timeline *timeline);

/* What the events refer to. It lasts until the timeline is closed; ask again after a filter. */
const struct model *timeline_model(const struct timeline *timeline);

/* Gives up to `capacity` events, which must be at least SOURCE_BATCH_MIN, and *count = 0 at the
 * end. Until a rewind says otherwise, they are of all nodes and have no EVENT_RECEIVE. */
MUST_CHECK int timeline_read(struct timeline *timeline, struct event *events, size_t capacity,
                             size_t *count, struct error *error);

/* Starts the reading again, or for the first time, with that scope. The model stays the same. The
 * events of a part of the nodes are those of the whole on these nodes' rows, in the same order. */
MUST_CHECK int timeline_rewind(struct timeline *timeline, const struct scope *scope,
                               struct error *error);

/* The same for the nodes of this worker, without receives. */
MUST_CHECK int timeline_rewind_own(struct timeline *timeline, const struct workers *workers,
                                   struct error *error);

/* Gives back the memory of the importers and filters. After this only the model can be used. */
void timeline_end_reading(struct timeline *timeline);

/* For filters, before any reading, or before a rewind. From now on the timeline reads from
 * `filter`, and closes it in the end. Gives the source that the filter is to read from, which it
 * must not close. */
struct source *timeline_add_filter(struct timeline *timeline, struct source *filter);

/* For filters. Gives a copy of the model to change, which from now on is the timeline's. Importers
 * and earlier filters keep the models that they had. */
struct model *timeline_fork_model(struct timeline *timeline);
