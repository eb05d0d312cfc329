/* What the user asked for: defaults, then the XML, then the options. Every value is checked. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "config/options.h"

enum helper_mode { HELPERS_SIDECAR, HELPERS_RANKS, HELPERS_STEP };
enum tracer_kind { TRACER_BUILTIN, TRACER_NONE, TRACER_EXTRAE };
enum merge_choice { MERGE_AUTO, MERGE_ALWAYS, MERGE_NEVER };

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
};

MUST_CHECK int settings_load(struct settings *settings, const struct options *options,
                             struct error *error);
void settings_free(struct settings *settings);

/* Writes Extrae's own copy of the user's XML: its storage in `directory`, and its uncore and
 * network sampling and its merge switched off. Without a user's file it traces MPI and OpenMP. */
MUST_CHECK int settings_write_for_extrae(const struct settings *settings, const char *directory,
                                         const char *path, struct error *error);
