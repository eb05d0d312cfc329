/* Cycles, instructions and estimated reads by function, region and thread, from the samples of the
 * cores' own events. The reads are never added to what memory controllers counted. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/cell_text.h"
#include "analysis/code.h"
#include "analysis/pass.h"

/* clang-format off */
#define CORE_COLUMNS(prefix) \
    {prefix "estimated_read_bytes", UNIT_BYTES}, {prefix "estimated_read_bytes_low", UNIT_BYTES}, \
    {prefix "estimated_read_bytes_high", UNIT_BYTES}, {prefix "cycles", UNIT_COUNT}, \
    {prefix "instructions", UNIT_COUNT}, {prefix "ipc", UNIT_NUMBER}
/* clang-format on */

static const struct table_definition function_columns = {
    .name = "functions", .position = 500, .columns = {CORE_COLUMNS("exclusive_")}};

static const struct table_definition region_columns = {
    .name = "regions", .position = 501, .columns = {CORE_COLUMNS("exclusive_")}};

static const struct table_definition threads_table = {
    .name = "core_events",
    .position = 502,
    .columns = {{"node", UNIT_TEXT},
                {"rank", UNIT_COUNT},
                {"program", UNIT_TEXT},
                {"tid", UNIT_COUNT},
                {"seconds", UNIT_SECONDS},
                CORE_COLUMNS(""),
                {"estimated_read_gbs", UNIT_GBS},
                {"read_event", UNIT_TEXT},
                {"read_event_misses", UNIT_TEXT}},
};

static bool has_events(const struct table_row *row)
{
    return table_number(row, "exclusive_cycles") > 0 ||
           table_number(row, "exclusive_estimated_read_bytes") > 0;
}

static const struct view functions_view = {
    .title = "The cores' events by function",
    .table = "functions",
    .position = 158,
    .shows = has_events,
    .highest_first = "exclusive_estimated_read_bytes",
    .legend = "All are estimates from samples, in user mode. Reads are the lines that memory gave "
              "to the thread's own caches; low to high covers the sampling, and not what the "
              "event misses.",
    .columns = {{.key = "name", .heading = "function"},
                {.key = "exclusive_estimated_read_bytes", .heading = "est. reads"},
                {.key = "exclusive_estimated_read_bytes_low", .heading = "low"},
                {.key = "exclusive_estimated_read_bytes_high", .heading = "high"},
                {.key = "exclusive_cycles", .heading = "cycles"},
                {.key = "exclusive_instructions", .heading = "instructions", .page_only = true},
                {.key = "exclusive_ipc", .heading = "IPC"}},
};

/* A ratio of fewer samples than this is mostly noise. */
enum { IPC_SAMPLES_MIN = 25 };

struct sums {
    uint128 amounts[CORE_EVENTS];
    uint64_t samples[CORE_EVENTS];
    uint128 fill_variance; /* as if samples came at random, which errs on the wide side */
    uint64_t ns;           /* of a thread, by its addresses */
};

/* `sums` has the functions, then the regions with the pseudo-regions, then the sampled threads. */
struct core_events {
    const struct pass_input *input;
    size_t first_region, first_thread, count;
    struct sums sums[];
};

/* For each event, the most that a sample stands for on any node; 0 if no node has the event. */
static struct node_core_events of_any_node(const struct model *model)
{
    struct node_core_events any = {0};
    for (size_t i = 0; i < model->node_count; i++)
        for (enum core_event event = 0; event < CORE_EVENTS; event++)
            any.amounts[event] = MAX(any.amounts[event], model->nodes[i].core.amounts[event]);
    return any;
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    const struct node_core_events any = of_any_node(model);
    if (!model->code || !(any.amounts[CORE_CYCLES] || any.amounts[CORE_FILLS]))
        return NULL;

    const size_t first_region = model->code->function_count;
    const size_t first_thread = first_region + model->region_count + PSEUDO_REGIONS;
    const size_t count = first_thread + model->sampled_thread_count;

    struct core_events *const pass = xcalloc(1, sizeof *pass + count * sizeof *pass->sums);
    *pass = (struct core_events){input, first_region, first_thread, count};
    return pass;
}

static void add_sample(struct sums *sums, const struct event *event)
{
    const uint128 amount = (uint128)event->code.amount * event->code.weight;
    sums->amounts[event->code.event] += amount;
    sums->samples[event->code.event]++;
    if (event->code.event == CORE_FILLS)
        sums->fill_variance += amount * amount;
}

static void take_core_sample(void *state, const struct event *event)
{
    struct core_events *const pass = state;
    const struct model *const model = pass->input->model;
    const uint32_t function = code_outermost(model->code, event->code.location)->function;
    const uint32_t region = event->row == NONE
                                ? pseudo_region(model, PSEUDO_OUTSIDE)
                                : thread_innermost(&pass->input->threads[event->row], model);

    add_sample(&pass->sums[function], event);
    add_sample(&pass->sums[pass->first_region + region], event);
    add_sample(&pass->sums[pass->first_thread + event->code.thread], event);
}

static void take_address(void *state, const struct event *event)
{
    struct core_events *const pass = state;
    pass->sums[pass->first_thread + event->code.thread].ns += code_sample_ns(event);
}

static void add_sums(void *sum, const void *addend)
{
    struct sums *const sums = sum;
    const struct sums *const more = addend;

    for (enum core_event event = 0; event < CORE_EVENTS; event++) {
        sums->amounts[event] += more->amounts[event];
        sums->samples[event] += more->samples[event];
    }
    sums->fill_variance += more->fill_variance;
    sums->ns += more->ns;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct core_events *const pass = state;
    SPARSE_PUT(parcel, pass->sums, pass->count);
}

static void join(void *state, struct parcel *parcel)
{
    struct core_events *const pass = state;
    SPARSE_ADD(parcel, pass->sums, add_sums);
}

static void put_figure(struct table_row *row, const char *prefix, const char *name, uint128 figure)
{
    char key[64];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    table_put_count(row, key, figure);
}

/* Two standard deviations; and code without any sample may still have had a few. */
static void put_reads(struct table_row *row, const char *prefix, const struct sums *sums,
                      uint64_t sample_bytes)
{
    enum { UNSEEN_SAMPLES = 3 };
    const uint128 bytes = sums->amounts[CORE_FILLS];
    const uint128 noise = (uint128)(2 * sqrt((double)sums->fill_variance));

    put_figure(row, prefix, "estimated_read_bytes", bytes);
    put_figure(row, prefix, "estimated_read_bytes_low", bytes - MIN(bytes, noise));
    put_figure(row, prefix, "estimated_read_bytes_high",
               bytes + noise + (uint128)UNSEEN_SAMPLES * sample_bytes);
}

static void put_sums(struct table_row *row, const char *prefix, const struct sums *sums,
                     const struct node_core_events *counted)
{
    if (counted->amounts[CORE_FILLS])
        put_reads(row, prefix, sums, counted->amounts[CORE_FILLS]);
    if (counted->amounts[CORE_CYCLES])
        put_figure(row, prefix, "cycles", sums->amounts[CORE_CYCLES]);
    if (counted->amounts[CORE_INSTRUCTIONS])
        put_figure(row, prefix, "instructions", sums->amounts[CORE_INSTRUCTIONS]);

    if (MIN(sums->samples[CORE_CYCLES], sums->samples[CORE_INSTRUCTIONS]) >= IPC_SAMPLES_MIN)
        table_put_number(row, *prefix ? "exclusive_ipc" : "ipc",
                         (double)sums->amounts[CORE_INSTRUCTIONS] /
                             (double)sums->amounts[CORE_CYCLES]);
}

/* Rows with other ids are remainders, which have no samples. */
static void put_rows(const struct table *table, const struct sums *sums, size_t count,
                     const struct node_core_events *counted)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (table->rows[i]->id < count)
            put_sums(table->rows[i], "exclusive_", &sums[table->rows[i]->id], counted);
}

static void add_thread(struct tables *tables, const struct model *model, uint32_t index,
                       const struct sums *sums)
{
    const struct sampled_thread *const thread = &model->sampled_threads[index];
    const struct node *const node = &model->nodes[thread->node];

    struct table_row *const row = tables_add_row(tables, "core_events", index);
    table_put_text(row, "node", node->name);
    table_put_index(row, "rank", thread->rank);
    table_put_text(row, "program", thread->program);
    table_put_count(row, "tid", thread->tid);
    table_put_seconds(row, "seconds", sums->ns);
    put_sums(row, "", sums, &node->core);
    if (!node->core.amounts[CORE_FILLS])
        return;

    table_put_number(row, "estimated_read_gbs",
                     table_number(row, "estimated_read_bytes") / (double)sums->ns);
    table_put_text(row, "read_event", node->core.fills_name);
    table_put_text(row, "read_event_misses", node->core.fills_misses);
}

static void describe_reads(struct tables *tables, const struct model *model, const struct sums *all)
{
    const struct node_core_events *first = NULL;
    size_t lacking = 0;
    for (size_t i = 0; i < model->node_count; i++) {
        if (!model->nodes[i].core.amounts[CORE_FILLS])
            lacking++;
        else if (!first)
            first = &model->nodes[i].core;
    }
    if (!first)
        return;

    tables_add_sentence(tables, "summary",
                        "The threads read an estimated %s from memory, by %s. That misses %s.",
                        cell_figure_text((double)all->amounts[CORE_FILLS], UNIT_BYTES).text,
                        first->fills_name, first->fills_misses);
    if (lacking)
        tables_add_sentence(tables, "warnings",
                            "the estimated reads lack %zu of the %zu nodes, which have no samples "
                            "of fills",
                            lacking, model->node_count);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct core_events *const pass = state;
    const struct model *const model = input->model;
    const struct node_core_events any = of_any_node(model);

    put_rows(tables_find(tables, "functions"), pass->sums, pass->first_region, &any);
    put_rows(tables_find(tables, "regions"), pass->sums + pass->first_region,
             pseudo_region(model, PSEUDO_IDLE), &any);

    struct sums all = {0};
    for (uint32_t i = 0; i < model->sampled_thread_count; i++) {
        const struct sums *const sums = &pass->sums[pass->first_thread + i];
        add_sums(&all, sums);
        if (sums->ns || sums->samples[CORE_FILLS])
            add_thread(tables, model, i, sums);
    }
    describe_reads(tables, model, &all);
}

const struct pass core_events_pass = {
    .tables = {&function_columns, &region_columns, &threads_table},
    .views = {&functions_view},
    .create = create,
    .destroy = free,
    .take = {[EVENT_ADDRESS] = take_address, [EVENT_CORE] = take_core_sample},
    .pack = pack,
    .join = join,
    .fill = fill,
};
