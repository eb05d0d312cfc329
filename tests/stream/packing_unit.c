/* Packed records: the encoding, the daemon's store and the cursor that reads them back. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/alloc.h"
#include "formats/native/cursor.h"
#include "stream/drain/store.h"
#include "stream/packing.h"
#include "tests/tools/unit.h"

static uint8_t packed[PACKING_BUFFER_BYTES], unpacked[PACKING_BUFFER_BYTES];

TEST(the_example_of_the_format_holds)
{
    static const uint8_t records[] = {36, 9,  200, 1,  28, 5,  0,  13, 1, 7, 0, 8,
                                      36, 10, 3,   28, 10, 0,  13, 1,  7, 0, 8, 36,
                                      11, 4,  28,  15, 0,  13, 1,  7,  0, 8};
    static const uint8_t expected[] = {0, 36, 9, 200, 1, 12, 28, 5, 0,  13,
                                       1, 7,  0, 8,   5, 4,  10, 3, 11, 4};

    assert_int_equal(packing_pack(records, sizeof records, packed), sizeof expected);
    assert_memory_equal(packed, expected, sizeof expected);
    assert_int_equal(packing_unpack(packed, sizeof expected, unpacked), sizeof records);
    assert_memory_equal(unpacked, records, sizeof records);
}

/* The record at that place of a loop. Its kind and its fields depend on the place in the loop, and
 * now and then a field changes. */
static struct record loop_record(uint64_t period, uint64_t place)
{
    static const uint8_t text[RECORD_BYTES_MAX] = {1, 2, 3};
    const uint64_t steady = hash_mix(period, place % period), luck = hash_mix(period, ~place);
    const uint64_t fields = luck % 50 ? steady : luck;

    struct record record = {.kind = (enum record_kind)(1 + steady % RECORD_ACCESS), .bytes = text};
    for (uint64_t i = 0; i < record_field_counts[record.kind]; i++)
        record.numbers[i] = fields >> hash_mix(fields, i) % 64;

    if (record_is_timed(record.kind))
        record.timed.time = luck >> (24 + luck % 40);
    if (record_is_span(record.kind))
        record.span.length = luck >> (24 + luck / 40 % 40);

    if (record.kind == RECORD_CALL)
        record.call.number = steady % 400;
    else if (record.kind == RECORD_STARTED || record.kind == RECORD_FINISHED)
        record.numbers[0] = place - steady % 3;
    else if (record.kind == RECORD_SAMPLE)
        record.sample.byte_count = luck % 9 ? steady % 40 : RECORD_BYTES_MAX;
    else if (record.kind == RECORD_NAME)
        record.name.byte_count = steady % RECORD_NAME_MAX;
    return record;
}

/* Encodes the loop from `place` on, as far as the capacity is sure to last. */
static size_t put_loop(uint8_t *bytes, size_t capacity, uint64_t period, uint64_t *place)
{
    uint8_t *at = bytes;
    for (;; ++*place) {
        const struct record record = loop_record(period, *place);
        if ((size_t)(at - bytes) + RECORD_HEAD_MAX + record_byte_count(&record) > capacity)
            return (size_t)(at - bytes);
        at = record_put(at, &record);
    }
}

TEST(loops_come_back_byte_for_byte)
{
    size_t packed_count = 0;
    for (uint64_t period = 1; period <= 300; period++) {
        uint8_t records[PACKING_LENGTH_MAX];
        const size_t length = put_loop(records, sizeof records, period, &(uint64_t){0});
        const size_t packed_length = packing_pack(records, length, packed);
        if (!packed_length)
            continue;

        packed_count++;
        assert_true(packed_length < length);
        assert_int_equal(packing_unpack(packed, packed_length, unpacked), length);
        assert_memory_equal(unpacked, records, length);
    }
    assert_true(packed_count > 100);
}

TEST(a_loop_takes_little_more_than_its_times)
{
    enum { CALLS = 300, TIME_BYTES = 3 };
    uint8_t records[PACKING_LENGTH_MAX], *at = records;
    for (uint64_t i = 0; i < CALLS; i++) {
        at = record_put(at, &(struct record){RECORD_CALL, .call = {i % 100, 200 + i, i % 3}});
        at = record_put(at, &(struct record){RECORD_STARTED, .started = {16300 + i, 0}});
        at = record_put(at, &(struct record){RECORD_DONE, .done = {i % 3}});
    }

    const size_t length = packing_pack(records, (size_t)(at - records), packed);
    assert_in_range(length, CALLS * TIME_BYTES, CALLS * TIME_BYTES + 50);

    /* Records that are cut are left as they are. */
    assert_int_equal(packing_pack(records, (size_t)(at - records) - 1, packed), 0);
}

TEST(malformed_payloads_are_refused)
{
    static const struct {
        size_t length;
        uint8_t bytes[8];
    } payloads[] = {{2, {3, 1}},              /* repeats what is before the start */
                    {6, {0, 36, 1, 1, 1, 1}}, /* repeats itself */
                    {3, {0, 36, 1}},          /* a call without a length */
                    {3, {4, 16, 1}},          /* a tail beyond the end */
                    {3, {0, 28, 0x80}},       /* a serial number that is cut */
                    {4, {2, 16, 1, 3}}};      /* an item without its count */
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        memcpy(packed, payloads[i].bytes, payloads[i].length);
        assert_int_equal(packing_unpack(packed, payloads[i].length, unpacked), 0);
    }

    /* One byte is repeated up to the limit, and then once more. */
    uint8_t *at = mempcpy(packed, (uint8_t[]){0, 16}, 2);
    for (int i = 0; i < 16; i++)
        at = mempcpy(at, (uint8_t[]){3, 255}, 2);
    at = mempcpy(at, (uint8_t[]){3, 15}, 2);
    assert_int_equal(packing_unpack(packed, (size_t)(at - packed), unpacked), PACKING_LENGTH_MAX);
    at[-1]++;
    assert_int_equal(packing_unpack(packed, (size_t)(at - packed), unpacked), 0);
}

/* One thread's chunks in a file of memory. */
struct thread_file {
    struct chunk_file file;
    struct scan_node node;
    struct scan scan;
    struct scan_stream stream;
    size_t packed_count;
};

static struct thread_file *create_thread_file(void)
{
    struct thread_file *thread = xcalloc(1, sizeof *thread);
    thread->file.fd = memfd_create("stream", MFD_CLOEXEC);
    thread->scan = (struct scan){
        .nodes = &thread->node, .workers = &workers_alone, .chunks = chunk_index_create()};

    char *path = xprintf("/proc/self/fd/%d", thread->file.fd);
    thread->node.file = chunk_index_add_file(thread->scan.chunks, path);
    free(path);
    return thread;
}

static void destroy_thread_file(struct thread_file *thread)
{
    chunk_index_destroy(thread->scan.chunks);
    close(thread->file.fd);
    free(thread);
}

/* Opens a cursor as if the run had so many threads. A tick is a nanosecond. */
static void open_cursor(struct thread_file *thread, struct cursor *cursor, size_t thread_count)
{
    chunk_flush(&thread->file);

    struct chunk_header header;
    uint64_t offset = 0, last = 0;
    for (uint32_t serial = 0; pread(thread->file.fd, &header, sizeof header, (off_t)offset) > 0;
         serial++) {
        assert_int_equal(header.serial, serial);
        const struct chunk_place place = {.offset = offset + sizeof header,
                                          .base = header.base,
                                          .length = header.length,
                                          .is_packed = header.kind == CHUNK_PACKED_RECORDS};
        last = chunk_index_append(thread->scan.chunks, last, place);
        thread->packed_count += place.is_packed;
        offset = place.offset + place.length;
    }

    thread->stream.first_chunk = 1;
    cursor_open(
        cursor, &(struct run_layout){.scan = &thread->scan, .thread_count = thread_count},
        &(struct run_thread){.stream = &thread->stream},
        &(struct node_clock){.rate = INT64_C(1) << NODE_CLOCK_RATE_BITS, .limit = TIME_MAX});
}

static void check_loop_through_store(uint64_t period, bool in_hurry, size_t thread_count)
{
    static const struct drain_policy policy;
    static uint8_t block[64 << 10];
    struct thread_file *thread = create_thread_file();
    struct store *store = store_create(&thread->file, 0, false, &policy, 1);
    store_set_hurry(store, in_hurry);

    uint64_t record_count = 0, ticks = 0;
    for (size_t capacity = 4000; capacity <= sizeof block; capacity *= 2) {
        const size_t length = put_loop(block, capacity, period, &record_count);
        store_add(store, (struct chunk_header){.length = (uint32_t)length, .base = ticks}, block);
        records_measure(block, length, &ticks);
    }
    store_destroy(store);

    struct cursor cursor;
    open_cursor(thread, &cursor, thread_count);
    assert_int_equal(thread->packed_count == 0, in_hurry);
    assert_int_equal(thread->file.saved_bytes == 0, in_hurry);

    ticks = 0;
    for (uint64_t place = 0; place < record_count; place++) {
        const struct record expected = loop_record(period, place);
        assert_true(cursor_next(&cursor));
        assert_int_equal(cursor.record.kind, expected.kind);
        assert_memory_equal(cursor.record.numbers, expected.numbers,
                            record_field_counts[expected.kind] * sizeof(uint64_t));
        if (record_byte_count(&expected))
            assert_memory_equal(cursor.record.bytes, expected.bytes, record_byte_count(&expected));

        if (record_is_timed(expected.kind)) {
            ticks += expected.timed.time + record_length(&expected);
            assert_int_equal(cursor.ticks, ticks);
        }
    }
    assert_false(cursor_next(&cursor));

    cursor_close(&cursor);
    destroy_thread_file(thread);
}

TEST(a_cursor_of_any_size_gives_what_was_stored)
{
    for (uint64_t period = 5; period < 60; period += 6) {
        check_loop_through_store(period, false, 1);
        check_loop_through_store(period, false, 100000);
        check_loop_through_store(period, true, 1);
        check_loop_through_store(period, true, 100000);
    }
}

TEST(a_malformed_chunk_is_a_loss_and_the_next_is_read)
{
    struct thread_file *thread = create_thread_file();
    chunk_put(&thread->file, (struct chunk_header){.kind = CHUNK_PACKED_RECORDS, .length = 2},
              (uint8_t[]){3, 1});
    chunk_put(&thread->file, (struct chunk_header){.kind = CHUNK_RECORDS, .length = 2, .serial = 1},
              (uint8_t[]){RECORD_END, 1});

    struct cursor cursor;
    open_cursor(thread, &cursor, 1);
    assert_true(cursor_next(&cursor));
    assert_int_equal(cursor.record.kind, RECORD_LOST);
    assert_true(cursor_next(&cursor));
    assert_int_equal(cursor.record.kind, RECORD_END);
    assert_false(cursor_next(&cursor));

    cursor_close(&cursor);
    destroy_thread_file(thread);
}

TEST(many_indexes_share_the_limit_on_open_files)
{
    enum { INDEXES = 16, FILES = 100 };
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max}), 0);

    struct chunk_index *indexes[INDEXES];
    for (size_t i = 0; i < INDEXES; i++) {
        indexes[i] = chunk_index_create();
        for (size_t file = 0; file < FILES; file++)
            chunk_index_add_file(indexes[i], "/dev/zero");
    }

    for (uint32_t read = 0; read < 2 * FILES * INDEXES; read++) {
        uint8_t byte;
        assert_true(chunk_index_read(indexes[read % INDEXES], read / INDEXES % FILES, &byte, 1, 0));
    }

    for (size_t i = 0; i < INDEXES; i++)
        chunk_index_destroy(indexes[i]);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_of_the_format_holds),
        cmocka_unit_test(loops_come_back_byte_for_byte),
        cmocka_unit_test(a_loop_takes_little_more_than_its_times),
        cmocka_unit_test(malformed_payloads_are_refused),
        cmocka_unit_test(a_cursor_of_any_size_gives_what_was_stored),
        cmocka_unit_test(a_malformed_chunk_is_a_loss_and_the_next_is_read),
        cmocka_unit_test(many_indexes_share_the_limit_on_open_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
