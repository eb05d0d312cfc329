/* The instructions and cycles of useful computation, which a comparison of runs needs. */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/pass.h"
#include "analysis/presets.h"

static const struct table_definition computation_table = {
    .name = "computation",
    .shape = TABLE_INTERNAL,
    .columns = {{"instructions", UNIT_COUNT},
                {"instructions_seconds", UNIT_SECONDS},
                {"cycles", UNIT_COUNT},
                {"cycles_seconds", UNIT_SECONDS}},
};

enum { INSTRUCTIONS, CYCLES, COUNTERS };

struct progress {
    uint64_t useful_ns;            /* before the last running state */
    uint64_t since, until;         /* of that state */
    uint64_t sampled_ns[COUNTERS]; /* the useful time at the last sample */
};

struct useful_count {
    uint128 count;
    struct fixed_sum ns; /* for which it was counted */
};

struct computation {
    const struct model *model;
    bool from_profile; /* no thread reads these counters, so the profile's samples stand in */
    uint32_t counters[COUNTERS];
    struct useful_count useful[COUNTERS];
    struct progress rows[];
};

static uint32_t find_counter(const struct model *model, enum preset preset)
{
    for (uint32_t i = 0; i < model->counter_count; i++) {
        const struct counter *const counter = &model->counters[i];
        if (counter->kind == COUNTER_THREAD && !preset_is_term(counter->name) &&
            preset_factor(preset, counter->name) != 0)
            return i;
    }
    return NONE;
}

static bool has_core_events(const struct node *node)
{
    return node->core.amounts[CORE_CYCLES] && node->core.amounts[CORE_INSTRUCTIONS];
}

static void *create(const struct pass_input *input)
{
    const uint32_t instructions = find_counter(input->model, PRESET_INSTRUCTIONS);
    const uint32_t cycles = find_counter(input->model, PRESET_CYCLES);
    const bool from_profile = instructions == NONE && cycles == NONE;

    bool any = !from_profile;
    for (size_t i = 0; i < input->model->node_count; i++)
        any |= has_core_events(&input->model->nodes[i]);
    if (!any)
        return NULL;

    struct computation *const pass =
        xcalloc(1, sizeof *pass + input->model->row_count * sizeof *pass->rows);
    pass->model = input->model;
    pass->from_profile = from_profile;
    pass->counters[INSTRUCTIONS] = instructions;
    pass->counters[CYCLES] = cycles;
    return pass;
}

static uint64_t useful_until(const struct progress *row, uint64_t time)
{
    return row->useful_ns + MIN(time, row->until) - row->since;
}

static void take_state(void *state, const struct event *event)
{
    struct computation *const pass = state;
    struct progress *const row = &pass->rows[event->row];
    if (event->state.state != STATE_RUNNING)
        return;

    row->useful_ns = useful_until(row, event->time);
    row->since = event->time;
    row->until = event->state.end;

    const struct node *const node = &pass->model->nodes[pass->model->rows[event->row].node];
    if (!pass->from_profile || !has_core_events(node))
        return;
    for (size_t i = 0; i < COUNTERS; i++)
        fixed_sum_add(&pass->useful[i].ns, (double)(row->until - row->since));
}

static void take_core_sample(void *state, const struct event *event)
{
    struct computation *const pass = state;
    if (!pass->from_profile || event->code.event == CORE_FILLS || event->row == NONE)
        return;

    const size_t which = event->code.event == CORE_CYCLES ? CYCLES : INSTRUCTIONS;
    if (event->time < pass->rows[event->row].until)
        pass->useful[which].count += (uint128)event->code.amount * event->code.weight;
}

/* Counts cannot be divided, so an interval is useful if most of it is. */
static void take_sample(void *state, const struct event *event)
{
    struct computation *const pass = state;
    const size_t which = event->sample.counter == pass->counters[CYCLES] ? CYCLES : INSTRUCTIONS;
    if (event->sample.counter != pass->counters[which])
        return;

    struct progress *const row = &pass->rows[event->row];
    const uint64_t ns = event->time - event->sample.since;
    const uint64_t useful_ns = useful_until(row, event->time) - row->sampled_ns[which];
    row->sampled_ns[which] += useful_ns;

    if (ns && 2 * useful_ns > ns && reading_has_count(&event->sample.reading)) {
        pass->useful[which].count += event->sample.reading.count;
        fixed_sum_add(&pass->useful[which].ns,
                      reading_counted_share(&event->sample.reading) * (double)ns);
    }
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct computation *const pass = state;
    PARCEL_PUT(parcel, pass->useful);
}

static void join(void *state, struct parcel *parcel)
{
    struct computation *const pass = state;
    struct useful_count more[COUNTERS];
    PARCEL_TAKE(parcel, more);

    for (size_t i = 0; i < COUNTERS; i++) {
        pass->useful[i].count += more[i].count;
        fixed_sum_join(&pass->useful[i].ns, more[i].ns);
    }
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    (void)input;
    const struct computation *const pass = state;
    struct table_row *const row = tables_add_row(tables, "computation", 0);

    table_put_count(row, "instructions", pass->useful[INSTRUCTIONS].count);
    table_put_number(row, "instructions_seconds",
                     fixed_sum_value(pass->useful[INSTRUCTIONS].ns) / 1e9);
    table_put_count(row, "cycles", pass->useful[CYCLES].count);
    table_put_number(row, "cycles_seconds", fixed_sum_value(pass->useful[CYCLES].ns) / 1e9);
}

const struct pass computation_pass = {
    .tables = {&computation_table},
    .create = create,
    .destroy = free,
    .take =
        {[EVENT_STATE] = take_state, [EVENT_SAMPLE] = take_sample, [EVENT_CORE] = take_core_sample},
    .pack = pack,
    .join = join,
    .fill = fill,
};
