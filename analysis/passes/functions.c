/* The time in each function and source line, from the profile. A row's id is its function. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/code.h"
#include "analysis/pass.h"

enum { LINES_MAX = 200 };
#define STRIPPED_SHARE 0.05 /* of the time; for so much without names, the report gives advice */

static const struct table_definition functions_table = {
    .name = "functions",
    .position = 96,
    .columns = {{"name", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"object", UNIT_TEXT},
                {"file", UNIT_TEXT},
                {"line", UNIT_COUNT},
                {"exclusive_samples", UNIT_COUNT},
                {"exclusive_seconds", UNIT_SECONDS},
                {"exclusive_percent", UNIT_PERCENT},
                {"seconds", UNIT_SECONDS}},
};

static const struct table_definition lines_table = {
    .name = "lines",
    .position = 98,
    .columns = {{"file", UNIT_TEXT},
                {"line", UNIT_COUNT},
                {"function", UNIT_TEXT},
                {"inlined_into", UNIT_TEXT},
                {"samples", UNIT_COUNT},
                {"seconds", UNIT_SECONDS},
                {"percent", UNIT_PERCENT}},
};

static bool has_own_time(const struct table_row *row)
{
    return table_number(row, "exclusive_samples") > 0;
}

static char *object_text(const struct table_row *row)
{
    return xstrdup(basename(table_text(row, "object")));
}

static const struct view functions_view = {
    .title = "Time by function",
    .table = "functions",
    .position = 156,
    .shows = has_own_time,
    .legend =
        "Times are in user mode, and summed over threads. Own time includes inlined code, and the "
        "total also the functions that are called.",
    .columns = {{.key = "name", .heading = "function"},
                {.key = "exclusive_percent", .heading = "%"},
                {.key = "exclusive_seconds", .heading = "own time"},
                {.key = "seconds", .heading = "total"},
                {.key = "object", .heading = "object", .page_only = true, .text = object_text},
                {.key = "line", .heading = "source", .text = code_source_text}},
};

static const struct view lines_view = {
    .title = "The hottest lines",
    .table = "lines",
    .position = 157,
    .columns = {{.key = "function", .heading = "function"},
                {.key = "inlined_into", .heading = "inlined into", .page_only = true},
                {.key = "percent", .heading = "%"},
                {.key = "seconds", .heading = "time"},
                {.key = "line", .heading = "source", .text = code_source_text}},
};

struct sampled {
    uint64_t samples, ns;
};

struct functions {
    const struct code_table *code;
    struct sampled *locations; /* of the address samples */
    uint64_t *stack_ns;
};

static void *create(const struct pass_input *input)
{
    const struct code_table *const code = input->model->code;
    if (!code)
        return NULL;

    struct functions *const functions = xcalloc(1, sizeof *functions);
    functions->code = code;
    functions->locations = xcalloc(code->location_count, sizeof *functions->locations);
    functions->stack_ns = xcalloc(code->stack_count, sizeof *functions->stack_ns);
    return functions;
}

static void destroy(void *state)
{
    struct functions *const functions = state;
    free(functions->locations);
    free(functions->stack_ns);
    free(functions);
}

static void take_address(void *state, const struct event *event)
{
    struct functions *const functions = state;
    functions->locations[event->code.location].samples++;
    functions->locations[event->code.location].ns += code_sample_ns(event);
}

static void take_stack(void *state, const struct event *event)
{
    struct functions *const functions = state;
    functions->stack_ns[event->code.stack] += code_sample_ns(event);
}

static void add_sampled(void *total, const void *addend)
{
    struct sampled *const sum = total;
    const struct sampled *const more = addend;
    sum->samples += more->samples;
    sum->ns += more->ns;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct functions *const functions = state;
    SPARSE_PUT(parcel, functions->locations, functions->code->location_count);
    SPARSE_PUT(parcel, functions->stack_ns, functions->code->stack_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct functions *const functions = state;
    SPARSE_ADD(parcel, functions->locations, add_sampled);
    SPARSE_ADD(parcel, functions->stack_ns, sparse_add_integer);
}

struct function_sums {
    uint32_t function;
    struct sampled exclusive;
    uint64_t innermost_ns; /* by addresses: it ran, or code that is inlined into it */
    uint64_t calling_ns;   /* by stacks: it only waited for a function that it had called */
    bool is_called;        /* somewhere it is not inlined */
    size_t last_visit;     /* so that one sample counts once, in a recursion too */
};

struct profile_sums {
    const struct code_table *code;
    struct function_sums *functions;
    uint64_t address_ns, stack_ns;
    size_t visit;
};

/* Adds time to the functions at a location, inlined or not, that this visit has not yet met. */
static void visit_location(struct profile_sums *sums, uint32_t location, uint64_t innermost_ns,
                           uint64_t calling_ns)
{
    for (; location != NONE; location = sums->code->locations[location].inlined_into) {
        const struct code_location *const place = &sums->code->locations[location];
        struct function_sums *const function = &sums->functions[place->function];
        function->is_called |= place->inlined_into == NONE;
        if (function->last_visit == sums->visit)
            continue;

        function->last_visit = sums->visit;
        function->innermost_ns += innermost_ns;
        function->calling_ns += calling_ns;
    }
}

static struct profile_sums add_up(const struct functions *functions)
{
    const struct code_table *const code = functions->code;
    struct profile_sums sums = {.code = code,
                                .functions = xcalloc(code->function_count, sizeof *sums.functions)};
    for (uint32_t i = 0; i < code->function_count; i++)
        sums.functions[i].function = i;

    for (uint32_t i = 0; i < code->location_count; i++) {
        const struct sampled *const sampled = &functions->locations[i];
        struct sampled *const exclusive =
            &sums.functions[code_outermost(code, i)->function].exclusive;
        add_sampled(exclusive, sampled);
        sums.address_ns += sampled->ns;

        sums.visit++;
        visit_location(&sums, i, sampled->ns, 0);
    }

    for (uint32_t i = 0; i < code->stack_count; i++) {
        const uint64_t ns = functions->stack_ns[i];
        sums.stack_ns += ns;
        sums.visit++;
        for (uint32_t frame = i; ns && frame != NONE; frame = code->stacks[frame].caller)
            visit_location(&sums, code->stacks[frame].location, 0, frame == i ? 0 : ns);
    }
    return sums;
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_sums *const a = left;
    const struct function_sums *const b = right;
    if (a->exclusive.ns != b->exclusive.ns)
        return a->exclusive.ns > b->exclusive.ns ? -1 : 1;
    if (a->innermost_ns + a->calling_ns != b->innermost_ns + b->calling_ns)
        return a->innermost_ns + a->calling_ns > b->innermost_ns + b->calling_ns ? -1 : 1;
    return a->function < b->function ? -1 : 1;
}

/* Stacks are few, so they only say which share of the addresses' time passed in callees. */
static double inclusive_seconds(const struct profile_sums *sums,
                                const struct function_sums *function)
{
    if (!sums->stack_ns)
        return NAN;

    const double all_ns = (double)sums->address_ns;
    const double calling_ns = all_ns * (double)function->calling_ns / (double)sums->stack_ns;
    return rint(fmin((double)function->innermost_ns + calling_ns, all_ns)) / 1e9;
}

static const char *kind_of(const struct code_function *function, const struct function_sums *sums)
{
    if (function->stripped)
        return "stripped";
    return sums->is_called ? "function" : "inlined";
}

static void put_functions(struct tables *tables, struct profile_sums *sums)
{
    qsort(sums->functions, sums->code->function_count, sizeof *sums->functions, compare_functions);

    for (size_t i = 0; i < sums->code->function_count; i++) {
        const struct function_sums *const times = &sums->functions[i];
        const struct code_function *const function = &sums->code->functions[times->function];
        if (!times->innermost_ns && !times->calling_ns)
            break;

        struct table_row *const row = tables_add_row(tables, "functions", times->function);
        table_put_text(row, "name", function->name);
        table_put_text(row, "kind", kind_of(function, times));
        table_put_text(row, "object", function->object);
        table_put_text(row, "file", function->file);
        table_put_index(row, "line", function->line ? function->line : NONE);
        table_put_count(row, "exclusive_samples", times->exclusive.samples);
        table_put_seconds(row, "exclusive_seconds", times->exclusive.ns);
        table_put_number(row, "exclusive_percent",
                         100 * (double)times->exclusive.ns / (double)sums->address_ns);
        table_put_number(row, "seconds", inclusive_seconds(sums, times));
    }
}

struct line_sums {
    uint32_t location; /* the first of those with this line and these functions */
    struct sampled sampled;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line_sums *const a = left;
    const struct line_sums *const b = right;
    if (a->sampled.ns != b->sampled.ns)
        return a->sampled.ns > b->sampled.ns ? -1 : 1;
    return a->location < b->location ? -1 : 1;
}

/* A line that is inlined twice into one function is one line. */
static struct line_sums *add_up_lines(const struct functions *functions, size_t *count)
{
    const struct code_table *const code = functions->code;
    struct line_sums *const lines = xcalloc(code->location_count, sizeof *lines);
    struct map known = {0};

    for (uint32_t i = 0; i < code->location_count; i++) {
        const struct code_location *const location = &code->locations[i];
        if (!location->line || !functions->locations[i].samples)
            continue;

        uint64_t key = hash_mix((uintptr_t)location->file, location->line);
        key = hash_mix(hash_mix(key, location->function), code_outermost(code, i)->function);
        if (index_find(&known, key) == NONE) {
            index_put(&known, key, *count);
            lines[(*count)++].location = i;
        }

        add_sampled(&lines[index_find(&known, key)].sampled, &functions->locations[i]);
    }

    map_clear(&known);
    return lines;
}

static void put_lines(struct tables *tables, const struct functions *functions, uint64_t all_ns)
{
    const struct code_table *const code = functions->code;
    size_t count = 0;
    struct line_sums *const lines = add_up_lines(functions, &count);
    qsort(lines, count, sizeof *lines, compare_lines);

    for (size_t i = 0; i < count && i < LINES_MAX; i++) {
        const struct code_location *const location = &code->locations[lines[i].location];
        const struct code_location *const outermost = code_outermost(code, lines[i].location);

        struct table_row *const row = tables_add_row(tables, "lines", NONE);
        table_put_text(row, "file", location->file);
        table_put_count(row, "line", location->line);
        table_put_text(row, "function", code->functions[location->function].name);
        if (outermost != location)
            table_put_text(row, "inlined_into", code->functions[outermost->function].name);
        table_put_count(row, "samples", lines[i].sampled.samples);
        table_put_seconds(row, "seconds", lines[i].sampled.ns);
        table_put_number(row, "percent", 100 * (double)lines[i].sampled.ns / (double)all_ns);
    }
    free(lines);
}

/* The functions are sorted, so the first stripped one names the object. Nobody tunes MPI's own
 * code. */
static void advise_on_names(struct tables *tables, const struct profile_sums *sums)
{
    const char *object = NULL;
    uint64_t ns = 0;

    for (size_t i = 0; i < sums->code->function_count; i++) {
        const struct code_function *const function =
            &sums->code->functions[sums->functions[i].function];
        if (!function->stripped || code_is_of_mpi(function) || code_is_of_openmp(function))
            continue;

        if (!object)
            object = function->object;
        ns += sums->functions[i].exclusive.ns;
    }

    if (ns && (double)ns >= STRIPPED_SHARE * (double)sums->address_ns)
        tables_add_sentence(
            tables, "warnings",
            "%.0f %% of the profile is in stripped code, which is named by its offset, as in %s: "
            "install its debug package or link it without -s, and run again",
            100 * (double)ns / (double)sums->address_ns, object);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)input;
    struct profile_sums sums = add_up(state);

    put_functions(tables, &sums);
    put_lines(tables, state, sums.address_ns);
    advise_on_names(tables, &sums);
    free(sums.functions);
}

const struct pass functions_pass = {
    .tables = {&functions_table, &lines_table},
    .views = {&functions_view, &lines_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_ADDRESS] = take_address, [EVENT_STACK] = take_stack},
    .pack = pack,
    .join = join,
    .fill = fill,
};
