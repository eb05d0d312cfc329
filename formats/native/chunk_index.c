#include "formats/native/chunk_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/index.h"
#include "common/spill.h"
#include "stream/packing.h"

struct file {
    char *path;
    int fd; /* or -1 */
};

struct chunk_index {
    struct file *files;
    size_t file_count;
    rlim_t kept_fd_limit; /* a file with a lower descriptor stays open */
    uint32_t extra_file;  /* the one that is open with a higher one, or NONE */
    struct error failure; /* empty if there was none */

    struct spill *places;
    uint64_t chunk_count;

    uint8_t unpacked[PACKING_BUFFER_BYTES];
};

struct chunk_index *chunk_index_create(void)
{
    struct chunk_index *index = xcalloc(1, sizeof *index);
    index->places = spill_create(sizeof(struct chunk_place));
    index->extra_file = NONE;

    struct rlimit open_files;
    if (getrlimit(RLIMIT_NOFILE, &open_files) == 0)
        index->kept_fd_limit = open_files.rlim_cur / 2;
    return index;
}

static void close_file(struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

void chunk_index_destroy(struct chunk_index *index)
{
    if (!index)
        return;

    for (size_t i = 0; i < index->file_count; i++) {
        close_file(&index->files[i]);
        free(index->files[i].path);
    }

    free(index->files);
    spill_destroy(index->places);
    free(index);
}

uint32_t chunk_index_add_file(struct chunk_index *index, const char *path)
{
    *APPEND(index->files, index->file_count) = (struct file){.path = xstrdup(path), .fd = -1};
    return (uint32_t)index->file_count - 1;
}

uint64_t chunk_index_append(struct chunk_index *index, uint64_t previous, struct chunk_place place)
{
    index->chunk_count++;
    struct chunk_place *added = spill_at(index->places, index->chunk_count, true);
    *added = place;

    if (previous) {
        struct chunk_place *before = spill_at(index->places, previous, true);
        before->next = index->chunk_count;
    }
    return index->chunk_count;
}

struct chunk_place chunk_index_get(struct chunk_index *index, uint64_t number)
{
    return *(const struct chunk_place *)spill_at(index->places, number, false);
}

/* -1 with errno on failure. */
static int descriptor_of(struct chunk_index *index, uint32_t number)
{
    struct file *file = &index->files[number];
    if (file->fd >= 0)
        return file->fd;

    if (index->extra_file != NONE)
        close_file(&index->files[index->extra_file]);

    /* A new descriptor is the lowest free one, so it tells how many the whole process has open. */
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    const bool is_extra = file->fd >= 0 && (rlim_t)file->fd >= index->kept_fd_limit;
    index->extra_file = is_extra ? number : NONE;
    return file->fd;
}

bool chunk_index_read(struct chunk_index *index, uint32_t file, void *bytes, size_t length,
                      uint64_t offset)
{
    const int fd = descriptor_of(index, file);
    if (fd >= 0) {
        errno = ENODATA; /* what a short read means */
        if (pread(fd, bytes, length, (off_t)offset) == (ssize_t)length)
            return true;
    }

    error_format(&index->failure, "cannot read %s: %m", index->files[file].path);
    return false;
}

const uint8_t *chunk_index_unpack(struct chunk_index *index, const struct chunk_place *place,
                                  size_t *length)
{
    *length = 0;
    if (place->length > PACKING_LENGTH_MAX)
        return index->unpacked;

    uint8_t packed[PACKING_BUFFER_BYTES];
    if (!chunk_index_read(index, place->file, packed, place->length, place->offset))
        return NULL;

    *length = packing_unpack(packed, place->length, index->unpacked);
    return index->unpacked;
}

int chunk_index_check(const struct chunk_index *index, struct error *error)
{
    if (index->failure.text[0])
        return error_set(error, "%s", index->failure.text);
    return spill_check(index->places, error);
}
