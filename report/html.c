/* The report as one page that needs no network. Tables are plain HTML; a script draws the plots. */
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"
#include "report/page.h"

/* Bytes of the page for one text; with the limits on rows and plots they keep it under 5 MB. */
enum { CELL_BYTES = 260, PARAGRAPH_BYTES = 2000 };

/* page.css and page.js, which the build turns into C. */
extern const char page_css[], page_js[];

static void put_text(FILE *out, const char *text, int limit)
{
    char *const line = text_line(text);
    for (const char *at = line; *at; at++) {
        if (limit <= 0 && (*at & 0xc0) != 0x80) {
            fputs("&hellip;", out);
            break;
        }
        limit -= fprintf(out, strchr("&<>\"'", *at) ? "&#%d;" : "%c", *at);
    }
    free(line);
}

static void heading(const struct medium *medium, const char *text)
{
    fprintf(medium->out, "<h2>%s</h2>\n", text);
}

static void paragraph(const struct medium *medium, const char *text, bool is_item)
{
    fputs(is_item ? "<p class=item>" : "<p>", medium->out);
    put_text(medium->out, text, PARAGRAPH_BYTES);
    fputs("</p>\n", medium->out);
}

static void table(const struct medium *medium, const struct table *table)
{
    fputs("<div class=table><table>\n", medium->out);
    for (size_t row = 0; row < table->rows; row++) {
        fputs("<tr>", medium->out);
        for (size_t column = 0; column < table->columns; column++) {
            fprintf(medium->out, "<%s%s>", row ? "td" : "th",
                    table->is_text[column] ? " class=t" : "");
            put_text(medium->out, table->cells[row][column], CELL_BYTES);
        }
        fputc('\n', medium->out);
    }
    fputs("</table></div>\n", medium->out);
}

/* No text in it can end the script element. */
static void put_data(FILE *out, const struct plots *plots)
{
    json_t *const data = plots_json(plots);
    char *const text = must_have(json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(4)));
    for (const char *at = text; *at; at++)
        if (*at == '<')
            fputs("\\u003c", out);
        else
            fputc(*at, out);
    free(text);
    json_decref(data);
}

void html_write(FILE *out, const json_t *document, const struct plots *plots)
{
    const struct medium medium = {out, true, heading, paragraph, table};
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta name=viewport content=\"width=device-width\">\n"
            "<title>uncover report</title>\n<style>\n%s</style>\n<h1>uncover report</h1>\n",
            page_css);
    page_show_summary(&medium, document);
    fputs("<div id=plots></div>\n", out);
    page_show_details(&medium, document);
    fputs("<script id=data type=application/json>", out);
    put_data(out, plots);
    fprintf(out, "</script>\n<script>\n%s</script>\n</html>\n", page_js);
}
