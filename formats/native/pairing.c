#include "formats/native/pairing.h"

#include <stdlib.h>
#include <sys/param.h>

#include "formats/native/node_mail.h"

/* Of a receive: its process's threads have raced, so it says nothing sure of the clocks. */
enum { MARK_RACED = 1 };

struct mailed_receive {
    struct envelope envelope;
    struct message_end end;
};

struct pairing {
    const struct run_layout *layout;
    struct matches *matches;
    struct gatherer *gatherer;
    struct map *cancellations; /* by send_key: an enum cancel_outcome */

    /* The first orders all receives, and pairs the messages within a node. The second pairs those
     * between nodes, and learns that a process has retired only after its last mail. */
    struct matcher *within, *between;
    struct node_mail *receives;
    struct parcel retired; /* the processes that have in this round */

    struct pairing_counts counts;
};

static void take_match(void *context, const struct message_end *send,
                       const struct message_end *receive)
{
    struct pairing *pairing = context;
    const uint64_t received = MAX(receive->received, receive->begin);
    pairing->counts.messages++;

    if (pairing->gatherer && !(receive->marks & MARK_RACED))
        gatherer_take_message(pairing->gatherer, send->stream, send->begin, receive->stream,
                              received);

    if (pairing->matches) {
        struct match *match = matches_at(pairing->matches, send->number);
        match->posted = receive->begin;
        match->received = received;
        match->receiver = receive->stream;
        match->is_shown = !(send->hidden && receive->hidden);
    }
}

static bool crosses_nodes(const struct scan *scan, struct envelope envelope)
{
    return scan->node_count > 1 && envelope.from < scan->process_count &&
           envelope.to < scan->process_count &&
           scan->processes[envelope.from].node != scan->processes[envelope.to].node;
}

static bool mail_receive(void *context, struct envelope envelope, const struct message_end *end)
{
    struct pairing *pairing = context;
    const struct scan *scan = pairing->layout->scan;
    if (!crosses_nodes(scan, envelope))
        return false;

    struct mailed_receive receive = {envelope, *end};
    if (pairing->gatherer && gatherer_saw_race(pairing->gatherer, envelope.to))
        receive.end.marks = MARK_RACED;

    node_mail_send(pairing->receives, scan->processes[envelope.to].node,
                   scan->processes[envelope.from].node, &receive);
    return true;
}

struct pairing *pairing_create(const struct run_layout *layout, struct matches *matches,
                               struct gatherer *gatherer, struct map *cancellations)
{
    const struct scan *scan = layout->scan;
    struct pairing *pairing = xcalloc(1, sizeof *pairing);
    *pairing = (struct pairing){layout,
                                matches,
                                gatherer,
                                cancellations,
                                .within = matcher_create(scan->process_count, take_match, pairing),
                                .between = matcher_create(scan->process_count, take_match, pairing),
                                .receives = node_mail_create(scan, sizeof(struct mailed_receive))};

    if (scan->node_count > 1)
        matcher_divert_receives(pairing->within, mail_receive);
    return pairing;
}

void pairing_destroy(struct pairing *pairing)
{
    matcher_destroy(pairing->within);
    matcher_destroy(pairing->between);
    node_mail_destroy(pairing->receives);
    parcel_clear(&pairing->retired);
    free(pairing);
}

/* A RECORD_UNSENT knows its send by these. `ticks` are at the end of the send's call. */
static uint64_t send_key(uint32_t process, uint64_t ticks, uint64_t peer, uint64_t tag)
{
    return hash_mix(hash_mix(hash_mix(process, ticks), peer), tag);
}

static struct message_end repeat_end(struct message_end end, uint32_t repeats)
{
    if (repeats) {
        end.is_repeated = true;
        end.repeats = repeats;
    }
    return end;
}

static void take_send(struct pairing *pairing, const struct cursor *cursor,
                      struct envelope envelope, struct message_end end, uint32_t repeats)
{
    if (pairing->matches) {
        const struct match match = {
            .sent = end.begin, .receiver = NONE, .sender = end.stream & INT32_MAX};
        end.number =
            matches_append(pairing->matches, pairing->layout->threads[end.stream].node, match);
    }

    uint64_t outcome = CANCEL_NO;
    if (pairing->cancellations->count) {
        const struct record *record = &cursor->record;
        outcome = map_get(pairing->cancellations, send_key(envelope.from, cursor->ticks,
                                                           record->send.peer, record->send.tag));
    }
    if (outcome == CANCEL_YES)
        return;

    end = repeat_end(end, repeats);
    pairing->counts.sends += MAX(repeats, 1);
    if (matcher_has_retired(pairing->within, envelope.from))
        return;

    const bool crosses = crosses_nodes(pairing->layout->scan, envelope);
    struct matcher *matcher = crosses ? pairing->between : pairing->within;
    if (outcome == CANCEL_UNKNOWN)
        matcher_doubt_sends(matcher, envelope);
    matcher_send(matcher, envelope, &end);
}

static void take_unsent(struct pairing *pairing, uint32_t process, const struct record *record)
{
    const uint64_t key =
        send_key(process, record->unsent.call_end, record->unsent.peer, record->unsent.tag);
    const bool certain = record->unsent.outcome == CANCEL_YES;
    xmap_put(pairing->cancellations, key, certain ? CANCEL_YES : CANCEL_UNKNOWN);
}

static void watch_posting(struct pairing *pairing, uint32_t thread, const struct cursor *cursor,
                          struct envelope envelope)
{
    if (!pairing->gatherer)
        return;

    if (envelope.from == MATCH_ANY || crosses_nodes(pairing->layout->scan, envelope))
        gatherer_watch_posting(pairing->gatherer, thread, cursor, envelope);
}

void pairing_take(struct pairing *pairing, uint32_t thread, const struct cursor *cursor,
                  const struct communicators *communicators, bool hidden, uint32_t repeats)
{
    const struct record *record = &cursor->record;
    const struct tasks *tasks = pairing->layout->tasks;
    const uint32_t self = pairing->layout->threads[thread].process;
    struct matcher *matcher = pairing->within;
    struct message_end end = {
        .begin = cursor->begin, .received = cursor->finish, .stream = thread, .hidden = hidden};
    struct envelope envelope;

    switch (record->kind) {
    case RECORD_SEND:
        take_send(pairing, cursor, communicators_envelope(communicators, tasks, self, record), end,
                  repeats);
        break;

    case RECORD_RECEIVE:
        envelope = communicators_envelope(communicators, tasks, self, record);
        end = repeat_end(end, repeats);
        pairing->counts.receives += MAX(repeats, 1);
        watch_posting(pairing, thread, cursor, envelope);
        matcher_receive(matcher, envelope, &end);
        break;

    case RECORD_POST:
        envelope = communicators_envelope(communicators, tasks, self, record);
        watch_posting(pairing, thread, cursor, envelope);
        matcher_post(matcher, envelope, record->post.request, cursor->begin, cursor->finish);
        break;

    case RECORD_DONE:
        pairing->counts.receives++;
        matcher_complete(matcher, self, record->done.request, MATCH_ANY, MATCH_ANY, &end);
        break;

    case RECORD_DONE_FROM:
        envelope = communicators_envelope(communicators, tasks, self, record);
        pairing->counts.receives++;
        matcher_complete(matcher, self, record->done_from.request, envelope.from, envelope.tag,
                         &end);
        break;

    case RECORD_CANCELLED:
        matcher_complete(matcher, self, record->cancelled.request, MATCH_ANY, MATCH_ANY, NULL);
        break;

    case RECORD_FREED:
        if (record->freed.outcome == CANCEL_NO)
            pairing->counts.receives++;
        matcher_abandon(matcher, self, record->freed.request, record->freed.outcome != CANCEL_NO);
        break;

    default:
        take_unsent(pairing, self, record);
    }
}

void pairing_retire(struct pairing *pairing, uint32_t process)
{
    if (matcher_has_retired(pairing->within, process))
        return;

    matcher_retire(pairing->within, process);
    PARCEL_PUT(&pairing->retired, process);
}

static void take_mailed_receive(void *context, uint32_t node, const void *item)
{
    struct pairing *pairing = context;
    const struct mailed_receive *receive = item;

    (void)node;
    matcher_receive(pairing->between, receive->envelope, &receive->end);
}

void pairing_end_round(struct pairing *pairing)
{
    const struct workers *workers = pairing->layout->scan->workers;
    node_mail_deliver(pairing->receives, take_mailed_receive, pairing);

    struct parcel *all = workers_share(workers, &pairing->retired);
    for (uint32_t worker = 0; worker < workers->size; worker++) {
        while (parcel_left(&all[worker])) {
            uint32_t process;
            PARCEL_TAKE(&all[worker], process);
            matcher_retire(pairing->between, process);
        }
    }

    parcels_destroy(all, workers->size);
    parcel_reset(&pairing->retired);
}

struct pairing_counts pairing_counts(const struct pairing *pairing)
{
    struct pairing_counts counts = pairing->counts;
    counts.messages += matcher_counted_pairs(pairing->within);
    counts.messages += matcher_counted_pairs(pairing->between);
    return counts;
}
