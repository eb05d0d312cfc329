/* What became of each send of a worker's nodes. They are kept in a temporary file, since a message
 * is given at its send and needs its receive, which may come much later. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

/* Threads are the layout's. Times are counts of their nodes' node_clock_of_ticks. */
struct match {
    uint64_t sent, posted, received;
    uint32_t receiver; /* NONE if the send has no certain receive */
    uint32_t sender : 31;
    uint32_t is_shown : 1;
};

struct matches;

struct matches *matches_create(size_t node_count);
void matches_destroy(struct matches *matches);

/* Adds the node's next send, and gives its number. */
uint64_t matches_append(struct matches *matches, uint32_t node, struct match match);

/* To change it. Valid until the next call. */
struct match *matches_at(struct matches *matches, uint64_t number);

/* Fails if the temporary file ever did. */
MUST_CHECK int matches_check(const struct matches *matches, struct error *error);

/* Reads one node's matches. */
struct match_reader {
    /* private */
    struct matches *matches;
    uint64_t next_block, left;
    struct match *block;
    size_t position;

    struct match *passed; /* of other threads than the one that was asked for */
    size_t passed_count;
    struct match found;
};

struct match_reader match_reader_open(struct matches *matches, uint32_t node);

/* Also takes a zeroed reader. */
void match_reader_close(struct match_reader *reader);

/* In the order in which they were added. NULL at the end. Valid until the next call. */
const struct match *match_reader_next(struct match_reader *reader);

/* The same for the sends of one thread. Ask for all threads, in about the order of the matches. */
const struct match *match_reader_next_of(struct match_reader *reader, uint32_t sender);
