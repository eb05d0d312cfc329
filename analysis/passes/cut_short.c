/* Where each thread that did not end in order was last seen. */
#include <stdlib.h>

#include "analysis/code.h"
#include "analysis/pass.h"

static const struct table_definition cut_short_table = {
    .name = "cut_short",
    .position = 130,
    .columns = {{"name", UNIT_TEXT},
                {"rank", UNIT_COUNT},
                {"thread", UNIT_COUNT},
                {"node", UNIT_TEXT},
                {"last_seen_seconds", UNIT_SECONDS},
                {"in_call", UNIT_TEXT},
                {"after_call", UNIT_TEXT},
                {"in_region", UNIT_TEXT},
                {"function", UNIT_TEXT},
                {"file", UNIT_TEXT},
                {"line", UNIT_COUNT}},
};

static const struct view cut_short_view = {
    .title = "Where each thread that has not ended in order was last seen",
    .table = "cut_short",
    .position = 100,
    .audience = VIEW_IN_BOTH,
    .columns = {{.key = "rank", .heading = "rank"},
                {.key = "thread", .heading = "thread"},
                {.key = "node", .heading = "node"},
                {.key = "last_seen_seconds", .heading = "last seen"},
                {.key = "in_call", .heading = "in call"},
                {.key = "after_call", .heading = "after call"},
                {.key = "in_region", .heading = "in region"},
                {.key = "function", .heading = "function"},
                {.key = "line", .heading = "source", .text = code_source_text}},
};

/* Each is NONE if unknown. */
struct last_seen {
    uint32_t call;     /* the MPI call that it entered last */
    uint32_t region;   /* the innermost that is no MPI call */
    uint32_t location; /* the latest that the profile found outside MPI and OpenMP */
};

struct cut_short {
    struct pass_input input;
    struct last_seen rows[];
};

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    bool any = false;
    for (size_t row = 0; row < model->row_count; row++)
        any |= model->rows[row].cut_short;
    if (!any)
        return NULL;

    struct cut_short *const pass = xcalloc(1, sizeof *pass + model->row_count * sizeof *pass->rows);
    pass->input = *input;
    for (size_t row = 0; row < model->row_count; row++)
        if (model->rows[row].cut_short && pass_has_node(input, model->rows[row].node))
            pass->rows[row] = (struct last_seen){.call = NONE, .region = NONE, .location = NONE};
    return pass;
}

static void take_entry_or_exit(void *state, const struct event *event)
{
    struct cut_short *const pass = state;
    const struct model *const model = pass->input.model;

    /* The importer closes the open regions after the thread was last seen. */
    if (!model->rows[event->row].cut_short || event->time > model->rows[event->row].last_ns)
        return;

    struct last_seen *const seen = &pass->rows[event->row];
    if (event->kind == EVENT_ENTER && model->regions[event->region].kind == REGION_MPI)
        seen->call = event->region;

    /* The thread has moved on from where the profile last found it, unless the importer ends its
     * call. */
    const struct row *const row = &model->rows[event->row];
    const bool ends_open_call = event->kind == EVENT_LEAVE && event->region == row->open_region &&
                                event->time == row->last_ns;
    if (model->regions[event->region].kind == REGION_MPI && !ends_open_call)
        seen->location = NONE;

    const struct thread *const thread = &pass->input.threads[event->row];
    const uint32_t depth_after = event->kind == EVENT_LEAVE ? thread->depth - 1 : thread->depth;
    seen->region = NONE;
    for (uint32_t depth = depth_after; depth > 0 && seen->region == NONE; depth--) {
        const uint32_t region = thread->frames[depth - 1].region;
        if (model->regions[region].kind != REGION_MPI)
            seen->region = region;
    }
}

static bool is_of_program(const struct code_table *code, uint32_t location)
{
    const struct code_function *const function =
        &code->functions[code->locations[location].function];
    return !code_is_of_mpi(function) && !code_is_of_openmp(function);
}

/* Inside an MPI call only a stack tells where the program is. */
static void take_address(void *state, const struct event *event)
{
    struct cut_short *const pass = state;
    const struct model *const model = pass->input.model;
    if (event->row == NONE || !model->rows[event->row].cut_short)
        return;

    const struct thread *const thread = &pass->input.threads[event->row];
    const bool in_mpi =
        thread->depth && model->regions[thread_top(thread)->region].kind == REGION_MPI;
    const bool in_last_call = model->rows[event->row].open_region != NONE &&
                              event->time >= model->rows[event->row].last_ns;
    if (!in_mpi && !in_last_call && is_of_program(model->code, event->code.location))
        pass->rows[event->row].location = event->code.location;
}

static void take_stack(void *state, const struct event *event)
{
    struct cut_short *const pass = state;
    const struct model *const model = pass->input.model;
    if (event->row == NONE || !model->rows[event->row].cut_short)
        return;

    const uint32_t caller = code_mpi_caller(model->code, event->code.stack, NULL);
    if (caller != NONE)
        pass->rows[event->row].location = caller;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct cut_short *const pass = state;
    SPARSE_PUT(parcel, pass->rows, pass->input.model->row_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct cut_short *const pass = state;
    SPARSE_COPY(parcel, pass->rows);
}

static const char *region_name(const struct model *model, uint32_t region)
{
    return region == NONE ? NULL : model->regions[region].name;
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct cut_short *const pass = state;
    const struct model *const model = input->model;

    for (uint32_t i = 0; i < model->row_count; i++) {
        const struct row *const thread = &model->rows[i];
        if (!thread->cut_short)
            continue;

        struct table_row *const row = tables_add_row(tables, "cut_short", i);
        table_put_text(row, "name", thread->name);
        table_put_count(row, "rank", thread->rank);
        table_put_count(row, "thread", thread->thread - 1);
        table_put_text(row, "node", model->nodes[thread->node].name);
        table_put_seconds(row, "last_seen_seconds", thread->last_ns);

        const struct last_seen *const seen = &pass->rows[i];
        if (seen->location != NONE)
            code_put_location(row, model->code, &model->code->locations[seen->location]);
        table_put_text(row, "in_region", region_name(model, seen->region));
        if (thread->open_region == NONE)
            table_put_text(row, "after_call", region_name(model, seen->call));
        else
            table_put_text(row, "in_call", region_name(model, thread->open_region));
    }
}

const struct pass cut_short_pass = {
    .tables = {&cut_short_table},
    .views = {&cut_short_view},
    .create = create,
    .destroy = free,
    .take = {[EVENT_ENTER] = take_entry_or_exit,
             [EVENT_LEAVE] = take_entry_or_exit,
             [EVENT_ADDRESS] = take_address,
             [EVENT_STACK] = take_stack},
    .pack = pack,
    .join = join,
    .fill = fill,
};
