/* Packed records (doc/format.md). A thread in a loop writes the same records again and again, and
 * only their times differ. So packing keeps the times, and refers to earlier records for the rest.
 *
 * zstd takes 50 ns a call on chunks of this size, and the daemon's time is taken from the job. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PACKING_LENGTH_MAX = 4096, /* of the records of one chunk */

    /* Bytes are copied by whole words, which may reach beyond the last one. */
    PACKING_BUFFER_BYTES = PACKING_LENGTH_MAX + 64
};

/* Packs up to PACKING_LENGTH_MAX bytes of whole records, and gives the packed length. It gives 0 if
 * they are malformed or would not shrink. */
size_t packing_pack(const uint8_t *records, size_t length, uint8_t packed[PACKING_BUFFER_BYTES]);

/* Takes any bytes, up to PACKING_LENGTH_MAX of them. Gives the length of the records, or 0 if the
 * bytes are malformed. */
size_t packing_unpack(const uint8_t packed[PACKING_BUFFER_BYTES], size_t length,
                      uint8_t records[PACKING_BUFFER_BYTES]);
