/* A rank may leave a scan, an MPI_Alltoallv or the like before the last member enters. No trace
 * says whom it needed, so it is taken to have waited for the last that entered while it was inside.
 *
 * That partner may be on any worker. So at the end of the slice in which the rank left, its worker
 * asks all that have members, and chooses the latest of their answers. A flight then carries the
 * partner's arrival, as if it had sent a message. */
#pragma once

#include "analysis/waits/flights.h"
#include "analysis/waits/rounds.h"

/* All of these must outlive it. */
struct early_exits *early_exits_create(struct mail *mail, const struct actions *actions,
                                       struct flights *flights, const struct rounds *rounds);
void early_exits_destroy(struct early_exits *exits);

/* The call of a blocking collective has ended, perhaps early. */
void early_exits_note(struct early_exits *exits, struct member *member);

/* Collective, between the matching of a slice's collectives and its replay. It sets the `awaited`
 * of those that left early and the `waiters` of their partners. */
void early_exits_find_partners(struct early_exits *exits);
