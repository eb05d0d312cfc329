#include "merger/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"

static const char *folder(void)
{
    const char *path = getenv("TMPDIR");
    return path && path[0] ? path : "/tmp";
}

void scratch_write(struct scratch *scratch, const void *bytes, size_t length, uint64_t offset)
{
    if (!scratch->open && !scratch->failure) {
        char *path = xprintf("%s/uncover-XXXXXX", folder());
        scratch->open = (scratch->fd = mkostemp(path, O_CLOEXEC)) >= 0;
        if (scratch->open)
            unlink(path);
        else
            scratch->failure = errno;
        free(path);
    }
    for (size_t done = 0; done < length && !scratch->failure;) {
        const ssize_t written =
            pwrite(scratch->fd, (const char *)bytes + done, length - done, (off_t)(offset + done));
        scratch->failure = written < 0 ? errno : 0;
        done += (size_t)written;
    }
}

void scratch_read(struct scratch *scratch, void *bytes, size_t length, uint64_t offset)
{
    errno = EIO; /* what a short read means */
    if (!scratch->failure && pread(scratch->fd, bytes, length, (off_t)offset) != (ssize_t)length)
        scratch->failure = errno;
    if (scratch->failure)
        memset(bytes, 0, length);
}

int scratch_check(const struct scratch *scratch, struct error *error)
{
    if (!(errno = scratch->failure))
        return 0;
    return error_set(
        error, "cannot use a temporary file in %s: %m; set TMPDIR to a folder with room", folder());
}

void scratch_close(struct scratch *scratch)
{
    if (scratch->open)
        close(scratch->fd);
}
