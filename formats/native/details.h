/* For decoder.c: turns the records that describe an MPI call into events. Those are its messages,
 * collective, transfers and requests, and the communicators that it makes. */
#pragma once

#include "formats/native/matching.h"
#include "stream/record.h"

/* The call that a record belongs to. */
struct described_call {
    uint32_t thread; /* the layout's */
    uint32_t region; /* NONE if the call is not shown */
    uint64_t begin, end;
};

struct details;

/* The arguments must outlive it. */
struct details *details_create(const struct run_layout *layout, const struct node_clock *clocks,
                               const struct matching *matching, const struct model *model);
void details_destroy(struct details *details);

/* Takes a RECORD_COMM. */
void details_add_communicator(struct details *details, uint32_t process,
                              const struct record *record);

/* These give whether they have made an event. Each RECORD_SEND of a node's calls must come to the
 * first. The second takes a shown call's RECORD_COLLECTIVE or RECORD_TRANSFER, and the third any of
 * its other records. */
bool details_decode_send(struct details *details, struct described_call call,
                         const struct record *record, struct event *event);
bool details_decode_operation(const struct details *details, struct described_call call,
                              const struct record *record, struct event *event);
bool details_decode_request(const struct details *details, struct described_call call,
                            const struct record *record, struct event *event);
