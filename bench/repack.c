/* repack STREAM OUTPUT
 * Prints the CPU nanoseconds that the daemon's writer takes for the records of a stream file, as
 * they are and packed, and those that unpacking takes. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "stream/chunk.h"
#include "stream/packing.h"

enum { BATCH = 128 };

struct batch {
    size_t count;
    struct chunk_header headers[BATCH];
    uint8_t packed[BATCH][PACKING_BUFFER_BYTES], records[BATCH][PACKING_BUFFER_BYTES];
};

static uint64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* Takes only the packed chunks. */
static void read_batch(FILE *stream, struct batch *batch)
{
    batch->count = 0;
    while (batch->count < BATCH) {
        struct chunk_header *header = &batch->headers[batch->count];
        if (fread(header, sizeof *header, 1, stream) != 1)
            return;

        if (header->kind != CHUNK_PACKED_RECORDS || header->length > PACKING_LENGTH_MAX)
            fseek(stream, header->length, SEEK_CUR);
        else if (fread(batch->packed[batch->count], header->length, 1, stream) == 1)
            batch->count++;
    }
}

static uint64_t time_unpacking(struct batch *batch)
{
    const uint64_t start = cpu_ns();
    for (size_t i = 0; i < batch->count; i++) {
        struct chunk_header *header = &batch->headers[i];
        header->kind = CHUNK_RECORDS;
        header->length =
            (uint32_t)packing_unpack(batch->packed[i], header->length, batch->records[i]);
    }
    return cpu_ns() - start;
}

static uint64_t time_writing(const struct batch *batch, struct chunk_file *file, bool packs)
{
    const uint64_t start = cpu_ns();
    for (size_t i = 0; i < batch->count; i++) {
        if (packs)
            chunk_put_packed(file, batch->headers[i], batch->records[i]);
        else
            chunk_put(file, batch->headers[i], batch->records[i]);
    }
    chunk_flush(file);
    return cpu_ns() - start;
}

int main(int argc, char **argv)
{
    static struct batch batch;
    static struct chunk_file file;
    if (argc != 3)
        errx(2, "usage: repack STREAM OUTPUT");

    FILE *stream = fopen(argv[1], "re");
    file.fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (!stream || file.fd < 0)
        err(1, "cannot open the files");

    uint64_t plain_ns = 0, packed_ns = 0, unpacking_ns = 0;
    for (read_batch(stream, &batch); batch.count; read_batch(stream, &batch)) {
        unpacking_ns += time_unpacking(&batch);
        plain_ns += time_writing(&batch, &file, false);
        packed_ns += time_writing(&batch, &file, true);
    }

    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", plain_ns, packed_ns, unpacking_ns);
    fclose(stream);
    return close(file.fd) || file.failure;
}
