/* A thread's latest tests and probes, whose outcome a later call may take. */
#pragma once

#include "analysis/call_roles.h"

/* Some of a thread's time between two instants. */
struct stretch {
    uint64_t since, until, ns;
};

/* Polls count as one wait while they fill half of their time, give or take this much. */
enum { POLL_SLACK_NS = 50000 };

static inline void polls_add(struct stretch *polls, uint64_t since, uint64_t until)
{
    if (!polls->ns)
        polls->since = since;
    polls->until = until;
    polls->ns += until - since;
}

/* Whether they are no wait, given that the thread has done something else until then. */
static inline bool polls_are_over(const struct stretch *polls, uint64_t until)
{
    return polls->ns && until - polls->since > 2 * polls->ns + POLL_SLACK_NS;
}

/* Whether such a call can end the wait that polls began. */
static inline bool role_takes_polled(enum call_role role)
{
    return role == ROLE_RECEIVE || role == ROLE_WAIT || role == ROLE_WAIT_ALL || role == ROLE_POLL;
}
