#include "formats/otf2/read_defs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/json_field.h"
#include "formats/otf2/metadata.h"

/* Of two definitions with one number the later holds. */
static OTF2_CallbackCode table_add(struct table *table, uint64_t number, const void *item,
                                   size_t size)
{
    table->items = array_extend(table->items, table->count, size);
    memcpy((char *)table->items + table->count * size, item, size);
    index_put(&table->index, number, table->count);
    table->count++;
    return OTF2_CALLBACK_SUCCESS;
}

/* `context` is a callback's, and `table` names a member of it. */
#define DEFINE(context, table, number, item)                                                       \
    table_add(&((struct definitions *)(context))->table, number, &(item), sizeof(item))

static void *copy_of(const void *items, size_t count, size_t size)
{
    void *copy = xcalloc(count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

const char *definitions_text(const struct definitions *definitions, uint32_t string)
{
    char *const *text = table_find(&definitions->strings, string, sizeof *text);
    return text ? *text : "";
}

/* The library's callbacks have many parameters that are of no use here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static OTF2_CallbackCode on_clock(void *context, uint64_t resolution, uint64_t offset,
                                  uint64_t length, uint64_t date_ns)
{
    struct definitions *definitions = context;
    definitions->ticks_per_second = resolution;
    definitions->offset_ticks = offset;
    definitions->length_ticks = length;
    definitions->date_ns = date_ns == OTF2_UNDEFINED_TIMESTAMP ? 0 : date_ns;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef self, const char *string)
{
    char *text = xstrdup(string);
    return DEFINE(context, strings, self, text);
}

static OTF2_CallbackCode on_tree_node(void *context, OTF2_SystemTreeNodeRef self,
                                      OTF2_StringRef name, OTF2_StringRef class,
                                      OTF2_SystemTreeNodeRef parent)
{
    const struct def_tree_node node = {name, class, .parent = parent};
    return DEFINE(context, tree_nodes, self, node);
}

static OTF2_CallbackCode on_domain(void *context, OTF2_SystemTreeNodeRef number,
                                   OTF2_SystemTreeDomain domain)
{
    struct definitions *definitions = context;
    struct def_tree_node *nodes = definitions->tree_nodes.items;
    const uint32_t index = index_find(&definitions->tree_nodes.index, number);

    if (index != NONE) {
        nodes[index].is_node |= domain == OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY;
        nodes[index].is_socket |= domain == OTF2_SYSTEM_TREE_DOMAIN_SOCKET;
    }
    return OTF2_CALLBACK_SUCCESS;
}

/* A fact that is not JSON becomes null, for check_definitions to find. */
static OTF2_CallbackCode on_property(void *context, OTF2_SystemTreeNodeRef node,
                                     OTF2_StringRef name, OTF2_Type type, OTF2_AttributeValue value)
{
    struct definitions *definitions = context;
    const char *key = definitions_text(definitions, name);

    if (!definitions->from_uncover || type != OTF2_TYPE_STRING)
        return OTF2_CALLBACK_SUCCESS;

    if (!strncmp(key, METADATA_PROFILE_PROPERTY, strlen(METADATA_PROFILE_PROPERTY))) {
        *APPEND(definitions->profile_facts, definitions->profile_fact_count) = value.stringRef;
    } else if (!strncmp(key, METADATA_PROPERTY, strlen(METADATA_PROPERTY))) {
        json_t *fact = json_loads(definitions_text(definitions, value.stringRef), 0, NULL);
        if (metadata_is(fact, "only_samples"))
            xmap_put(&definitions->sample_locations, (uint64_t)fact_number(fact, "location"), true);
        json_array_append_new(definitions->facts, fact ? fact : json_null());
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_process(void *context, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                    OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef tree_node,
                                    OTF2_LocationGroupRef creator)
{
    const bool is_context = type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR;
    const struct def_process process = {name, tree_node, .owner = is_context ? creator : NONE};
    return DEFINE(context, processes, self, process);
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t event_count,
                                     OTF2_LocationGroupRef process)
{
    const struct definitions *definitions = context;
    if (self == OTF2_UNDEFINED_LOCATION || index_find(&definitions->locations.index, self) != NONE)
        return OTF2_CALLBACK_SUCCESS;

    /* A thread that was not traced is no task either. */
    if (map_get(&definitions->sample_locations, self))
        type = OTF2_LOCATION_TYPE_METRIC;

    const bool of_device = type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM;
    const struct def_location location = {self,
                                          name,
                                          process,
                                          .of_device = of_device,
                                          .of_metrics = type == OTF2_LOCATION_TYPE_METRIC,
                                          .has_events = event_count > 0};
    return DEFINE(context, locations, self, location);
}

static OTF2_CallbackCode on_region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
                                   OTF2_StringRef canonical, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t first_line,
                                   uint32_t last_line)
{
    const struct def_region region = {name, paradigm, role, .source = {file, first_line}};
    return DEFINE(context, regions, self, region);
}

static OTF2_CallbackCode on_context(void *context, OTF2_CallingContextRef self,
                                    OTF2_RegionRef region, OTF2_SourceCodeLocationRef source,
                                    OTF2_CallingContextRef parent)
{
    const struct def_context calling = {region, source, parent};
    return DEFINE(context, contexts, self, calling);
}

static OTF2_CallbackCode on_source(void *context, OTF2_SourceCodeLocationRef self,
                                   OTF2_StringRef file, uint32_t line)
{
    const struct def_source source = {file, line};
    return DEFINE(context, sources, self, source);
}

static OTF2_CallbackCode on_generator(void *context, OTF2_InterruptGeneratorRef self,
                                      OTF2_StringRef name, OTF2_InterruptGeneratorMode mode,
                                      OTF2_Base base, int64_t exponent, uint64_t period)
{
    const double unit = pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent);
    const double ns = rint((double)period * unit * (double)NS_PER_S);
    if (mode != OTF2_INTERRUPT_GENERATOR_MODE_TIME || !(ns >= 1 && ns <= UINT32_MAX))
        return OTF2_CALLBACK_SUCCESS;

    const uint64_t period_ns = (uint64_t)ns;
    return DEFINE(context, generators, self, period_ns);
}

/* The list of the ranks' locations is kept apart, because EZTrace gives it and the world's group
 * the same number. */
static OTF2_CallbackCode on_group(void *context, OTF2_GroupRef self, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members)
{
    struct definitions *definitions = context;
    if (paradigm != OTF2_PARADIGM_MPI)
        return OTF2_CALLBACK_SUCCESS;

    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS && !definitions->rank_locations) {
        definitions->rank_locations = copy_of(members, size, sizeof *members);
        definitions->rank_count = size;
    }
    if (type != OTF2_GROUP_TYPE_COMM_GROUP && type != OTF2_GROUP_TYPE_COMM_SELF)
        return OTF2_CALLBACK_SUCCESS;

    const struct def_group group = {.is_self = type == OTF2_GROUP_TYPE_COMM_SELF,
                                    .uses_world_ranks = flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS,
                                    .ranks = copy_of(members, size, sizeof *members),
                                    .size = size};
    return DEFINE(context, groups, self, group);
}

static OTF2_CallbackCode on_intercomm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                      OTF2_GroupRef group, OTF2_GroupRef other_group,
                                      OTF2_CommRef common, OTF2_CommFlag flags)
{
    const struct def_comm comm = {group, other_group};
    return DEFINE(context, comms, self, comm);
}

static OTF2_CallbackCode on_comm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
    return on_intercomm(context, self, name, group, NONE, parent, flags);
}

static OTF2_CallbackCode on_member(void *context, OTF2_MetricMemberRef self, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType source,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    const double scale = pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent);
    if (!isnormal(scale))
        return OTF2_CALLBACK_SUCCESS;

    const struct def_member member = {name, unit, mode, type, scale};
    return DEFINE(context, members, self, member);
}

static OTF2_CallbackCode on_class(void *context, OTF2_MetricRef self, uint8_t count,
                                  const OTF2_MetricMemberRef *members,
                                  OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind)
{
    const struct def_metric class = {copy_of(members, count, sizeof *members), count, .class = NONE,
                                     .tree_node = NONE};
    return DEFINE(context, metrics, self, class);
}

static OTF2_CallbackCode on_instance(void *context, OTF2_MetricRef self, OTF2_MetricRef class,
                                     OTF2_LocationRef recorder, OTF2_MetricScope kind,
                                     uint64_t scope)
{
    const uint32_t tree_node = kind == OTF2_SCOPE_SYSTEM_TREE_NODE ? (uint32_t)scope : NONE;
    const bool is_of_recorder = kind == OTF2_SCOPE_LOCATION && scope == recorder;
    const struct def_metric instance = {.class = class,
                                        .tree_node = tree_node,
                                        .scope = is_of_recorder ? 0 : hash_mix(kind, scope) | 1};
    return DEFINE(context, metrics, self, instance);
}

/* Of the Paraver events that we write as parameters, the efficiencies depend on these. */
static OTF2_CallbackCode on_parameter(void *context, OTF2_ParameterRef self, OTF2_StringRef name,
                                      OTF2_ParameterType kind)
{
    static const char prefix[] = "(type ";
    struct definitions *definitions = context;
    const char *suffix = strrchr(definitions_text(definitions, name), '(');
    if (!suffix || strncmp(suffix, prefix, strlen(prefix)) != 0)
        return OTF2_CALLBACK_SUCCESS;

    const uint32_t type = (uint32_t)strtoul(suffix + strlen(prefix), NULL, 10);
    if (type_is_accelerator_call(type))
        xmap_put(&definitions->accelerator_types, self, type);
    return OTF2_CALLBACK_SUCCESS;
}

// NOLINTEND(misc-unused-parameters)

static OTF2_GlobalDefReaderCallbacks *make_callbacks(void)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = must_have(OTF2_GlobalDefReaderCallbacks_New());

    OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, on_clock);
    OTF2_GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeCallback(callbacks, on_tree_node);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodeDomainCallback(callbacks, on_domain);
    OTF2_GlobalDefReaderCallbacks_SetSystemTreeNodePropertyCallback(callbacks, on_property);
    OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(callbacks, on_process);
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location);
    OTF2_GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region);
    OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(callbacks, on_context);
    OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback(callbacks, on_source);
    OTF2_GlobalDefReaderCallbacks_SetInterruptGeneratorCallback(callbacks, on_generator);
    OTF2_GlobalDefReaderCallbacks_SetParameterCallback(callbacks, on_parameter);
    OTF2_GlobalDefReaderCallbacks_SetGroupCallback(callbacks, on_group);
    OTF2_GlobalDefReaderCallbacks_SetCommCallback(callbacks, on_comm);
    OTF2_GlobalDefReaderCallbacks_SetInterCommCallback(callbacks, on_intercomm);
    OTF2_GlobalDefReaderCallbacks_SetMetricMemberCallback(callbacks, on_member);
    OTF2_GlobalDefReaderCallbacks_SetMetricClassCallback(callbacks, on_class);
    OTF2_GlobalDefReaderCallbacks_SetMetricInstanceCallback(callbacks, on_instance);
    return callbacks;
}

static int check_definitions(const struct definitions *definitions, const char *stem,
                             struct error *error)
{
    for (size_t i = 0; i < json_array_size(definitions->facts); i++)
        if (json_is_null(json_array_get(definitions->facts, i)))
            return error_set(error, "%s.def is damaged: a property is not JSON", stem);

    if (!definitions->ticks_per_second)
        return error_set(error, "%s.def does not give the clock's resolution", stem);
    return 0;
}

struct definitions *definitions_read(struct archive *archive, struct error *error)
{
    struct definitions *definitions = xcalloc(1, sizeof *definitions);
    definitions->from_uncover = archive->from_uncover;
    definitions->facts = must_have(json_array());

    OTF2_GlobalDefReaderCallbacks *callbacks = make_callbacks();
    const int result = archive_read_definitions(archive, callbacks, definitions, error);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);

    if (result || check_definitions(definitions, archive->stem, error)) {
        definitions_destroy(definitions);
        return NULL;
    }
    return definitions;
}

void definitions_destroy(struct definitions *definitions)
{
    if (!definitions)
        return;

    for (size_t i = 0; i < definitions->strings.count; i++)
        free(((char **)definitions->strings.items)[i]);
    for (size_t i = 0; i < definitions->groups.count; i++)
        free(((struct def_group *)definitions->groups.items)[i].ranks);
    for (size_t i = 0; i < definitions->metrics.count; i++)
        free(((struct def_metric *)definitions->metrics.items)[i].members);

    struct table *const tables[] = {
        &definitions->strings,   &definitions->tree_nodes, &definitions->processes,
        &definitions->locations, &definitions->regions,    &definitions->contexts,
        &definitions->groups,    &definitions->comms,      &definitions->members,
        &definitions->metrics,   &definitions->sources,    &definitions->generators};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        free(tables[i]->items);
        map_clear(&tables[i]->index);
    }

    json_decref(definitions->facts);
    map_clear(&definitions->sample_locations);
    map_clear(&definitions->accelerator_types);
    free(definitions->profile_facts);
    free(definitions->rank_locations);
    free(definitions);
}
