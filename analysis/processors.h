/* What is known of a kind of processor. It is recognised by the names of its memory counters, which
 * runs and foreign traces both have. */
#pragma once

#include "analysis/layout.h"

/* What PROFET's model needs to know of a core. A figure that is not known is 0. */
struct core {
    double reorder_buffer; /* instructions */
    double ipc_max;
    double llc_cycles; /* the latency of a hit in the last-level cache */
    double misses_max; /* that can be outstanding */
};

struct processor {
    const char *counter_prefix, *name;
    double channel_gbs; /* the pin rate of a channel with the fastest memory that it takes */
    struct core core;
};

/* `socket` is an index into the layout. NULL if its processor is not known. */
const struct processor *socket_processor(const struct model *model, const struct layout *layout,
                                         uint32_t socket);

/* Takes "rob=N,ipc=F,llc=CYCLES,mshr=N", or some of those, and leaves the other figures alone. */
MUST_CHECK int core_parse(const char *text, struct core *core, struct error *error);

/* `given`, with the figures that it lacks from the processor, which may be NULL. */
struct core core_completed(struct core given, const struct processor *processor);

/* Those that are 0, such as "llc=CYCLES,mshr=N", for the caller to free. NULL if there is none. */
char *core_missing_figures(const struct core *core);
