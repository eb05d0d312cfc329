#include "merger/matcher.h"

#include <stdlib.h>

#include "common/alloc.h"

/* An end that waits: in a channel for its other end, or in its receiver's list for its completion
 * or its turn. Links are places in the pool, where 0 is none. */
struct waiting {
    struct message_end end;
    struct envelope envelope;
    uint64_t posting_end;
    uint32_t next, previous, same_request;
    bool is_send, complete;
};

/* Receives in the order of posting. */
struct receiver {
    uint32_t first, last;
    uint32_t held; /* complete, and behind a pending one that may have taken an earlier message */
    bool retired;
};

void matcher_open(struct matcher *matcher, size_t process_count)
{
    matcher->receivers =
        xcalloc(matcher->receiver_count = process_count, sizeof *matcher->receivers);
    (void)APPEND(matcher->pool, matcher->pool_count);
}

void matcher_close(struct matcher *matcher)
{
    free(matcher->pool);
    free(matcher->receivers);
    map_clear(&matcher->channels);
    map_clear(&matcher->requests);
}

static uint32_t acquire(struct matcher *matcher)
{
    const uint32_t place = matcher->first_free;
    if (!place) {
        (void)APPEND(matcher->pool, matcher->pool_count);
        return (uint32_t)matcher->pool_count - 1;
    }
    matcher->first_free = matcher->pool[place].next;
    return place;
}

static void release(struct matcher *matcher, uint32_t place)
{
    matcher->pool[place].next = matcher->first_free;
    matcher->first_free = place;
}

static bool is_retired(const struct matcher *matcher, uint32_t process)
{
    return process >= matcher->receiver_count || matcher->receivers[process].retired;
}

/* A channel is a ring of sends or of receives, known by its newest. */
static void meet(struct matcher *matcher, struct envelope envelope, struct message_end end,
                 bool is_send)
{
    const uint64_t key = hash_mix(hash_mix(envelope.comm, envelope.tag),
                                  (uint64_t)envelope.from << 32 | envelope.to);
    const uint32_t newest = (uint32_t)map_get(&matcher->channels, key);
    if (newest && matcher->pool[newest].is_send != is_send) {
        const uint32_t oldest = matcher->pool[newest].next;
        const struct message_end *other = &matcher->pool[oldest].end;
        matcher->matched(matcher->context, is_send ? &end : other, is_send ? other : &end);
        matcher->pool[newest].next = matcher->pool[oldest].next;
        if (oldest == newest)
            map_take(&matcher->channels, key);
        release(matcher, oldest);
    } else if (!is_retired(matcher, is_send ? envelope.to : envelope.from)) {
        const uint32_t place = acquire(matcher);
        struct waiting *waiting = &matcher->pool[place];
        waiting->end = end;
        waiting->is_send = is_send;
        waiting->next = newest ? matcher->pool[newest].next : place;
        if (newest)
            matcher->pool[newest].next = place;
        xmap_put(&matcher->channels, key, place);
    }
}

void matcher_send(struct matcher *matcher, struct envelope envelope, const struct message_end *send)
{
    if (!is_retired(matcher, envelope.from))
        meet(matcher, envelope, *send, true);
}

static bool covers(const struct envelope *posted, const struct envelope *message)
{
    return posted->comm == message->comm &&
           (posted->tag == message->tag || posted->tag == MATCH_ANY) &&
           (posted->from == message->from || posted->from == MATCH_ANY);
}

static bool has_turn(const struct matcher *matcher, uint32_t place)
{
    const struct envelope *message = &matcher->pool[place].envelope;
    for (uint32_t i = matcher->pool[place].previous; i; i = matcher->pool[i].previous)
        if (covers(&matcher->pool[i].envelope, message))
            return false;
    return true;
}

static uint32_t enlist(struct matcher *matcher, struct envelope envelope)
{
    struct receiver *receiver = &matcher->receivers[envelope.to];
    const uint32_t place = acquire(matcher);
    matcher->pool[place] = (struct waiting){.envelope = envelope, .previous = receiver->last};
    *(receiver->last ? &matcher->pool[receiver->last].next : &receiver->first) = place;
    return receiver->last = place;
}

static void delist(struct matcher *matcher, uint32_t place)
{
    const struct waiting *waiting = &matcher->pool[place];
    struct receiver *receiver = &matcher->receivers[waiting->envelope.to];
    *(waiting->previous ? &matcher->pool[waiting->previous].next : &receiver->first) =
        waiting->next;
    *(waiting->next ? &matcher->pool[waiting->next].previous : &receiver->last) = waiting->previous;
    release(matcher, place);
}

/* From `place` on, lets each complete receive whose turn has come meet its send. */
static void let_go(struct matcher *matcher, struct receiver *receiver, uint32_t place)
{
    for (uint32_t next; place && receiver->held; place = next) {
        const struct waiting *waiting = &matcher->pool[place];
        next = waiting->next;
        if (waiting->complete && has_turn(matcher, place)) {
            meet(matcher, waiting->envelope, waiting->end, false);
            delist(matcher, place);
            receiver->held--;
        }
    }
}

void matcher_receive(struct matcher *matcher, struct envelope envelope,
                     const struct message_end *receive)
{
    if (is_retired(matcher, envelope.to))
        return;
    const uint32_t place = enlist(matcher, envelope);
    matcher->pool[place].end = *receive;
    matcher->pool[place].complete = true;
    matcher->receivers[envelope.to].held++;
    let_go(matcher, &matcher->receivers[envelope.to], place);
}

static uint64_t request_key(uint32_t process, uint64_t request)
{
    return request << 32 | process;
}

void matcher_post(struct matcher *matcher, struct envelope envelope, uint64_t request,
                  uint64_t begin, uint64_t end)
{
    if (is_retired(matcher, envelope.to))
        return;
    const uint64_t key = request_key(envelope.to, request);
    const uint32_t place = enlist(matcher, envelope);
    matcher->pool[place].end.begin = begin;
    matcher->pool[place].posting_end = end;
    /* A thread's call can begin before the call of another that frees the number it will get. Such
     * postings queue by their ends. */
    uint32_t first = (uint32_t)map_get(&matcher->requests, key), *link = &first;
    while (*link && matcher->pool[*link].posting_end <= end)
        link = &matcher->pool[*link].same_request;
    matcher->pool[place].same_request = *link;
    *link = place;
    xmap_put(&matcher->requests, key, first);
}

void matcher_complete(struct matcher *matcher, uint32_t process, uint64_t request, uint32_t from,
                      uint32_t tag, const struct message_end *receive)
{
    const uint64_t key = request_key(process, request);
    uint32_t place = is_retired(matcher, process) ? 0 : (uint32_t)map_take(&matcher->requests, key);
    if (!place)
        return;
    struct waiting *waiting = &matcher->pool[place];
    if (waiting->same_request)
        xmap_put(&matcher->requests, key, waiting->same_request);
    if (receive) {
        const uint64_t posted = waiting->end.begin;
        waiting->end = *receive;
        waiting->end.begin = posted;
        waiting->envelope.from = from == MATCH_ANY ? waiting->envelope.from : from;
        waiting->envelope.tag = tag == MATCH_ANY ? waiting->envelope.tag : tag;
        waiting->complete = true;
        matcher->receivers[process].held++;
    } else {
        const uint32_t next = waiting->next;
        delist(matcher, place);
        place = next;
    }
    let_go(matcher, &matcher->receivers[process], place);
}

void matcher_retire(struct matcher *matcher, uint32_t process)
{
    matcher->receivers[process].retired = true;
}
