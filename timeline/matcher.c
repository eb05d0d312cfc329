#include "timeline/matcher.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/heap.h"
#include "common/map.h"

enum { ANY_SOURCE = 1, ANY_TAG = 2, WILDCARD_COMBINATIONS = 4 };

/* An end of a message that waits. A receive is first pending, in a queue. Once complete, it is held
 * while an earlier pending one may take a message of its channel. Then it waits, as a send does, in
 * its channel for the other end. Links are indexes into the pool, where 0 is none. */
struct waiting {
    struct message_end end;
    struct envelope envelope;
    uint64_t posting;    /* a receive's number among all receives, from 1 */
    uint64_t posted_end; /* the end of the call that posted it */
    uint32_t next, previous, same_request;
    uint32_t queue;
    bool is_send;
};

/* The pending receives that were posted with one envelope, in the order of posting. */
struct queue {
    uint64_t key;
    uint32_t first, last; /* in a free queue, `first` is the next free one */
    struct heap held;     /* by posting: the complete receives that wait for these */
};

struct receiver {
    uint32_t pending[WILDCARD_COMBINATIONS]; /* how many receives */
    bool retired;
};

struct matcher {
    match_taker *take_match;
    receive_diverter *divert; /* or NULL */
    void *context;

    struct waiting *pool;
    size_t pool_count;
    uint32_t first_free;

    struct queue *queues; /* 0 is none */
    size_t queue_count;
    uint32_t first_free_queue;
    struct map queue_index; /* by envelope, with wildcards */

    struct receiver *receivers;
    size_t process_count;
    uint64_t postings; /* how many receives there have been */
    uint64_t counted_pairs;

    struct map channels; /* by envelope: the newest in a ring of waiting sends, or of receives */
    struct map requests; /* by process and request: the pending receive */
    struct map doubtful_receives; /* by envelope, with wildcards: the first posting in doubt */
    struct map doubtful_sends;    /* the envelopes whose sends are in doubt from now on */
};

struct matcher *matcher_create(size_t process_count, match_taker *take_match, void *context)
{
    struct matcher *matcher = xcalloc(1, sizeof *matcher);
    matcher->take_match = take_match;
    matcher->context = context;
    matcher->process_count = process_count;
    matcher->receivers = xcalloc(process_count, sizeof *matcher->receivers);

    (void)APPEND(matcher->pool, matcher->pool_count);
    (void)APPEND(matcher->queues, matcher->queue_count);
    return matcher;
}

void matcher_destroy(struct matcher *matcher)
{
    if (!matcher)
        return;

    for (size_t i = 0; i < matcher->queue_count; i++)
        heap_clear(&matcher->queues[i].held);
    free(matcher->queues);
    map_clear(&matcher->queue_index);

    free(matcher->pool);
    free(matcher->receivers);
    map_clear(&matcher->channels);
    map_clear(&matcher->requests);
    map_clear(&matcher->doubtful_receives);
    map_clear(&matcher->doubtful_sends);
    free(matcher);
}

void matcher_divert_receives(struct matcher *matcher, receive_diverter *divert)
{
    matcher->divert = divert;
}

/* It may move the pool. */
static uint32_t acquire(struct matcher *matcher)
{
    const uint32_t index = matcher->first_free;
    if (!index) {
        (void)APPEND(matcher->pool, matcher->pool_count);
        return (uint32_t)matcher->pool_count - 1;
    }

    matcher->first_free = matcher->pool[index].next;
    return index;
}

static void release(struct matcher *matcher, uint32_t index)
{
    matcher->pool[index].next = matcher->first_free;
    matcher->first_free = index;
}

bool matcher_has_retired(const struct matcher *matcher, uint32_t process)
{
    return process >= matcher->process_count || matcher->receivers[process].retired;
}

static uint64_t envelope_key(struct envelope envelope)
{
    return hash_mix(hash_mix(envelope.comm, envelope.tag),
                    (uint64_t)envelope.from << 32 | envelope.to);
}

static struct message_end take_oldest(struct matcher *matcher, uint64_t channel, uint32_t newest)
{
    const uint32_t oldest = matcher->pool[newest].next;
    matcher->pool[newest].next = matcher->pool[oldest].next;
    if (oldest == newest)
        map_take(&matcher->channels, channel);

    release(matcher, oldest);
    return matcher->pool[oldest].end;
}

/* Pairs as many as both ends stand for. True if some of `end` are left. */
static bool count_pairs(struct matcher *matcher, uint64_t channel, uint32_t newest,
                        struct message_end *end)
{
    struct message_end *oldest = &matcher->pool[matcher->pool[newest].next].end;
    const uint64_t own = end->is_repeated ? end->repeats : 1;
    const uint64_t others = oldest->is_repeated ? oldest->repeats : 1;
    if (!end->uncertain && !oldest->uncertain)
        matcher->counted_pairs += MIN(own, others);

    if (others > own)
        oldest->repeats -= own;
    else
        take_oldest(matcher, channel, newest);

    if (own > others)
        end->repeats -= others;
    return own > others;
}

uint64_t matcher_counted_pairs(const struct matcher *matcher)
{
    return matcher->counted_pairs;
}

/* Pairs the end with the oldest other end of its channel, or lets it wait there. */
static void enter_channel(struct matcher *matcher, struct envelope envelope, struct message_end end,
                          bool is_send)
{
    const uint64_t channel = envelope_key(envelope);
    uint32_t newest = (uint32_t)map_get(&matcher->channels, channel);

    while (newest && matcher->pool[newest].is_send != is_send) {
        const struct waiting *oldest = &matcher->pool[matcher->pool[newest].next];
        if (UNLIKELY(end.is_repeated || oldest->end.is_repeated)) {
            if (!count_pairs(matcher, channel, newest, &end))
                return;
            newest = (uint32_t)map_get(&matcher->channels, channel);
            continue;
        }

        const struct message_end other = take_oldest(matcher, channel, newest);
        if (end.uncertain || other.uncertain)
            return;

        if (is_send)
            matcher->take_match(matcher->context, &end, &other);
        else
            matcher->take_match(matcher->context, &other, &end);
        return;
    }

    const uint32_t peer = is_send ? envelope.to : envelope.from;
    if (matcher_has_retired(matcher, peer))
        return;

    const uint32_t index = acquire(matcher);
    struct waiting *waiting = &matcher->pool[index];
    waiting->end = end;
    waiting->is_send = is_send;

    waiting->next = newest ? matcher->pool[newest].next : index;
    if (newest)
        matcher->pool[newest].next = index;
    xmap_put(&matcher->channels, channel, index);
}

void matcher_send(struct matcher *matcher, struct envelope envelope, const struct message_end *send)
{
    if (matcher_has_retired(matcher, envelope.from))
        return;

    struct message_end end = *send;
    if (matcher->doubtful_sends.count && map_get(&matcher->doubtful_sends, envelope_key(envelope)))
        end.uncertain = true;
    enter_channel(matcher, envelope, end, true);
}

void matcher_doubt_sends(struct matcher *matcher, struct envelope envelope)
{
    xmap_put(&matcher->doubtful_sends, envelope_key(envelope), 1);
}

static unsigned wildcards_of(struct envelope posted)
{
    return (posted.from == MATCH_ANY ? ANY_SOURCE : 0U) | (posted.tag == MATCH_ANY ? ANY_TAG : 0U);
}

static uint64_t key_with_wildcards(struct envelope envelope, unsigned wildcards)
{
    if (wildcards & ANY_SOURCE)
        envelope.from = MATCH_ANY;
    if (wildcards & ANY_TAG)
        envelope.tag = MATCH_ANY;
    return envelope_key(envelope);
}

/* Whether an abandoned receive, posted before this one, may have taken a message of its channel. */
static bool is_in_doubt(const struct matcher *matcher, const struct waiting *receive)
{
    if (!matcher->doubtful_receives.count)
        return false;

    for (unsigned wildcards = 0; wildcards < WILDCARD_COMBINATIONS; wildcards++) {
        const uint64_t key = key_with_wildcards(receive->envelope, wildcards);
        const uint64_t first = map_get(&matcher->doubtful_receives, key);
        if (first && first < receive->posting)
            return true;
    }
    return false;
}

/* A queue with an earlier receive that may take a message of this one's channel, or NULL. */
static struct queue *find_earlier(const struct matcher *matcher, const struct waiting *receive)
{
    const struct receiver *receiver = &matcher->receivers[receive->envelope.to];

    for (unsigned wildcards = 0; wildcards < WILDCARD_COMBINATIONS; wildcards++) {
        if (!receiver->pending[wildcards])
            continue;

        const uint64_t key = key_with_wildcards(receive->envelope, wildcards);
        const uint64_t index = map_get(&matcher->queue_index, key);
        struct queue *queue = &matcher->queues[index];
        if (index && matcher->pool[queue->first].posting < receive->posting)
            return queue;
    }
    return NULL;
}

/* Holds a complete receive, or moves it into its channel. No queue holds it twice, and those of one
 * channel pass each queue in the order of their posting. */
static void pass_on(struct matcher *matcher, uint32_t index)
{
    const struct waiting *waiting = &matcher->pool[index];
    struct queue *queue = find_earlier(matcher, waiting);
    if (queue) {
        heap_push(&queue->held, (struct heap_entry){waiting->posting, index});
        return;
    }

    const struct envelope envelope = waiting->envelope;
    struct message_end end = waiting->end;
    end.uncertain |= is_in_doubt(matcher, waiting);
    release(matcher, index);

    const bool is_diverted = matcher->divert && matcher->divert(matcher->context, envelope, &end);
    if (!is_diverted)
        enter_channel(matcher, envelope, end, false);
}

static uint32_t add_receive(struct matcher *matcher, struct envelope envelope)
{
    const uint32_t index = acquire(matcher);
    matcher->postings++;
    matcher->pool[index] = (struct waiting){.envelope = envelope, .posting = matcher->postings};
    return index;
}

static uint32_t find_or_add_queue(struct matcher *matcher, uint64_t key)
{
    uint32_t index = (uint32_t)map_get(&matcher->queue_index, key);
    if (index)
        return index;

    index = matcher->first_free_queue;
    if (index) {
        matcher->first_free_queue = matcher->queues[index].first;
    } else {
        index = (uint32_t)matcher->queue_count;
        (void)APPEND(matcher->queues, matcher->queue_count);
    }

    matcher->queues[index].key = key;
    xmap_put(&matcher->queue_index, key, index);
    return index;
}

static void join_queue(struct matcher *matcher, uint32_t index)
{
    struct waiting *waiting = &matcher->pool[index];
    waiting->queue = find_or_add_queue(matcher, envelope_key(waiting->envelope));
    matcher->receivers[waiting->envelope.to].pending[wildcards_of(waiting->envelope)]++;

    struct queue *queue = &matcher->queues[waiting->queue];
    waiting->previous = queue->last;
    if (queue->last)
        matcher->pool[queue->last].next = index;
    else
        queue->first = index;
    queue->last = index;
}

/* The receive's envelope must still be as posted. Gives the queue, for release_held. */
static uint32_t leave_queue(struct matcher *matcher, uint32_t index)
{
    const struct waiting *waiting = &matcher->pool[index];
    struct queue *queue = &matcher->queues[waiting->queue];
    matcher->receivers[waiting->envelope.to].pending[wildcards_of(waiting->envelope)]--;

    if (waiting->previous)
        matcher->pool[waiting->previous].next = waiting->next;
    else
        queue->first = waiting->next;

    if (waiting->next)
        matcher->pool[waiting->next].previous = waiting->previous;
    else
        queue->last = waiting->previous;

    if (!queue->first)
        map_take(&matcher->queue_index, queue->key);
    return waiting->queue;
}

/* Passes on the receives that the queue need no longer hold, and frees it if it is empty. */
static void release_held(struct matcher *matcher, uint32_t index)
{
    struct queue *queue = &matcher->queues[index];
    const uint64_t first_posting = queue->first ? matcher->pool[queue->first].posting : UINT64_MAX;

    while (queue->held.count && heap_first(&queue->held).time < first_posting) {
        const uint32_t receive = (uint32_t)heap_first(&queue->held).index;
        heap_pop(&queue->held);
        pass_on(matcher, receive);
    }

    if (!queue->first) {
        queue->first = matcher->first_free_queue;
        matcher->first_free_queue = index;
    }
}

/* For a pending receive. `from` and `tag` are MATCH_ANY where they are as posted. */
static void mark_complete(struct matcher *matcher, uint32_t index, uint32_t from, uint32_t tag)
{
    const uint32_t queue = leave_queue(matcher, index);
    if (from != MATCH_ANY)
        matcher->pool[index].envelope.from = from;
    if (tag != MATCH_ANY)
        matcher->pool[index].envelope.tag = tag;

    pass_on(matcher, index);
    release_held(matcher, queue);
}

void matcher_receive(struct matcher *matcher, struct envelope envelope,
                     const struct message_end *receive)
{
    if (matcher_has_retired(matcher, envelope.to))
        return;

    const uint32_t index = add_receive(matcher, envelope);
    matcher->pool[index].end = *receive;
    pass_on(matcher, index);
}

static uint64_t request_key(uint32_t process, uint64_t request)
{
    return request << 32 | process;
}

void matcher_post(struct matcher *matcher, struct envelope envelope, uint64_t request,
                  uint64_t begin, uint64_t end)
{
    if (matcher_has_retired(matcher, envelope.to))
        return;

    const uint32_t index = add_receive(matcher, envelope);
    join_queue(matcher, index);
    matcher->pool[index].end.begin = begin;
    matcher->pool[index].posted_end = end;

    /* A thread's call can begin before the call of another that frees the number it will get. Such
     * postings queue by their ends. */
    const uint64_t key = request_key(envelope.to, request);
    uint32_t first = (uint32_t)map_get(&matcher->requests, key);
    uint32_t *link = &first;
    while (*link && matcher->pool[*link].posted_end <= end)
        link = &matcher->pool[*link].same_request;

    matcher->pool[index].same_request = *link;
    *link = index;
    xmap_put(&matcher->requests, key, first);
}

/* Gives the index of a posted receive, or 0, and frees its request's number. */
static uint32_t take_request(struct matcher *matcher, uint32_t process, uint64_t request)
{
    if (matcher_has_retired(matcher, process))
        return 0;

    const uint64_t key = request_key(process, request);
    const uint32_t index = (uint32_t)map_take(&matcher->requests, key);
    if (index && matcher->pool[index].same_request)
        xmap_put(&matcher->requests, key, matcher->pool[index].same_request);

    return index;
}

/* Removes a posted receive that will be paired with no send. */
static void withdraw(struct matcher *matcher, uint32_t index)
{
    const uint32_t queue = leave_queue(matcher, index);
    release(matcher, index);
    release_held(matcher, queue);
}

void matcher_complete(struct matcher *matcher, uint32_t process, uint64_t request, uint32_t from,
                      uint32_t tag, const struct message_end *receive)
{
    const uint32_t index = take_request(matcher, process, request);
    if (!index)
        return;

    if (!receive) {
        withdraw(matcher, index);
        return;
    }

    struct waiting *waiting = &matcher->pool[index];
    const uint64_t posted = waiting->end.begin;
    waiting->end = *receive;
    waiting->end.begin = posted;
    mark_complete(matcher, index, from, tag);
}

void matcher_abandon(struct matcher *matcher, uint32_t process, uint64_t request,
                     bool maybe_cancelled)
{
    const uint32_t index = take_request(matcher, process, request);
    if (!index)
        return;

    struct waiting *waiting = &matcher->pool[index];
    const struct envelope posted = waiting->envelope;
    if (!maybe_cancelled && posted.from != MATCH_ANY && posted.tag != MATCH_ANY) {
        waiting->end.uncertain = true;
        mark_complete(matcher, index, MATCH_ANY, MATCH_ANY);
        return;
    }

    const uint64_t key = envelope_key(posted);
    const uint64_t first = map_get(&matcher->doubtful_receives, key);
    if (!first || waiting->posting < first)
        xmap_put(&matcher->doubtful_receives, key, waiting->posting);
    withdraw(matcher, index);
}

void matcher_retire(struct matcher *matcher, uint32_t process)
{
    matcher->receivers[process].retired = true;
}
