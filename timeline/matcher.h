/* Pairs sends with receives by MPI's rule: between two ranks, on one communicator and tag, the n-th
 * send goes to the n-th receive posted, whatever the order in which receives complete. It is fed in
 * the order in which calls begin, and holds only what is in flight. It gives out only pairs that
 * are certain. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Processes are the caller's numbers from 0. ANY is a wildcard, and NOBODY one that has no data. */
#define MATCH_ANY UINT32_MAX
#define MATCH_NOBODY (UINT32_MAX - 1)

struct envelope {
    uint64_t comm;
    uint32_t from, to, tag;
};

/* One end of a message. The matcher only hands it back. */
struct message_end {
    union {
        uint64_t begin;   /* the send's, or the posting's */
        uint64_t repeats; /* if it is repeated: at least 1 */
    };
    union {
        uint64_t number;   /* of a send */
        uint64_t received; /* of a receive */
    };
    uint32_t stream;  /* the caller's number for the thread */
    bool hidden;      /* its call is left out of the trace */
    uint8_t marks;    /* the caller's */
    bool uncertain;   /* it keeps its place in the order, and no pair with it is given out */
    bool is_repeated; /* it stands for several in a row, whose pairs are only counted */
};

struct matcher;

/* Gets each pair, as soon as it is certain. */
typedef void match_taker(void *context, const struct message_end *send,
                         const struct message_end *receive);

struct matcher *matcher_create(size_t process_count, match_taker *take_match, void *context);
void matcher_destroy(struct matcher *matcher);

/* Gets each receive once its place among those of its envelope is known. True if it takes the
 * receive, to give it to the matcher that has the sends. */
typedef bool receive_diverter(void *context, struct envelope envelope,
                              const struct message_end *receive);

void matcher_divert_receives(struct matcher *matcher, receive_diverter *divert);

/* The certain pairs in which an end was repeated. */
uint64_t matcher_counted_pairs(const struct matcher *matcher);

void matcher_send(struct matcher *matcher, struct envelope envelope,
                  const struct message_end *send);

/* A send with this envelope may or may not have taken place, so later ones have no known place. */
void matcher_doubt_sends(struct matcher *matcher, struct envelope envelope);

/* A receive that is posted and completed at once. */
void matcher_receive(struct matcher *matcher, struct envelope envelope,
                     const struct message_end *receive);

void matcher_post(struct matcher *matcher, struct envelope envelope, uint64_t request,
                  uint64_t begin, uint64_t end);

/* `from` and `tag` are MATCH_ANY where they are as posted. A NULL `receive` took no message; of any
 * other, `begin` is not used. */
void matcher_complete(struct matcher *matcher, uint32_t process, uint64_t request, uint32_t from,
                      uint32_t tag, const struct message_end *receive);

/* A posted receive will not be seen to complete. It takes one message unless `maybe_cancelled`.
 * Where that does not tell which, later receives of what it could have taken give no pairs. */
void matcher_abandon(struct matcher *matcher, uint32_t process, uint64_t request,
                     bool maybe_cancelled);

/* The process has no more to say, or has lost records, after which order would pair the wrong ends.
 * Nothing more of it is taken, and nothing more waits for it. */
void matcher_retire(struct matcher *matcher, uint32_t process);
bool matcher_has_retired(const struct matcher *matcher, uint32_t process);
