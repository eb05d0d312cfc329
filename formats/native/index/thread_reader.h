/* Reads one thread's chunks whole, and their records. Several may share a scan at the same time. */
#pragma once

#include <pthread.h>

#include "common/parcel.h"
#include "formats/native/scan.h"
#include "stream/record.h"

/* The scan of one stream file, and that file. */
struct scanned_file {
    const struct scan *scan;
    int fd;
    pthread_mutex_t lock; /* of the scan's chunk index */
};

/* Only the functions below change it. */
struct thread_reader {
    struct chunk_place chunk;
    struct record record;
    uint64_t begin, finish; /* of the last timed record, in ticks */
    bool has_failed;        /* a chunk cannot be read, or has a malformed record */

    /* private */
    struct scanned_file *file;
    struct parcel records;
};

struct thread_reader thread_reader_open(struct scanned_file *file,
                                        const struct scan_stream *stream);
void thread_reader_close(struct thread_reader *reader);

/* False after the last one, and on failure. */
bool thread_reader_next_chunk(struct thread_reader *reader);

/* Whether the chunk's first record belongs to nothing before it. */
bool thread_reader_starts_anew(const struct thread_reader *reader);

/* False after the chunk's last one, and on failure. */
static inline bool thread_reader_next_record(struct thread_reader *reader)
{
    struct parcel *records = &reader->records;
    if (!parcel_left(records))
        return false;

    const uint8_t *next = record_get(records->bytes + records->taken,
                                     records->bytes + records->length, &reader->record);
    if (!next) {
        reader->has_failed = true;
        return false;
    }

    records->taken = (size_t)(next - records->bytes);
    if (record_is_timed(reader->record.kind)) {
        reader->begin = reader->finish + reader->record.timed.time;
        reader->finish = reader->begin + record_length(&reader->record);
    }
    return true;
}
