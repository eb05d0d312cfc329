/* Sends arrays by row, socket, counter or code from one worker to another. Only the items that are
 * not all zero travel, so a worker that leaves other workers' items alone sends only its own. */
#pragma once

#include "common/parcel.h"

void sparse_put(struct parcel *parcel, const void *items, size_t count, size_t size);

/* Takes what sparse_put gave. `add` combines each item with the one at its index; NULL replaces
 * that one. */
void sparse_take(struct parcel *parcel, void *items, size_t size,
                 void (*add)(void *sum, const void *more));

#define SPARSE_PUT(parcel, items, count) sparse_put(parcel, items, count, sizeof *(items))
#define SPARSE_ADD(parcel, items, add) sparse_take(parcel, items, sizeof *(items), add)
#define SPARSE_COPY(parcel, items) SPARSE_ADD(parcel, items, NULL)

/* An `add` for items that are uint64_t. */
void sparse_add_integer(void *sum, const void *more);

/* For a list with keys of its own: before each item the sender puts a key, and NONE after the last.
 * Taking gives false at that end. */
void sparse_put_key(struct parcel *parcel, uint32_t key);
bool sparse_take_key(struct parcel *parcel, uint32_t *key);
