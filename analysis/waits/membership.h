/* Finds the round that each call of a collective belongs to. A series is the calls of one operation
 * on one communicator, and a member's n-th call in it belongs to the n-th round. Where a trace
 * lacks calls, a round that somebody has left takes no more members after its deadline, which
 * brings the counts level again.
 *
 * At the end of a slice each worker proposes rounds for its own calls, and sends their sums to the
 * other workers with members. All of those then accept the same rounds, up to the first in which a
 * call came after the deadline. The rest are proposed again, now that this deadline is known. */
#pragma once

#include "analysis/waits/rounds.h"
#include "timeline/event.h"

struct membership *membership_create(const struct model *model, struct mail *mail,
                                     struct teams *teams, struct rounds *rounds);
void membership_destroy(struct membership *membership);

/* Takes an EVENT_COLLECTIVE with a group. Gives NULL if there is nobody to wait for. */
struct member *membership_enter(struct membership *membership, const struct event *event,
                                const struct call_traits *traits);

/* The same for MPI_Finalize, as a round of the thread's whole job. */
struct member *membership_enter_finalize(struct membership *membership, uint32_t row, uint64_t now);

/* The call of a blocking collective has ended. */
void membership_leave(struct membership *membership, struct member *member, uint64_t now);

/* After rounds_reach, all workers repeat this until no mail is sent: they propose, exchange the
 * mail, and accept. Each member then has its round. */
void membership_propose(struct membership *membership);
void membership_accept(struct membership *membership);

/* These read MAIL_PROPOSAL and MAIL_ROUND_LEFT. */
void membership_read_proposal(struct membership *membership, struct parcel *parcel);
void membership_read_left(struct membership *membership, struct parcel *parcel);

/* Whether a series had so many open rounds that the oldest were given up. */
bool membership_overflowed(const struct membership *membership);
