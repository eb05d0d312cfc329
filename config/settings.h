/* What the user asked for: defaults, then the XML, then the options. Every value is checked. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "config/options.h"

enum helper_mode { HELPERS_SIDECAR, HELPERS_RANKS, HELPERS_STEP };
enum tracer_kind { TRACER_BUILTIN, TRACER_NONE, TRACER_EXTRAE };
enum merge_choice { MERGE_AUTO, MERGE_ALWAYS, MERGE_NEVER };
enum source_choice { VIA_AUTO, VIA_PERF, VIA_PAPI, VIA_POWERCAP };
enum cpu_domain { DOMAIN_USER, DOMAIN_KERNEL, DOMAIN_ALL };

/* The users' words for the values above, each list ending in NULL. */
extern const char *const helper_mode_names[], *const source_choice_names[];

enum { WISHES_MAX = 4096, WISH_BYTES_MAX = 255, FAMILIES_MAX = 64 };

/* A counter's name as the user wrote it. */
struct wish {
    char *name;
    char *where;  /* "FILE:LINE" */
    int32_t line; /* of a --no-detect file, whose every line is a helper; else 0 */
};

struct wishes {
    struct wish *items;
    size_t count;
};

enum direction { DIRECTION_READ, DIRECTION_WRITE, DIRECTION_BOTH, DIRECTIONS };

struct family_event {
    const char *name;   /* in labels */
    const char *fields; /* "event=0x5,umask=0xcf", or the kernel's alias; several add up with "+" */
    double bytes;       /* for each count; 0 takes the scale of the kernel's alias */
    const char *papi;   /* PAPI's name for each of those, where it is not `name` */
};

/* One kind of memory controller: a row of the catalogue, or a <family> of the XML. */
struct family {
    const char *name, *title;
    const char *cpus;    /* fnmatch patterns for "VENDOR-FAMILY-MODEL", in decimal; NULL for any */
    const char *pmus;    /* the kernel's names, in which # is a number */
    const char *label;   /* before a channel's number in labels; NULL for the kernel's name */
    const char *channel; /* the same in the names of rows */
    struct family_event events[DIRECTIONS];
    uint32_t channels, event_step; /* where one PMU has several channels: how `event` goes on */
    bool hbm;
    const char *caveat;
    const char *where; /* "FILE:LINE" of a user's family */
};

/* Strings are owned, and NULL where not given. */
struct settings {
    char *config_path;
    enum helper_mode helpers;
    enum tracer_kind tracer;
    char *tracer_library; /* as the user wrote it */
    bool trace_mpi, trace_openmp;
    uint64_t buffer_bytes;
    bool in_memory; /* --buffer-policy memory */
    uint64_t min_duration_ns;
    char **excluded;
    size_t excluded_count;
    enum merge_choice merge;
    char *trace_name; /* the text of <merge> */
    char *trace_prefix, *temporal_directory, *final_directory;
    char **warnings; /* about the configuration, each to be shown once a job */
    size_t warning_count;

    bool uncore, energy, network;
    struct wishes uncore_names;  /* none: the memory controllers' reads and writes */
    struct wishes network_names; /* none: the bytes of every port */
    struct wishes cpu_names;
    enum cpu_domain cpu_domain;
    uint64_t period_ns, network_period_ns;
    bool period_given;
    enum source_choice source, energy_source;
    bool balance, no_detect;
    uint32_t counters_per_helper; /* 0 for no limit */
    char *machine_path;
    struct family *families;
    size_t family_count;
};

/* The settings are to be freed after a failure too. */
MUST_CHECK int settings_load(struct settings *settings, const struct options *options,
                             struct error *error);
void settings_free(struct settings *settings);

/* Writes Extrae's own copy of the user's XML: its storage in `directory` (but for a user's
 * temporal-directory), and its uncore and network sampling and its merge switched off. Without a
 * user's file it traces MPI and OpenMP. */
MUST_CHECK int settings_write_for_extrae(const struct settings *settings, const char *directory,
                                         const char *path, struct error *error);
