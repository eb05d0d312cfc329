/* The text of Paraver's files. Each scan_ function moves `*at` past what it reads, and is false if
 * that is not there. */
#pragma once

#include <string.h>

#include "common/error.h"
#include "common/line_reader.h"
#include "common/map.h"
#include "timeline/event.h"

/* For what every line passes through. Inlined, the scanners keep `*at` in a register. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define PRV_TIME_MAX (UINT64_C(1) << 60)

static inline bool scan_char(const char **at, char character)
{
    if (**at != character)
        return false;

    (*at)++;
    return true;
}

static inline bool scan_text(const char **at, const char *text)
{
    if (strncmp(*at, text, strlen(text)) != 0)
        return false;

    *at += strlen(text);
    return true;
}

/* 10 or more if it is no digit. */
static inline uint64_t digit_value(char character)
{
    return (uint64_t)(unsigned char)character - '0';
}

/* So many digits always fit 64 bits. */
enum { SAFE_DIGITS = 19 };

/* Whether more digits than that do. */
bool prv_digits_fit(const char *begin, const char *end);

/* Reads the rest of a number, whose first `known` digits are worth `sum`. */
static inline bool scan_digits(const char **at, size_t known, uint64_t sum, uint64_t *number)
{
    const char *begin = *at, *end = *at + known;
    for (; digit_value(*end) < 10; end++)
        sum = 10 * sum + digit_value(*end);

    *at = end;
    *number = sum;
    if (UNLIKELY(end - begin > SAFE_DIGITS))
        return prv_digits_fit(begin, end);
    return end > begin;
}

static inline bool scan_unsigned(const char **at, uint64_t *number)
{
    return scan_digits(at, 0, 0, number);
}

/* The same, quicker for 8 digits or more, as times and types have. The text must be part of a line
 * from lines_next, which is padded. */
static inline bool scan_long_unsigned(const char **at, uint64_t *number)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t word;
    _Static_assert(sizeof word <= LINE_PADDING, "a word may begin at the line's end");
    memcpy(&word, *at, sizeof word);

    /* A byte that is no digit becomes 10 or more, and gets its top bit from the sum. */
    word ^= '0' * each_byte;
    if ((word | (word + (0x80 - 10) * each_byte)) & 0x80 * each_byte)
        return scan_unsigned(at, number);

    /* Neighbours are joined to numbers of 2, 4 and 8 digits. The first is in the lowest bits. */
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    word = (word * 10000 + (word >> 32)) & UINT64_C(0x00000000ffffffff);
    return scan_digits(at, sizeof word, word, number);
}

static inline bool scan_signed(const char **at, int64_t *number)
{
    const bool negative = scan_char(at, '-');
    const uint64_t limit = negative ? -(uint64_t)INT64_MIN : INT64_MAX;
    uint64_t size;
    if (!scan_unsigned(at, &size) || size > limit)
        return false;

    *number = (int64_t)(negative ? -size : size);
    return true;
}

/* A field is a colon and a number. */
static inline bool scan_field(const char **at, uint64_t *number)
{
    const char *field = *at;
    if (field[0] != ':')
        return false;

    /* Most have one digit. */
    const uint64_t digit = digit_value(field[1]);
    if (digit < 10 && digit_value(field[2]) >= 10) {
        *number = digit;
        *at = field + 2;
        return true;
    }

    *at = field + 1;
    return scan_unsigned(at, number);
}

static inline bool scan_long_field(const char **at, uint64_t *number)
{
    return scan_char(at, ':') && scan_long_unsigned(at, number);
}

/* A field that is a value: one of 2^63 or more, such as an address, wraps as it does in Paraver.
 * Whatever the field holds, `*at` moves to its end. The text must be from lines_next. */
static ALWAYS_INLINE bool scan_value_field(const char **at, int64_t *value)
{
    *value = 0;
    if (!scan_char(at, ':'))
        return false;

    const bool negative = scan_char(at, '-');
    uint64_t size;
    if (scan_long_unsigned(at, &size) && (**at == ':' || !**at)) {
        *value = (int64_t)(negative ? -size : size);
        return true;
    }

    *at += strcspn(*at, ":");
    return false;
}

/* A ":type:value" of a line of events. */
struct pair {
    int64_t value;
    uint32_t type;
    bool taken; /* it is part of another pair's event */
    bool is_malformed;
};

/* A key for a type and a value. */
static inline uint64_t prv_pair_key(uint32_t type, int64_t value)
{
    return hash_mix(type, (uint64_t)value);
}

/* Gives each line of a .pcf or .row file to `take`, until that is false. A file that does not exist
 * is no failure, and sets `*missing`. */
MUST_CHECK int prv_read_lines(const char *path, bool (*take)(void *context, const char *line),
                              void *context, bool *missing, struct error *error);
