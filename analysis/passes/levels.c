/* The range of each level that another tool has recorded, such as a temperature, on each node. */
#include <math.h>
#include <stdlib.h>

#include "analysis/pass.h"

static const struct table_definition levels_table = {
    .name = "levels",
    .position = 92,
    .columns = {{"node", UNIT_TEXT},
                {"name", UNIT_TEXT},
                {"samples", UNIT_COUNT},
                {"min", UNIT_NUMBER},
                {"mean", UNIT_NUMBER},
                {"max", UNIT_NUMBER}},
};

static const struct view levels_view = {
    .title = "Levels",
    .table = "levels",
    .position = 212,
    .columns = {{.key = "node", .heading = "node"},
                {.key = "name", .heading = "metric"},
                {.key = "min", .heading = "min"},
                {.key = "mean", .heading = "mean"},
                {.key = "max", .heading = "max"}},
};

struct level {
    uint32_t node, label;
    uint64_t samples;
    double least, sum, most; /* as the events have them */
};

struct levels {
    const struct model *model;
    struct map labels; /* by type */
    struct level *all;
    size_t count;
    struct map index; /* by node and label */
};

static void destroy(void *state)
{
    struct levels *const pass = state;
    map_clear(&pass->labels);
    map_clear(&pass->index);
    free(pass->all);
    free(pass);
}

static void *create(const struct pass_input *input)
{
    struct map labels = {0};
    for (size_t i = 0; i < input->model->label_count; i++) {
        const struct label *const label = &input->model->labels[i];
        if (!label->of_value && label->type >= TYPE_FIRST_LEVEL && label->type <= TYPE_LAST_LEVEL)
            index_put(&labels, label->type, i);
    }
    if (!labels.count)
        return NULL;

    struct levels *const pass = xcalloc(1, sizeof *pass);
    pass->model = input->model;
    pass->labels = labels;
    return pass;
}

static uint64_t level_key(const struct level *level)
{
    return (uint64_t)level->node << 32 | level->label;
}

static void add_level(struct levels *pass, const struct level *more)
{
    const uint32_t index = index_find(&pass->index, level_key(more));
    if (index == NONE) {
        index_put(&pass->index, level_key(more), pass->count);
        *APPEND(pass->all, pass->count) = *more;
        return;
    }

    struct level *const level = &pass->all[index];
    level->samples += more->samples;
    level->least = fmin(level->least, more->least);
    level->sum += more->sum;
    level->most = fmax(level->most, more->most);
}

static void take_value(void *state, const struct event *event)
{
    struct levels *const pass = state;
    const uint32_t label = index_find(&pass->labels, event->value.type);
    if (label == NONE)
        return;

    const double value = (double)event->value.value;
    add_level(pass, &(struct level){.node = pass->model->rows[event->row].node,
                                    .label = label,
                                    .samples = 1,
                                    .least = value,
                                    .sum = value,
                                    .most = value});
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct levels *const pass = state;
    SPARSE_PUT(parcel, pass->all, pass->count);
}

static void join(void *state, struct parcel *parcel)
{
    struct levels *const pass = state;
    for (uint32_t i; sparse_take_key(parcel, &i);) {
        struct level level;
        PARCEL_TAKE(parcel, level);
        add_level(pass, &level);
    }
}

static int compare_levels(const void *left, const void *right)
{
    return level_key(left) < level_key(right) ? -1 : 1;
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct levels *const pass = state;
    struct level *const sorted = xcalloc(pass->count, sizeof *sorted);
    for (size_t i = 0; i < pass->count; i++)
        sorted[i] = pass->all[i];
    qsort(sorted, pass->count, sizeof *sorted, compare_levels);

    for (const struct level *level = sorted; level < sorted + pass->count; level++) {
        const struct label *const label = &input->model->labels[level->label];
        const double per_unit = pow(10, label->precision);

        struct table_row *const row = tables_add_row(tables, "levels", NONE);
        table_put_text(row, "node", input->model->nodes[level->node].name);
        table_put_text(row, "name", label->text);
        table_put_count(row, "samples", level->samples);
        table_put_number(row, "min", level->least / per_unit);
        table_put_number(row, "mean", level->sum / (double)level->samples / per_unit);
        table_put_number(row, "max", level->most / per_unit);
    }
    free(sorted);
}

const struct pass levels_pass = {
    .tables = {&levels_table},
    .views = {&levels_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_VALUE] = take_value},
    .pack = pack,
    .join = join,
    .fill = fill,
};
