/* The report on a terminal of 80 columns. Nothing is cut short: a long name gets its own line. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "common/text.h"
#include "report/page.h"

enum { WIDTH = 80, GAP = 2 };

static int width_of(const char *text, size_t length)
{
    mbstate_t state = {0};
    int width = 0;
    for (size_t step; length; text += step, length -= step) {
        wchar_t character;
        step = mbrtowc(&character, text, length, &state);
        if (step == 0 || step > length)
            return width + (int)length;
        width += MAX(wcwidth(character), 0);
    }
    return width;
}

static void heading(const struct medium *medium, const char *text)
{
    fprintf(medium->out, "\n%s\n", text);
}

static void paragraph(const struct medium *medium, const char *text, bool is_item)
{
    char *const line = text_line(text);
    int column = fprintf(medium->out, "%s", is_item ? "- " : "");
    for (const char *word = line; *word;) {
        size_t length = strcspn(word + 1, " ") + 1;
        length += strncmp(word + length, " %", 2) ? 0 : strcspn(word + length + 1, " ") + 1;
        if (word > line && column + width_of(word, length) > WIDTH) {
            column = fprintf(medium->out, "\n%s", is_item ? "  " : "") - 1;
            word++, length--;
        }
        fwrite(word, 1, length, medium->out);
        column += width_of(word, length);
        word += length;
    }
    fputc('\n', medium->out);
    free(line);
}

/* Narrows the widest columns of text until the table fits, but not below their headings. */
static void measure(const struct table *table, int widths[COLUMNS_MAX])
{
    int total = 0;
    for (size_t column = 0; column < table->columns; column++) {
        for (size_t row = 0; row < table->rows; row++) {
            char *const line = text_line(table->cells[row][column]);
            const int width = width_of(line, strlen(line));
            widths[column] = MAX(widths[column], MIN(width, WIDTH));
            free(line);
        }
        total += widths[column] + (column ? GAP : 0);
    }
    for (; total > WIDTH; total--) {
        int *widest = NULL;
        for (size_t column = 0; column < table->columns; column++)
            if (table->is_text[column] && widths[column] > (int)strlen(table->cells[0][column]) &&
                (!widest || widths[column] > *widest))
                widest = &widths[column];
        if (!widest)
            return;
        --*widest;
    }
}

static void table(const struct medium *medium, const struct table *table)
{
    int widths[COLUMNS_MAX] = {0};
    measure(table, widths);
    for (size_t row = 0; row < table->rows; row++) {
        int at = 0, begin = 0;
        for (size_t column = 0; column < table->columns; begin += widths[column++] + GAP) {
            char *const line = text_line(table->cells[row][column]);
            const int width = width_of(line, strlen(line));
            if (column && at + GAP > begin) {
                fputc('\n', medium->out);
                at = 0;
            }
            const int start = begin + (table->is_text[column] ? 0 : MAX(widths[column] - width, 0));
            fprintf(medium->out, "%*s%s", start - at, "", line);
            at = start + width;
            free(line);
        }
        fputc('\n', medium->out);
    }
}

void text_write(FILE *out, const json_t *document)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct medium medium = {out, false, heading, paragraph, table};
    page_show_summary(&medium, document);
    page_show_details(&medium, document);
}
