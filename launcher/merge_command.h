/* The commands that merge a run: as arguments for exec, and as a user would type them. */
#pragma once

#include "launcher/run_info.h"
#include "launcher/words.h"

#define MERGE_NO_TIME "the job's launcher would kill a task that stays to merge"

struct merge_command {
    struct words argv;
    char *log;  /* the file for its output, or NULL for standard error */
    char *text; /* for a message; it is never run */
};

/* Extrae's merger, which makes EXTRAE_TRACE. */
struct merge_command merge_command_for_extrae(const struct run_info *run);

/* uncover-merge. */
struct merge_command merge_command_for_run(const struct run_info *run, enum merge_action action);

/* uncover-report, for the answers that end a job: from all its data, or from its summary. */
struct merge_command merge_command_for_answers(const struct run_info *run, bool from_summary);

void merge_command_free(struct merge_command *command);

/* "WHY; to merge, run: COMMANDS", which the caller frees. */
char *merge_command_advice(const struct run_info *run, const char *why);
