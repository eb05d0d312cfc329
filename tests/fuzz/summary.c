/* The input is the bytes of a node's summary, or of two with "NODE" between them. */
#include <stdio.h>
#include <stdlib.h>

#include "report/render.h"
#include "summary/join.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int add(struct summary_join *join, const uint8_t *data, size_t size)
{
    struct parcel summary = {0};
    struct error error;
    parcel_put(&summary, data, size);

    const int result = summary_join_add(join, "a.stream", &summary, &error);
    parcel_clear(&summary);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *second = memmem(data, size, "NODE", 4);
    struct summary_join *join = summary_join_create();
    int result = add(join, data, second ? (size_t)(second - data) : size);
    if (result == 0 && second)
        result = add(join, second + 4, size - (size_t)(second + 4 - data));

    struct tables *tables = result == 0 ? summary_join_finish(join) : NULL;
    if (tables) {
        FILE *nowhere = must_have(fopen("/dev/null", "we"));
        render_json(nowhere, tables);
        render_text(nowhere, tables);
        render_text_summary(nowhere, tables);
        fclose(nowhere);
    }

    tables_destroy(tables);
    summary_join_destroy(join);
    return 0;
}
