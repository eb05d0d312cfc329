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

/* What the pass needs besides. */
struct pass {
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

static void add_user(struct pass *pass, struct map *users, uint64_t key)
{
    struct process_rules *rules = pass->rules;
    pass->communicating = with_user(pass->communicating, pass->thread);
    if (!pass->has_threads || rules->keeps_messages)
        return;

    const uint64_t before = map_get(users, key);
    const uint64_t user = with_user(before, pass->thread);
    if (user != before)
        xmap_put(users, key, user);

    rules->shares_channels |= user == SEVERAL_THREADS;
    rules->keeps_messages |= users->count > CHANNELS_MAX;
}

static void take_receive(struct pass *pass, const struct record *receive)
{
    add_user(pass, &pass->rules->channel_users, channel_of_record(receive));
    add_user(pass, &pass->rules->receivers, receive->receive.comm);
}

static void take_post(struct pass *pass, const struct record *record)
{
    const uint64_t peer_plus_1 = record->post.peer_plus_1, tag_plus_1 = record->post.tag_plus_1;
    take_receive(pass, &(struct record){RECORD_RECEIVE, .receive = {peer_plus_1 - 1, tag_plus_1 - 1,
                                                                    record->post.comm}});
    if (!peer_plus_1 || !tag_plus_1)
        xmap_put(&pass->rules->wildcards, record->post.comm, 1);

    /* Then another thread has completed the earlier one, or nobody was seen to. */
    if (map_get(&pass->pending, record->post.request))
        pass->rules->keeps_messages = true;
    xmap_put(&pass->pending, record->post.request, 1);
}

static void take_completion(struct pass *pass, uint64_t request)
{
    pass->communicating = with_user(pass->communicating, pass->thread);
    if (!map_take(&pass->pending, request))
        pass->shares_requests = true;
}

static void take_communicator(struct pass *pass, uint64_t number)
{
    pass->communicating = with_user(pass->communicating, pass->thread);
    if (map_get(&pass->communicators, number))
        pass->reuses_communicators = true;
    xmap_put(&pass->communicators, number, 1);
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
static void take_loss(struct pass *pass)
{
    pass->rules->keeps_messages |= pass->has_threads;
}

static void take_record(struct pass *pass, const struct record *record)
{
    struct process_rules *rules = pass->rules;

    switch (record->kind) {
    case RECORD_SEND:
    case RECORD_COLLECTIVE:
        add_user(pass, &rules->channel_users, channel_of_record(record));
        break;
    case RECORD_RECEIVE:
        take_receive(pass, record);
        break;
    case RECORD_POST:
        take_post(pass, record);
        break;
    case RECORD_DONE:
    case RECORD_DONE_FROM:
    case RECORD_CANCELLED:
    case RECORD_FREED:
        take_completion(pass, record->done.request);
        break;
    case RECORD_UNSENT:
        xmap_put(&rules->cancelled_sends,
                 send_key(record->unsent.call_end, record->unsent.peer, record->unsent.tag), 1);
        break;
    case RECORD_COMM:
        take_communicator(pass, record->comm.number);
        break;
    case RECORD_NAME:
        take_name(rules, record);
        break;
    case RECORD_SAMPLE:
        if (pass->is_helper)
            take_readings(rules, record);
        break;
    case RECORD_LOST:
        take_loss(pass);
        break;
    default:
        break;
    }
}

/* False on failure. */
static bool take_thread(struct pass *pass, struct scanned_file *file,
                        const struct scan_stream *stream)
{
    struct thread_reader reader = thread_reader_open(file, stream);
    pass->thread++;
    pass->is_helper = file->scan->processes[stream->process].helper >= 0;

    while (thread_reader_next_chunk(&reader)) {
        if (reader.chunk.after_gap)
            take_loss(pass);
        while (thread_reader_next_record(&reader))
            take_record(pass, &reader.record);
    }

    map_clear(&pass->pending);
    thread_reader_close(&reader);
    return !reader.has_failed;
}

struct process_rules *process_rules_create(struct scanned_file *file, const uint32_t *streams,
                                           size_t count)
{
    struct process_rules *rules = xcalloc(1, sizeof *rules);
    struct pass pass = {.rules = rules, .has_threads = count > 1};
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = take_thread(&pass, file, &file->scan->streams[streams[i]]);

    if (pass.communicating == SEVERAL_THREADS)
        rules->keeps_messages |= pass.reuses_communicators || pass.shares_requests;
    map_clear(&pass.communicators);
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
