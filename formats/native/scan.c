#include "formats/native/scan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/quantity.h"
#include "formats/native/index/window_plan.h"
#include "formats/native/liveness.h"
#include "formats/native/scan_facts.h"
#include "stream/chunk.h"

enum { WINDOW_BYTES = 256 << 10 };

/* A rank is described before its records, so this much of a file shows one. */
enum { PEEK_BYTES = 4 << 20 };

/* The scan of one file. */
struct scanner {
    struct scan *scan;
    struct model *model;
    bool counters_only, tells_running;
    const struct window_plan *window_plan;

    struct scan_node *node;
    size_t first_process, first_stream;
    struct fact_reader facts;
    struct map streams;  /* from scan_stream_key to the scan's indexes */
    uint64_t size_limit; /* or 0 */
    uint64_t size;

    uint8_t *window;
    uint64_t window_offset;
    size_t window_length, window_capacity;
};

/* That part of the file, or NULL if it is not all there. */
static const uint8_t *view(struct scanner *scanner, uint64_t offset, size_t length)
{
    if (offset + length > scanner->size)
        return NULL;
    if (scanner->window && offset >= scanner->window_offset &&
        offset + length <= scanner->window_offset + scanner->window_length)
        return scanner->window + (offset - scanner->window_offset);

    const size_t wanted = MAX(length, WINDOW_BYTES);
    if (wanted > scanner->window_capacity) {
        scanner->window_capacity = wanted;
        scanner->window = must_have(realloc(scanner->window, wanted));
    }

    scanner->window_offset = offset;
    scanner->window_length = MIN(wanted, scanner->size - offset);
    if (chunk_index_read(scanner->scan->chunks, scanner->node->file, scanner->window,
                         scanner->window_length, offset))
        return scanner->window;

    scanner->size = 0;
    return NULL;
}

static struct scan_stream *find_stream(struct scanner *scanner, const struct chunk_header *header)
{
    struct scan *scan = scanner->scan;
    const uint64_t key = scan_stream_key(header->process, header->thread);
    if (index_find(&scanner->streams, key) == NONE) {
        /* `process` is the file's number until link_streams, as the first fact may be damaged. */
        index_put(&scanner->streams, key, scan->stream_count);
        *APPEND(scan->streams, scan->stream_count) =
            (struct scan_stream){.process = header->process, .thread = header->thread};
    }
    return &scan->streams[index_find(&scanner->streams, key)];
}

static void add_chunk(struct scan *scan, struct scan_stream *stream,
                      const struct chunk_header *header, struct chunk_place place)
{
    stream->last_chunk = chunk_index_append(scan->chunks, stream->last_chunk, place);
    if (!stream->first_chunk)
        stream->first_chunk = stream->last_chunk;

    stream->open_since = header->open_call < CALL_COUNT ? header->open_since : 0;
    stream->open_call = header->open_call;
}

static void take_records(struct scanner *scanner, const struct chunk_header *header,
                         uint64_t offset)
{
    struct scan_stream *stream = find_stream(scanner, header);
    if (header->serial < stream->next_serial)
        return;

    const struct chunk_place place = {.file = scanner->node->file,
                                      .offset = offset,
                                      .base = header->base,
                                      .length = header->length,
                                      .is_packed = header->kind == CHUNK_PACKED_RECORDS,
                                      .after_gap = header->serial != stream->next_serial};
    add_chunk(scanner->scan, stream, header, place);
    stream->next_serial = header->serial + UINT64_C(1);
}

static void pass_fact_on(struct parcel *facts, const json_t *fact, const uint8_t *text,
                         size_t length)
{
    const char *kind = fact_text(fact, "fact");
    if (facts && strcmp(kind, "node") != 0 && strcmp(kind, "clock") != 0) {
        parcel_put_number(facts, length);
        parcel_put(facts, text, length);
    }
}

static bool is_wanted(const struct scanner *scanner, const struct chunk_header *header)
{
    if (header->kind == CHUNK_FACT || !scanner->counters_only)
        return true;

    const uint32_t process = index_find(&scanner->facts.processes, header->process);
    return process == NONE || scanner->scan->processes[process].helper >= 0;
}

/* False if the payload is cut or damaged. */
static bool take_payload(struct scanner *scanner, const struct chunk_header *header,
                         uint64_t offset)
{
    if (!is_wanted(scanner, header))
        return true;

    const uint8_t *bytes = view(scanner, offset, header->length);
    if (!bytes || chunk_crc(bytes, header->length) != header->payload_crc)
        return false;

    if (chunk_holds_records(header)) {
        take_records(scanner, header, offset);
    } else if (header->kind == CHUNK_FACT) {
        json_t *fact = json_loadb((const char *)bytes, header->length, 0, NULL);
        scan_facts_take(&scanner->facts, fact);
        pass_fact_on(scanner->scan->other_facts, fact, bytes, header->length);
        json_decref(fact);
    }
    return true;
}

static int take_chunks(struct scanner *scanner, struct error *error)
{
    struct stat file;
    if (stat(scanner->node->path, &file))
        return error_set(error, "cannot read %s: %m", scanner->node->path);
    scanner->size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
    if (scanner->size_limit)
        scanner->size = MIN(scanner->size, scanner->size_limit);

    uint64_t offset = scanner->node->scanned_bytes;
    for (;;) {
        struct chunk_header header;
        const uint8_t *bytes = view(scanner, offset, sizeof header);
        if (!bytes)
            break;

        memcpy(&header, bytes, sizeof header);
        const bool is_header = chunk_header_is_whole(&header);
        if (is_header && chunk_check_readable(&header, scanner->node->path, error))
            return -1;

        if (is_header && take_payload(scanner, &header, offset + sizeof header)) {
            offset += sizeof header + header.length;
            scanner->node->scanned_bytes = offset;
        } else {
            /* A write may have been cut and another appended, so the length is not trusted. */
            scanner->node->damaged_bytes++;
            offset++;
        }
    }

    if (offset < scanner->size)
        scanner->node->damaged_bytes += scanner->size - offset;
    return chunk_index_check(scanner->scan->chunks, error);
}

/* Why the node's data cannot be used, or NULL. */
static const char *flaw_of(const struct scan_node *node)
{
    if (!node->fact)
        return "holds no description of its node";
    if (node->last.ticks <= node->first.ticks ||
        node->last.monotonic_ns <= node->first.monotonic_ns)
        return "ends before its second clock reading";
    return NULL;
}

static void free_node(struct scan_node *node)
{
    free(node->path);
    json_decref(node->fact);
    footprints_clear(&node->footprints);
    json_decref(node->ceilings_fact);
    ceilings_release(node->ceilings);
}

void scan_drop_last_node(struct scan *scan, size_t process_count, size_t stream_count)
{
    scan->node_count--;
    free_node(&scan->nodes[scan->node_count]);
    scan->process_count = process_count;
    scan->stream_count = stream_count;
}

static void leave_node_out(struct scanner *scanner, const char *reason)
{
    model_warn(scanner->model, "%s %s, and is left out", scanner->node->path, reason);
    scan_drop_last_node(scanner->scan, scanner->first_process, scanner->first_stream);
}

/* Points the file's streams to their processes, and drops those whose process has no fact. */
static void link_streams(struct scanner *scanner)
{
    struct scan *scan = scanner->scan;
    size_t kept = scanner->first_stream;

    for (size_t i = scanner->first_stream; i < scan->stream_count; i++) {
        struct scan_stream stream = scan->streams[i];
        stream.tid =
            (uint32_t)map_get(&scanner->facts.tids, scan_stream_key(stream.process, stream.thread));
        stream.process = index_find(&scanner->facts.processes, stream.process);
        if (stream.process != NONE)
            scan->streams[kept++] = stream;
    }
    scan->stream_count = kept;
}

static void finish_file(struct scanner *scanner)
{
    struct model *model = scanner->model;
    const struct scan_node *node = scanner->node;

    const char *flaw = flaw_of(node);
    if (flaw) {
        model->partial = true;
        leave_node_out(scanner, flaw);
        return;
    }

    link_streams(scanner);
    const bool is_running = !node->has_end && scanner->tells_running &&
                            liveness_is_being_written(node->path, scan_node_host(node),
                                                      scanner->size, node->last.real_ns);
    if (is_running) {
        /* The chunk that is being written is no damage. */
        scanner->node->damaged_bytes -= scanner->size - node->scanned_bytes;
        model->running = true;
    }

    const bool lacks_end = !node->has_end && !is_running;
    if (scanner->node->damaged_bytes)
        model_warn(model, "%s is cut or damaged: %s of it could not be used", node->path,
                   size_text(scanner->node->damaged_bytes).text);
    if (lacks_end)
        model_warn(model, "the data of %s has no end: the job is still running, or was killed",
                   scan_node_host(node));
    if (scanner->node->damaged_bytes || lacks_end)
        model->partial = true;
}

static void clear_scanner(struct scanner *scanner)
{
    free(scanner->window);
    scan_facts_clear(&scanner->facts);
    map_clear(&scanner->streams);
}

static struct scanner scanner_of(struct scan *scan, struct scan_node *node,
                                 const struct timeline_input *input, struct model *model)
{
    return (struct scanner){.scan = scan,
                            .model = model,
                            .counters_only = input->counters_only,
                            .tells_running = input->tells_running,
                            .window_plan = input->window_plan,
                            .node = node,
                            .first_process = scan->process_count,
                            .first_stream = scan->stream_count,
                            .facts = {.scan = scan,
                                      .node = node,
                                      .model = model,
                                      .wants_profiler_messages = input->profiler_messages}};
}

static struct scanner add_node(struct scan *scan, const char *path,
                               const struct timeline_input *input, struct model *model)
{
    struct scan_node *node = APPEND(scan->nodes, scan->node_count);
    node->path = xstrdup(path);
    node->file = chunk_index_add_file(scan->chunks, path);
    node->range.to = UINT64_MAX;
    return scanner_of(scan, node, input, model);
}

int scan_read_file(struct scan *scan, const char *path, const struct timeline_input *input,
                   struct model *model, struct error *error)
{
    struct scanner scanner = add_node(scan, path, input, model);
    const int result = take_chunks(&scanner, error);
    if (result == 0)
        finish_file(&scanner);

    clear_scanner(&scanner);
    return result;
}

static void take_indexed_fact(void *context, json_t *fact)
{
    struct scanner *scanner = context;
    scan_facts_take(&scanner->facts, fact);
}

static struct tick_range choose_range(void *context)
{
    const struct scanner *scanner = context;
    struct scan_node *node = scanner->node;
    node->range = window_plan_choose(scanner->window_plan, node->path, node->first, node->last);
    return node->range;
}

static void take_indexed_chunk(void *context, const struct chunk_header *header,
                               struct chunk_place place)
{
    struct scanner *scanner = context;
    if (is_wanted(scanner, header))
        add_chunk(scanner->scan, find_stream(scanner, header), header, place);
}

bool scan_read_index(struct scan *scan, const char *path, const struct timeline_input *input,
                     struct model *model)
{
    struct scanner scanner = add_node(scan, path, input, model);
    const struct index_taker taker = {.context = &scanner,
                                      .take_fact = take_indexed_fact,
                                      .choose_range = choose_range,
                                      .take_chunk = take_indexed_chunk};
    const bool is_read = index_read(path, scan->chunks, scanner.node->file, &taker);

    if (is_read) {
        scanner.tells_running = false;
        scanner.node->has_index = true;
        scanner.node->damaged_bytes = (uint64_t)fact_number(scanner.node->fact, "damaged_bytes");
        finish_file(&scanner);
    }
    clear_scanner(&scanner);
    return is_read;
}

uint32_t scan_peek_job_size(const char *path)
{
    struct scan *scan = xcalloc(1, sizeof *scan);
    *scan = (struct scan){.workers = &workers_alone, .chunks = chunk_index_create()};
    struct model notes = {0};
    struct scanner scanner =
        add_node(scan, path, &(struct timeline_input){.counters_only = true}, &notes);
    scanner.size_limit = PEEK_BYTES;

    struct error error;
    int32_t size = 0;
    if (take_chunks(&scanner, &error) == 0)
        for (size_t i = 0; i < scan->process_count; i++)
            size = MAX(size, scan->processes[i].size);

    clear_scanner(&scanner);
    model_free(&notes);
    scan_destroy(scan);
    return (uint32_t)size;
}

bool scan_extend(struct scan *scan, struct model *model)
{
    const size_t process_count = scan->process_count;
    const size_t stream_count = scan->stream_count;
    bool extended = true;

    /* Processes and streams are in the order of their nodes. */
    size_t process = 0, stream = 0;
    for (size_t node = 0; extended && node < scan->node_count; node++) {
        struct scanner scanner =
            scanner_of(scan, &scan->nodes[node], &(struct timeline_input){0}, model);
        for (; process < process_count && scan->processes[process].node == node; process++)
            index_put(&scanner.facts.processes, scan->processes[process].number, process);
        for (; stream < stream_count && scan->streams[stream].process < process; stream++) {
            const struct scan_stream *known = &scan->streams[stream];
            const uint32_t number = scan->processes[known->process].number;
            index_put(&scanner.streams, scan_stream_key(number, known->thread), stream);
        }

        struct error error;
        extended = take_chunks(&scanner, &error) == 0 && scan->process_count == process_count &&
                   scan->stream_count == stream_count;
        clear_scanner(&scanner);
    }

    /* What was built on the scan is destroyed by this count. */
    scan->process_count = process_count;
    return extended;
}

void scan_clear_nodes(struct scan *scan)
{
    for (size_t i = 0; i < scan->node_count; i++)
        free_node(&scan->nodes[i]);

    free(scan->nodes);
    free(scan->processes);
    free(scan->streams);
    *scan = (struct scan){.chunks = scan->chunks, .workers = scan->workers};
}

void scan_destroy(struct scan *scan)
{
    if (!scan)
        return;

    scan_clear_nodes(scan);
    chunk_index_destroy(scan->chunks);
    free(scan);
}
