/* The lines of a text file, plain or gzipped, without byte order mark or line ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

enum { LINE_BYTES_MAX = 16 << 20 };

/* So many bytes may be read from a line's terminator on, so that a parser can take words. */
enum { LINE_PADDING = 8 };

struct lines {
    char *path;
    uint64_t number; /* of the line last given, from 1 */
    bool unended;    /* that line had no newline */
    bool damaged;    /* the compressed data broke off */

    struct gzFile_s *file;
    char *buffer;
    size_t capacity, begin, end;
    bool drained;
};

/* Keeps errno on failure. */
MUST_CHECK int lines_open(struct lines *lines, const char *path, struct error *error);

/* 1 with a line that has no blanks at either end and lasts until the next call, 0 at the end of the
 * file, -1 on failure. */
MUST_CHECK int lines_next(struct lines *lines, char **line, struct error *error);

MUST_CHECK int lines_rewind(struct lines *lines, struct error *error);

/* Takes a zeroed or closed one too. */
void lines_close(struct lines *lines);
