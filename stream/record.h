/* The records of a thread's stream, as doc/format.md specifies them: a kind byte, then unsigned
 * LEB128 fields. The numbers here are part of the format and never change. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/reading.h"
#include "common/varint.h"

/* A timed record has a time, and a span has a length as well. An untimed record belongs to the
 * timed record before it. struct record names the fields of each kind. */
enum record_kind {
    /* timed */
    RECORD_THREAD = 1, /* the thread's first record */
    RECORD_END,        /* the thread ended */
    RECORD_CPU,        /* where the thread runs from now on */
    RECORD_ENTER,      /* a region begins */
    RECORD_LEAVE,      /* a region ends */
    RECORD_SWITCH,     /* MPI_Pcontrol switched tracing on or off */
    RECORD_LOST,       /* records were dropped before this one */
    RECORD_SAMPLE,     /* counter readings */
    /* spans */
    RECORD_STALL,  /* the thread waited for a free buffer */
    RECORD_POLLS,  /* back-to-back polls that found nothing; the tallies that follow count them */
    RECORD_HIDDEN, /* a call that is left out of the trace, and is here only for its messages */
    RECORD_CALL,   /* an MPI call */
    /* untimed */
    RECORD_SEND,       /* the call started a send */
    RECORD_RECEIVE,    /* the call posted a receive and completed it */
    RECORD_POST,       /* the call posted a receive, which a later call completes */
    RECORD_DONE,       /* a posted receive without wildcards completed */
    RECORD_DONE_FROM,  /* a posted receive with wildcards completed */
    RECORD_CANCELLED,  /* a posted receive took no message */
    RECORD_COLLECTIVE, /* the call is a collective */
    RECORD_TRANSFER,   /* the call is one-sided or does I/O */
    RECORD_COMM,       /* the call made a communicator */
    RECORD_TALLY,      /* calls or regions that are counted and not shown one by one */
    RECORD_NAME,       /* the name of a region */
    RECORD_FREED,      /* a posted receive whose completion will not be seen */
    RECORD_UNSENT,     /* an earlier send was cancelled, or may have been */
    RECORD_SYNC_POINT, /* no rank of the job left this call before all had entered it */
    RECORD_OWN_TIME,   /* what the tallies after it change in the exclusive time of a subject */
    RECORD_STARTED,    /* the call's next send, collective or transfer goes on under a request */
    RECORD_FINISHED,   /* the call completed such a request, or freed it */
    RECORD_ACCESS,     /* the window or file that the call works on */
    /* Stands for each free kind. A newer writer gives those a length, so that we can skip them. */
    RECORD_UNKNOWN,
    /* From here on the byte is RECORD_CALL with the call's number folded in. */
    RECORD_FIRST_CALL = 32
};

enum thread_role { THREAD_OWN, THREAD_OPENMP_WORKER };
/* Whether MPI_Cancel took a send or a receive back. */
enum cancel_outcome { CANCEL_NO, CANCEL_YES, CANCEL_UNKNOWN };
/* The low bits of a name's `kind`. Those above tell OpenMP constructs apart, and are 0 otherwise.
 */
enum name_kind { NAME_USER, NAME_OPENMP };
enum { NAME_KIND_BITS = 8 };

enum {
    RECORD_FIELDS_MAX = 6,
    RECORD_HEAD_MAX = 1 + 10 * RECORD_FIELDS_MAX, /* all but the trailing bytes */
    RECORD_NAME_MAX = 255,                        /* bytes in a name */
    RECORD_READINGS_MAX = 256,                    /* counters in a sample */
    RECORD_BYTES_MAX = 13 * RECORD_READINGS_MAX,  /* trailing bytes of any record */
    RECORD_REGIONS_MAX = 65536,                   /* of a process */
    RECORD_FOLDED_CALL_MAX = UINT8_MAX - RECORD_FIRST_CALL
};

/* Calls or regions that are counted and not shown one by one. Times are in ticks. */
struct tally {
    uint64_t count, ticks, least, most;
    double squares; /* the sum of the squared lengths */
};

/* The subject of a RECORD_TALLY. */
#define TALLY_OF_CALL(call) (2 * (uint64_t)(call))
#define TALLY_OF_REGION(region) (2 * (uint64_t)(region) + 1)

/* Times and lengths are in ticks. As encoded, `time` counts from the end of the previous timed
 * record. A `peer` or `root` is a rank of MPI_COMM_WORLD, and a `comm` is the number that a
 * RECORD_COMM gave. A field named `..._plus_1` is 0 for a wildcard or for none. */
struct record {
    enum record_kind kind;
    /* clang-format off */
    union {
        uint64_t numbers[RECORD_FIELDS_MAX]; /* in the format's order; for encoding and decoding */

        struct { uint64_t time; } timed;        /* any timed record */
        struct { uint64_t time, length; } span; /* any span */

        struct { uint64_t time, role; } thread;
        struct { uint64_t time, number; } cpu;
        struct { uint64_t time, number; } region; /* RECORD_ENTER and RECORD_LEAVE */
        struct { uint64_t time, on; } tracing;    /* RECORD_SWITCH */
        struct { uint64_t time, count; } lost;
        struct { uint64_t time, missed_deadlines, byte_count; } sample;
        struct { uint64_t time, length, number; } call; /* RECORD_CALL and RECORD_HIDDEN */

        struct { uint64_t peer, tag, comm, bytes; } send;
        struct { uint64_t peer, tag, comm; } receive;
        struct { uint64_t request, peer_plus_1, tag_plus_1, comm; } post;
        struct { uint64_t request; } done;
        struct { uint64_t request, peer, tag; } done_from;
        struct { uint64_t request; } cancelled;
        struct { uint64_t comm, root_plus_1, sent_bytes, received_bytes; } collective;
        struct { uint64_t bytes; } transfer;
        struct { uint64_t number, identity, group, size, own_rank; } comm;
        struct { uint64_t subject, count, ticks, least, most; double squares; } tally;
        struct { uint64_t region, kind, byte_count; } name;
        struct { uint64_t request, outcome; } freed;
        struct { uint64_t peer, tag, call_end, outcome; } unsent; /* call_end: of the send's call */
        struct { uint64_t name; } sync_point;
        struct { uint64_t subject, gained, lost, recursive; } own_time;
        struct { uint64_t serial, call_plus_1; } started; /* the call that prepared a collective */
        struct { uint64_t serial; } finished;
        struct { uint64_t comm, peer_plus_1; } access;
        struct { uint64_t byte_count; } unknown;
    };
    /* clang-format on */
    const uint8_t *bytes; /* the readings of a sample, or the text of a name */
};

extern const uint8_t record_field_counts[RECORD_UNKNOWN + 1];

static inline bool record_is_timed(enum record_kind kind)
{
    return kind <= RECORD_CALL;
}

static inline bool record_is_span(enum record_kind kind)
{
    return kind >= RECORD_STALL && kind <= RECORD_CALL;
}

/* The length of a span, and 0 for any other record. */
static inline uint64_t record_length(const struct record *record)
{
    return record_is_span(record->kind) ? record->span.length : 0;
}

/* How many bytes follow the record's fields. */
static inline uint64_t record_byte_count(const struct record *record)
{
    if (record->kind == RECORD_SAMPLE)
        return record->sample.byte_count;
    if (record->kind == RECORD_NAME)
        return record->name.byte_count;
    return record->kind == RECORD_UNKNOWN ? record->unknown.byte_count : 0;
}

/* Decodes the record at `at`, which must be before `end`. Gives the address after it, or NULL if it
 * is cut short or malformed. */
static inline const uint8_t *record_get(const uint8_t *at, const uint8_t *end,
                                        struct record *record)
{
    const uint8_t kind = *at++;
    if (kind >= RECORD_FIRST_CALL) {
        record->kind = RECORD_CALL;
        record->call.number = (uint64_t)kind - RECORD_FIRST_CALL;
        at = varint_get(at, end, &record->call.time);
        return at ? varint_get(at, end, &record->call.length) : NULL;
    }
    if (kind == 0)
        return NULL;

    record->kind = kind < RECORD_UNKNOWN ? kind : RECORD_UNKNOWN;
    const unsigned field_count = record_field_counts[record->kind];
    for (unsigned i = 0; at && i < field_count; i++)
        at = varint_get(at, end, &record->numbers[i]);
    if (!at || (kind != RECORD_SAMPLE && kind != RECORD_NAME && kind < RECORD_UNKNOWN))
        return at;

    const uint64_t byte_count = record_byte_count(record);
    if (byte_count > RECORD_BYTES_MAX || byte_count > (uint64_t)(end - at))
        return NULL;

    record->bytes = at;
    return at + byte_count;
}

/* The length of the whole records that these bytes begin with. Moves `ticks` on, from the time that
 * they count from to the end of the last timed one. */
size_t records_measure(const uint8_t *bytes, size_t length, uint64_t *ticks);

/* Needs space for RECORD_HEAD_MAX and the record's bytes. Gives the address after the record. */
uint8_t *record_put(uint8_t *at, const struct record *record);

/* The same for one reading among the bytes of a sample. */
uint8_t *reading_put(uint8_t *at, const struct reading *reading);
const uint8_t *reading_get(const uint8_t *at, const uint8_t *end, struct reading *reading);

/* Makes a RECORD_SAMPLE of up to RECORD_READINGS_MAX readings, which it encodes into `bytes`. */
struct record record_of_sample(uint64_t time, uint64_t missed_deadlines,
                               const struct reading *readings, size_t count,
                               uint8_t bytes[RECORD_BYTES_MAX]);

void tally_add(struct tally *sum, const struct tally *more);

/* Adds one call or region of that length. */
void tally_count(struct tally *sum, uint64_t ticks);

struct record tally_record(uint64_t subject, const struct tally *tally);
struct tally tally_of_record(const struct record *record);
