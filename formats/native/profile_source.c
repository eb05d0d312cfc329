#include "formats/native/profile_source.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/heap.h"
#include "formats/native/profile_share.h"
#include "stream/profile_record.h"

/* Reads one node's stretches in order. */
struct profile_cursor {
    struct profile_scan scan;
    struct node_clock clock;
    struct event next;

    uint64_t next_chunk;
    uint8_t *payload;
    const uint8_t *at, *end; /* the samples that are left; `at` is NULL after the last */

    /* The current stretch. Its samples are placed between its ends by their monotonic times. */
    uint64_t begin_ns, end_ns;
    uint64_t length_ns, elapsed_ns;
    uint32_t weight;
};

struct profile_source {
    struct source source;
    const struct model *model;
    struct chunk_index *chunks;
    struct profile_cursor *cursors; /* by node of the scan */
    size_t cursor_count;
    struct heap heap;
};

/* Makes the next event the one that opens the next stretch. False if there is none. */
static bool read_stretch(struct profile_source *profiles, struct profile_cursor *cursor)
{
    if (!cursor->next_chunk)
        return false;

    const struct chunk_place place = chunk_index_get(profiles->chunks, cursor->next_chunk);
    cursor->next_chunk = place.next;
    cursor->payload = must_have(realloc(cursor->payload, place.length + 1));
    cursor->end = cursor->payload + place.length;
    if (!chunk_index_read(profiles->chunks, place.file, cursor->payload, place.length,
                          place.offset))
        return false;

    struct profile_stretch stretch = {0};
    cursor->at = profile_stretch_get(cursor->payload, cursor->end, &stretch);
    cursor->length_ns = MAX(stretch.length_ns, 1);
    cursor->elapsed_ns = 0;
    cursor->weight = (uint32_t)MAX(MIN(stretch.weight, UINT16_MAX), 1);

    /* Each end was converted to ticks by itself, so stretches that meet may differ a little. */
    const uint64_t begin_ns = node_clock_ns(&cursor->clock, place.base);
    const uint64_t end_ns = node_clock_ns(&cursor->clock, place.base + stretch.length_ticks);
    cursor->begin_ns = MAX(begin_ns, cursor->end_ns);
    cursor->end_ns = MAX(end_ns, cursor->begin_ns);

    cursor->next =
        (struct event){.time = cursor->begin_ns,
                       .row = NONE,
                       .kind = EVENT_PROFILED,
                       .profiled = {.end = MIN(cursor->end_ns, profiles->model->duration_ns),
                                    .lost = stretch.lost,
                                    .node = cursor->scan.node,
                                    .weight = cursor->weight}};
    return true;
}

/* Turns an address into the sample of a core's event. False if the node's are void or unknown. */
static bool convert_to_core(struct event *event, const struct node *node,
                            enum profile_sample_kind kind)
{
    const enum core_event which = (enum core_event)(kind - PROFILE_SAMPLE_CORE);
    if (which >= CORE_EVENTS || !node->core.amounts[which])
        return false;

    event->kind = EVENT_CORE;
    event->code.period_ns = 0;
    event->code.event = which;
    event->code.amount = node->core.amounts[which];
    return true;
}

/* False if the sample's thread or code was defined in a damaged part of the file. */
static bool convert_sample(const struct model *model, struct profile_cursor *cursor,
                           const struct profile_sample *sample)
{
    const struct profile_scan *scan = &cursor->scan;
    cursor->elapsed_ns += MIN(sample->delay_ns, cursor->length_ns - cursor->elapsed_ns);

    const bool is_stack = sample->kind == PROFILE_SAMPLE_STACK;
    const uint32_t thread = renumbering_find(&scan->threads, sample->thread);
    const uint32_t code =
        renumbering_find(is_stack ? &scan->stacks : &scan->locations, sample->code);
    if (thread == NONE || code == NONE)
        return false;

    const __uint128_t span_ns = cursor->end_ns - cursor->begin_ns;
    const uint64_t offset_ns = (uint64_t)(span_ns * cursor->elapsed_ns / cursor->length_ns);
    cursor->next = (struct event){
        .time = cursor->begin_ns + offset_ns,
        .row = model->sampled_threads[thread].row,
        .kind = is_stack ? EVENT_STACK : EVENT_ADDRESS,
        .code = {.thread = thread,
                 .location = is_stack ? model->code->stacks[code].location : code,
                 .stack = is_stack ? code : NONE,
                 .cpu = (uint32_t)sample->cpu,
                 .socket = index_find(&model->nodes[scan->node].socket_of_cpu, sample->cpu),
                 .period_ns = is_stack ? scan->stack_period_ns : scan->address_period_ns,
                 .weight = cursor->weight}};

    if (sample->kind >= PROFILE_SAMPLE_CORE)
        return convert_to_core(&cursor->next, &model->nodes[scan->node], sample->kind);
    return true;
}

static bool read_sample(const struct model *model, struct profile_cursor *cursor)
{
    while (cursor->at) {
        struct profile_sample sample;
        cursor->at = profile_sample_get(cursor->at, cursor->end, &sample);
        if (cursor->at && convert_sample(model, cursor, &sample))
            return true;
    }
    return false;
}

/* False at the end. The profiler outlasts the node daemon's last record by a moment. */
static bool advance(struct profile_source *profiles, struct profile_cursor *cursor)
{
    if (!read_sample(profiles->model, cursor) && !read_stretch(profiles, cursor))
        return false;
    return cursor->next.time < profiles->model->duration_ns;
}

static int read_events(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    struct profile_source *profiles = (struct profile_source *)source;
    struct heap *heap = &profiles->heap;

    for (*count = 0; *count < capacity && heap->count; ++*count) {
        const uint64_t index = heap->entries[0].index;
        struct profile_cursor *cursor = &profiles->cursors[index];
        events[*count] = cursor->next;

        if (advance(profiles, cursor))
            heap_replace_first(heap, (struct heap_entry){cursor->next.time, index});
        else
            heap_pop(heap);
    }
    return chunk_index_check(profiles->chunks, error);
}

static int rewind_events(struct source *source, const struct scope *scope, struct error *error)
{
    struct profile_source *profiles = (struct profile_source *)source;
    profiles->heap.count = 0;

    for (size_t i = 0; i < profiles->cursor_count; i++) {
        struct profile_cursor *cursor = &profiles->cursors[i];
        if (scope->nodes && !scope->nodes[cursor->scan.node])
            continue;

        cursor->next_chunk = cursor->scan.first_chunk;
        cursor->at = NULL;
        cursor->end_ns = 0;
        if (advance(profiles, cursor))
            heap_push(&profiles->heap, (struct heap_entry){cursor->next.time, i});
    }
    return chunk_index_check(profiles->chunks, error);
}

static void close_source(struct source *source)
{
    struct profile_source *profiles = (struct profile_source *)source;

    for (size_t i = 0; i < profiles->cursor_count; i++) {
        profile_scan_free(&profiles->cursors[i].scan);
        free(profiles->cursors[i].payload);
    }
    chunk_index_destroy(profiles->chunks);
    free(profiles->cursors);
    free(profiles->heap.entries);
    free(profiles);
}

static uint64_t key_on_node(uint32_t node, uint32_t id)
{
    return (uint64_t)node << 32 | id;
}

/* The kernel uses an id again, and keeps it across an exec. So a traced thread is the last sampled
 * one with its id that began before its first record. */
static void find_rows(const struct profile_source *profiles, const struct run_layout *layout,
                      struct model *model)
{
    struct map latest = {0};
    uint32_t *earlier = xcalloc(model->sampled_thread_count, sizeof *earlier);
    for (size_t i = 0; i < model->sampled_thread_count; i++) {
        const struct sampled_thread *thread = &model->sampled_threads[i];
        earlier[i] = index_find(&latest, key_on_node(thread->node, thread->tid));
        index_put(&latest, key_on_node(thread->node, thread->tid), i);
    }

    for (size_t i = 0; i < layout->thread_count; i++) {
        const struct run_thread *traced = &layout->threads[i];
        if (!scan_is_own(layout->scan, traced->node))
            continue;

        const struct profile_scan *scan = &profiles->cursors[traced->node].scan;
        const uint64_t first_ticks =
            chunk_index_get(layout->scan->chunks, traced->stream->first_chunk).base;

        for (uint32_t at = index_find(&latest, key_on_node(scan->node, traced->stream->tid));
             at != NONE; at = earlier[at]) {
            const size_t own = at - scan->first_thread;
            if (own >= scan->thread_count || scan->start_ticks[own] > first_ticks)
                continue;

            if (model->sampled_threads[at].row == NONE)
                model->sampled_threads[at].row = traced->row;
            break;
        }
    }

    free(earlier);
    map_clear(&latest);
}

/* A process that has a row has that row's rank, whatever its launcher was told. */
static void find_ranks(const struct run_layout *layout, struct model *model)
{
    struct sampled_thread *threads = model->sampled_threads;
    struct map ranks = {0};

    /* A main thread's id is its process's, and it may have slept without a sample. */
    for (size_t i = 0; i < layout->thread_count; i++) {
        const struct run_thread *traced = &layout->threads[i];
        if (traced->row != NONE && traced->stream->thread == 0 && traced->stream->tid)
            index_put(&ranks, key_on_node(layout->model_nodes[traced->node], traced->stream->tid),
                      model->rows[traced->row].rank);
    }

    for (size_t i = 0; i < model->sampled_thread_count; i++)
        if (threads[i].row != NONE)
            index_put(&ranks, key_on_node(threads[i].node, threads[i].pid),
                      model->rows[threads[i].row].rank);

    for (size_t i = 0; i < model->sampled_thread_count; i++) {
        const uint32_t rank = index_find(&ranks, key_on_node(threads[i].node, threads[i].pid));
        if (threads[i].row != NONE)
            threads[i].rank = model->rows[threads[i].row].rank;
        else if (rank != NONE)
            threads[i].rank = rank;
    }
    map_clear(&ranks);
}

static int scan_own_nodes(struct profile_source *profiles, const struct run_layout *layout,
                          struct model *model, struct model *notes, struct error *error)
{
    for (uint32_t i = 0; i < profiles->cursor_count; i++) {
        if (scan_is_own(layout->scan, i) &&
            profile_scan_read(&profiles->cursors[i].scan, &layout->scan->nodes[i],
                              layout->model_nodes[i], profiles->chunks, model, notes, error))
            return -1;
    }

    find_rows(profiles, layout, model);
    find_ranks(layout, model);
    return 0;
}

static int scan_nodes(struct profile_source *profiles, const struct run_layout *layout,
                      const struct node_clock *clocks, struct model *model, struct error *error)
{
    const struct workers *workers = layout->scan->workers;
    struct model notes = {0};
    const int result =
        workers_agree(workers, scan_own_nodes(profiles, layout, model, &notes, error), error);

    struct profile_moves moves = {0};
    if (result == 0)
        moves = profile_share(model, &notes, workers);
    model_free(&notes);
    if (result)
        return -1;

    for (size_t i = 0; i < profiles->cursor_count; i++) {
        profiles->cursors[i].clock = clocks[i];
        profile_moves_apply(&moves, &profiles->cursors[i].scan);
    }

    profile_moves_free(&moves);
    return rewind_events(&profiles->source, &(struct scope){0}, error);
}

struct source *profile_source_create(const struct run_layout *layout,
                                     const struct node_clock *clocks, struct model *model,
                                     struct error *error)
{
    struct profile_source *profiles = xcalloc(1, sizeof *profiles);
    profiles->source = (struct source){read_events, rewind_events, close_source};
    profiles->model = model;
    profiles->chunks = chunk_index_create();
    profiles->cursor_count = layout->scan->node_count;
    profiles->cursors = xcalloc(profiles->cursor_count, sizeof *profiles->cursors);
    profiles->heap.entries = xcalloc(profiles->cursor_count, sizeof *profiles->heap.entries);

    if (!scan_nodes(profiles, layout, clocks, model, error))
        return &profiles->source;

    close_source(&profiles->source);
    return NULL;
}
