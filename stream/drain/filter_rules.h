/* Which records of one process are kept: at first what the user's filters let through, and less
 * each time that the rules are tightened. The rules count what they keep, to choose what to give
 * up. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "stream/drain/policy.h"

/* What a rule is about: one of these, or SUBJECT_TALLIED plus the subject of a tally. */
enum { SUBJECT_SAMPLES, SUBJECT_CPU, SUBJECT_STALL, SUBJECT_POLLS, SUBJECT_PAUSE, SUBJECT_TALLIED };

struct filter_rules;

/* The policy must outlast the rules. */
struct filter_rules *filter_rules_create(const struct drain_policy *policy, bool helper,
                                         uint64_t ticks_per_ms);
void filter_rules_destroy(struct filter_rules *rules);

void filter_rules_name_region(struct filter_rules *rules, uint64_t region, const char *name);

/* Whether a pattern of the user's leaves the subject out, whatever its length. */
bool filter_rules_exclude(struct filter_rules *rules, uint64_t subject);

/* Whether to keep something of that subject and length. If so, it is counted. */
bool filter_rules_keep(struct filter_rules *rules, uint64_t subject, uint64_t ticks);

/* The same for a record of a message. Messages are matched by their order, so a process keeps
 * either all of them or none. */
bool filter_rules_keep_message(struct filter_rules *rules);

/* Whether samples that are joined over so many ticks are to be written now. Only a helper's ever
 * are: a thread's wait for its next record that is kept. */
bool filter_rules_end_sample(struct filter_rules *rules, uint64_t ticks);

/* Gives up more of what was kept most often, and starts to count anew. False if nothing is left to
 * give up. `added_bytes` of records have come since the last call. */
bool filter_rules_tighten(struct filter_rules *rules, uint64_t budget_bytes, uint64_t added_bytes);

/* The "reduced" key of the process's fact, or NULL if everything is kept. */
json_t *filter_rules_describe(const struct filter_rules *rules);
