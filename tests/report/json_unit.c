/* The report writes plain JSON values itself, and they must look as jansson's do. */
#include <math.h>
#include <stdlib.h>

#include "report/render.h"
#include "tests/tools/unit.h"

static const struct table_definition values_table = {
    .name = "values", .columns = {{"value", UNIT_NUMBER}, {"unknown", UNIT_NUMBER}}};

static struct table_row *add_row(struct tables *tables)
{
    return tables_add_row(tables, "values", NONE);
}

static void add_values(struct tables *tables)
{
    static const double numbers[] = {0,    -0.0, -1.5, 1e-9,    1e-10, 9.9999e-5,
                                     1e-4, 100,  1e6,  1.0 / 3, 1e300, 999999.999999999};
    static const char *const texts[] = {"", "a/b \xc3\xa9\x7f", "\"", "\\", "a\nb\x01"};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        table_put_number(add_row(tables), "value", numbers[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        table_put_text(add_row(tables), "value", texts[i]);
    table_put_flag(add_row(tables), "value", true);
    table_put_flag(add_row(tables), "value", false);

    /* Any number of digits, with any number of zeros at the end. */
    for (uint64_t i = 0; i < 20000; i++) {
        const uint64_t digits = hash_mix(i, 1) >> (1 + i % 63);
        const uint64_t unit = (uint64_t)pow(10, (double)(i % 11));
        table_put_seconds(add_row(tables), "value", digits - digits % unit);
        table_put_count(add_row(tables), "value", digits);
    }
}

static char *dump_by_jansson(const struct table *table)
{
    json_t *const rows = json_array();
    for (size_t i = 0; i < table->row_count; i++)
        json_array_append_new(
            rows, json_pack("{so sn}", "value", table_cell_json(table->rows[i]->cells), "unknown"));

    json_t *const document = json_pack("{si so}", "format", 1, "values", rows);
    char *const text = json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(RENDER_DIGITS));
    json_decref(document);
    return text;
}

TEST(every_value_is_written_as_by_jansson)
{
    const struct table_definition *definition = &values_table;
    struct tables *const tables = tables_create(&definition, 1, NULL, 0);
    add_values(tables);

    char *written = NULL;
    size_t length = 0;
    FILE *const out = open_memstream(&written, &length);
    render_json(out, tables);
    fclose(out);

    char *const expected = dump_by_jansson(tables->all);
    assert_int_equal(length, strlen(expected) + strlen("\n"));
    assert_true(memcmp(written, expected, length - 1) == 0);

    free(expected);
    free(written);
    tables_destroy(tables);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_value_is_written_as_by_jansson)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
