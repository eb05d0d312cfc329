#include "formats/native/index/index_read.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct reader {
    const struct index_taker *taker;
    uint32_t stream_file, index_file; /* in the chunk index */
    int stream_fd;
    bool has_range;
    struct tick_range range;
    struct parcel records;
};

/* Takes the piece's chunks from the stream file. */
static bool take_own_chunks(struct reader *reader, const struct chunk_header *piece,
                            struct parcel *offsets, bool after_gap)
{
    for (uint64_t offset = 0; parcel_left(offsets); after_gap = false) {
        struct chunk_header header;
        offset += companion_take_number(offsets);
        if (!companion_read_chunk(reader->stream_fd, offset, &header, &reader->records) ||
            !chunk_holds_records(&header) || header.process != piece->process ||
            header.thread != piece->thread)
            return false;

        const struct chunk_place place = {.file = reader->stream_file,
                                          .offset = offset + sizeof header,
                                          .base = header.base,
                                          .length = header.length,
                                          .is_packed = header.kind == CHUNK_PACKED_RECORDS,
                                          .after_gap = after_gap};
        reader->taker->take_chunk(reader->taker->context, piece, place);
    }
    return !offsets->overrun;
}

static bool take_piece(struct reader *reader, const struct chunk_header *header,
                       const uint8_t *bytes, uint64_t offset)
{
    const struct index_taker *taker = reader->taker;
    if (!reader->has_range)
        reader->range = taker->choose_range(taker->context);
    reader->has_range = true;

    struct parcel payload = {.bytes = (uint8_t *)bytes, .length = header->length};
    const bool after_gap = companion_take_number(&payload) != 0;
    const uint64_t end = header->base + companion_take_number(&payload);
    const uint64_t offsets_length = companion_take_number(&payload);
    if (payload.overrun || offsets_length > parcel_left(&payload))
        return false;

    const size_t outline_at = payload.taken + offsets_length;
    if (header->base <= reader->range.to && end >= reader->range.from) {
        payload.length = outline_at;
        return take_own_chunks(reader, header, &payload, after_gap);
    }

    const struct chunk_place outline = {.file = reader->index_file,
                                        .offset = offset + outline_at,
                                        .base = header->base,
                                        .length = (uint32_t)(header->length - outline_at),
                                        .after_gap = after_gap};
    taker->take_chunk(taker->context, header, outline);
    return true;
}

static bool take_chunk(void *context, const struct chunk_header *header, const uint8_t *payload,
                       uint64_t offset)
{
    struct reader *reader = context;
    if (header->kind == CHUNK_OUTLINE)
        return take_piece(reader, header, payload, offset);

    if (header->kind == CHUNK_FACT) {
        json_t *fact = json_loadb((const char *)payload, header->length, 0, NULL);
        reader->taker->take_fact(reader->taker->context, fact);
        json_decref(fact);
    }
    return true;
}

bool index_read(const char *stream_path, struct chunk_index *chunks, uint32_t stream_file,
                const struct index_taker *taker)
{
    struct reader reader = {.taker = taker,
                            .stream_fd = open(stream_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (reader.stream_fd < 0)
        return false;

    char *path = companion_path(stream_path, ".index");
    reader.stream_file = stream_file;
    reader.index_file = chunk_index_add_file(chunks, path);
    free(path);

    const bool is_read = companion_read(stream_path, INDEX_KIND, take_chunk, &reader);
    parcel_clear(&reader.records);
    close(reader.stream_fd);
    return is_read;
}
