/* The input is a stream file, or two with "NODE" between them. Its checksums are put right first,
 * or nothing would get past them. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "formats/native/index/index_read.h"
#include "formats/native/index/index_write.h"
#include "formats/open.h"
#include "formats/paraver/write.h"
#include "formats/paraver/write_labels.h"
#include "formats/paraver/write_lines.h"
#include "merger/summary.h"
#include "stream/chunk.h"
#include "timeline/filters/select.h"
#include "timeline/filters/window.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put_chunks(struct chunk_file *file, const uint8_t *data, size_t size)
{
    struct chunk_header header;
    for (size_t at = 0; at + sizeof header <= size; at += header.length) {
        memcpy(&header, data + at, sizeof header);
        at += sizeof header;
        header.length = header.length < size - at ? header.length : (uint32_t)(size - at);
        chunk_put(file, header, data + at);
    }
}

static void write_stream(const char *path, const uint8_t *data, size_t size)
{
    static struct chunk_file file;
    file.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    put_chunks(&file, data, size);
    chunk_flush(&file);
    close(file.fd);
}

/* The first node gets its true index, and the second the input's chunks as one. */
static void write_indexes(const uint8_t *data, size_t size)
{
    struct error error;
    if (index_write("run/raw/a.stream", 1, 1, &error))
        unlink("run/raw/a.index");

    json_t *fact = companion_first_fact("run/raw/b.stream", INDEX_KIND);
    struct chunk_file *file =
        must_have(companion_create("run/raw/b.stream", INDEX_KIND, fact, &error));
    json_decref(fact);
    put_chunks(file, data, size);
    if (companion_finish(file, 0, &error))
        abort();
}

static void read_through(struct timeline *timeline)
{
    static struct event events[SOURCE_BATCH_MIN];
    struct parcel text = {0};
    struct summary *summary = summary_watch(timeline, false);
    struct prv_lines *lines = prv_lines_create(timeline_model(timeline));
    struct error error;
    uint64_t now = 0;
    for (size_t count = 1;
         count && !timeline_read(timeline, events, COUNT_OF(events), &count, &error);) {
        for (size_t i = 0; i < count; now = events[i++].time)
            if (events[i].time < now || events[i].time > timeline_model(timeline)->duration_ns ||
                events[i].row >= timeline_model(timeline)->row_count)
                abort();
        parcel_reset(&text);
        prv_lines_put(lines, events, count, &text);
    }
    FILE *nowhere = must_have(fopen("/dev/null", "we"));
    prv_labels_print(nowhere, timeline_model(timeline));
    summary_finish(summary, &workers_alone);
    summary_print(summary, NULL, nowhere);
    fclose(nowhere);
    prv_lines_destroy(lines);
    parcel_clear(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char run[] = "run";
    const uint8_t *second = memmem(data, size, "NODE", 4);
    mkdir(run, 0700);
    mkdir("run/raw", 0700);
    write_stream("run/raw/a.stream", data, second ? (size_t)(second - data) : size);
    write_stream("run/raw/b.stream", second ? second + 4 : data,
                 second ? size - (size_t)(second + 4 - data) : 0);
    struct error error;
    struct timeline_input input = {.runs = (char *[]){run}, .run_count = 1};
    if (size % 4 == 0) {
        write_indexes(second ? second + 4 : data,
                      second ? size - (size_t)(second + 4 - data) : size);
        input.from_ns = 300000;
        input.to_ns = 500000;
    }

    struct timeline *timeline = timeline_open(&input, &error);
    if (timeline && (size % 2 || (!select_add_filter(timeline, "0,2", NULL, &error) &&
                                  !window_add_filter(timeline, 300000, 500000, &error))))
        read_through(timeline);
    timeline_close(timeline);
    return 0;
}
