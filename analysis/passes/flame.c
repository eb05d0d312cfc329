/* For the page's flame graph: the call tree with time, bytes and joules. Stacks are few, so they
 * only say how a function's own figures divide among its callers. The graph therefore agrees with
 * the table of functions. */
#include <math.h>
#include <stdlib.h>

#include "analysis/code.h"
#include "analysis/pass.h"
#include "analysis/plot_json.h"

enum { SHOWN_MAX = 2000 };
#define SHARE_MIN 1e-4

enum measure { MEASURE_SECONDS, MEASURE_BYTES, MEASURE_JOULES, MEASURES };

/* A measure is the sum of these columns of "functions". */
static const char *const measure_columns[MEASURES][2] = {
    [MEASURE_SECONDS] = {"exclusive_seconds"},
    [MEASURE_BYTES] = {"exclusive_bytes", "exclusive_hbm_bytes"},
    [MEASURE_JOULES] = {"exclusive_package_joules", "exclusive_dram_joules"}};

struct flame {
    const struct code_table *code;
    uint64_t *stack_ns;
};

/* A function with its callers. The root is the first, and each comes after its parent. */
struct tree_node {
    const char *name;
    uint32_t parent;
    uint32_t function; /* or NONE */
    uint64_t stack_ns; /* of the stacks that end here */
    double total[MEASURES];
    uint32_t place; /* in the JSON */
};

enum { ROOT = 0 };

struct tree {
    struct tree_node *calls;
    size_t count;
    struct map index;
};

static void *create(const struct pass_input *input)
{
    const struct code_table *const code = input->model->code;
    if (!code || !input->options.with_plots)
        return NULL;

    struct flame *const flame = xcalloc(1, sizeof *flame);
    flame->code = code;
    flame->stack_ns = xcalloc(code->stack_count, sizeof *flame->stack_ns);
    return flame;
}

static void destroy(void *state)
{
    struct flame *const flame = state;
    free(flame->stack_ns);
    free(flame);
}

static void take_stack(void *state, const struct event *event)
{
    struct flame *const flame = state;
    flame->stack_ns[event->code.stack] += code_sample_ns(event);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct flame *const flame = state;
    SPARSE_PUT(parcel, flame->stack_ns, flame->code->stack_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct flame *const flame = state;
    SPARSE_ADD(parcel, flame->stack_ns, sparse_add_integer);
}

/* Adds the call if it is new. */
static uint32_t find_call(struct tree *tree, uint32_t parent, uint32_t function, const char *name)
{
    const uint64_t key = (uint64_t)parent << 32 | function;
    if (index_find(&tree->index, key) == NONE) {
        index_put(&tree->index, key, tree->count);
        *APPEND(tree->calls, tree->count) =
            (struct tree_node){.name = name, .parent = parent, .function = function};
    }
    return index_find(&tree->index, key);
}

static uint32_t unknown_callers(struct tree *tree)
{
    return find_call(tree, ROOT, NONE, "[callers unknown]");
}

/* Also adds each stack's time to its innermost function's in `function_ns`. */
static void add_stacks(struct tree *tree, const struct flame *flame, uint64_t *function_ns)
{
    const struct code_table *const code = flame->code;
    uint32_t *const call_of_stack = xcalloc(code->stack_count, sizeof *call_of_stack);

    for (size_t i = 0; i < code->stack_count; i++) {
        const struct stack_frame *const frame = &code->stacks[i];
        uint32_t parent = ROOT;
        if (frame->caller != NONE)
            parent = call_of_stack[frame->caller];
        else if (frame->truncated)
            parent = unknown_callers(tree);

        const uint32_t function = code_outermost(code, frame->location)->function;
        call_of_stack[i] = find_call(tree, parent, function, code->functions[function].name);
        tree->calls[call_of_stack[i]].stack_ns += flame->stack_ns[i];
        function_ns[function] += flame->stack_ns[i];
    }
    free(call_of_stack);
}

static void add_figures(struct tree_node *call, const struct table_row *row, double share)
{
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        for (size_t i = 0; i < COUNT_OF(measure_columns[measure]); i++) {
            const char *const key = measure_columns[measure][i];
            if (key && table_has(row, key))
                call->total[measure] += share * table_number(row, key);
        }
    }
}

/* Functions in which no stack was taken, and the remainders such as "(idle)". */
static void add_stackless(struct tree *tree, const struct code_table *code,
                          const struct table *functions, const uint64_t *function_ns)
{
    for (size_t i = 0; i < functions->row_count; i++) {
        const struct table_row *const row = functions->rows[i];
        const bool is_function = row->id < code->function_count;
        if (is_function && function_ns[row->id])
            continue;

        const uint32_t parent = is_function && code->stack_count ? unknown_callers(tree) : ROOT;
        const uint32_t call = find_call(tree, parent, row->id, table_text(row, "name"));
        add_figures(&tree->calls[call], row, 1);
    }
}

static struct tree build_tree(const struct flame *flame, const struct tables *tables)
{
    struct tree tree = {0};
    uint64_t *const function_ns = xcalloc(flame->code->function_count, sizeof *function_ns);
    find_call(&tree, NONE, ROOT, "all");
    add_stacks(&tree, flame, function_ns);

    for (struct tree_node *call = tree.calls; call < tree.calls + tree.count; call++)
        if (call->stack_ns)
            add_figures(call, tables_row(tables, "functions", call->function),
                        (double)call->stack_ns / (double)function_ns[call->function]);
    add_stackless(&tree, flame->code, tables_find(tables, "functions"), function_ns);
    free(function_ns);

    for (size_t i = tree.count - 1; i > ROOT; i--)
        for (enum measure measure = 0; measure < MEASURES; measure++)
            tree.calls[tree.calls[i].parent].total[measure] += tree.calls[i].total[measure];
    return tree;
}

/* What holds for a call holds for its callers too. */
static bool has_share(const struct tree *tree, const struct tree_node *call, double share)
{
    for (enum measure measure = 0; measure < MEASURES; measure++)
        if (call->total[measure] > share * tree->calls[ROOT].total[measure])
            return true;
    return false;
}

static size_t count_with_share(const struct tree *tree, double share)
{
    size_t count = 0;
    for (size_t i = 0; i < tree->count; i++)
        count += has_share(tree, &tree->calls[i], share);
    return count;
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    struct tree tree = build_tree(state, tables);
    (void)input;

    double share = SHARE_MIN;
    while (share < 0.5 && count_with_share(&tree, share) > SHOWN_MAX)
        share *= 2;

    json_t *const list = json_array();
    for (struct tree_node *call = tree.calls; call < tree.calls + tree.count; call++) {
        if (!has_share(&tree, call, share) || json_array_size(list) == SHOWN_MAX)
            continue;

        call->place = (uint32_t)json_array_size(list);
        const int parent = call->parent == NONE ? -1 : (int)tree.calls[call->parent].place;
        json_array_append_new(
            list, json_pack("[oifff]", plot_name(call->name), parent, call->total[MEASURE_SECONDS],
                            call->total[MEASURE_BYTES], call->total[MEASURE_JOULES]));
    }

    json_object_set_new(tables->plots, "flame", list);
    map_clear(&tree.index);
    free(tree.calls);
}

const struct pass flame_pass = {
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_STACK] = take_stack},
    .pack = pack,
    .join = join,
    .fill = fill,
};
