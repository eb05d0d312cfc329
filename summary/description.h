/* What a node's summary says about the node and the job. */
#pragma once

#include "summary/node_times.h"

/* The texts are another's, and may be NULL. */
struct description {
    const char *key, *host;
    const char *command, *cpu_name, *mpi_library;
    uint64_t job_nodes, launched; /* as in the "node" fact */
    uint64_t ranks;               /* the run has at least so many */
    uint64_t missed_deadlines;
    bool has_period, has_foreign_trace;
    bool partial, reduced, running;
    struct command_exits exits;
    struct node_times times;
};

void description_serialize(struct codec codec, struct description *description);

/* Writes the model's warnings and absences. */
void description_write_notes(struct codec codec, const struct model *model);

/* Adds them to a model, the absences only if `node` is not NONE. */
void description_read_notes(struct codec codec, struct model *model, uint32_t node);
