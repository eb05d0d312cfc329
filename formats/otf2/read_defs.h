/* An archive's global definitions, as they are. Other tools write them in any order, and some
 * twice. They refer to each other by number, and any number may turn out to be undefined. */
#pragma once

#include <jansson.h>

#include "common/index.h"
#include "formats/otf2/read_files.h"

/* While an archive is read, a time is the nanoseconds since its clock's offset, plus this. Events
 * may come before the offset, and 0 is left to mean no time. */
#define TIME_BIAS (UINT64_C(1) << 62)

/* Definitions of one kind, in the order of the file. Their numbers may be sparse. */
struct table {
    void *items;
    size_t count;
    struct map index; /* by number */
};

static inline const void *table_find(const struct table *table, uint64_t number, size_t size)
{
    const uint32_t index = index_find(&table->index, number);
    return index == NONE ? NULL : (const char *)table->items + index * size;
}

/* NULL if the number is not defined. */
#define TABLE_FIND(table, type, number) ((const type *)table_find(table, number, sizeof(type)))

struct def_tree_node {
    uint32_t name, class, parent;
    bool is_node, is_socket; /* by its domains */
};

/* A location group. */
struct def_process {
    uint32_t name, tree_node;
    uint32_t owner; /* the process that made an accelerator's context, else NONE */
};

struct def_location {
    uint64_t number;
    uint32_t name, process;
    bool of_metrics, of_device, has_events;
};

struct def_source {
    uint32_t file, line;
};

struct def_region {
    uint32_t name;
    OTF2_Paradigm paradigm;
    OTF2_RegionRole role;
    struct def_source source;
};

struct def_context {
    uint32_t region, source, parent;
};

struct def_group {
    bool is_self;
    bool uses_world_ranks; /* events name its members by their ranks in the world */
    uint64_t *ranks;       /* in the world */
    uint32_t size;
};

struct def_comm {
    uint32_t group;
    uint32_t other_group; /* of an intercommunicator, else NONE */
};

struct def_member {
    uint32_t name, unit;
    OTF2_MetricMode mode;
    OTF2_Type type;
    double scale;
};

/* A class, which has members, or an instance of one. */
struct def_metric {
    uint32_t *members;
    uint8_t member_count;
    uint32_t class, tree_node; /* of an instance, else NONE */
    uint64_t scope; /* a key for what it measures, or 0 if that is the location that records it */
};

/* Only read_defs.c changes it. */
struct definitions {
    bool from_uncover;
    uint64_t ticks_per_second, offset_ticks, length_ticks;
    uint64_t date_ns; /* of the offset, since the epoch; 0 if unknown */

    struct table strings, tree_nodes, processes, locations, regions, groups, comms, members,
        metrics;
    struct table contexts, sources;
    struct table generators; /* of uint64_t: the period in ns, of those that have one */
    uint64_t *rank_locations;
    uint32_t rank_count;
    json_t *facts;                /* see metadata.h */
    struct map sample_locations;  /* by number: those that a fact says have only samples */
    struct map accelerator_types; /* by parameter: the Paraver type that we have written as it */
    uint32_t *profile_facts;      /* strings */
    size_t profile_fact_count;
};

/* NULL on failure. */
struct definitions *definitions_read(struct archive *archive, struct error *error);
void definitions_destroy(struct definitions *definitions);

/* "" if it is not defined. */
const char *definitions_text(const struct definitions *definitions, uint32_t string);
