#include "formats/paraver/read_samples.h"

#include <stdlib.h>

#include "formats/paraver/conventions.h"
#include "formats/profile/foreign_profile.h"

struct prv_samples {
    const struct model *model;
    const struct prv_labels *labels;
    struct foreign_profile *extrae; /* NULL if its samples stay plain events */
    bool is_finished;
    struct map locations; /* by the values of a function and a line */
    struct map stacks;    /* by stack_key */
};

/* Extrae's values for one depth of a stack; 0 where there is none. */
struct frame_values {
    int64_t function, line;
};

/* What the label of a line says. */
struct source_line {
    char *file, *object; /* owned; NULL if unknown */
    uint32_t line;
};

struct prv_samples *prv_samples_create(struct model *model, const struct prv_labels *labels,
                                       enum samples_wanted wanted)
{
    struct prv_samples *samples = xcalloc(1, sizeof *samples);
    samples->model = model;
    samples->labels = labels;

    if (wanted == SAMPLES_ALL && !model->code)
        samples->extrae = foreign_profile_create(model);
    return samples;
}

void prv_samples_destroy(struct prv_samples *samples)
{
    if (!samples)
        return;

    foreign_profile_destroy(samples->extrae);
    map_clear(&samples->locations);
    map_clear(&samples->stacks);
    free(samples);
}

void prv_samples_finish(struct prv_samples *samples)
{
    samples->is_finished = true;
    if (samples->extrae)
        foreign_profile_finish(samples->extrae, 0);
}

void prv_samples_begin(const struct prv_samples *samples, struct reorder *out)
{
    struct event stretch;
    for (uint32_t node = 0; samples->extrae && node < samples->model->node_count; node++)
        if (foreign_profile_stretch(samples->extrae, node, &stretch))
            reorder_put(out, &stretch);
}

static uint64_t own_value(const struct pair *pairs, size_t count, uint32_t type)
{
    for (size_t i = 0; i < count; i++)
        if (pairs[i].type == type && pairs[i].value >= 0)
            return (uint64_t)pairs[i].value;
    return STORED_NONE;
}

/* Such a line is one event, whose kind its first pair tells. */
static bool convert_own_line(const struct profile_facts *facts, const struct pair *pairs,
                             size_t count, struct event *event)
{
    const uint64_t weight = own_value(pairs, count, TYPE_PROFILE_WEIGHT);

    if (pairs[0].type == TYPE_PROFILE_STRETCH) {
        const struct stored_stretch stretch = {.node = own_value(pairs, count, TYPE_PROFILE_NODE),
                                               .length_ns = (uint64_t)pairs[0].value,
                                               .weight = weight,
                                               .lost = own_value(pairs, count, TYPE_PROFILE_LOST)};
        return profile_facts_stretch(facts, &stretch, event);
    }

    const struct stored_sample sample = {.is_stack = pairs[0].type == TYPE_PROFILE_STACK,
                                         .code = (uint64_t)pairs[0].value,
                                         .thread = own_value(pairs, count, TYPE_PROFILE_THREAD),
                                         .socket = own_value(pairs, count, TYPE_PROFILE_SOCKET),
                                         .weight = weight};
    return profile_facts_sample(facts, &sample, event);
}

static bool is_unresolved(const char *name)
{
    return !strcmp(name, "Unresolved") || !strcmp(name, "_NOT_Found") || !strcmp(name, "??");
}

/* A label that ends in brackets has its long form in them. The caller frees it. */
static char *long_form(const char *label)
{
    const char *bracket = strstr(label, " [");
    if (!bracket || !text_ends_with(label, "]"))
        return xstrdup(label);

    const char *inside = bracket + strlen(" [");
    return must_have(strndup(inside, strlen(inside) - strlen("]")));
}

/* The short form is "begin..end", or in newer versions the beginning alone. Other brackets, such as
 * those of "[clone .cold]", are part of the name. The caller frees it. */
static char *function_name(const char *label)
{
    char *name = xstrdup(label ? label : "Unresolved");
    text_trim(name);

    char *whole = long_form(name);
    const bool begins_alike = !strncmp(name, whole, strcspn(name, ". "));
    free(begins_alike ? name : whole);
    if (begins_alike)
        name = whole;

    if (!is_unresolved(name))
        return name;
    free(name);
    return xstrdup("[unknown]");
}

/* The long form is "FILE:LINE, OBJECT", or in older versions "LINE (FILE, OBJECT)". */
static struct source_line parse_line(const char *label)
{
    struct source_line source = {0};
    char *trimmed = xstrdup(label ? label : "");
    text_trim(trimmed);
    char *text = long_form(trimmed);
    free(trimmed);

    uint64_t line = 0;
    const char *at = text;
    const bool is_old =
        scan_unsigned(&at, &line) && scan_text(&at, " (") && text_ends_with(at, ")");
    char *file = is_old ? text + (at - text) : text;
    if (is_old)
        file[strlen(file) - 1] = '\0';

    char *comma = strstr(file, ", ");
    if (comma) {
        source.object = xstrdup(comma + strlen(", "));
        *comma = '\0';
    }

    if (!is_old) {
        char *colon = strrchr(file, ':');
        line = colon ? strtoul(colon + 1, NULL, 10) : 0;
        if (colon)
            *colon = '\0';
    }

    if (line && line < NONE && !is_unresolved(file)) {
        source.file = xstrdup(file);
        source.line = (uint32_t)line;
    }
    free(text);
    return source;
}

static uint32_t add_location(const struct prv_samples *samples, struct frame_values values)
{
    struct code_table *code = foreign_profile_code(samples->extrae);
    char *name =
        function_name(prv_labels_name(samples->labels, TYPE_SAMPLED_FUNCTION, values.function));
    const struct source_line source =
        parse_line(prv_labels_name(samples->labels, TYPE_SAMPLED_LINE, values.line));

    const struct code_function function = {
        .name = code_table_text(code, name),
        .object = code_table_text(code, source.object ? source.object : "[unknown]")};
    const struct code_location location = {.function = code_table_function(code, function),
                                           .file = source.file ? code_table_text(code, source.file)
                                                               : NULL,
                                           .line = source.line,
                                           .inlined_into = NONE};

    free(name);
    free(source.file);
    free(source.object);
    return code_table_location(code, location);
}

static uint32_t find_location(struct prv_samples *samples, struct frame_values values)
{
    const uint64_t key = hash_mix(hash_mix(0, (uint64_t)values.function), (uint64_t)values.line);
    if (index_find(&samples->locations, key) == NONE)
        index_put(&samples->locations, key, add_location(samples, values));
    return index_find(&samples->locations, key);
}

/* Extrae records a fixed number of callers, so a stack is whole only if it reaches `main`. */
static uint32_t add_stack(struct prv_samples *samples, const struct frame_values *frames,
                          size_t depth)
{
    struct code_table *code = foreign_profile_code(samples->extrae);
    uint32_t locations[EXTRAE_DEPTHS];
    bool truncated = true;
    for (size_t i = 0; i < depth; i++) {
        locations[i] = find_location(samples, frames[i]);
        if (!strcmp(code->functions[code->locations[locations[i]].function].name, "main"))
            truncated = false;
    }

    uint32_t stack = NONE;
    for (size_t i = depth; i > 0; i--)
        stack = code_table_stack(code, (struct stack_frame){locations[i - 1], stack, truncated});
    return stack;
}

static uint64_t stack_key(const struct frame_values *frames, size_t depth)
{
    uint64_t key = 0;
    for (size_t i = 0; i < depth; i++)
        key = hash_mix(hash_mix(key, (uint64_t)frames[i].function), (uint64_t)frames[i].line);
    return key;
}

/* Fills zeroed frames, and gives how many follow each other from the innermost on. */
static size_t take_frames(struct pair *pairs, size_t count, struct frame_values *frames)
{
    for (struct pair *pair = pairs; pair < pairs + count; pair++) {
        if (!prv_is_extrae_sample_type(pair->type))
            continue;

        pair->taken = true;
        if (pair->is_malformed)
            continue;
        if (pair->type < TYPE_SAMPLED_LINE)
            frames[pair->type - TYPE_SAMPLED_FUNCTION].function = pair->value;
        else
            frames[pair->type - TYPE_SAMPLED_LINE].line = pair->value;
    }

    size_t depth = 0;
    while (depth < EXTRAE_DEPTHS && frames[depth].function)
        depth++;
    return depth;
}

static void take_extrae_sample(struct prv_samples *samples, uint32_t row, uint64_t time,
                               struct pair *pairs, size_t count, struct reorder *out)
{
    struct frame_values frames[EXTRAE_DEPTHS] = {0};
    const size_t depth = take_frames(pairs, count, frames);
    if (!depth)
        return;

    const uint64_t key = stack_key(frames, depth);
    const uint32_t stack = index_find(&samples->stacks, key);
    if (!samples->is_finished) {
        if (stack == NONE)
            index_put(&samples->stacks, key, add_stack(samples, frames, depth));
        foreign_profile_count(samples->extrae, row, time, depth > 1);

        /* The first reading only surveys times, and must see those of all later events. */
        for (size_t i = 0; i < FOREIGN_SAMPLE_EVENTS; i++)
            reorder_put(out, &(struct event){.time = time});
        return;
    }

    struct event events[FOREIGN_SAMPLE_EVENTS];
    const size_t event_count = foreign_profile_events(samples->extrae, row, time, stack, events);
    for (size_t i = 0; i < event_count; i++)
        reorder_put(out, &events[i]);
}

static bool has_extrae_sample(const struct pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (prv_is_extrae_sample_type(pairs[i].type))
            return true;
    return false;
}

void prv_samples_take(struct prv_samples *samples, uint32_t row, uint64_t time, struct pair *pairs,
                      size_t count, struct reorder *out)
{
    if (!count || !prv_begins_own_sample(pairs[0].type)) {
        if (samples->extrae && has_extrae_sample(pairs, count))
            take_extrae_sample(samples, row, time, pairs, count, out);
        return;
    }

    for (size_t i = 0; i < count; i++)
        pairs[i].taken = prv_is_profile_type(pairs[i].type);

    const struct profile_facts *facts = prv_labels_profile(samples->labels);
    struct event event = {.time = time, .row = row};
    if (facts && !pairs[0].is_malformed && convert_own_line(facts, pairs, count, &event))
        reorder_put(out, &event);
}
