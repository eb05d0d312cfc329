#include "formats/native/index/process_rules.h"

#include <stdlib.h>

#include "common/openmp_waits.h"

/* With more, the messages of a process with several threads are all kept. */
enum { CHANNELS_MAX = 1 << 18 };

#define SEVERAL_THREADS UINT64_MAX

struct process_rules {
    bool keeps_messages, keeps_samples;
    struct map cancelled_sends, waits;

    /* Only with several threads. A user is a thread's number from 1, or SEVERAL_THREADS. */
    struct map channel_users;
    struct map receivers, wildcards; /* by communicator: who receives, and whether any takes any */
    bool shares_channels;
};

/* The state while the rules are found from the process's records. */
struct finder {
    struct process_rules *rules;
    bool is_helper, has_threads;
    uint64_t thread;
    uint64_t communicating; /* a user */
    struct map communicators, pending;
    bool reuses_communicators, shares_requests;
};

static uint64_t send_key(uint64_t call_end, uint64_t peer, uint64_t tag)
{
    return hash_mix(hash_mix(call_end, peer), tag);
}

static uint64_t with_user(uint64_t user, uint64_t thread)
{
    return !user || user == thread ? thread : SEVERAL_THREADS;
}

static void add_user(struct finder *finder, struct map *users, uint64_t key)
{
    struct process_rules *rules = finder->rules;
    finder->communicating = with_user(finder->communicating, finder->thread);
    if (!finder->has_threads || rules->keeps_messages)
        return;

    const uint64_t before = map_get(users, key);
    const uint64_t user = with_user(before, finder->thread);
    if (user != before)
        xmap_put(users, key, user);

    rules->shares_channels |= user == SEVERAL_THREADS;
    rules->keeps_messages |= users->count > CHANNELS_MAX;
}

static void take_receive(struct finder *finder, const struct record *receive)
{
    add_user(finder, &finder->rules->channel_users, channel_of_record(receive));
    add_user(finder, &finder->rules->receivers, receive->receive.comm);
}

static void take_post(struct finder *finder, const struct record *record)
{
    const uint64_t peer_plus_1 = record->post.peer_plus_1, tag_plus_1 = record->post.tag_plus_1;
    take_receive(finder,
                 &(struct record){RECORD_RECEIVE,
                                  .receive = {peer_plus_1 - 1, tag_plus_1 - 1, record->post.comm}});
    if (!peer_plus_1 || !tag_plus_1)
        xmap_put(&finder->rules->wildcards, record->post.comm, 1);

    /* Then another thread has completed the earlier one, or nobody was seen to. */
    if (map_get(&finder->pending, record->post.request))
        finder->rules->keeps_messages = true;
    xmap_put(&finder->pending, record->post.request, 1);
}

static void take_completion(struct finder *finder, uint64_t request)
{
    finder->communicating = with_user(finder->communicating, finder->thread);
    if (!map_take(&finder->pending, request))
        finder->shares_requests = true;
}

static void take_communicator(struct finder *finder, uint64_t number)
{
    finder->communicating = with_user(finder->communicating, finder->thread);
    if (map_get(&finder->communicators, number))
        finder->reuses_communicators = true;
    xmap_put(&finder->communicators, number, 1);
}

static void take_name(struct process_rules *rules, const struct record *record)
{
    for (size_t i = 0; record->name.kind == NAME_OPENMP && i < OPENMP_WAITS; i++) {
        const char *name = openmp_waits[i].name;
        if (record->name.byte_count == strlen(name) && !memcmp(record->bytes, name, strlen(name)))
            xmap_put(&rules->waits, record->name.region, 1);
    }
}

static void take_readings(struct process_rules *rules, const struct record *record)
{
    const uint8_t *end = record->bytes + record->sample.byte_count;
    struct reading reading;

    for (const uint8_t *at = record->bytes; at && at < end;) {
        at = reading_get(at, end, &reading);
        if (at && (reading.status == READING_PARTIAL || reading.status == READING_NOT_COUNTED))
            rules->keeps_samples = true;
    }
}

/* From then on no message of the process is paired, on any of its threads. */
static void take_loss(struct finder *finder)
{
    finder->rules->keeps_messages |= finder->has_threads;
}

static void take_record(struct finder *finder, const struct record *record)
{
    struct process_rules *rules = finder->rules;

    switch (record->kind) {
    case RECORD_SEND:
    case RECORD_COLLECTIVE:
        add_user(finder, &rules->channel_users, channel_of_record(record));
        break;
    case RECORD_RECEIVE:
        take_receive(finder, record);
        break;
    case RECORD_POST:
        take_post(finder, record);
        break;
    case RECORD_DONE:
    case RECORD_DONE_FROM:
    case RECORD_CANCELLED:
    case RECORD_FREED:
        take_completion(finder, record->done.request);
        break;
    case RECORD_UNSENT:
        xmap_put(&rules->cancelled_sends,
                 send_key(record->unsent.call_end, record->unsent.peer, record->unsent.tag), 1);
        break;
    case RECORD_COMM:
        take_communicator(finder, record->comm.number);
        break;
    case RECORD_NAME:
        take_name(rules, record);
        break;
    case RECORD_SAMPLE:
        if (finder->is_helper)
            take_readings(rules, record);
        break;
    case RECORD_LOST:
        take_loss(finder);
        break;
    default:
        break;
    }
}

/* False on failure. */
static bool take_thread(struct finder *finder, struct scanned_file *file,
                        const struct scan_stream *stream)
{
    struct thread_reader reader = thread_reader_open(file, stream);
    finder->thread++;
    finder->is_helper = file->scan->processes[stream->process].helper >= 0;

    while (thread_reader_next_chunk(&reader)) {
        if (reader.chunk.after_gap)
            take_loss(finder);
        while (thread_reader_next_record(&reader))
            take_record(finder, &reader.record);
    }

    map_clear(&finder->pending);
    thread_reader_close(&reader);
    return !reader.has_failed;
}

struct process_rules *process_rules_create(struct scanned_file *file, const uint32_t *streams,
                                           size_t count)
{
    struct process_rules *rules = xcalloc(1, sizeof *rules);
    struct finder finder = {.rules = rules, .has_threads = count > 1};
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = take_thread(&finder, file, &file->scan->streams[streams[i]]);

    if (finder.communicating == SEVERAL_THREADS)
        rules->keeps_messages |= finder.reuses_communicators || finder.shares_requests;
    map_clear(&finder.communicators);
    if (is_read)
        return rules;

    process_rules_destroy(rules);
    return NULL;
}

void process_rules_destroy(struct process_rules *rules)
{
    if (!rules)
        return;

    map_clear(&rules->cancelled_sends);
    map_clear(&rules->waits);
    map_clear(&rules->channel_users);
    map_clear(&rules->receivers);
    map_clear(&rules->wildcards);
    free(rules);
}

static bool is_shared(const struct process_rules *rules, const struct record *record)
{
    if (map_get(&rules->channel_users, channel_of_record(record)) == SEVERAL_THREADS)
        return true;

    return record->kind == RECORD_RECEIVE && map_get(&rules->wildcards, record->receive.comm) &&
           map_get(&rules->receivers, record->receive.comm) == SEVERAL_THREADS;
}

bool process_rules_may_count(const struct process_rules *rules, const struct record *record,
                             uint64_t call_end)
{
    if (rules->keeps_messages || (rules->shares_channels && is_shared(rules, record)))
        return false;

    return record->kind != RECORD_SEND || !rules->cancelled_sends.count ||
           !map_get(&rules->cancelled_sends,
                    send_key(call_end, record->send.peer, record->send.tag));
}

bool process_rules_may_pair_requests(const struct process_rules *rules)
{
    return !rules->keeps_messages;
}

bool process_rules_is_wait(const struct process_rules *rules, uint64_t region)
{
    return map_get(&rules->waits, region) != 0;
}

bool process_rules_keeps_samples(const struct process_rules *rules)
{
    return rules->keeps_samples;
}
