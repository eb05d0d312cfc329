/* An array of any length in fixed memory. A few pages are cached, and the rest is in a nameless
 * file in TMPDIR, which is made only when needed. It suits access that mostly moves forward. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct spill;

struct spill *spill_create(size_t item_bytes);
void spill_destroy(struct spill *spill);

/* The item, valid until the next call. Items start as zeros. */
void *spill_at(struct spill *spill, uint64_t index, bool change);

/* Copies so many items, and leaves the cache as it is: for reading at many places in turn. */
void spill_copy(struct spill *spill, uint64_t first, size_t count, void *items);

/* Fails if the file ever did: items may then have been wrong. */
MUST_CHECK int spill_check(const struct spill *spill, struct error *error);
