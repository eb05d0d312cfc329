#include "formats/paraver/write_blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/heap.h"

enum { GZIP_LEVEL = 1 };

struct prv_encoder {
    const struct prv_file *file;
    struct libdeflate_compressor *compressor; /* or NULL */
    struct parcel text;                       /* before compression */

    /* For ordering an instant: a copy of its events, and their indexes by node. */
    struct parcel instant;
    struct heap order;
};

struct prv_encoder *prv_encoder_create(const struct prv_file *file)
{
    struct prv_encoder *encoder = xcalloc(1, sizeof *encoder);
    encoder->file = file;
    if (file->gzip)
        encoder->compressor = must_have(libdeflate_alloc_compressor(GZIP_LEVEL));
    return encoder;
}

void prv_encoder_destroy(struct prv_encoder *encoder)
{
    if (!encoder)
        return;

    libdeflate_free_compressor(encoder->compressor);
    parcel_clear(&encoder->text);
    parcel_clear(&encoder->instant);
    heap_clear(&encoder->order);
    free(encoder);
}

void prv_encode_text(struct prv_encoder *encoder, const char *text, size_t length,
                     struct parcel *bytes)
{
    if (!encoder->compressor) {
        parcel_put(bytes, text, length);
    } else if (length) {
        const size_t bound = libdeflate_gzip_compress_bound(encoder->compressor, length);
        parcel_reserve(bytes, bound);
        bytes->length += libdeflate_gzip_compress(encoder->compressor, text, length,
                                                  bytes->bytes + bytes->length, bound);
    }
}

/* Gives the index after the last event of that one's instant. */
static size_t end_of_instant(const struct event *events, size_t count, size_t index)
{
    size_t end = index + 1;
    while (end < count && events[end].time == events[index].time)
        end++;
    return end;
}

/* Each node's events keep their order. */
static void sort_by_node(struct prv_encoder *encoder, struct event *events, size_t count)
{
    parcel_reset(&encoder->instant);
    parcel_put(&encoder->instant, events, count * sizeof *events);
    const struct event *copy = (const void *)encoder->instant.bytes;

    for (size_t i = 0; i < count; i++) {
        const uint32_t node = event_node(&events[i], encoder->file->model);
        heap_push(&encoder->order, (struct heap_entry){node, i});
    }

    for (size_t i = 0; i < count; i++) {
        events[i] = copy[heap_first(&encoder->order).index];
        heap_pop(&encoder->order);
    }
}

/* Whether an event must go before the one that it follows. This is seldom so, and the first test
 * has no branch that would be mispredicted. */
static inline bool is_misplaced(const struct model *model, const struct event *event)
{
    const struct event *before = event - 1;
    const bool is_tie = event->time == before->time;
    const bool rows_differ = event->row != before->row;

    /* A sample may be filed under a row of another node. */
    const bool has_sample = event_is_of_profile(event) || event_is_of_profile(before);
    if (!(is_tie & (rows_differ | has_sample)))
        return false;

    return event_node(event, model) < event_node(before, model);
}

static void order_instants(struct prv_encoder *encoder, struct event *events, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!is_misplaced(encoder->file->model, &events[i]))
            continue;

        size_t first = i;
        while (first > 0 && events[first - 1].time == events[i].time)
            first--;
        const size_t end = end_of_instant(events, count, i);

        sort_by_node(encoder, events + first, end - first);
        i = end;
    }
}

/* Gives the index after the last event of the block that begins at `first`. */
static size_t end_of_block(const struct prv_file *file, const struct event *events, size_t count,
                           size_t first)
{
    for (size_t i = first; i < count; i++)
        if (prv_ends_block(file, &events[i]))
            return end_of_instant(events, count, i);
    return count;
}

void prv_encode_events(struct prv_encoder *encoder, struct event *events, size_t count,
                       struct parcel *bytes)
{
    const struct prv_file *file = encoder->file;
    if (file->model->node_count > 1)
        order_instants(encoder, events, count);

    if (!file->gzip) {
        prv_lines_put(file->lines, events, count, bytes);
        return;
    }

    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_block(file, events, count, first);

        parcel_reset(&encoder->text);
        prv_lines_put(file->lines, events + first, end - first, &encoder->text);
        prv_encode_text(encoder, (const char *)encoder->text.bytes, encoder->text.length, bytes);
    }
}

int prv_file_write(const struct prv_file *file, struct parcel *bytes, uint64_t offset,
                   struct error *error)
{
    /* This spares a local file system its accounting for each page. If it fails, so may the write.
     */
    if (file->is_local && bytes->length)
        (void)fallocate(file->fd, 0, (off_t)offset, (off_t)bytes->length);

    int result = 0;
    for (size_t done = 0; result == 0 && done < bytes->length;) {
        const ssize_t written =
            pwrite(file->fd, bytes->bytes + done, bytes->length - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (errno != EINTR)
            result = error_set(error, "cannot write %s: %m", file->path);
    }

    parcel_reset(bytes);
    return result;
}
