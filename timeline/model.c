#include "timeline/model.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/calls.h"
#include "common/openmp_waits.h"
#include "common/quantity.h"
#include "common/text.h"
#include "timeline/ceilings.h"

/* Values of MPI calls that only a foreign trace knows start here, clear of the table's. */
enum { OTHER_CALLS = 1000 };

enum { WARNINGS_MAX = 1000 };

uint32_t model_node(struct model *model, const char *name)
{
    char *valid = text_utf8(name);
    const uint64_t key = hash_text(0, valid);
    const uint32_t known = index_find(&model->node_index, key);
    if (known != NONE) {
        free(valid);
        return known;
    }

    index_put(&model->node_index, key, model->node_count);
    APPEND(model->nodes, model->node_count)->name = valid;
    return (uint32_t)model->node_count - 1;
}

static enum state wait_state_of(enum region_kind kind, const char *name)
{
    for (size_t i = 0; kind == REGION_OPENMP && i < OPENMP_WAITS; i++)
        if (!strcmp(name, openmp_waits[i].name))
            return openmp_waits[i].state;
    return STATE_IDLE;
}

static struct region make_region(struct model *model, enum region_kind kind, const char *name)
{
    static const uint32_t types[] = {[REGION_MPI] = CALL_TYPE_OTHER,
                                     [REGION_USER] = TYPE_USER_FUNCTION,
                                     [REGION_OPENMP] = TYPE_OPENMP_FUNCTION};

    const int32_t call = kind == REGION_MPI ? call_find(name) : -1;
    if (call >= 0)
        return (struct region){xstrdup(name), kind, calls[call].type, .value = calls[call].value};

    model->regions_of_kind[kind]++;
    int64_t value = model->regions_of_kind[kind];
    if (kind == REGION_MPI)
        value += OTHER_CALLS;
    return (struct region){text_utf8(name), kind, types[kind], value,
                           .wait_state = wait_state_of(kind, name)};
}

uint32_t model_region(struct model *model, enum region_kind kind, const char *name)
{
    const uint64_t key = hash_text(kind, name);
    const uint32_t known = index_find(&model->region_index, key);
    if (known != NONE)
        return known;

    const struct region region = make_region(model, kind, name);
    index_put(&model->region_index, key, model->region_count);
    *APPEND(model->regions, model->region_count) = region;
    return (uint32_t)model->region_count - 1;
}

uint32_t model_find_construct(const struct model *model, uint64_t identity)
{
    return index_find(&model->region_index, identity);
}

/* The region of the construct that has this place, from 1, among those of its name. */
static uint32_t numbered_construct(struct model *model, const char *name, uint32_t number)
{
    char *numbered = number == 1 ? xstrdup(name) : xprintf("%s #%u", name, number);
    const uint32_t region = model_region(model, REGION_OPENMP, numbered);
    free(numbered);
    return region;
}

uint32_t model_construct(struct model *model, uint64_t identity, const char *name)
{
    const uint32_t known = model_find_construct(model, identity);
    if (known != NONE)
        return known;

    char *valid = text_utf8(name);
    const uint64_t key = hash_text(0, valid);
    uint32_t number = (uint32_t)map_get(&model->construct_counts, key) + 1;
    uint32_t region = numbered_construct(model, valid, number);
    while (model->regions[region].construct)
        region = numbered_construct(model, valid, ++number);
    free(valid);

    model->regions[region].construct = identity;
    model->regions[region].namesake = (struct namesake){key, number};
    xmap_put(&model->construct_counts, key, number);
    index_put(&model->region_index, identity, region);
    return region;
}

/* A construct, for sorting those of one name by `order`. */
struct sorted_construct {
    struct namesake namesake;
    uint64_t order;
    uint32_t region;
    char *name;
};

static int by_name_and_order(const void *left, const void *right)
{
    const struct sorted_construct *a = left, *b = right;
    if (a->namesake.key != b->namesake.key)
        return a->namesake.key < b->namesake.key ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* The caller frees it. */
static struct sorted_construct *sort_constructs(const struct model *model, bool by_identity,
                                                size_t *count)
{
    struct sorted_construct *sorted = NULL;
    *count = 0;
    for (uint32_t i = 0; i < model->region_count; i++) {
        const struct region *region = &model->regions[i];
        const uint64_t order = by_identity ? region->construct : region->namesake.number;
        if (region->namesake.number)
            *APPEND(sorted, *count) =
                (struct sorted_construct){region->namesake, order, i, region->name};
    }

    if (sorted)
        qsort(sorted, *count, sizeof *sorted, by_name_and_order);
    return sorted;
}

void model_order_constructs(struct model *model)
{
    size_t count;
    struct sorted_construct *names = sort_constructs(model, false, &count);
    struct sorted_construct *constructs = sort_constructs(model, true, &count);

    for (size_t i = 0; i < count; i++) {
        struct region *region = &model->regions[constructs[i].region];
        region->name = names[i].name;
        region->namesake = names[i].namesake;
        index_put(&model->region_index, hash_text(REGION_OPENMP, region->name),
                  constructs[i].region);
    }

    free(names);
    free(constructs);
}

/* When one rank fails, launchers end the others with these signals. */
static bool may_be_consequence(const struct command_exits *exits)
{
    return exits->signal == SIGTERM || exits->signal == SIGKILL;
}

static bool is_likelier_cause(const struct command_exits *a, const struct command_exits *b)
{
    if (may_be_consequence(a) != may_be_consequence(b))
        return may_be_consequence(b);
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->signal != b->signal ? a->signal > b->signal : a->status > b->status;
}

void model_add_exits(struct model *model, struct command_exits exits)
{
    struct command_exits *all = &model->exits;
    if (exits.failures && (!all->failures || is_likelier_cause(&exits, all))) {
        all->rank = exits.rank;
        all->status = exits.status;
        all->signal = exits.signal;
    }

    all->count += exits.count;
    all->failures += exits.failures;
}

struct row *model_add_row(struct model *model, uint32_t application, uint32_t task, uint32_t thread,
                          uint32_t node)
{
    struct row *row = APPEND(model->rows, model->row_count);
    *row = (struct row){application, task, thread, node, .open_region = NONE, .rank = task - 1};
    return row;
}

uint32_t model_next_application(const struct model *model)
{
    return model->row_count ? model->rows[model->row_count - 1].application + 1 : 1;
}

static uint64_t channel_key(const struct counter *counter, enum counter_kind kind)
{
    const uint64_t socket = hash_mix(hash_mix(counter->node, counter->hbm), counter->socket);
    return hash_mix(hash_text(socket, counter->channel), kind);
}

void model_drop_double_counts(struct model *model)
{
    struct counter *const end = model->counters + model->counter_count;
    struct map present = {0};
    for (const struct counter *counter = model->counters; counter < end; counter++)
        xmap_put(&present, channel_key(counter, counter->kind), 1);

    for (struct counter *counter = model->counters; counter < end; counter++) {
        if (!counter_kind_is_memory(counter->kind) ||
            !map_get(&present, channel_key(counter, COUNTER_TRAFFIC)))
            continue;

        const bool has_both = map_get(&present, channel_key(counter, COUNTER_READ)) &&
                              map_get(&present, channel_key(counter, COUNTER_WRITE));
        const bool is_surplus = counter->kind == COUNTER_TRAFFIC ? has_both : !has_both;
        if (is_surplus)
            counter->kind = COUNTER_OTHER;
    }
    map_clear(&present);
}

void model_warn(struct model *model, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (model->warning_count >= WARNINGS_MAX)
        snprintf(text, sizeof text, "warnings after the first %d are left out", WARNINGS_MAX);

    const uint64_t key = hash_text(0, text);
    if (index_find(&model->warning_index, key) != NONE)
        return;

    index_put(&model->warning_index, key, model->warning_count);
    *APPEND(model->warnings, model->warning_count) = text_utf8(text);
}

void model_pack_warnings(const struct model *model, struct parcel *parcel)
{
    parcel_put_number(parcel, model->warning_count);
    for (size_t i = 0; i < model->warning_count; i++)
        parcel_put_text(parcel, model->warnings[i]);
}

void model_unpack_warnings(struct model *model, struct parcel *parcel)
{
    for (uint64_t left = parcel_take_number(parcel); left > 0; left--)
        model_warn(model, "%s", parcel_take_text(parcel));
}

char *model_describe_clocks(const struct model *model)
{
    static const char *const methods[ALIGNMENT_COUNT] = {
        [ALIGNED_ROUND_TRIPS] = "round trips, to within",
        [ALIGNED_COMMUNICATION] = "the job's communication, to within",
        [ALIGNED_ANCHORS] = "anchors, to within",
        [ALIGNED_REAL_TIME] = "real time, assumed to agree within",
        [ALIGNED_BY_HAND] = "the offset given, whose own error adds to"};

    if (model->alignment == ALIGNED_ONE_CLOCK)
        return NULL;
    return xprintf("clocks aligned by %s %s", methods[model->alignment],
                   duration_text(model->clock_error_ns).text);
}

/* The copy has the capacity that APPEND expects. */
static void *copy_items(const void *items, size_t count, size_t size)
{
    void *copy = NULL;
    for (size_t i = 0; i < count; i++)
        copy = array_extend(copy, i, size);
    return count ? memcpy(copy, items, count * size) : NULL;
}

/* These replace what is shared with another model by a copy. */
#define UNSHARE_ITEMS(items, count) ((items) = copy_items(items, count, sizeof *(items)))

static void unshare_text(char **text)
{
    if (*text)
        *text = xstrdup(*text);
}

static void unshare_map(struct map *map)
{
    UNSHARE_ITEMS(map->slots, map->capacity);
}

/* Calls the function for the place of each string that the model owns. */
static void visit_texts(struct model *model, void (*visit)(char **text))
{
    for (size_t i = 0; i < model->node_count; i++)
        visit(&model->nodes[i].name);
    for (size_t i = 0; i < model->row_count; i++)
        visit(&model->rows[i].name);
    for (size_t i = 0; i < model->region_count; i++)
        visit(&model->regions[i].name);
    for (size_t i = 0; i < model->label_count; i++)
        visit(&model->labels[i].text);
    for (size_t i = 0; i < model->intercommunicator_count; i++)
        visit(&model->intercommunicators[i]);
    for (size_t i = 0; i < model->warning_count; i++)
        visit(&model->warnings[i]);
    for (size_t i = 0; i < model->footprint_count; i++)
        visit(&model->footprints[i].cpus);

    for (size_t i = 0; i < model->counter_count; i++) {
        visit(&model->counters[i].name);
        visit(&model->counters[i].unit);
        visit(&model->counters[i].channel);
        visit(&model->counters[i].caveat);
    }
    for (size_t i = 0; i < model->absence_count; i++) {
        visit(&model->absences[i].what);
        visit(&model->absences[i].state);
        visit(&model->absences[i].reason);
    }

    visit(&model->command);
    visit(&model->trace_name);
    visit(&model->cpu_name);
    visit(&model->mpi_library);
}

void model_copy(struct model *copy, const struct model *model)
{
    *copy = *model;
    UNSHARE_ITEMS(copy->nodes, copy->node_count);
    UNSHARE_ITEMS(copy->rows, copy->row_count);
    UNSHARE_ITEMS(copy->regions, copy->region_count);
    UNSHARE_ITEMS(copy->counters, copy->counter_count);
    UNSHARE_ITEMS(copy->absences, copy->absence_count);
    UNSHARE_ITEMS(copy->groups, copy->group_count);
    UNSHARE_ITEMS(copy->labels, copy->label_count);
    UNSHARE_ITEMS(copy->intercommunicators, copy->intercommunicator_count);
    UNSHARE_ITEMS(copy->warnings, copy->warning_count);
    UNSHARE_ITEMS(copy->footprints, copy->footprint_count);
    UNSHARE_ITEMS(copy->sampled_threads, copy->sampled_thread_count);
    code_table_retain(copy->code);
    unshare_map(&copy->communicator_groups);
    unshare_map(&copy->node_index);
    unshare_map(&copy->region_index);
    unshare_map(&copy->construct_counts);
    unshare_map(&copy->warning_index);

    visit_texts(copy, unshare_text);
    for (size_t i = 0; i < copy->node_count; i++) {
        unshare_map(&copy->nodes[i].socket_of_cpu);
        ceilings_share(copy->nodes[i].ceilings);
    }
    for (size_t i = 0; i < copy->group_count; i++)
        UNSHARE_ITEMS(copy->groups[i].tasks, copy->groups[i].size);
}

static void free_text(char **text)
{
    free(*text);
}

void model_free_node(struct node *node)
{
    free(node->name);
    map_clear(&node->socket_of_cpu);
    ceilings_release(node->ceilings);
}

void model_free(struct model *model)
{
    visit_texts(model, free_text);
    for (size_t i = 0; i < model->node_count; i++) {
        map_clear(&model->nodes[i].socket_of_cpu);
        ceilings_release(model->nodes[i].ceilings);
    }
    for (size_t i = 0; i < model->group_count; i++)
        free(model->groups[i].tasks);

    free(model->nodes);
    free(model->rows);
    free(model->regions);
    free(model->counters);
    free(model->absences);
    free(model->groups);
    free(model->labels);
    free(model->intercommunicators);
    free(model->warnings);
    free(model->footprints);
    free(model->sampled_threads);
    code_table_release(model->code);
    map_clear(&model->communicator_groups);
    map_clear(&model->node_index);
    map_clear(&model->region_index);
    map_clear(&model->construct_counts);
    map_clear(&model->warning_index);
    *model = (struct model){0};
}

bool *model_nodes_of_worker(const struct model *model, uint32_t worker)
{
    bool *nodes = xcalloc(model->node_count, sizeof *nodes);
    for (size_t i = 0; i < model->node_count; i++)
        nodes[i] = model->nodes[i].worker == worker;
    return nodes;
}
