/* The messages between each pair of ranks. */
#include <stdlib.h>

#include "analysis/bounded_sums.h"
#include "analysis/pass.h"

enum { PAIRS_MAX = 1 << 18 }; /* all pairs of 512 ranks */

static const struct table_definition matrix_table = {
    .name = "messages",
    .position = 151,
    .columns = {{"from", UNIT_COUNT},
                {"to", UNIT_COUNT},
                {"count", UNIT_COUNT},
                {"bytes", UNIT_BYTES},
                {"off_node", UNIT_FLAG}},
};

static char *off_node_text(const struct table_row *row)
{
    if (!table_has(row, "off_node"))
        return NULL;
    return xstrdup(table_flag(row, "off_node") ? "yes" : "no");
}

static const struct view matrix_view = {
    .title = "Busiest pairs of ranks",
    .table = "messages",
    .position = 203,
    .highest_first = "bytes",
    .rows_max = 8,
    .columns = {{.key = "from", .heading = "from"},
                {.key = "to", .heading = "to"},
                {.key = "count", .heading = "messages"},
                {.key = "bytes", .heading = "payload"},
                {.key = "off_node", .heading = "leaves the node", .text = off_node_text}},
};

struct message_pairs {
    const struct model *model;

    /* Bytes and counts, by the rows of sender and receiver. Each sending node has room of its own,
     * so that which pairs it keeps does not depend on the other nodes. */
    struct bounded_sums of_node[];
};

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    if (input->options.without_messages)
        return NULL;

    struct message_pairs *const pass =
        xcalloc(1, sizeof *pass + model->node_count * sizeof *pass->of_node);
    pass->model = model;

    size_t ranks = 0;
    for (const struct row *row = model->rows; row < model->rows + model->row_count; row++) {
        if (row->thread != 1 || !row_is_thread(row))
            continue;

        pass->of_node[row->node].limit += PAIRS_MAX;
        ranks++;
    }
    for (size_t node = 0; ranks && node < model->node_count; node++)
        pass->of_node[node].limit /= ranks;

    /* The first rank often sends to all others. */
    if (ranks)
        pass->of_node[model->rows[0].node].limit += ranks;
    return pass;
}

static void destroy(void *state)
{
    struct message_pairs *const pass = state;
    for (size_t node = 0; node < pass->model->node_count; node++)
        bounded_sums_clear(&pass->of_node[node]);
    free(pass);
}

/* A rank's messages are filed under the row of its first thread. */
static uint32_t first_row(const struct model *model, uint32_t row)
{
    return row - MIN(row, model->rows[row].thread - 1);
}

static void take_message(void *state, const struct event *event)
{
    struct message_pairs *const pass = state;
    const struct model *const model = pass->model;

    bounded_sums_add(&pass->of_node[model->rows[event->row].node],
                     (struct bounded_sum){.owner = first_row(model, event->row),
                                          .detail = first_row(model, event->message.to),
                                          .amount = event->message.bytes,
                                          .extra = 1});
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct message_pairs *const pass = state;

    for (uint32_t node = 0; node < pass->model->node_count; node++) {
        const struct bounded_sums *const pairs = &pass->of_node[node];
        if (!pairs->count)
            continue;

        sparse_put_key(parcel, node);
        bounded_sums_put(parcel, pairs);
    }
    sparse_put_key(parcel, NONE);
}

static void join(void *state, struct parcel *parcel)
{
    struct message_pairs *const pass = state;

    for (uint32_t node; sparse_take_key(parcel, &node);)
        bounded_sums_take(parcel, &pass->of_node[node]);
}

static void add_pair(struct tables *tables, const struct row *rows, const struct bounded_sum *pair)
{
    struct table_row *const row = tables_add_row(tables, "messages", NONE);
    table_put_count(row, "from", rows[pair->owner].rank);
    table_put_count(row, "count", pair->extra);
    table_put_count(row, "bytes", pair->amount);
    if (pair->detail == NONE)
        return;

    table_put_count(row, "to", rows[pair->detail].rank);
    table_put_flag(row, "off_node", rows[pair->owner].node != rows[pair->detail].node);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct message_pairs *const pass = state;
    struct bounded_sums pairs = {0};
    for (size_t node = 0; node < input->model->node_count; node++)
        for (size_t i = 0; i < pass->of_node[node].count; i++)
            *APPEND(pairs.all, pairs.count) = pass->of_node[node].all[i];

    struct bounded_sum *const sorted = bounded_sums_by_owner(&pairs);
    free(pairs.all);

    for (size_t i = 0; i < pairs.count; i++)
        add_pair(tables, input->model->rows, &sorted[i]);
    free(sorted);
}

const struct pass message_pairs_pass = {
    .tables = {&matrix_table},
    .views = {&matrix_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_MESSAGE] = take_message},
    .pack = pack,
    .join = join,
    .fill = fill,
};
