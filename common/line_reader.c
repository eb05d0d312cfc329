#include "common/line_reader.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "common/alloc.h"

enum { FIRST_CAPACITY = 256 << 10 };

int lines_open(struct lines *lines, const char *path, struct error *error)
{
    *lines = (struct lines){.file = gzopen(path, "rbe")};
    if (!lines->file)
        return error_set(error, "cannot open %s: %m", path);

    gzbuffer(lines->file, FIRST_CAPACITY / 4);
    lines->path = xstrdup(path);
    lines->capacity = FIRST_CAPACITY;
    lines->buffer = must_have(malloc(lines->capacity + LINE_PADDING));
    return 0;
}

static __attribute__((noinline)) int fill(struct lines *lines, struct error *error)
{
    lines->end -= lines->begin;
    memmove(lines->buffer, lines->buffer + lines->begin, lines->end);
    lines->begin = 0;

    if (lines->end == lines->capacity) {
        if (lines->capacity >= LINE_BYTES_MAX)
            return error_set(error, "%s:%ju: the line is longer than %d MiB", lines->path,
                             (uintmax_t)lines->number + 1, LINE_BYTES_MAX >> 20);
        lines->capacity *= 2;
        lines->buffer = must_have(realloc(lines->buffer, lines->capacity + LINE_PADDING));
    }

    const int got =
        gzread(lines->file, lines->buffer + lines->end, (unsigned)(lines->capacity - lines->end));
    if (got > 0)
        lines->end += (size_t)got;
    memset(lines->buffer + lines->end, 0, LINE_PADDING);
    if (got > 0)
        return 0;

    int code;
    gzerror(lines->file, &code);
    if (code == Z_ERRNO)
        return error_set(error, "cannot read %s: %m", lines->path);

    lines->drained = true;
    lines->damaged = code != Z_OK;
    return 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static char *find_newline(const struct lines *lines)
{
    return memchr(lines->buffer + lines->begin, '\n', lines->end - lines->begin);
}

int lines_next(struct lines *lines, char **line, struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    char *newline = find_newline(lines);
    while (!newline && !lines->drained) {
        if (fill(lines, error))
            return -1;
        newline = find_newline(lines);
    }
    if (lines->begin == lines->end)
        return 0;

    char *begin = lines->buffer + lines->begin;
    char *end = newline ? newline : lines->buffer + lines->end;
    lines->begin = newline ? (size_t)(newline + 1 - lines->buffer) : lines->end;
    lines->unended = !newline;
    lines->number++;

    while (end > begin && is_blank(end[-1]))
        end--;
    *end = '\0';

    if (UNLIKELY(lines->number == 1) && !strncmp(begin, byte_order_mark, strlen(byte_order_mark)))
        begin += strlen(byte_order_mark);
    while (is_blank(*begin))
        begin++;

    *line = begin;
    return 1;
}

int lines_rewind(struct lines *lines, struct error *error)
{
    gzclearerr(lines->file);
    if (gzrewind(lines->file))
        return error_set(error, "cannot read %s a second time: it must be a file", lines->path);

    lines->number = lines->begin = lines->end = 0;
    lines->unended = lines->damaged = lines->drained = false;
    return 0;
}

void lines_close(struct lines *lines)
{
    if (lines->file)
        gzclose(lines->file);
    free(lines->path);
    free(lines->buffer);
    *lines = (struct lines){0};
}
