#include "stream/drain/filter_rules.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/calls.h"
#include "stream/record.h"

enum { SUBJECTS_MAX = SUBJECT_TALLIED + 2 * RECORD_REGIONS_MAX, TYPICAL_MESSAGE_BYTES = 8 };

/* A pass is poor if it made room for less than this part of the budget. A few such are usual, as a
 * new threshold starts at a quarter of the mean. */
enum { POOR_GAIN_DIVISOR = 8, USUAL_POOR_PASSES = 4 };

struct rule {
    uint64_t least_ticks; /* anything shorter is left out */
    bool excluded;
    uint64_t kept, kept_ticks;
};

struct filter_rules {
    const struct drain_policy *policy;
    bool helper, no_messages;
    uint64_t ticks_per_ms;
    uint64_t least_ticks;   /* the first threshold of each call and region */
    uint64_t message_bytes; /* that were kept, roughly */
    uint64_t poor_passes;   /* in a row */
    struct rule *by_subject;
    size_t count;
};

struct filter_rules *filter_rules_create(const struct drain_policy *policy, bool helper,
                                         uint64_t ticks_per_ms)
{
    struct filter_rules *rules = xcalloc(1, sizeof *rules);
    rules->policy = policy;
    rules->helper = helper;
    rules->ticks_per_ms = ticks_per_ms;
    rules->least_ticks = (uint64_t)((double)policy->min_duration_ns * (double)ticks_per_ms / 1e6);
    return rules;
}

void filter_rules_destroy(struct filter_rules *rules)
{
    if (rules)
        free(rules->by_subject);
    free(rules);
}

static bool is_excluded(const struct drain_policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->excluded_count; i++)
        if (fnmatch(policy->excluded[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static void add_rule(struct filter_rules *rules)
{
    const size_t subject = rules->count;
    struct rule *rule = APPEND(rules->by_subject, rules->count);
    if (subject < SUBJECT_TALLIED)
        return;

    const size_t call = (subject - SUBJECT_TALLIED) / 2;
    if (subject == SUBJECT_TALLIED + TALLY_OF_CALL(call) && call < CALL_COUNT)
        rule->excluded = is_excluded(rules->policy, calls[call].name);
    rule->least_ticks = rules->least_ticks;
}

static struct rule *rule_of(struct filter_rules *rules, uint64_t subject)
{
    /* The application may have overwritten its records, and they must not make this array huge. */
    subject %= SUBJECTS_MAX;

    while (rules->count <= subject)
        add_rule(rules);
    return &rules->by_subject[subject];
}

void filter_rules_name_region(struct filter_rules *rules, uint64_t region, const char *name)
{
    struct rule *rule = rule_of(rules, SUBJECT_TALLIED + TALLY_OF_REGION(region));
    rule->excluded = is_excluded(rules->policy, name);
}

bool filter_rules_exclude(struct filter_rules *rules, uint64_t subject)
{
    return rule_of(rules, subject)->excluded;
}

bool filter_rules_keep(struct filter_rules *rules, uint64_t subject, uint64_t ticks)
{
    struct rule *rule = rule_of(rules, subject);
    if (rule->excluded || ticks < rule->least_ticks)
        return false;

    rule->kept++;
    rule->kept_ticks += ticks;
    return true;
}

bool filter_rules_keep_message(struct filter_rules *rules)
{
    rules->message_bytes += TYPICAL_MESSAGE_BYTES;
    return !rules->no_messages;
}

bool filter_rules_end_sample(struct filter_rules *rules, uint64_t ticks)
{
    return rules->helper && ticks >= rule_of(rules, SUBJECT_SAMPLES)->least_ticks;
}

/* At least doubles the threshold. One and a half times the mean interval joins samples in pairs. */
static void raise_threshold(struct rule *rule, bool is_of_samples)
{
    const uint64_t mean = rule->kept_ticks / rule->kept;
    const uint64_t least = is_of_samples ? mean + mean / 2 : mean / 4 + 1;

    rule->least_ticks = MAX(least, 2 * rule->least_ticks);
}

/* A threshold is raised if its subject was kept more often than this. Where many subjects are each
 * a little rarer than the most frequent, passes would win less and less, so then the bar falls. */
static uint64_t find_bar(struct filter_rules *rules, uint64_t most_kept, bool won_little)
{
    rules->poor_passes = won_little ? rules->poor_passes + 1 : 0;

    uint64_t bar = most_kept / 2;
    for (uint64_t pass = USUAL_POOR_PASSES; pass < rules->poor_passes && bar > 1; pass++)
        bar /= 4;
    return bar;
}

bool filter_rules_tighten(struct filter_rules *rules, uint64_t budget_bytes, uint64_t added_bytes)
{
    uint64_t most_kept = 0;
    for (size_t subject = 0; subject < rules->count; subject++)
        if (subject != SUBJECT_SAMPLES || rules->helper)
            most_kept = MAX(most_kept, rules->by_subject[subject].kept);

    /* Messages go first if they take half of the budget, and otherwise last. */
    const uint64_t allowed_bytes = most_kept ? budget_bytes / 2 : 0;
    const bool drops_messages = !rules->no_messages && rules->message_bytes > allowed_bytes;
    rules->no_messages |= drops_messages;
    rules->message_bytes = 0;

    const uint64_t bar = find_bar(rules, most_kept, added_bytes < budget_bytes / POOR_GAIN_DIVISOR);
    for (size_t subject = 0; subject < rules->count; subject++) {
        struct rule *rule = &rules->by_subject[subject];
        if (!drops_messages && rule->kept > bar)
            raise_threshold(rule, subject == SUBJECT_SAMPLES);
        rule->kept = rule->kept_ticks = 0;
    }
    return drops_messages || most_kept > 2;
}

json_t *filter_rules_describe(const struct filter_rules *rules)
{
    uint64_t duration = 0, interval = 0;
    if (!rules->helper) {
        duration = rules->least_ticks;
        for (size_t subject = SUBJECT_TALLIED; subject < rules->count; subject++)
            duration = MAX(duration, rules->by_subject[subject].least_ticks);
    } else if (rules->count) {
        interval = rules->by_subject[SUBJECT_SAMPLES].least_ticks;
    }

    const bool excludes = !rules->helper && rules->policy->excluded_count;
    if (!duration && !interval && !excludes && !rules->no_messages)
        return NULL;

    const double ns_per_tick = 1e6 / (double)rules->ticks_per_ms;
    const json_int_t duration_ns = (json_int_t)((double)duration * ns_per_tick + 0.5);
    const json_int_t interval_ns = (json_int_t)((double)interval * ns_per_tick);
    return json_pack("{sI sb sb sI}", "min_duration_ns", duration_ns, "excluded", excludes,
                     "messages", rules->no_messages, "min_interval_ns", interval_ns);
}
