#include "formats/native/index/thread_reader.h"

#include <unistd.h>

#include "stream/packing.h"

struct thread_reader thread_reader_open(struct scanned_file *file, const struct scan_stream *stream)
{
    return (struct thread_reader){.chunk = {.next = stream->first_chunk}, .file = file};
}

void thread_reader_close(struct thread_reader *reader)
{
    parcel_clear(&reader->records);
}

static bool read_payload(const struct thread_reader *reader, void *bytes)
{
    const struct chunk_place *chunk = &reader->chunk;
    return pread(reader->file->fd, bytes, chunk->length, (off_t)chunk->offset) == chunk->length;
}

static bool read_records(struct thread_reader *reader)
{
    struct parcel *records = &reader->records;
    parcel_reset(records);
    if (!reader->chunk.is_packed)
        return read_payload(reader, parcel_extend(records, reader->chunk.length));

    uint8_t packed[PACKING_BUFFER_BYTES];
    if (reader->chunk.length > PACKING_LENGTH_MAX || !read_payload(reader, packed))
        return false;

    uint8_t *bytes = parcel_extend(records, PACKING_BUFFER_BYTES);
    records->length = packing_unpack(packed, reader->chunk.length, bytes);
    return records->length > 0;
}

bool thread_reader_next_chunk(struct thread_reader *reader)
{
    if (!reader->chunk.next || reader->has_failed)
        return false;

    pthread_mutex_lock(&reader->file->lock);
    reader->chunk = chunk_index_get(reader->file->scan->chunks, reader->chunk.next);
    pthread_mutex_unlock(&reader->file->lock);

    reader->begin = reader->finish = reader->chunk.base;
    reader->has_failed = !read_records(reader);
    return !reader->has_failed;
}

bool thread_reader_starts_anew(const struct thread_reader *reader)
{
    if (reader->chunk.after_gap)
        return true;
    if (!reader->records.length)
        return false;

    const uint8_t kind = reader->records.bytes[0];
    return kind >= RECORD_FIRST_CALL || record_is_timed(kind);
}
