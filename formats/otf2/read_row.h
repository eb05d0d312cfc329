/* Where the reading of one location stands: its time and its open regions. The callbacks for its
 * records get this as their context. */
#pragma once

#include "formats/otf2/read_endpoints.h"
#include "formats/otf2/read_locations.h"
#include "formats/otf2/read_metrics.h"
#include "formats/otf2/read_samples.h"
#include "formats/otf2/read_stack.h"

/* What was found on a row. Times have the TIME_BIAS, and are 0 where there is none. */
struct row_summary {
    uint64_t first, last;
    uint64_t barrier_begin, barrier_end; /* of its first collective that holds back all ranks */
    uint64_t postings, completions;      /* of nonblocking receives */
    uint64_t endpoint_count;
    uint64_t odd_exits; /* that do not name the innermost open region */
    bool damaged;       /* a thread whose events could not all be read */
};

struct row_reader {
    const struct definitions *definitions;
    struct model *model;
    struct spool *spool;
    struct locations *locations;
    struct regions *regions;
    struct metric_reader *metrics;
    struct endpoints *endpoints;
    struct sample_reader *samples; /* or NULL */
    long double ns_per_tick;

    /* Of the row being read */
    uint32_t row;
    const struct location *location;
    struct row_summary *summary;
    struct stack *stack; /* NULL before its first record */
    uint64_t now;
    uint64_t last_event_time;
    bool has_undefined_region;
};

/* Moves to a record's time. False for one that only damage can explain. */
bool row_reader_advance(struct row_reader *reader, uint64_t ticks);

/* These need a row that has advanced at least once. */
void row_reader_put(struct row_reader *reader, const struct event *event);
void row_reader_put_place(struct row_reader *reader, uint32_t cpu, uint32_t socket);

static inline bool row_reader_is_in_call(const struct row_reader *reader)
{
    return stack_call(reader->stack)->region != NONE;
}

/* The parameters that all callbacks begin with, and the same as arguments. */
#define RECORD_PARAMETERS                                                                          \
    OTF2_LocationRef location, OTF2_TimeStamp ticks, uint64_t position, void *context,             \
        OTF2_AttributeList *attributes
#define RECORD_ARGUMENTS location, ticks, position, context, attributes
