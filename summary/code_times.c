#include "summary/code_times.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The report's words for them. The first ones are in the order of enum region_kind. */
static const char *const kinds[] = {"mpi", "user", "openmp", "polling", "outside"};

struct region_row {
    const char *name, *file;
    uint64_t kind, construct, line;
    uint64_t calls, counted_only_calls;
    uint64_t ns, exclusive_ns;
    uint64_t calls_ns;          /* with calls inside a call of the same region */
    uint64_t least_ns, most_ns; /* 0 without calls */
};

struct function_row {
    const char *name, *object, *file;
    uint64_t line, samples, ns;
    bool stripped;
};

struct region_sum {
    struct region_row row; /* but for these three */
    uint128 ns, exclusive_ns, calls_ns;
};

struct function_sum {
    uint32_t function;
    uint64_t samples, ns;
};

struct code_times {
    struct model *model;
    struct code_table *code; /* has the functions, and all texts */
    struct region_sum *regions;
    struct function_sum *functions;
    size_t region_count, function_count;
    struct map region_index;
};

static void serialize_region(struct codec codec, struct region_row *row)
{
    codec_text(codec, &row->name);
    codec_number(codec, &row->kind);
    codec_number(codec, &row->construct);
    codec_text(codec, &row->file);
    codec_number(codec, &row->line);

    codec_number(codec, &row->calls);
    codec_number(codec, &row->counted_only_calls);
    codec_number(codec, &row->ns);
    codec_number(codec, &row->exclusive_ns);
    codec_number(codec, &row->calls_ns);
    codec_number(codec, &row->least_ns);
    codec_number(codec, &row->most_ns);
}

static void serialize_function(struct codec codec, struct function_row *row)
{
    codec_text(codec, &row->name);
    codec_text(codec, &row->object);
    codec_text(codec, &row->file);
    codec_number(codec, &row->line);
    codec_flag(codec, &row->stripped);
    codec_number(codec, &row->samples);
    codec_number(codec, &row->ns);
}

/* Whole numbers add up alike however the ranks were shared among threads. 0 if it is unknown. */
static uint64_t ns_of(double seconds)
{
    return seconds > 0 ? (uint64_t)fmin(rint(seconds * 1e9), 0x1p63) : 0;
}

static void write_region(struct codec codec, const struct table_row *from,
                         const struct model *model)
{
    const double count = table_number(from, "calls");
    struct region_row row = {.name = table_text(from, "name"),
                             .calls = (uint64_t)fmin(count, 0x1p63),
                             .counted_only_calls =
                                 (uint64_t)fmin(table_number(from, "counted_only_calls"), 0x1p63),
                             .ns = ns_of(table_number(from, "seconds")),
                             .exclusive_ns = ns_of(table_number(from, "exclusive_seconds")),
                             .calls_ns = ns_of(count * table_number(from, "mean_seconds")),
                             .least_ns = ns_of(table_number(from, "min_seconds")),
                             .most_ns = ns_of(table_number(from, "max_seconds"))};
    while (row.kind + 1 < COUNT_OF(kinds) && !table_is(from, "kind", kinds[row.kind]))
        row.kind++;

    if (from->id < model->region_count) {
        row.construct = model->regions[from->id].construct;
        row.file = model->regions[from->id].file;
        row.line = model->regions[from->id].line;
    }

    codec_write_item(codec);
    serialize_region(codec, &row);
}

static void write_function(struct codec codec, const struct table_row *from,
                           const struct model *model)
{
    const struct code_function *const function = &model->code->functions[from->id];
    struct function_row row = {.name = function->name,
                               .object = function->object,
                               .file = function->file,
                               .line = function->line,
                               .stripped = function->stripped,
                               .samples = (uint64_t)table_number(from, "exclusive_samples"),
                               .ns = ns_of(table_number(from, "exclusive_seconds"))};
    codec_write_item(codec);
    serialize_function(codec, &row);
}

void code_times_write(struct codec codec, const struct tables *tables, const struct model *model)
{
    const struct table *const regions = tables_find(tables, "regions");
    for (size_t i = 0; i < regions->row_count; i++)
        write_region(codec, regions->rows[i], model);
    codec_end_list(codec);

    const struct table *const functions = tables_find(tables, "functions");
    for (size_t i = 0; i < functions->row_count; i++)
        if (table_number(functions->rows[i], "exclusive_samples") > 0)
            write_function(codec, functions->rows[i], model);
    codec_end_list(codec);
}

struct code_times *code_times_create(struct model *model)
{
    struct code_times *const times = xcalloc(1, sizeof *times);
    times->model = model;
    times->code = code_table_create();
    return times;
}

void code_times_destroy(struct code_times *times)
{
    if (!times)
        return;

    code_table_release(times->code);
    map_clear(&times->region_index);
    free(times->regions);
    free(times->functions);
    free(times);
}

static const char *keep_text(struct code_times *times, const char *text)
{
    return text ? code_table_text(times->code, text) : NULL;
}

/* Two constructs may have one name. Each node has numbered only its own. */
static void add_construct(struct code_times *times, const struct region_row *row)
{
    const char *const number = strstr(row->name, " #");
    const int length = (int)(number ? (size_t)(number - row->name) : strlen(row->name));
    char *const name = xprintf("%.*s", length, row->name);

    model_construct(times->model, row->construct, name);
    free(name);
}

static struct region_sum *find_region(struct code_times *times, const struct region_row *row)
{
    const uint64_t key = row->construct ? row->construct : hash_text(row->kind, row->name);

    if (index_find(&times->region_index, key) == NONE) {
        const struct region_sum sum = {.row = {.name = keep_text(times, row->name),
                                               .construct = row->construct,
                                               .kind = row->kind,
                                               .least_ns = UINT64_MAX}};
        if (row->construct)
            add_construct(times, row);

        index_put(&times->region_index, key, times->region_count);
        *APPEND(times->regions, times->region_count) = sum;
    }
    return &times->regions[index_find(&times->region_index, key)];
}

static void read_region(struct code_times *times, struct codec codec)
{
    struct region_row row = {0};
    serialize_region(codec, &row);
    if (!row.name || row.kind >= COUNT_OF(kinds))
        return;

    struct region_sum *const sum = find_region(times, &row);
    if (row.file) {
        sum->row.file = keep_text(times, row.file);
        sum->row.line = row.line;
    }

    sum->ns += row.ns;
    sum->exclusive_ns += row.exclusive_ns;
    if (!row.calls)
        return;

    sum->calls_ns += row.calls_ns;
    sum->row.calls += row.calls;
    sum->row.counted_only_calls += row.counted_only_calls;
    sum->row.least_ns = MIN(sum->row.least_ns, row.least_ns);
    sum->row.most_ns = MAX(sum->row.most_ns, row.most_ns);
}

static void read_function(struct code_times *times, struct codec codec)
{
    struct function_row row = {0};
    serialize_function(codec, &row);
    if (!row.name || !row.object)
        return;

    const struct code_function function = {.name = keep_text(times, row.name),
                                           .object = keep_text(times, row.object),
                                           .file = keep_text(times, row.file),
                                           .line = (uint32_t)row.line,
                                           .stripped = row.stripped};
    const uint32_t index = code_table_function(times->code, function);
    if (index == times->function_count)
        APPEND(times->functions, times->function_count)->function = index;

    times->functions[index].samples += row.samples;
    times->functions[index].ns += row.ns;
}

void code_times_read(struct code_times *times, struct codec codec)
{
    while (codec_read_item(codec))
        read_region(times, codec);
    while (codec_read_item(codec))
        read_function(times, codec);
}

static int compare_regions(const void *left, const void *right)
{
    const struct region_sum *const a = left;
    const struct region_sum *const b = right;
    const uint128 a_ns = MAX(a->ns, a->exclusive_ns);
    const uint128 b_ns = MAX(b->ns, b->exclusive_ns);

    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    if (a->row.kind != b->row.kind)
        return a->row.kind < b->row.kind ? -1 : 1;
    return strcmp(a->row.name, b->row.name);
}

static void add_region(struct tables *tables, const struct region_sum *sum, uint128 all_ns)
{
    struct table_row *const row = tables_add_row(tables, "regions", NONE);
    table_put_text(row, "name", sum->row.name);
    table_put_text(row, "kind", kinds[sum->row.kind]);
    table_put_text(row, "file", sum->row.file);
    if (sum->row.file)
        table_put_count(row, "line", sum->row.line);

    table_put_count(row, "calls", sum->row.calls);
    table_put_count(row, "counted_only_calls", sum->row.counted_only_calls);
    table_put_seconds(row, "seconds", sum->ns);
    table_put_seconds(row, "exclusive_seconds", sum->exclusive_ns);
    table_put_number(row, "percent", 100 * (double)sum->ns / (double)all_ns);
    if (!sum->row.calls)
        return;

    table_put_number(row, "mean_seconds", (double)sum->calls_ns / (double)sum->row.calls / 1e9);
    table_put_seconds(row, "min_seconds", sum->row.least_ns);
    table_put_seconds(row, "max_seconds", sum->row.most_ns);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_sum *const a = left;
    const struct function_sum *const b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return a->function < b->function ? -1 : 1;
}

static void add_function(struct tables *tables, const struct code_function *function,
                         const struct function_sum *sum, double all_ns)
{
    struct table_row *const row = tables_add_row(tables, "functions", NONE);
    table_put_text(row, "name", function->name);
    table_put_text(row, "kind", function->stripped ? "stripped" : "function");
    table_put_text(row, "object", function->object);
    table_put_text(row, "file", function->file);
    table_put_index(row, "line", function->line ? function->line : NONE);

    table_put_count(row, "exclusive_samples", sum->samples);
    table_put_seconds(row, "exclusive_seconds", sum->ns);
    table_put_number(row, "exclusive_percent", 100 * (double)sum->ns / all_ns);
}

void code_times_fill(struct code_times *times, struct tables *tables)
{
    model_order_constructs(times->model);

    uint128 regions_ns = 0;
    for (size_t i = 0; i < times->region_count; i++) {
        struct region_row *const row = &times->regions[i].row;
        if (row->construct)
            row->name =
                times->model->regions[model_find_construct(times->model, row->construct)].name;
        regions_ns += times->regions[i].exclusive_ns;
    }

    if (times->region_count)
        qsort(times->regions, times->region_count, sizeof *times->regions, compare_regions);
    for (size_t i = 0; i < times->region_count; i++)
        add_region(tables, &times->regions[i], regions_ns);
    if (!times->function_count)
        return;

    double all_ns = 0;
    for (size_t i = 0; i < times->function_count; i++)
        all_ns += (double)times->functions[i].ns;

    qsort(times->functions, times->function_count, sizeof *times->functions, compare_functions);
    for (size_t i = 0; i < times->function_count; i++)
        add_function(tables, &times->code->functions[times->functions[i].function],
                     &times->functions[i], all_ns);

    code_table_retain(times->code);
    times->model->code = times->code;
}
