/* The input is unpacked, and it is packed as if it were records. */
#include <stdlib.h>
#include <string.h>

#include "stream/packing.h"
#include "stream/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Their bytes may differ, as a number can be encoded in several ways. */
static void compare_records(const uint8_t *left, const uint8_t *left_end, const uint8_t *right,
                            const uint8_t *right_end)
{
    while (left < left_end && right < right_end) {
        struct record a = {0}, b = {0};
        left = record_get(left, left_end, &a);
        right = record_get(right, right_end, &b);
        if (!left || !right || a.kind != b.kind ||
            memcmp(a.numbers, b.numbers, sizeof a.numbers) != 0)
            abort();
        if (record_byte_count(&a) && memcmp(a.bytes, b.bytes, record_byte_count(&a)) != 0)
            abort();
    }
    if (left != left_end || right != right_end)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t packed[PACKING_BUFFER_BYTES], records[PACKING_BUFFER_BYTES];
    if (size > PACKING_LENGTH_MAX)
        return 0;

    memcpy(packed, data, size);
    if (packing_unpack(packed, size, records) > PACKING_LENGTH_MAX)
        abort();

    const size_t packed_length = packing_pack(data, size, packed);
    if (packed_length) {
        const size_t length = packing_unpack(packed, packed_length, records);
        compare_records(data, data + size, records, records + length);
    }
    return 0;
}
