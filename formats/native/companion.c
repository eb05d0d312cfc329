#include "formats/native/companion.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/atomic_output.h"
#include "common/json_field.h"
#include "common/varint.h"
#include "stream/profile_record.h"

enum { EDGE_BYTES = 4096, NUMBER_BYTES_MAX = 10 };

char *companion_path(const char *stream_path, const char *suffix)
{
    const int stem_length = (int)(strlen(stream_path) - strlen(STREAM_SUFFIX));
    return xprintf("%.*s%s", stem_length, stream_path, suffix);
}

static char *path_of_kind(const char *stream_path, struct companion_kind kind)
{
    char *suffix = xprintf(".%s", kind.name);
    char *path = companion_path(stream_path, suffix);
    free(suffix);
    return path;
}

/* Opening a pipe must not wait for its writer. */
static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The file's size, and the checksum of its two ends. Both are 0 if it cannot be read. */
static json_t *describe_file(const char *path)
{
    uint8_t edges[2 * EDGE_BYTES];
    struct stat status;
    const int fd = open_to_read(path);
    off_t size = fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : 0;

    const ssize_t length = MIN(size, EDGE_BYTES);
    if (pread(fd, edges, (size_t)length, 0) != length ||
        pread(fd, edges + length, (size_t)length, size - length) != length)
        size = 0;
    if (fd >= 0)
        close(fd);

    const uint32_t crc = size ? chunk_crc(edges, 2 * (size_t)length) : 0;
    return json_pack("[II]", (json_int_t)size, (json_int_t)crc);
}

json_t *companion_first_fact(const char *stream_path, struct companion_kind kind)
{
    char *profile_path = companion_path(stream_path, PROFILE_SUFFIX);
    json_t *fact =
        json_pack("{ss si so so}", "fact", kind.name, "revision", kind.revision, "stream",
                  describe_file(stream_path), "profile", describe_file(profile_path));
    free(profile_path);
    return must_have(fact);
}

static json_t *last_fact(uint64_t offset)
{
    return must_have(json_pack("{ss sI}", "fact", "whole", "bytes", (json_int_t)offset));
}

struct chunk_file *companion_create(const char *stream_path, struct companion_kind kind,
                                    json_t *first_fact, struct error *error)
{
    char *path = path_of_kind(stream_path, kind);
    const char *temporary = atomic_output_file(path, error);
    free(path);
    if (!temporary)
        return NULL;

    const int fd = open(temporary, O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        error_format(error, "cannot write %s: %m", temporary);
        atomic_output_discard();
        return NULL;
    }

    struct chunk_file *file = xcalloc(1, sizeof *file);
    file->fd = fd;
    chunk_put_fact(file, json_incref(first_fact));
    return file;
}

int companion_finish(struct chunk_file *file, int result, struct error *error)
{
    chunk_put_fact(file, last_fact(file->size));
    chunk_flush(file);

    const int failure = file->failure ? file->failure : file->stuck;
    if (result == 0 && failure)
        result = error_set(error, "cannot write beside the stream: %s", strerror(failure));
    if (close(file->fd) && result == 0)
        result = error_set(error, "cannot write beside the stream: %m");
    free(file);

    if (result == 0)
        return atomic_output_commit(error);
    atomic_output_discard();
    return result;
}

static bool has_payload(const struct chunk_header *header, const struct parcel *payload)
{
    return chunk_crc(payload->bytes, header->length) == header->payload_crc;
}

bool companion_read_chunk(int fd, uint64_t offset, struct chunk_header *header,
                          struct parcel *payload)
{
    if (pread(fd, header, sizeof *header, (off_t)offset) != sizeof *header ||
        !chunk_header_is_whole(header))
        return false;

    parcel_reset(payload);
    void *bytes = parcel_extend(payload, header->length);
    return pread(fd, bytes, header->length, (off_t)(offset + sizeof *header)) == header->length &&
           has_payload(header, payload);
}

/* The same for the next chunk of a file. An index has many small ones. */
static bool read_next_chunk(FILE *file, struct chunk_header *header, struct parcel *payload)
{
    if (!fread(header, sizeof *header, 1, file) || !chunk_header_is_whole(header))
        return false;

    parcel_reset(payload);
    void *bytes = parcel_extend(payload, header->length);
    return fread(bytes, 1, header->length, file) == header->length && has_payload(header, payload);
}

/* Takes the reference. */
static bool is_fact(const struct chunk_header *header, const struct parcel *payload, json_t *wanted)
{
    json_t *fact = NULL;
    if (header->kind == CHUNK_FACT)
        fact = json_loadb((const char *)payload->bytes, payload->length, 0, NULL);

    const bool is_equal = json_equal(fact, wanted);
    json_decref(fact);
    json_decref(wanted);
    return is_equal;
}

static bool take_chunks(FILE *file, struct parcel *payload, companion_taker *take, void *context)
{
    struct stat status;
    if (fstat(fileno(file), &status))
        return false;

    struct chunk_header header;
    for (uint64_t offset = (uint64_t)ftello(file); read_next_chunk(file, &header, payload);) {
        const uint64_t next = offset + sizeof header + header.length;
        if (next == (uint64_t)status.st_size)
            return is_fact(&header, payload, last_fact(offset));
        if (!take(context, &header, payload->bytes, offset + sizeof header))
            return false;
        offset = next;
    }
    return false;
}

bool companion_read(const char *stream_path, struct companion_kind kind, companion_taker *take,
                    void *context)
{
    char *path = path_of_kind(stream_path, kind);
    const int fd = open_to_read(path);
    free(path);
    if (fd < 0)
        return false;

    FILE *file = must_have(fdopen(fd, "r"));
    struct chunk_header header;
    struct parcel payload = {0};
    const bool is_taken = read_next_chunk(file, &header, &payload) &&
                          is_fact(&header, &payload, companion_first_fact(stream_path, kind)) &&
                          take_chunks(file, &payload, take, context);

    parcel_clear(&payload);
    fclose(file);
    return is_taken;
}

void companion_put_number(struct parcel *parcel, uint64_t number)
{
    uint8_t bytes[NUMBER_BYTES_MAX];
    parcel_put(parcel, bytes, (size_t)(varint_put(bytes, number) - bytes));
}

uint64_t companion_take_number(struct parcel *parcel)
{
    uint64_t number = 0;
    const uint8_t *next = NULL;
    if (parcel_left(parcel))
        next = varint_get(parcel->bytes + parcel->taken, parcel->bytes + parcel->length, &number);

    parcel->taken = next ? (size_t)(next - parcel->bytes) : parcel->length;
    parcel->overrun |= !next;
    return number;
}
