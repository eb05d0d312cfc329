/* The messages that a replay is following. Each carries the arrival of its sender to its receiver,
 * and that of its receiver back. A message between two workers has a flight on both. */
#pragma once

#include "analysis/waits/actions.h"
#include "analysis/waits/arrival.h"
#include "analysis/waits/mail.h"
#include "timeline/event.h"

enum message_end { END_SEND, END_POSTING, MESSAGE_ENDS };

static inline enum message_end other_end(enum message_end end)
{
    return end == END_SEND ? END_POSTING : END_SEND;
}

/* Messages with the same threads and times share one. */
struct flight {
    uint64_t key;
    uint64_t times[MESSAGE_ENDS], received_ns;
    struct arrival arrivals[MESSAGE_ENDS]; /* their rows are always set */
    uint64_t level_ns[MESSAGE_ENDS];       /* when one of the two had last waited for the other */
    uint32_t references;
    bool is_awaited[MESSAGE_ENDS]; /* the other end may be waiting, so the arrival needs a past */

    /* What only the receiver's worker knows. */
    bool is_received;
    bool is_outdone; /* its call cannot have waited for it, because of another message */

    /* What only the sender's worker knows. */
    uint16_t call_number;
    bool is_blocking, is_rendezvous;
};

/* An end of a message that a call depends on. */
struct need {
    struct need *next;
    struct flight *flight; /* a reference */
    enum message_end end;
    bool binds;      /* even on an ideal network */
    bool is_partner; /* the call waited for it, and for no later one */
};

struct flights *flights_create(struct mail *mail, struct actions *actions);

/* It also frees the flights and needs that are still in use. */
void flights_destroy(struct flights *flights);

/* Gives a reference to the flight of an EVENT_MESSAGE. That is the only one if the flight is new.
 */
struct flight *flights_add(struct flights *flights, const struct event *message);

/* The flight of an EVENT_RECEIVE, or NULL. It gives no reference. */
struct flight *flights_find(const struct flights *flights, const struct event *receive);

static inline struct flight *flight_share(struct flight *flight)
{
    flight->references++;
    return flight;
}

void flights_release(struct flights *flights, struct flight *flight);

/* Puts a need at the head of a list. It takes the reference to its flight. */
struct need *flights_add_need(struct flights *flights, struct need **list, struct need need);

/* Removes the first of a list. */
void flights_drop_need(struct flights *flights, struct need **list);

/* The thread at the other end may be waiting for this one, and last waited for it at `level_ns`. It
 * must be said before the end of the slice in which this end lies. */
void flights_await(struct flights *flights, struct flight *flight, enum message_end end,
                   uint64_t level_ns);

/* Gives the arrival to the thread at the other end. It takes the reference to its past. */
void flights_arrive(struct flights *flights, struct flight *flight, enum message_end end,
                    struct arrival arrival);

/* These read MAIL_AWAITED and MAIL_ARRIVAL. */
void flights_read_awaited(struct flights *flights, struct parcel *parcel);
void flights_read_arrival(struct flights *flights, struct parcel *parcel);
