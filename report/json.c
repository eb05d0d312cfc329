/* A large job has millions of cells, and only one worker prints them. So the plain ones are written
 * here, exactly as jansson would, and only the others go through it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/parcel.h"
#include "report/render.h"

enum { FORMAT_VERSION = 1, INDENT = 2, BUFFER_BYTES = 1 << 16 };

enum { DIGITS_MAX = 20, NANO_PLACES = 9 };

/* From here on a number has no exponent. */
#define FIXED_MIN 1e-4

/* Below this, a number of nine places has no more digits than are printed. */
#define NANO_MAX 1e6
_Static_assert(RENDER_DIGITS == 15, "NANO_MAX follows from it");

static inline void put_text(struct parcel *buffer, const char *text)
{
    parcel_put(buffer, text, strlen(text));
}

static void put_line_start(struct parcel *buffer, size_t depth)
{
    put_text(buffer, "\n");
    memset(parcel_extend(buffer, depth * INDENT), ' ', depth * INDENT);
}

/* With leading zeros up to that width. */
static void put_digits(struct parcel *buffer, uint64_t number, size_t width)
{
    char digits[DIGITS_MAX];
    size_t count = 0;
    for (; number || count < width; number /= 10)
        digits[DIGITS_MAX - ++count] = (char)('0' + number % 10);

    parcel_put(buffer, digits + DIGITS_MAX - count, count);
}

/* Most numbers are whole nanoseconds. False for any other. */
static bool put_nanos(struct parcel *buffer, double number)
{
    if (signbit(number) || number >= NANO_MAX || rint(number * 1e9) / 1e9 != number)
        return false;

    uint64_t digits = (uint64_t)rint(number * 1e9);
    uint64_t unit = 1000000000; /* what `digits` has before the point */
    size_t places = NANO_PLACES;
    size_t exponent = 0;
    for (; digits && number < FIXED_MIN && digits < unit; unit /= 10, places--)
        exponent++;

    /* Without an exponent, a whole number ends in ".0". */
    const size_t places_min = exponent ? 0 : 1;
    for (; places > places_min && digits % 10 == 0; unit /= 10, places--)
        digits /= 10;

    put_digits(buffer, digits / unit, 1);
    if (places) {
        put_text(buffer, ".");
        put_digits(buffer, digits % unit, places);
    }
    if (exponent) {
        put_text(buffer, "e-");
        put_digits(buffer, exponent, 1);
    }
    return true;
}

/* False if the text needs an escape. */
static bool put_plain_string(struct parcel *buffer, const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\')
            return false;

    put_text(buffer, "\"");
    put_text(buffer, text);
    put_text(buffer, "\"");
    return true;
}

/* False if it is no plain one. */
static bool put_plain_cell(struct parcel *buffer, const struct cell *cell)
{
    switch (cell->type) {
    case CELL_TEXT:
        return put_plain_string(buffer, cell->text);
    case CELL_FLAG:
        put_text(buffer, cell->flag ? "true" : "false");
        return true;
    case CELL_INTEGER:
        if (cell->integer >= 0)
            put_digits(buffer, (uint64_t)cell->integer, 1);
        return cell->integer >= 0;
    case CELL_REAL:
        return put_nanos(buffer, cell->real);
    default:
        put_text(buffer, "null");
        return true;
    }
}

static int put_dumped(const char *bytes, size_t length, void *buffer)
{
    parcel_put(buffer, bytes, length);
    return 0;
}

static void put_cell(struct parcel *buffer, const struct cell *cell)
{
    if (put_plain_cell(buffer, cell))
        return;

    json_t *const value = table_cell_json(cell);
    if (json_dump_callback(value, put_dumped, buffer,
                           JSON_REAL_PRECISION(RENDER_DIGITS) | JSON_ENCODE_ANY))
        must_have(NULL);
    json_decref(value);
}

static void put_key(struct parcel *buffer, const char *key, size_t depth)
{
    put_line_start(buffer, depth);
    put_text(buffer, "\"");
    put_text(buffer, key);
    put_text(buffer, "\": ");
}

static void put_row(struct parcel *buffer, const struct table_row *row, size_t depth)
{
    const struct table *const table = row->table;
    if (table->shape == TABLE_LIST) {
        put_cell(buffer, row->cells);
        return;
    }

    for (size_t i = 0; i < table->column_count; i++) {
        put_text(buffer, i ? "," : "{");
        put_key(buffer, table->columns[i].key, depth + 1);
        put_cell(buffer, &row->cells[i]);
    }
    put_line_start(buffer, depth);
    put_text(buffer, "}");
}

static void flush(FILE *out, struct parcel *buffer)
{
    fwrite(buffer->bytes, 1, buffer->length, out);
    parcel_reset(buffer);
}

static void write_rows(FILE *out, struct parcel *buffer, const struct table *table)
{
    put_text(buffer, "[");
    for (size_t i = 0; i < table->row_count; i++) {
        put_text(buffer, i ? "," : "");
        put_line_start(buffer, 2);
        put_row(buffer, table->rows[i], 2);
        if (buffer->length >= BUFFER_BYTES)
            flush(out, buffer);
    }

    if (table->row_count)
        put_line_start(buffer, 1);
    put_text(buffer, "]");
}

void render_json(FILE *out, const struct tables *tables)
{
    struct parcel buffer = {0};
    put_text(&buffer, "{");
    put_key(&buffer, "format", 1);
    put_digits(&buffer, FORMAT_VERSION, 1);

    for (const struct table *table = tables->all; table < tables->all + tables->count; table++) {
        if (table->shape == TABLE_STREAMED || table->shape == TABLE_INTERNAL)
            continue;

        put_text(&buffer, ",");
        put_key(&buffer, table->name, 1);
        if (table->shape != TABLE_ONE_ROW)
            write_rows(out, &buffer, table);
        else if (table->row_count)
            put_row(&buffer, *table->rows, 1);
        else
            put_text(&buffer, "null");
    }

    put_text(&buffer, "\n}\n");
    flush(out, &buffer);
    parcel_clear(&buffer);
}
