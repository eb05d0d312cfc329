#include "stream/chunk.h"

#include <errno.h>
#include <libdeflate.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/text.h"
#include "stream/packing.h"

/* The rest of the buffer is for what comes after a write has failed. */
enum { WRITE_BYTES = 256 << 10 };

uint32_t chunk_crc(const void *bytes, size_t length)
{
    return libdeflate_crc32(0, bytes, length);
}

bool chunk_header_is_whole(const struct chunk_header *header)
{
    return !memcmp(header->magic, CHUNK_MAGIC, sizeof header->magic) &&
           header->header_crc == chunk_crc(header, offsetof(struct chunk_header, header_crc)) &&
           header->length <= CHUNK_LENGTH_MAX;
}

int chunk_check_readable(const struct chunk_header *header, const char *path, struct error *error)
{
    if (header->version > CHUNK_VERSION)
        return error_set(error,
                         "%s has format %u, and this uncover reads up to %d: use a newer one", path,
                         header->version, CHUNK_VERSION);

    if (header->kind >= CHUNK_FIRST_ESSENTIAL && header->kind != CHUNK_PACKED_RECORDS)
        return error_set(
            error, "%s has chunks of kind %u, which this uncover cannot read: use a newer one",
            path, header->kind);
    return 0;
}

void chunk_flush(struct chunk_file *file)
{
    size_t done = 0;
    file->stuck = 0;

    while (done < file->used && !file->stuck) {
        const ssize_t written = write(file->fd, file->buffer + done, file->used - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            file->stuck = errno;
    }

    file->used -= done;
    memmove(file->buffer, file->buffer + done, file->used);
}

static void append(struct chunk_file *file, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        if (file->used == sizeof file->buffer)
            chunk_flush(file);

        const size_t part = MIN(length - done, sizeof file->buffer - file->used);
        if (!part) {
            if (!file->failure)
                file->failure = file->stuck;
            return;
        }

        memcpy(file->buffer + file->used, (const uint8_t *)bytes + done, part);
        file->used += part;
        file->size += part;
        done += part;
    }
}

void chunk_put(struct chunk_file *file, struct chunk_header header, const void *payload)
{
    memcpy(header.magic, CHUNK_MAGIC, sizeof header.magic);
    header.version = CHUNK_VERSION;
    header.payload_crc = chunk_crc(payload, header.length);
    header.header_crc = chunk_crc(&header, offsetof(struct chunk_header, header_crc));

    /* Writes end between chunks where they can, so that a reader of a live run sees no cut. */
    if (file->used + sizeof header + header.length > WRITE_BYTES)
        chunk_flush(file);

    append(file, &header, sizeof header);
    append(file, payload, header.length);
}

void chunk_put_packed(struct chunk_file *file, struct chunk_header header, const uint8_t *records)
{
    uint8_t packed[PACKING_BUFFER_BYTES];
    size_t packed_length = 0;
    if (header.length <= PACKING_LENGTH_MAX)
        packed_length = packing_pack(records, header.length, packed);

    if (packed_length) {
        file->saved_bytes += header.length - packed_length;
        header.kind = CHUNK_PACKED_RECORDS;
        header.length = (uint32_t)packed_length;
    }
    chunk_put(file, header, packed_length ? packed : records);
}

void chunk_put_fact(struct chunk_file *file, json_t *fact)
{
    char *text = must_have(json_dumps(fact, JSON_COMPACT));
    const struct chunk_header header = {.kind = CHUNK_FACT, .length = (uint32_t)strlen(text)};
    chunk_put(file, header, text);

    free(text);
    json_decref(fact);
}

void chunk_put_clock(struct chunk_file *file, struct clock_reading now)
{
    json_t *fact =
        json_pack("{ss sI sI sI}", "fact", "clock", "ticks", (json_int_t)now.ticks, "monotonic_ns",
                  (json_int_t)now.monotonic_ns, "real_ns", (json_int_t)now.real_ns);
    chunk_put_fact(file, fact);
}

json_t *fact_string(const char *text)
{
    char *valid = text_utf8(text);
    json_t *string = json_string(valid);

    free(valid);
    return string;
}
