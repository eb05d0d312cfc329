#include "formats/native/profile_share.h"

#include <stdlib.h>

/* Structures travel whole, and the texts that they point to follow them. */
static void pack_code(struct parcel *parcel, const struct code_table *code)
{
    parcel_put_number(parcel, code->function_count);
    for (size_t i = 0; i < code->function_count; i++) {
        PARCEL_PUT(parcel, code->functions[i]);
        parcel_put_text(parcel, code->functions[i].name);
        parcel_put_text(parcel, code->functions[i].object);
        parcel_put_text(parcel, code->functions[i].file);
    }

    parcel_put_number(parcel, code->location_count);
    for (size_t i = 0; i < code->location_count; i++) {
        PARCEL_PUT(parcel, code->locations[i]);
        parcel_put_text(parcel, code->locations[i].file);
    }

    parcel_put_number(parcel, code->stack_count);
    parcel_put(parcel, code->stacks, code->stack_count * sizeof *code->stacks);
}

static const char *unpack_text(struct parcel *parcel, struct code_table *code)
{
    const char *text = parcel_take_text(parcel);
    return text ? code_table_text(code, text) : NULL;
}

static uint32_t moved(const uint32_t *indexes, uint32_t index)
{
    return index == NONE ? NONE : indexes[index];
}

/* Gives their indexes in `code`. The caller frees these. */
static uint32_t *unpack_functions(struct parcel *parcel, struct code_table *code)
{
    const size_t count = parcel_take_number(parcel);
    uint32_t *indexes = xcalloc(count, sizeof *indexes);

    for (size_t i = 0; i < count; i++) {
        struct code_function function;
        PARCEL_TAKE(parcel, function);
        function.name = unpack_text(parcel, code);
        function.object = unpack_text(parcel, code);
        function.file = unpack_text(parcel, code);
        indexes[i] = code_table_function(code, function);
    }
    return indexes;
}

static struct profile_moves unpack_code(struct parcel *parcel, struct code_table *code)
{
    uint32_t *functions = unpack_functions(parcel, code);

    const size_t location_count = parcel_take_number(parcel);
    uint32_t *locations = xcalloc(location_count, sizeof *locations);
    for (size_t i = 0; i < location_count; i++) {
        struct code_location location;
        PARCEL_TAKE(parcel, location);
        location.function = functions[location.function];
        location.file = unpack_text(parcel, code);
        location.inlined_into = moved(locations, location.inlined_into);
        locations[i] = code_table_location(code, location);
    }

    const size_t stack_count = parcel_take_number(parcel);
    uint32_t *stacks = xcalloc(stack_count, sizeof *stacks);
    for (size_t i = 0; i < stack_count; i++) {
        struct stack_frame frame;
        PARCEL_TAKE(parcel, frame);
        frame.location = locations[frame.location];
        frame.caller = moved(stacks, frame.caller);
        stacks[i] = code_table_stack(code, frame);
    }

    free(functions);
    return (struct profile_moves){.locations = locations, .stacks = stacks};
}

/* All else in the model that profile_scan.c sets. */
static void pack_users_of_code(struct parcel *parcel, const struct model *model, uint32_t worker)
{
    parcel_put_number(parcel, model->sampled_thread_count);
    for (size_t i = 0; i < model->sampled_thread_count; i++) {
        PARCEL_PUT(parcel, model->sampled_threads[i]);
        parcel_put_text(parcel, model->sampled_threads[i].program);
    }

    for (const struct node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        if (node->worker != worker)
            continue;

        PARCEL_PUT(parcel, node->core);
        parcel_put_text(parcel, node->core.fills_name);
        parcel_put_text(parcel, node->core.fills_misses);
    }

    for (size_t i = 0; i < model->region_count; i++) {
        parcel_put_text(parcel, model->regions[i].file);
        parcel_put_number(parcel, model->regions[i].line);
    }
}

static void unpack_users_of_code(struct parcel *parcel, struct model *model, uint32_t worker)
{
    for (uint64_t left = parcel_take_number(parcel); left > 0; left--) {
        struct sampled_thread *thread = APPEND(model->sampled_threads, model->sampled_thread_count);
        PARCEL_TAKE(parcel, *thread);
        thread->program = unpack_text(parcel, model->code);
    }

    for (struct node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        if (node->worker != worker)
            continue;

        PARCEL_TAKE(parcel, node->core);
        node->core.fills_name = unpack_text(parcel, model->code);
        node->core.fills_misses = unpack_text(parcel, model->code);
    }

    for (size_t i = 0; i < model->region_count; i++) {
        const char *file = unpack_text(parcel, model->code);
        const uint32_t line = (uint32_t)parcel_take_number(parcel);
        if (file) {
            model->regions[i].file = file;
            model->regions[i].line = line;
        }
    }
}

struct profile_moves profile_share(struct model *model, const struct model *notes,
                                   const struct workers *workers)
{
    struct parcel mine = {0};
    model_pack_warnings(notes, &mine);
    if (workers->size > 1 && model->code) {
        pack_code(&mine, model->code);
        pack_users_of_code(&mine, model, workers->rank);

        code_table_release(model->code);
        model->code = NULL;
        model->sampled_thread_count = 0;
    }

    struct parcel *all = workers_share(workers, &mine);
    struct profile_moves own = {0};
    parcel_clear(&mine);

    for (uint32_t worker = 0; worker < workers->size; worker++) {
        model_unpack_warnings(model, &all[worker]);
        if (!parcel_left(&all[worker]))
            continue;

        if (!model->code)
            model->code = code_table_create();
        struct profile_moves moves = unpack_code(&all[worker], model->code);
        moves.first_thread = (uint32_t)model->sampled_thread_count;
        unpack_users_of_code(&all[worker], model, worker);

        if (worker == workers->rank)
            own = moves;
        else
            profile_moves_free(&moves);
    }

    parcels_destroy(all, workers->size);
    return own;
}

static void move_indexes(struct renumbering *renumbering, const uint32_t *indexes)
{
    for (size_t i = 0; i < renumbering->count; i++)
        renumbering->indexes[i] = moved(indexes, renumbering->indexes[i]);
}

void profile_moves_apply(const struct profile_moves *moves, struct profile_scan *scan)
{
    if (!moves->locations)
        return;

    move_indexes(&scan->locations, moves->locations);
    move_indexes(&scan->stacks, moves->stacks);

    scan->first_thread += moves->first_thread;
    for (size_t i = 0; i < scan->threads.count; i++)
        if (scan->threads.indexes[i] != NONE)
            scan->threads.indexes[i] += moves->first_thread;
}

void profile_moves_free(struct profile_moves *moves)
{
    free(moves->locations);
    free(moves->stacks);
}
