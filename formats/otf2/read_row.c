#include "formats/otf2/read_row.h"

#include <sys/param.h>

/* Clock corrections are rounded, and so may turn time back a little. */
enum { ROUNDING_NS = 1000 };

void row_reader_put(struct row_reader *reader, const struct event *event)
{
    spool_put_event(reader->spool, row_queue(reader->row, QUEUE_EVENTS), event);
    reader->last_event_time = event->time;
}

void row_reader_put_place(struct row_reader *reader, uint32_t cpu, uint32_t socket)
{
    row_reader_put(
        reader, &(struct event){.time = reader->now, .kind = EVENT_PLACE, .place = {cpu, socket}});
}

static void begin_row(struct row_reader *reader, uint64_t time)
{
    reader->summary->first = time;
    reader->now = time;
    reader->stack = stack_create(reader->model, reader->spool, reader->row, time);

    if (reader->location->socket != NONE && !reader->definitions->from_uncover)
        row_reader_put_place(reader, NONE, reader->location->socket);
}

bool row_reader_advance(struct row_reader *reader, uint64_t ticks)
{
    int64_t since_offset = (int64_t)(ticks - reader->definitions->offset_ticks);
    const long double ns = (long double)since_offset * reader->ns_per_tick;
    if (ns <= -0x1p61L || ns >= 0x1p62L)
        return false;
    if (reader->ns_per_tick != 1)
        since_offset = (int64_t)(ns + 0.5L);

    const uint64_t time = TIME_BIAS + (uint64_t)since_offset;
    if (!reader->stack)
        begin_row(reader, time);
    if (time + ROUNDING_NS < reader->now || time > reader->summary->first + TIME_MAX / 2)
        return false;

    reader->now = MAX(reader->now, time);
    return true;
}
