/* The report on a terminal. Nothing is cut short: a long name gets its own line. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "common/text.h"
#include "report/render.h"
#include "report/view.h"

enum { WIDTH = 80, GAP = 2 };

enum { SHORT_LINES_MAX = 79, SHORT_ROWS_MAX = 6 };

#define SHORT_ENDING "\n--all gives every table, and --html FILE a page with plots.\n"

/* In columns of the terminal. */
static int width_of(const char *text, size_t length)
{
    mbstate_t state = {0};
    int width = 0;
    while (length) {
        wchar_t character;
        const size_t bytes = mbrtowc(&character, text, length, &state);
        if (bytes == 0 || bytes > length)
            return width + (int)length;

        const int columns = wcwidth(character);
        width += MAX(columns, 0);
        text += bytes;
        length -= bytes;
    }
    return width;
}

static void write_heading(FILE *out, const char *text)
{
    fprintf(out, "\n%s\n", text);
}

/* With the space before it. A percent sign stays with its number. */
static size_t word_length(const char *word)
{
    size_t length = 1 + strcspn(word + 1, " ");
    if (strncmp(word + length, " %", 2) == 0)
        length += 1 + strcspn(word + length + 1, " ");
    return length;
}

void render_text_paragraph(FILE *out, const char *text, bool is_item)
{
    const int indent = is_item ? 2 : 0;
    int column = indent;
    if (is_item)
        fputs("- ", out);

    char *const line = text_line(text);
    for (const char *word = line; *word;) {
        size_t length = word_length(word);
        if (word > line && column + width_of(word, length) > WIDTH) {
            /* The new line takes the place of the space. */
            fprintf(out, "\n%*s", indent, "");
            column = indent;
            word++;
            length--;
        }

        fwrite(word, 1, length, out);
        column += width_of(word, length);
        word += length;
    }
    fputc('\n', out);
    free(line);
}

/* The widest column of text that is wider than its heading, or NULL. */
static int *widest_text_column(const struct grid *grid, int widths[VIEW_COLUMNS_MAX])
{
    int *widest = NULL;
    for (size_t column = 0; column < grid->columns; column++) {
        const bool can_narrow =
            grid->is_text[column] && widths[column] > (int)strlen(grid->cells[0][column]);
        if (can_narrow && (!widest || widths[column] > *widest))
            widest = &widths[column];
    }
    return widest;
}

/* Narrows the widest columns of text until the grid fits, if it can. */
static void choose_widths(const struct grid *grid, int widths[VIEW_COLUMNS_MAX])
{
    int total = -GAP;
    for (size_t column = 0; column < grid->columns; column++) {
        for (size_t row = 0; row < grid->rows; row++) {
            char *const line = text_line(grid->cells[row][column]);
            const int width = width_of(line, strlen(line));
            widths[column] = MAX(widths[column], MIN(width, WIDTH));
            free(line);
        }
        total += GAP + widths[column];
    }

    for (; total > WIDTH; total--) {
        int *const widest = widest_text_column(grid, widths);
        if (!widest)
            return;
        *widest -= 1;
    }
}

static void write_row(FILE *out, const struct grid *grid, size_t row, const int *widths)
{
    int cursor = 0;
    int column_start = 0;
    for (size_t column = 0; column < grid->columns; column++) {
        const bool previous_overflows = column && cursor + GAP > column_start;
        if (previous_overflows) {
            fputc('\n', out);
            cursor = 0;
        }

        char *const line = text_line(grid->cells[row][column]);
        const int width = width_of(line, strlen(line));
        const int padding = grid->is_text[column] ? 0 : MAX(widths[column] - width, 0);
        fprintf(out, "%*s%s", column_start + padding - cursor, "", line);
        free(line);

        cursor = column_start + padding + width;
        column_start += widths[column] + GAP;
    }
    fputc('\n', out);
}

static void write_grid(FILE *out, const struct grid *grid)
{
    int widths[VIEW_COLUMNS_MAX] = {0};
    choose_widths(grid, widths);
    for (size_t row = 0; row < grid->rows; row++)
        write_row(out, grid, row, widths);
}

static void write_views(FILE *out, const struct tables *tables, size_t short_rows)
{
    const struct view_writer writer = {.out = out,
                                       .short_rows = short_rows,
                                       .heading = write_heading,
                                       .paragraph = render_text_paragraph,
                                       .grid = write_grid};

    setlocale(LC_CTYPE, "C.UTF-8");
    views_write_summary(&writer, tables);
    views_write_tables(&writer, tables);
}

void render_text(FILE *out, const struct tables *tables)
{
    write_views(out, tables, 0);
}

static size_t count_short_lines(const struct tables *tables, size_t rows)
{
    char *text = NULL;
    size_t length = 0;
    FILE *const memory = must_have(open_memstream(&text, &length));
    write_views(memory, tables, rows);
    fputs(SHORT_ENDING, memory);
    fclose(memory);

    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    free(text);
    return count;
}

void render_text_short(FILE *out, const struct tables *tables)
{
    size_t rows = SHORT_ROWS_MAX;
    while (rows > 1 && count_short_lines(tables, rows) > SHORT_LINES_MAX)
        rows--;

    write_views(out, tables, rows);
    fputs(SHORT_ENDING, out);
}

void render_text_summary(FILE *out, const struct tables *tables)
{
    write_views(out, tables, SHORT_ROWS_MAX);
    fputs("\nWithout --summary, the report also says what limits the job and where it waits.\n",
          out);
}

void render_text_brief(FILE *out, const struct tables *tables)
{
    const struct table *const brief = tables_find(tables, "brief");
    for (size_t i = 0; i < brief->row_count; i++) {
        char *const line = text_line(table_text(brief->rows[i], "text"));
        fprintf(out, "uncover: %s\n", line);
        free(line);
    }
}
