#include "merger/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"

enum { PAGE_ITEMS = 512, PAGES = 256 };

struct spill {
    size_t item_bytes;
    int fd, failure;
    uint64_t pages_in_file;
    struct page {
        uint64_t number;
        bool changed;
        uint8_t *bytes;
    } pages[PAGES];
};

static const char *folder(void)
{
    const char *path = getenv("TMPDIR");
    return path && path[0] ? path : "/tmp";
}

struct spill *spill_create(size_t item_bytes)
{
    struct spill *spill = xcalloc(1, sizeof *spill);
    spill->item_bytes = item_bytes;
    spill->fd = -1;
    return spill;
}

void spill_destroy(struct spill *spill)
{
    if (!spill)
        return;
    for (size_t i = 0; i < PAGES; i++)
        free(spill->pages[i].bytes);
    if (spill->fd >= 0)
        close(spill->fd);
    free(spill);
}

static void save(struct spill *spill, const struct page *page, size_t bytes)
{
    if (spill->fd < 0 && !spill->failure) {
        char *path = xprintf("%s/uncover-XXXXXX", folder());
        if ((spill->fd = mkostemp(path, O_CLOEXEC)) < 0)
            spill->failure = errno;
        else
            unlink(path);
        free(path);
    }
    for (size_t done = 0; done < bytes && !spill->failure;) {
        const ssize_t written = pwrite(spill->fd, page->bytes + done, bytes - done,
                                       (off_t)(page->number * bytes + done));
        spill->failure = written < 0 ? errno : 0;
        done += (size_t)written;
    }
    if (page->number >= spill->pages_in_file)
        spill->pages_in_file = page->number + 1;
}

static void load(struct spill *spill, struct page *page, uint64_t number)
{
    const size_t bytes = PAGE_ITEMS * spill->item_bytes;
    if (!page->bytes)
        page->bytes = xcalloc(1, bytes);
    else if (page->changed)
        save(spill, page, bytes);
    page->number = number;
    page->changed = false;
    errno = EIO;
    if (number < spill->pages_in_file && !spill->failure &&
        pread(spill->fd, page->bytes, bytes, (off_t)(number * bytes)) != (ssize_t)bytes)
        spill->failure = errno;
    if (number >= spill->pages_in_file || spill->failure)
        memset(page->bytes, 0, bytes);
}

void *spill_at(struct spill *spill, uint64_t index, bool change)
{
    struct page *page = &spill->pages[index / PAGE_ITEMS % PAGES];
    if (page->number != index / PAGE_ITEMS || !page->bytes)
        load(spill, page, index / PAGE_ITEMS);
    page->changed |= change;
    return page->bytes + index % PAGE_ITEMS * spill->item_bytes;
}

int spill_check(const struct spill *spill, struct error *error)
{
    errno = spill->failure;
    return errno ? error_set(error,
                             "cannot use a temporary file in %s: %m; set TMPDIR to a folder "
                             "with room",
                             folder())
                 : 0;
}
