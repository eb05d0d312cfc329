#include "formats/native/index/index_write.h"

#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "formats/native/index/index_read.h"
#include "formats/native/index/outline.h"
#include "formats/native/profile_scan.h"

/* A window costs all outlines, and the two pieces at its edges. The sum is least where a piece has
 * the square root of the thread's bytes times what an outline costs, in such bytes. */
enum { OUTLINE_COST_BYTES = 100, PIECE_BYTES_MIN = 1 << 10, PIECE_BYTES_MAX = 128 << 10 };

struct writer {
    struct scanned_file stream;
    size_t piece_bytes;

    struct process_streams {
        uint32_t *streams;
        size_t count;
    } * processes;
    _Atomic size_t next_process;

    struct chunk_file *file;
    pthread_mutex_t file_lock;
};

/* The chunks since the last outline. */
struct piece {
    struct chunk_header header;
    bool after_gap;
    uint64_t end, bytes;
    uint64_t chunk_count, last_offset;
    struct parcel offsets;
};

static size_t choose_piece_bytes(struct writer *writer, const struct scan_stream *stream)
{
    if (writer->piece_bytes)
        return writer->piece_bytes;

    double bytes = 0;
    pthread_mutex_lock(&writer->stream.lock);
    for (struct chunk_place chunk = {.next = stream->first_chunk}; chunk.next;) {
        chunk = chunk_index_get(writer->stream.scan->chunks, chunk.next);
        bytes += chunk.length;
    }
    pthread_mutex_unlock(&writer->stream.lock);

    return (size_t)fmin(fmax(sqrt(bytes * OUTLINE_COST_BYTES), PIECE_BYTES_MIN), PIECE_BYTES_MAX);
}

static void add_chunk(struct piece *piece, const struct chunk_place *chunk)
{
    if (!piece->chunk_count) {
        piece->header.base = piece->end = chunk->base;
        piece->after_gap = chunk->after_gap;
        piece->bytes = piece->last_offset = 0;
        parcel_reset(&piece->offsets);
    }

    const uint64_t offset = chunk->offset - sizeof(struct chunk_header);
    companion_put_number(&piece->offsets, offset - piece->last_offset);
    piece->last_offset = offset;
    piece->bytes += chunk->length;
    piece->chunk_count++;
}

/* False if the outline is too long for a chunk. */
static bool put_piece(struct writer *writer, struct piece *piece, struct outliner *outliner)
{
    struct parcel payload = {0};
    companion_put_number(&payload, piece->after_gap);
    companion_put_number(&payload, piece->end - piece->header.base);
    companion_put_number(&payload, piece->offsets.length);
    parcel_put(&payload, piece->offsets.bytes, piece->offsets.length);
    outliner_finish(outliner, piece->header.base, &payload);

    const bool fits = payload.length <= CHUNK_LENGTH_MAX;
    if (fits) {
        piece->header.length = (uint32_t)payload.length;
        pthread_mutex_lock(&writer->file_lock);
        chunk_put(writer->file, piece->header, payload.bytes);
        pthread_mutex_unlock(&writer->file_lock);
    }

    piece->chunk_count = 0;
    parcel_clear(&payload);
    return fits;
}

/* False on failure. */
static bool outline_thread(struct writer *writer, const struct scan_stream *stream,
                           const struct process_rules *rules)
{
    const size_t piece_bytes = choose_piece_bytes(writer, stream);
    struct thread_reader reader = thread_reader_open(&writer->stream, stream);
    struct outliner *outliner = outliner_create(rules);
    struct piece piece = {
        .header = {.kind = CHUNK_OUTLINE,
                   .process = writer->stream.scan->processes[stream->process].number,
                   .thread = stream->thread,
                   .open_call = (uint16_t)stream->open_call,
                   .open_since = stream->open_since}};

    bool is_written = true;
    while (is_written && thread_reader_next_chunk(&reader)) {
        const bool is_full = piece.bytes >= piece_bytes && thread_reader_starts_anew(&reader);
        if (piece.chunk_count && (is_full || reader.chunk.after_gap))
            is_written = put_piece(writer, &piece, outliner);

        add_chunk(&piece, &reader.chunk);
        while (thread_reader_next_record(&reader))
            outliner_take(outliner, &reader);
        piece.end = MAX(piece.end, reader.finish);
    }
    is_written = is_written && !reader.has_failed && put_piece(writer, &piece, outliner);

    parcel_clear(&piece.offsets);
    outliner_destroy(outliner);
    thread_reader_close(&reader);
    return is_written;
}

static int outline_processes(const struct workers *workers, void *context)
{
    (void)workers;
    struct writer *writer = context;
    const struct scan *scan = writer->stream.scan;

    for (size_t i = writer->next_process++; i < scan->process_count; i = writer->next_process++) {
        const struct process_streams *process = &writer->processes[i];
        struct process_rules *rules =
            process_rules_create(&writer->stream, process->streams, process->count);

        bool is_written = rules != NULL;
        for (size_t j = 0; is_written && j < process->count; j++)
            is_written = outline_thread(writer, &scan->streams[process->streams[j]], rules);

        process_rules_destroy(rules);
        if (!is_written)
            return -1;
    }
    return 0;
}

static int put_outlines(struct chunk_file *file, const struct scan *scan, uint32_t threads,
                        size_t piece_bytes, struct error *error)
{
    const char *path = scan->nodes[0].path;
    struct writer writer = {
        .stream = {scan, open(path, O_RDONLY | O_CLOEXEC), PTHREAD_MUTEX_INITIALIZER},
        .piece_bytes = piece_bytes,
        .file = file,
        .file_lock = PTHREAD_MUTEX_INITIALIZER};
    if (writer.stream.fd < 0)
        return error_set(error, "cannot read %s: %m", path);

    writer.processes = xcalloc(scan->process_count, sizeof *writer.processes);
    for (uint32_t i = 0; i < scan->stream_count; i++) {
        struct process_streams *process = &writer.processes[scan->streams[i].process];
        *APPEND(process->streams, process->count) = i;
    }

    const int result = workers_run_threads(threads, outline_processes, &writer);
    for (size_t i = 0; i < scan->process_count; i++)
        free(writer.processes[i].streams);
    free(writer.processes);
    close(writer.stream.fd);

    if (result)
        return error_set(error, "%s gets no index: it has records that cannot be read", path);
    return chunk_index_check(scan->chunks, error);
}

/* Adds to the node's fact what a reader would only know by reading all samples. */
static int add_profile_totals(const struct scan *scan, struct model *model, struct error *error)
{
    const struct scan_node *node = &scan->nodes[0];
    struct profile_scan profile;
    const int result = profile_scan_read(&profile, node, model_node(model, node->path),
                                         scan->chunks, model, model, error);

    json_t *addresses = json_array();
    for (size_t i = 0; i < model->sampled_thread_count; i++)
        json_array_append_new(addresses,
                              json_integer((json_int_t)model->sampled_threads[i].address_count));
    json_object_set_new(node->fact, "addresses", addresses);
    json_object_set_new(node->fact, "lost_samples", json_integer((json_int_t)profile.lost));

    profile_scan_free(&profile);
    return result;
}

static void put_facts(struct chunk_file *file, const struct scan_node *node, struct parcel *facts)
{
    json_object_set_new(node->fact, "damaged_bytes", json_integer((json_int_t)node->damaged_bytes));
    chunk_put_fact(file, json_incref(node->fact));
    chunk_put_clock(file, node->first);
    chunk_put_clock(file, node->last);

    while (parcel_left(facts)) {
        const uint32_t length = (uint32_t)parcel_take_number(facts);
        chunk_put(file, (struct chunk_header){.kind = CHUNK_FACT, .length = length},
                  facts->bytes + facts->taken);
        facts->taken += length;
    }
}

static int write_file(const struct scan *scan, json_t *first_fact, uint32_t threads,
                      size_t piece_bytes, struct model *model, struct error *error)
{
    const struct scan_node *node = &scan->nodes[0];
    if (*fact_text(node->fact, "foreign"))
        return 0;

    struct chunk_file *file = companion_create(node->path, INDEX_KIND, first_fact, error);
    if (!file)
        return -1;

    int result = add_profile_totals(scan, model, error);
    if (result == 0) {
        put_facts(file, node, scan->other_facts);
        result = put_outlines(file, scan, threads, piece_bytes, error);
    }
    return companion_finish(file, result, error);
}

int index_write(const char *stream_path, uint32_t threads, size_t piece_bytes, struct error *error)
{
    json_t *first_fact = companion_first_fact(stream_path, INDEX_KIND);
    struct parcel facts = {0};
    struct model model = {0};
    struct scan *scan = xcalloc(1, sizeof *scan);
    *scan = (struct scan){
        .workers = &workers_alone, .chunks = chunk_index_create(), .other_facts = &facts};

    const struct timeline_input input = {.tells_running = true};
    int result = scan_read_file(scan, stream_path, &input, &model, error);
    if (result == 0 && !scan->node_count)
        result = error_set(error, "%s holds no data", stream_path);
    if (result == 0 && model.running)
        result = error_set(error, "%s is still being written", stream_path);
    if (result == 0)
        result = write_file(scan, first_fact, threads, piece_bytes, &model, error);

    scan_destroy(scan);
    model_free(&model);
    parcel_clear(&facts);
    json_decref(first_fact);
    return result;
}
