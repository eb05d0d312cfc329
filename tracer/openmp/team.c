#include "tracer/openmp/team.h"

#include "common/openmp_waits.h"

enum {
    NESTING_MAX = 8,       /* teams further inside count as work of the one around them */
    LOCK_WAIT_NS_MIN = 500 /* taking a free lock from another core is faster than this */
};

struct membership {
    struct membership_terms terms;
    enum team_activity activity;
    bool is_in_region;
    uint64_t closed; /* ticks when it last left the region, or 0 */
};

static THREAD_LOCAL struct {
    uint32_t depth;
    uint64_t lock_requested; /* ticks, or 0 */
    struct membership memberships[NESTING_MAX];
} teams;

static inline struct membership *innermost(void)
{
    const bool is_kept = teams.depth && teams.depth <= NESTING_MAX;
    return is_kept ? &teams.memberships[teams.depth - 1] : NULL;
}

static inline struct membership *innermost_recorded(void)
{
    struct membership *membership = innermost();
    return membership && membership->terms.region ? membership : NULL;
}

static inline void write_wait(enum record_kind kind, enum openmp_wait wait, uint64_t time)
{
    static _Atomic(struct region *) regions[OPENMP_WAITS];

    struct region *region = regions[wait];
    if (UNLIKELY(!region)) {
        region = region_named(NAME_OPENMP, openmp_waits[wait].name);
        regions[wait] = region;
    }
    if (region)
        region_write(region, kind, time);
}

static inline void write_wait_now(enum record_kind kind, enum openmp_wait wait)
{
    write_wait(kind, wait, writer_now(&this_thread.writer));
}

/* A task has come after the thread left the region. It enters again as of that instant, which a
 * reader takes for one call, and has waited since. */
static void resume(struct membership *membership)
{
    membership->is_in_region = region_resume(membership->terms.region, membership->closed);

    write_wait(RECORD_ENTER, OPENMP_BARRIER, membership->closed);
    write_wait_now(RECORD_LEAVE, OPENMP_BARRIER);
}

static ALWAYS_INLINE void record_switch(struct membership *membership, enum team_activity next)
{
    const bool has_barriers = !membership->terms.is_alone;

    if (membership->activity == TEAM_WAITING && has_barriers)
        write_wait_now(RECORD_LEAVE, OPENMP_BARRIER);
    else if (membership->activity == TEAM_CLOSING && membership->closed)
        resume(membership);

    if (next == TEAM_WAITING && has_barriers) {
        write_wait_now(RECORD_ENTER, OPENMP_BARRIER);
    } else if (next == TEAM_CLOSING && membership->is_in_region) {
        region_leave(membership->terms.region);
        membership->is_in_region = false;
        membership->closed = this_thread.writer.last;
    }
}

static ALWAYS_INLINE void switch_activity(struct membership *membership, enum team_activity next)
{
    if (thread_enter(THREAD_OPENMP_WORKER, THIS_FRAME)) {
        record_switch(membership, next);
        thread_leave();
    }
    membership->activity = next;
}

void team_enter(struct membership_terms terms)
{
    teams.depth = terms.is_primary ? teams.depth + 1 : 1;
    struct membership *membership = innermost();
    if (!membership)
        return;

    *membership = (struct membership){.terms = terms, .activity = TEAM_WORKING};
    if (terms.region && thread_enter(THREAD_OPENMP_WORKER, THIS_FRAME)) {
        membership->is_in_region = region_enter(terms.region);
        thread_leave();
    }
}

void team_leave(void)
{
    team_switch(TEAM_CLOSING);

    /* Workers are idle meanwhile, and need no such record. */
    const struct membership *membership = innermost_recorded();
    const bool has_waited = membership && membership->closed && !membership->terms.is_alone;
    if (has_waited && thread_enter(THREAD_OPENMP_WORKER, THIS_FRAME)) {
        write_wait(RECORD_ENTER, OPENMP_JOIN, membership->closed);
        write_wait_now(RECORD_LEAVE, OPENMP_JOIN);
        thread_leave();
    }

    if (teams.depth)
        teams.depth--;
}

const struct membership_terms *team_terms(void)
{
    const struct membership *membership = innermost();
    return membership ? &membership->terms : NULL;
}

enum team_activity team_switch(enum team_activity activity)
{
    struct membership *membership = innermost_recorded();
    if (!membership || membership->activity == activity)
        return activity;

    const enum team_activity before = membership->activity;
    switch_activity(membership, activity);
    return before;
}

static inline bool is_working(void)
{
    const struct membership *membership = innermost_recorded();
    return membership && membership->activity == TEAM_WORKING && membership->is_in_region;
}

bool team_begin_wait(void)
{
    if (!is_working())
        return false;

    switch_activity(innermost(), TEAM_WAITING);
    return true;
}

void team_request_lock(void)
{
    teams.lock_requested = is_working() ? writer_now(&this_thread.writer) : 0;
}

void team_got_lock(void)
{
    const uint64_t requested = teams.lock_requested;
    if (!requested)
        return;
    teams.lock_requested = 0;

    const struct writer *writer = &this_thread.writer;
    const uint64_t now = writer_now(writer);
    const uint64_t least = writer->pool->segment->ticks_per_ms * LOCK_WAIT_NS_MIN / NS_PER_MS;
    if (now - requested < least || !thread_enter(THREAD_OPENMP_WORKER, THIS_FRAME))
        return;

    write_wait(RECORD_ENTER, OPENMP_LOCK, requested);
    write_wait(RECORD_LEAVE, OPENMP_LOCK, now);
    thread_leave();
}
