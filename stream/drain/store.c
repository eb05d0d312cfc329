#include "stream/drain/store.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/index.h"
#include "stream/drain/record_filter.h"
#include "stream/packing.h"
#include "stream/record.h"

enum { PIECE_MAX = 64 << 10, PIECES_IN_BUDGET = 128 };

struct thread {
    struct store *store;
    struct chunk_header next;     /* of its next chunk: its number, serial number and open call */
    uint64_t written_open_since;  /* in its last chunk */
    int32_t pid, tid;             /* until they are written; else 0 */
    struct record_filter *filter; /* NULL while its records pass straight through */
    bool lacks_block, ended, ends_in_gap;
};

struct store {
    struct chunk_file *file;
    uint32_t process;
    uint64_t keep_bytes, file_bytes;
    struct store_status status;

    bool is_helper, in_hurry;
    bool filters;         /* records do not pass straight through */
    bool in_pass;         /* the held records are being filtered again, by tighter rules */
    uint64_t added_bytes; /* since the rules were last tightened */
    struct filter_rules *rules;
    struct filter_memory memory;

    struct thread *threads; /* that are alive, or whose records are held */
    size_t thread_count, ended_count;
    struct map thread_indexes; /* by number */
};

struct store *store_create(struct chunk_file *file, uint32_t process, bool helper,
                           const struct drain_policy *policy, uint64_t ticks_per_ms)
{
    struct store *store = xcalloc(1, sizeof *store);
    store->file = file;
    store->process = process;
    store->is_helper = helper;
    store->filters = !helper && (policy->min_duration_ns || policy->excluded_count);
    store->rules = filter_rules_create(policy, helper, ticks_per_ms);

    store_set_budget(store, policy->keep_bytes, UINT64_MAX);
    return store;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;

    for (size_t i = 0; i < store->thread_count; i++)
        record_filter_destroy(store->threads[i].filter);
    filter_rules_destroy(store->rules);
    map_clear(&store->thread_indexes);
    free(store->threads);
    free(store);
}

static void write_kernel_ids(struct thread *thread)
{
    json_t *fact = json_pack(
        "{ss sI sI si si}", "fact", "thread", "process", (json_int_t)thread->next.process, "thread",
        (json_int_t)thread->next.thread, "pid", thread->pid, "tid", thread->tid);

    chunk_put_fact(thread->store->file, fact);
    thread->tid = 0;
}

static void put_chunk(struct thread *thread, struct chunk_header header, const uint8_t *bytes,
                      bool packs)
{
    header.serial = thread->next.serial++;
    if (packs)
        chunk_put_packed(thread->store->file, header, bytes);
    else
        chunk_put(thread->store->file, header, bytes);
}

/* Writes the records as chunks that are short enough to be packed. */
static void put_records(struct thread *thread, struct chunk_header header, const uint8_t *bytes)
{
    /* A helper's samples do not repeat. */
    const bool packs = !thread->store->is_helper && !thread->store->in_hurry;

    while (packs && header.length > PACKING_LENGTH_MAX) {
        struct chunk_header part = header;
        part.open_call = 0;
        part.open_since = 0;
        part.length = (uint32_t)records_measure(bytes, PACKING_LENGTH_MAX, &header.base);
        if (!part.length)
            break;

        put_chunk(thread, part, bytes, packs);
        bytes += part.length;
        header.length -= part.length;
    }
    put_chunk(thread, header, bytes, packs);
}

static void write_chunk(void *context, uint64_t base, const uint8_t *bytes, size_t length)
{
    struct thread *thread = context;
    struct store *store = thread->store;
    struct chunk_header header = thread->next;
    if (!length && header.open_since == thread->written_open_since)
        return;

    /* Nothing follows a chunk that was left out, for it may have held definitions. Records that
     * are not held always pass: the daemon starts to hold them before the limit is reached. */
    if (store->keep_bytes && store->file->size + sizeof header + length > store->file_bytes)
        store->status.is_cut = true;
    if (store->status.is_cut) {
        thread->ends_in_gap = true;
        return;
    }

    if (thread->tid)
        write_kernel_ids(thread);

    header.base = base;
    header.length = (uint32_t)length;
    put_records(thread, header, bytes);

    thread->written_open_since = header.open_since;
    store->status.has_written = true;
}

static void write_held(struct thread *thread)
{
    if (thread->filter)
        record_filter_flush(thread->filter, write_chunk, thread);
}

static void write_last(struct thread *thread)
{
    write_held(thread);
    if (!thread->ends_in_gap || !thread->next.serial)
        return;

    /* An empty chunk after a skipped serial number tells readers of the gap. */
    thread->next.serial++;
    thread->next.open_call = 0;
    thread->next.open_since = 0;
    chunk_put(thread->store->file, thread->next, "");
    thread->ends_in_gap = false;
}

static struct thread *find_thread(struct store *store, uint32_t number)
{
    const uint32_t index = index_find(&store->thread_indexes, number);
    if (index != NONE)
        return &store->threads[index];

    index_put(&store->thread_indexes, number, store->thread_count);
    struct thread *thread = APPEND(store->threads, store->thread_count);
    thread->store = store;
    thread->next =
        (struct chunk_header){.kind = CHUNK_RECORDS, .process = store->process, .thread = number};
    return thread;
}

/* Writes out a thread that has ended. The last thread takes its place in the array. */
static void forget_thread(struct store *store, struct thread *thread)
{
    write_last(thread);
    record_filter_destroy(thread->filter);
    map_take(&store->thread_indexes, thread->next.thread);
    store->ended_count--;
    store->thread_count--;

    const size_t index = (size_t)(thread - store->threads);
    if (index < store->thread_count) {
        *thread = store->threads[store->thread_count];
        index_put(&store->thread_indexes, thread->next.thread, index);
    }
}

/* Filters one piece again, or ends the pass if none is left. */
static void step_pass(struct store *store, bool to_the_end)
{
    for (size_t i = 0; i < store->thread_count; i++) {
        struct record_filter *filter = store->threads[i].filter;
        if (filter && record_filter_step_pass(filter, to_the_end))
            return;
    }

    for (size_t i = 0; i < store->thread_count; i++)
        if (store->threads[i].filter)
            record_filter_end_pass(store->threads[i].filter);
    store->in_pass = false;
}

/* Afterwards one set of rules holds for all that is written next. */
static void complete_pass(struct store *store)
{
    while (store->in_pass)
        step_pass(store, true);
}

static void fit_in_budget(struct store *store)
{
    while (store->memory.held_bytes > store->keep_bytes) {
        /* The more of the budget definitions take, the less room a pass wins for its work. */
        const bool is_worth_a_pass = store->memory.definition_bytes <= store->keep_bytes / 2;
        if (!store->in_pass && is_worth_a_pass) {
            store->in_pass =
                filter_rules_tighten(store->rules, store->keep_bytes, store->added_bytes);
            store->added_bytes = 0;
        }

        /* Definitions and open regions cannot be left out, so they are written. */
        if (!store->in_pass) {
            for (size_t i = 0; i < store->thread_count; i++)
                write_held(&store->threads[i]);
            return;
        }

        store->status.is_reduced = true;
        step_pass(store, false);
    }
}

void store_identify_thread(struct store *store, uint32_t number, int32_t pid, int32_t tid)
{
    struct thread *thread = find_thread(store, number);
    thread->pid = pid;
    thread->tid = tid;
}

void store_add(struct store *store, struct chunk_header header, const uint8_t *records)
{
    struct thread *thread = find_thread(store, header.thread);
    thread->next.open_call = header.open_call;
    thread->next.open_since = header.open_since;
    thread->lacks_block = false;

    if (!store->filters) {
        write_chunk(thread, header.base, records, header.length);
        return;
    }

    if (!thread->filter)
        thread->filter = record_filter_create(store->rules, &store->memory);
    record_filter_add(thread->filter, records, header.length, header.base);
    store->added_bytes += header.length;

    if (store->keep_bytes)
        fit_in_budget(store);
    else
        write_held(thread);
}

void store_set_hurry(struct store *store, bool in_hurry)
{
    store->in_hurry = in_hurry;
}

void store_end_block(struct store *store, uint32_t number, bool ended)
{
    struct thread *thread = find_thread(store, number);
    thread->lacks_block = !ended;
    if (!ended || thread->ended)
        return;

    thread->ended = true;
    store->ended_count++;
    if (!store->keep_bytes) {
        forget_thread(store, thread);
        return;
    }

    /* A program may start threads without end, and reduction does not shrink their bookkeeping. */
    if (store->ended_count * record_filter_bytes <= store->keep_bytes / 2)
        return;

    complete_pass(store);
    for (size_t i = store->thread_count; i > 0; i--)
        if (store->threads[i - 1].ended)
            forget_thread(store, &store->threads[i - 1]);
}

void store_set_budget(struct store *store, uint64_t keep_bytes, uint64_t file_bytes)
{
    store->file_bytes = file_bytes;
    if (!keep_bytes) {
        store_finish(store, false);
        store->keep_bytes = 0;
        store->memory.piece_bytes = PIECE_MAX;
        return;
    }

    store->keep_bytes = keep_bytes;
    store->memory.piece_bytes = MIN(keep_bytes / PIECES_IN_BUDGET, PIECE_MAX);
    store->filters = true;
    fit_in_budget(store);
}

struct store_status store_status(const struct store *store)
{
    struct store_status status = store->status;
    status.held_bytes = store->memory.held_bytes;
    return status;
}

void store_finish(struct store *store, bool dropped)
{
    complete_pass(store);

    for (size_t i = 0; i < store->thread_count; i++) {
        struct thread *thread = &store->threads[i];
        if (dropped && thread->lacks_block)
            thread->ends_in_gap = true;
        write_last(thread);
    }
}

json_t *store_describe(const struct store *store)
{
    return filter_rules_describe(store->rules);
}
