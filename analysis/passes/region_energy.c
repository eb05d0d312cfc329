/* The joules of the counters that are no package's or memory's, such as a blade's or a GPU's, by
 * region. One may include another, so each name is kept apart. An interval's joules are divided by
 * the time that the node's threads spent in each region. */
#include <stdlib.h>
#include <string.h>

#include "analysis/pass.h"

static const struct table_definition region_energy_table = {
    .name = "region_energy",
    .position = 112,
    .columns = {{"region", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"counter", UNIT_TEXT},
                {"joules", UNIT_JOULES}},
};

static const struct view energy_view = {
    .title = "Other energy by region",
    .table = "region_energy",
    .position = 162,
    .highest_first = "joules",
    .legend = "Figures are estimates from the time of the node's threads in each region, and "
              "include nested regions.",
    .columns = {{.key = "region", .heading = "region"},
                {.key = "counter", .heading = "counter"},
                {.key = "joules", .heading = "J"}},
};

/* Threads' time since some moment. */
struct times {
    struct map of_region; /* inclusive ns */
    uint64_t all_ns;
};

struct meter {
    uint32_t name; /* NONE for a counter that is not of such energy */
    struct times since_sample;
};

struct metered_node {
    uint32_t *counters;
    size_t counter_count;
    struct times recent; /* since the last sample of any of them */
};

struct region_energy {
    const struct pass_input *input;
    struct meter *meters; /* for each counter */
    struct metered_node *nodes;
    uint64_t *charged_until; /* for each row */
    const char **names;
    size_t name_count, region_count;
    struct fixed_sum *nanojoules; /* by name and region */
};

static bool is_other_energy(const struct counter *counter)
{
    return counter->kind == COUNTER_OTHER && !strcmp(counter->unit, "J");
}

static void add_meters(struct region_energy *pass, const struct model *model)
{
    struct map names = {0};
    for (uint32_t i = 0; i < model->counter_count; i++) {
        const struct counter *const counter = &model->counters[i];
        pass->meters[i].name = NONE;
        if (!is_other_energy(counter))
            continue;

        const uint64_t key = hash_text(0, counter->name);
        if (index_find(&names, key) == NONE) {
            index_put(&names, key, pass->name_count);
            *APPEND(pass->names, pass->name_count) = counter->name;
        }
        pass->meters[i].name = index_find(&names, key);

        struct metered_node *const node = &pass->nodes[counter->node];
        *APPEND(node->counters, node->counter_count) = i;
    }
    map_clear(&names);
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    bool any = false;
    for (size_t i = 0; i < model->counter_count; i++)
        any |= is_other_energy(&model->counters[i]);
    if (!any)
        return NULL;

    struct region_energy *const pass = xcalloc(1, sizeof *pass);
    pass->input = input;
    pass->meters = xcalloc(model->counter_count, sizeof *pass->meters);
    pass->nodes = xcalloc(model->node_count, sizeof *pass->nodes);
    pass->charged_until = xcalloc(model->row_count, sizeof *pass->charged_until);
    add_meters(pass, model);

    pass->region_count = model->region_count + PSEUDO_REGIONS;
    pass->nanojoules = xcalloc(pass->name_count * pass->region_count, sizeof *pass->nanojoules);
    return pass;
}

static void clear_times(struct times *times)
{
    map_clear(&times->of_region);
    times->all_ns = 0;
}

static void destroy(void *state)
{
    struct region_energy *const pass = state;
    for (size_t i = 0; i < pass->input->model->counter_count; i++)
        clear_times(&pass->meters[i].since_sample);
    for (size_t i = 0; i < pass->input->model->node_count; i++) {
        clear_times(&pass->nodes[i].recent);
        free(pass->nodes[i].counters);
    }

    free(pass->meters);
    free(pass->nodes);
    free(pass->charged_until);
    free(pass->names);
    free(pass->nanojoules);
    free(pass);
}

static void add_time(struct times *times, uint64_t region, uint64_t ns)
{
    xmap_put(&times->of_region, region, map_get(&times->of_region, region) + ns);
}

static void add_times(struct times *sum, const struct times *more)
{
    for (size_t i = 0; i < more->of_region.capacity; i++)
        if (more->of_region.slots[i].value)
            add_time(sum, more->of_region.slots[i].key, more->of_region.slots[i].value);
    sum->all_ns += more->all_ns;
}

/* Adds what earlier samples have not yet taken of the span. */
static void take_span(void *state, const struct span *span)
{
    struct region_energy *const pass = state;
    const struct model *const model = pass->input->model;
    struct metered_node *const node = &pass->nodes[model->rows[span->row].node];
    const uint64_t begin = MAX(span->since, pass->charged_until[span->row]);
    if (!node->counter_count || span->until <= begin)
        return;

    const uint64_t ns = span->until - begin;
    pass->charged_until[span->row] = span->until;
    node->recent.all_ns += ns;

    const struct thread *const thread = span->thread;
    for (uint32_t i = thread_distinct_frames(thread); i != NONE; i = thread->frames[i].outer)
        add_time(&node->recent, thread->frames[i].region, ns);
    if (span->region >= model->region_count)
        add_time(&node->recent, span->region, ns);
}

/* Brings the times of all the node's meters up to now. */
static void charge_node(struct region_energy *pass, uint32_t index, uint64_t now)
{
    const struct layout_node *const place = &pass->input->layout->nodes[index];
    for (size_t i = 0; i < place->thread_count; i++) {
        const uint32_t row = place->threads[i];
        struct span span;
        if (thread_span(&pass->input->threads[row], row, pass->input->model, now, &span))
            take_span(pass, &span);
    }

    struct metered_node *const node = &pass->nodes[index];
    for (size_t i = 0; i < node->counter_count; i++)
        add_times(&pass->meters[node->counters[i]].since_sample, &node->recent);
    clear_times(&node->recent);
}

static void take_sample(void *state, const struct event *event)
{
    struct region_energy *const pass = state;
    struct meter *const meter = &pass->meters[event->sample.counter];
    if (meter->name == NONE)
        return;

    const struct counter *const counter = &pass->input->model->counters[event->sample.counter];
    charge_node(pass, counter->node, event->time);

    /* Threads that together ran for less than the interval get only that part of it. */
    const uint64_t interval_ns = event->time - event->sample.since;
    const struct map *const ns = &meter->since_sample.of_region;
    if (interval_ns && reading_has_count(&event->sample.reading)) {
        const double watts = (double)event->sample.reading.count * counter->scale * 1e9 /
                             (double)MAX(meter->since_sample.all_ns, interval_ns);
        struct fixed_sum *const sums = pass->nanojoules + meter->name * pass->region_count;
        for (size_t i = 0; i < ns->capacity; i++)
            if (ns->slots[i].value)
                fixed_sum_add(&sums[ns->slots[i].key], watts * (double)ns->slots[i].value);
    }
    clear_times(&meter->since_sample);
}

static void add_energy(void *sum, const void *more)
{
    fixed_sum_join(sum, *(const struct fixed_sum *)more);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct region_energy *const pass = state;
    SPARSE_PUT(parcel, pass->nanojoules, pass->name_count * pass->region_count);
}

static void join(void *state, struct parcel *parcel)
{
    struct region_energy *const pass = state;
    SPARSE_ADD(parcel, pass->nanojoules, add_energy);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)input;
    const struct region_energy *const pass = state;
    const struct table *const regions = tables_find(tables, "regions");

    for (size_t i = 0; i < regions->row_count; i++) {
        const struct table_row *const region = regions->rows[i];
        for (size_t name = 0; name < pass->name_count; name++) {
            const double joules =
                fixed_sum_value(pass->nanojoules[name * pass->region_count + region->id]) / 1e9;
            if (joules == 0)
                continue;

            struct table_row *const row = tables_add_row(tables, "region_energy", NONE);
            table_put_text(row, "region", table_text(region, "name"));
            table_put_text(row, "kind", table_text(region, "kind"));
            table_put_text(row, "counter", pass->names[name]);
            table_put_number(row, "joules", joules);
        }
    }
}

const struct pass region_energy_pass = {
    .tables = {&region_energy_table},
    .views = {&energy_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_SAMPLE] = take_sample},
    .take_span = take_span,
    .pack = pack,
    .join = join,
    .fill = fill,
};
