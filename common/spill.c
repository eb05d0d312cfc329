#include "common/spill.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/scratch.h"

enum { PAGE_ITEMS = 512, PAGES = 256 };

struct spill {
    size_t item_bytes;
    struct scratch file;
    uint64_t pages_in_file;
    struct page {
        uint64_t number;
        bool changed;
        uint8_t *bytes;
    } pages[PAGES];
};

struct spill *spill_create(size_t item_bytes)
{
    struct spill *spill = xcalloc(1, sizeof *spill);
    spill->item_bytes = item_bytes;
    return spill;
}

void spill_destroy(struct spill *spill)
{
    if (!spill)
        return;

    for (size_t i = 0; i < PAGES; i++)
        free(spill->pages[i].bytes);
    scratch_close(&spill->file);
    free(spill);
}

static void load(struct spill *spill, struct page *page, uint64_t number)
{
    const size_t bytes = PAGE_ITEMS * spill->item_bytes;
    if (!page->bytes)
        page->bytes = xcalloc(1, bytes);

    if (page->changed) {
        scratch_write(&spill->file, page->bytes, bytes, page->number * bytes);
        if (page->number >= spill->pages_in_file)
            spill->pages_in_file = page->number + 1;
    }

    page->number = number;
    page->changed = false;
    if (number < spill->pages_in_file)
        scratch_read(&spill->file, page->bytes, bytes, number * bytes);
    else
        memset(page->bytes, 0, bytes);
}

void *spill_at(struct spill *spill, uint64_t index, bool change)
{
    const uint64_t number = index / PAGE_ITEMS;
    struct page *page = &spill->pages[number % PAGES];
    if (page->number != number || !page->bytes)
        load(spill, page, number);

    page->changed |= change;
    return page->bytes + index % PAGE_ITEMS * spill->item_bytes;
}

void spill_copy(struct spill *spill, uint64_t first, size_t count, void *items)
{
    uint8_t *out = items;
    for (uint64_t index = first; index < first + count;) {
        const uint64_t number = index / PAGE_ITEMS;
        const struct page *page = &spill->pages[number % PAGES];
        const size_t in_page = MIN(first + count - index, PAGE_ITEMS - index % PAGE_ITEMS);
        const size_t bytes = in_page * spill->item_bytes;

        if (page->bytes && page->number == number)
            memcpy(out, page->bytes + index % PAGE_ITEMS * spill->item_bytes, bytes);
        else if (number < spill->pages_in_file)
            scratch_read(&spill->file, out, bytes, index * spill->item_bytes);
        else
            memset(out, 0, bytes);

        out += bytes;
        index += in_page;
    }
}

int spill_check(const struct spill *spill, struct error *error)
{
    return scratch_check(&spill->file, error);
}
