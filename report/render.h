/* Writes tables in each of the report's formats. None of them knows what the tables are about. */
#pragma once

#include <stdio.h>

#include "analysis/table.h"

enum { RENDER_DIGITS = 15 }; /* of a number in JSON and CSV */

/* One document, which schemas/report.schema.json specifies. */
void render_json(FILE *out, const struct tables *tables);

/* RFC 4180: a line of headings, and the table's rows. What is unknown is empty. */
void render_csv(FILE *out, const struct table *table);
void render_csv_row(FILE *out, const struct table_row *row);

/* For a terminal of 80 columns: the full report, the short one of under 80 lines, and any text. */
void render_text(FILE *out, const struct tables *tables);
void render_text_short(FILE *out, const struct tables *tables);
void render_text_paragraph(FILE *out, const char *text, bool is_item);

/* The short text of a run's summary. */
void render_text_summary(FILE *out, const struct tables *tables);

/* One line for each of the three answers that is known, as the end of a job prints them. */
void render_text_brief(FILE *out, const struct tables *tables);

/* The views and the plots, as one page that needs no network. `input` names what was read. */
void render_html(FILE *out, const struct tables *tables, const char *input);
