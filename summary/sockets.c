#include "summary/sockets.h"

static const char *const table_names[] = {"nodes", "sockets"};

static void serialize_cell(struct codec codec, const char **key, struct cell *cell)
{
    uint64_t type = cell->type;
    codec_text(codec, key);
    codec_number(codec, &type);
    cell->type = type <= CELL_REAL ? (unsigned)type : CELL_UNKNOWN;

    if (cell->type == CELL_TEXT)
        codec_text(codec, (const char **)&cell->text);
    else if (cell->type == CELL_FLAG)
        codec_flag(codec, &cell->flag);
    else if (cell->type == CELL_INTEGER)
        codec_number(codec, (uint64_t *)&cell->integer);
    else if (cell->type == CELL_REAL)
        codec_real(codec, &cell->real);
}

static void write_row(struct codec codec, const struct table_row *row)
{
    for (size_t i = 0; i < row->table->column_count; i++) {
        const char *key = row->table->columns[i].key;
        struct cell cell = row->cells[i];
        if (cell.type == CELL_UNKNOWN)
            continue;

        codec_write_item(codec);
        serialize_cell(codec, &key, &cell);
    }
    codec_end_list(codec);
}

void socket_rows_write(struct codec codec, const struct tables *tables)
{
    for (size_t i = 0; i < COUNT_OF(table_names); i++) {
        const struct table *const table = tables ? tables_find(tables, table_names[i]) : NULL;
        for (size_t row = 0; table && row < table->row_count; row++) {
            codec_write_item(codec);
            write_row(codec, table->rows[row]);
        }
        codec_end_list(codec);
    }
}

static void read_cell(struct codec codec, struct table_row *row)
{
    const char *key = NULL;
    struct cell cell = {0};
    serialize_cell(codec, &key, &cell);
    if (!key || table_column(row->table, key) == NONE)
        return;

    if (cell.type == CELL_TEXT)
        table_put_text(row, key, cell.text);
    else if (cell.type == CELL_FLAG)
        table_put_flag(row, key, cell.flag);
    else if (cell.type == CELL_INTEGER)
        table_put_count(row, key, (uint64_t)cell.integer);
    else if (cell.type == CELL_REAL)
        table_put_number(row, key, cell.real);
}

void socket_rows_read(struct codec codec, struct tables *tables, const char *node)
{
    for (size_t i = 0; i < COUNT_OF(table_names); i++) {
        while (codec_read_item(codec)) {
            struct table_row *const row = tables_add_row(tables, table_names[i], NONE);
            while (codec_read_item(codec))
                read_cell(codec, row);
            table_put_text(row, "node", node);
        }
    }
}

void socket_rows_finish(struct tables *tables, uint64_t duration_ns)
{
    const double seconds = (double)duration_ns / 1e9;

    for (size_t i = 0; i < COUNT_OF(table_names); i++) {
        const struct table *const table = tables_find(tables, table_names[i]);
        for (size_t j = 0; j < table->row_count; j++) {
            struct table_row *const row = table->rows[j];
            table_put_number(row, "mean_gbs", table_number(row, "bytes") / (double)duration_ns);
            table_put_number(row, "package_watts", table_number(row, "package_joules") / seconds);
            table_put_number(row, "dram_watts", table_number(row, "dram_joules") / seconds);
        }
    }
}
