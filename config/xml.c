#include "config/xml.h"

#include <libxml/entities.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"
#include "config/document.h"
#include "config/values.h"

struct reader {
    struct settings *settings;
    struct xml_notes *notes;
    struct error *error;
    char *where;     /* "FILE:LINE" of the element in hand */
    char *value;     /* the last one fetched */
    size_t room;     /* nodes and bytes that may still be read; entities can repeat both */
    bool failed;     /* and `error` says why */
    bool uncore_set; /* an enabled <uncore> was read, which no disabled one takes back */
    bool energy_set; /* else energy goes with <uncore> */
};

static void reject(struct reader *reader)
{
    if (!reader->failed)
        error_format(reader->error, "%s: %s", reader->where, reader->error->text);
    reader->failed = true;
}

static bool spend(struct reader *reader, size_t amount)
{
    if (amount >= reader->room && !reader->failed) {
        error_format(reader->error, "entities make the file too large: write it without them");
        reject(reader);
    }
    reader->room -= reader->failed ? 0 : amount;
    return !reader->failed;
}

/* The text among these nodes with $VARIABLE$ expanded, until the next call. NULL if it is empty. */
static const char *fetch(struct reader *reader, const xmlNode *first)
{
    free(reader->value);
    char *text = reader->value = reader->failed ? NULL : document_text(first, reader->error);
    if (!text) {
        reject(reader);
        return NULL;
    }
    const size_t length = strlen(text);
    if (length > 2 && text[0] == '$' && strchr(text + 1, '$') == text + length - 1) {
        text[length - 1] = '\0';
        const char *content = getenv(text + 1);
        if (!content)
            settings_warn(reader->settings, "%s: the variable %s is not set, so its value is empty",
                          reader->where, text + 1);
        reader->value = trim(xstrdup(content ? content : ""));
        free(text);
    }
    return spend(reader, length) && reader->value[0] ? reader->value : NULL;
}

static const char *attribute(struct reader *reader, const xmlNode *node, const char *name)
{
    const xmlAttr *found = element_attribute(node, name);
    return found ? fetch(reader, found->children) : NULL;
}

static char *copy(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static void check(struct reader *reader, int result)
{
    if (result < 0)
        reject(reader);
}

static bool says_yes(struct reader *reader, const xmlNode *node, bool ours)
{
    const char *word = attribute(reader, node, "enabled");
    if (!word || !strcasecmp(word, "no"))
        return false;
    const bool yes = !strcasecmp(word, "yes");
    if (!yes && (ours || !strcasecmp(word, "true") || !strcmp(word, "1")))
        settings_warn(reader->settings,
                      "%s: enabled=\"%.100s\" switches <%s> off; only \"yes\" is on", reader->where,
                      word, node->name);
    return yes;
}

static void add_names(struct reader *reader, const xmlNode *node, struct wishes *wishes)
{
    const char *list = fetch(reader, node->children);
    if (list)
        check(reader, wishes_add(wishes, list, reader->where, 0, reader->error));
}

static void add_sampled_names(struct reader *reader, const xmlNode *node, struct wishes *wishes)
{
    for (const xmlNode *child = node->children; child; child = child->next)
        if (child->type == XML_ELEMENT_NODE)
            settings_warn(reader->settings,
                          "%s: <%.100s> is not read; write the names directly in <%s>",
                          reader->where, child->name, node->name);
    add_names(reader, node, wishes);
}

static void replace_text(struct reader *reader, const xmlNode *node, char **text)
{
    free(*text);
    *text = copy(fetch(reader, node->children));
}

static void read_trace(struct reader *reader, const xmlNode *node, bool on)
{
    struct settings *settings = reader->settings;
    if (on)
        return;
    settings->tracer = TRACER_NONE;
    settings->uncore = false;
    settings_warn(settings, "%s: <%s> is not enabled=\"yes\", so nothing is measured",
                  reader->where, node->name);
}

static void read_mpi(struct reader *reader, const xmlNode *node, bool on)
{
    *(element_is(node, "mpi") ? &reader->settings->trace_mpi : &reader->settings->trace_openmp) =
        on;
}

static void read_counters(struct reader *reader, const xmlNode *node, bool on)
{
    if (reader->uncore_set)
        return;
    if (!on && reader->settings->uncore)
        settings_warn(reader->settings,
                      "%s: <%s> is not enabled=\"yes\", so <uncore> is off and memory traffic is "
                      "not measured",
                      reader->where, node->name);
    reader->settings->uncore = on;
}

static void read_uncore(struct reader *reader, const xmlNode *node, bool on)
{
    struct settings *settings = reader->settings;
    settings->uncore = reader->uncore_set |= on;
    if (!on)
        return;
    const char *period = attribute(reader, node, "period");
    if (period)
        check(reader, value_set(settings, "period", period, reader->error));
    add_sampled_names(reader, node, &settings->uncore_names);
}

static void read_network(struct reader *reader, const xmlNode *node, bool on)
{
    struct settings *settings = reader->settings;
    settings->network |= on;
    if (!on)
        return;
    const char *period = attribute(reader, node, "period");
    if (period)
        check(reader,
              value_period(settings, period, "100ms", &settings->network_period_ns, reader->error));
    add_sampled_names(reader, node, &settings->network_names);
}

static void read_energy(struct reader *reader, const xmlNode *node, bool on)
{
    reader->settings->energy = on;
    reader->energy_set = true;
    const char *source = on ? attribute(reader, node, "source") : NULL;
    const int choice = source ? value_choice(source, source_choice_names, reader->error) : 0;
    check(reader, choice);
    reader->settings->energy_source = choice < 0 ? VIA_AUTO : (enum source_choice)choice;
}

static void read_set(struct reader *reader, const xmlNode *node, bool on)
{
    if (!on || reader->settings->cpu_names.count)
        return;
    const char *domain = attribute(reader, node, "domain");
    if (domain && !strcasecmp(domain, "all"))
        reader->settings->cpu_domain = DOMAIN_ALL;
    else if (domain && !strcasecmp(domain, "kernel"))
        reader->settings->cpu_domain = DOMAIN_KERNEL;
    else if (domain && strcasecmp(domain, "user") != 0)
        settings_warn(reader->settings,
                      "%s: domain=\"%.100s\" is taken as user; the others are kernel and all",
                      reader->where, domain);
    add_names(reader, node, &reader->settings->cpu_names);
}

static void read_storage(struct reader *reader, const xmlNode *node, bool on)
{
    struct settings *settings = reader->settings;
    if (on)
        replace_text(reader, node,
                     element_is(node, "trace-prefix")      ? &settings->trace_prefix
                     : element_is(node, "final-directory") ? &settings->final_directory
                                                           : &settings->temporal_directory);
}

static void read_buffer_size(struct reader *reader, const xmlNode *node, bool on)
{
    const char *size = on ? fetch(reader, node->children) : NULL;
    if (size && size[strspn(size, "0123456789")])
        settings_warn(
            reader->settings,
            "%s: the size '%.100s' is not used: write a number of events, in digits alone",
            reader->where, size);
    else if (size)
        reader->notes->buffer_events = strtoull(size, NULL, 10);
}

static void read_merge(struct reader *reader, const xmlNode *node, bool on)
{
    reader->settings->merge = on ? MERGE_AUTO : MERGE_NEVER;
    if (on)
        replace_text(reader, node, &reader->settings->trace_name);
}

static void read_uncover(struct reader *reader, const xmlNode *node, bool on)
{
    for (const xmlAttr *item = node->properties; on && item; item = item->next) {
        const char *name = (const char *)item->name;
        const char *text = strcasecmp(name, "enabled") ? fetch(reader, item->children) : NULL;
        const int result = text ? value_set(reader->settings, name, text, reader->error) : 0;
        if (result > 0)
            error_format(reader->error, "<uncover> has no such attribute; its attributes are "
                                        "named as the options of uncover --help");
        if (result) {
            error_format(reader->error, "%.100s: %s", name, reader->error->text);
            reject(reader);
        }
    }
}

static void read_family_event(struct reader *reader, const xmlNode *node, const char *name,
                              struct family_event *event)
{
    free((void *)event->fields);
    *event = (struct family_event){.name = name, .fields = copy(fetch(reader, node->children))};
    const char *text = attribute(reader, node, "bytes");
    uint64_t bytes = 0;
    if (text && value_count(text, 1 << 30, &bytes, reader->error)) {
        error_format(reader->error, "bytes of <%s>: %s", name, reader->error->text);
        reject(reader);
    }
    event->bytes = (double)bytes;
}

static void read_family(struct reader *reader, const xmlNode *node, bool on)
{
    static const char *const names[DIRECTIONS] = {"read", "write", "traffic"};
    struct settings *settings = reader->settings;
    if (!on)
        return;
    struct family *family = APPEND(settings->families, settings->family_count);
    family->where = xstrdup(reader->where);
    family->title = family->name = copy(attribute(reader, node, "name"));
    family->cpus = copy(attribute(reader, node, "cpu"));
    family->pmus = copy(attribute(reader, node, "pmu"));
    const char *caveat = attribute(reader, node, "caveat");
    family->caveat = caveat ? text_line(caveat) : NULL;
    const char *hbm = attribute(reader, node, "hbm");
    const int is_hbm =
        hbm ? value_choice(hbm, (const char *const[]){"no", "yes", NULL}, reader->error) : 0;
    check(reader, is_hbm);
    family->hbm = is_hbm > 0;
    for (const xmlNode *child = node->children; child; child = child->next)
        for (size_t i = 0; i < DIRECTIONS; i++)
            if (element_is(child, names[i]))
                read_family_event(reader, child, names[i], &family->events[i]);
    const struct family_event *events = family->events;
    const bool split = events[DIRECTION_READ].fields != NULL;
    const char *fault = NULL;
    if (!family->name || !family->pmus)
        fault = "<family> needs name=\"...\" and pmu=\"...\", as in pmu=\"uncore_imc_#\"";
    else if (split != !!events[DIRECTION_WRITE].fields || split == !!events[DIRECTION_BOTH].fields)
        fault = "<family> needs either <read> and <write>, or <traffic> alone";
    else if (settings->family_count > FAMILIES_MAX)
        fault = "there are more than 64 families: remove those of other sites";
    if (fault && !reader->failed)
        check(reader, error_set(reader->error, "%s", fault));
}

struct rule {
    const char *path;
    void (*read)(struct reader *reader, const xmlNode *node, bool on);
    bool has_children;
    bool ours;              /* a slip in its place or its `enabled` earns a warning */
    const char *attributes; /* if given, so does any other attribute */
};

static const struct rule rules[] = {
    {"/trace", read_trace, true, false, NULL},
    {"/trace/mpi", read_mpi, true, false, NULL},
    {"/trace/mpi/comm-calls", NULL, false, false, NULL},
    {"/trace/openmp", read_mpi, true, false, NULL},
    {"/trace/counters", read_counters, true, false, NULL},
    {"/trace/counters/cpu", NULL, true, false, NULL},
    {"/trace/counters/cpu/set", read_set, true, false, NULL},
    {"/trace/counters/uncore", read_uncore, false, true, " enabled period legacy_driver "},
    {"/trace/counters/network", read_network, false, true, " enabled period legacy_driver "},
    {"/trace/counters/energy", read_energy, false, true, " enabled source "},
    {"/trace/storage", NULL, true, false, NULL},
    {"/trace/storage/trace-prefix", read_storage, false, false, NULL},
    {"/trace/storage/temporal-directory", read_storage, false, false, NULL},
    {"/trace/storage/final-directory", read_storage, false, false, NULL},
    {"/trace/buffer", NULL, true, false, NULL},
    {"/trace/buffer/size", read_buffer_size, false, false, NULL},
    {"/trace/merge", read_merge, false, false, NULL},
    {"/trace/uncover", read_uncover, true, true, NULL},
    {"/trace/uncover/family", read_family, false, true, " enabled name pmu cpu hbm caveat "},
};

static void note_ignored(struct xml_notes *notes, const char *path)
{
    char name[128];
    const size_t used = strlen(notes->ignored);
    snprintf(name, sizeof name, "<%.100s>", path + strlen("/trace/"));
    if (!strstr(notes->ignored, name) && used + strlen(name) + 2 < sizeof notes->ignored)
        snprintf(notes->ignored + used, sizeof notes->ignored - used, "%s%s", used ? ", " : "",
                 name);
}

static void note_unknown(struct reader *reader, const xmlNode *node, const char *path)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->ours && element_is(node, strrchr(rule->path, '/') + 1)) {
            settings_warn(reader->settings, "%s: <%s> is not read here; its place is %s",
                          reader->where, node->name, rule->path);
            return;
        }
    }
    note_ignored(reader->notes, path);
}

static void check_attributes(struct reader *reader, const xmlNode *node, const char *known)
{
    for (const xmlAttr *item = node->properties; item; item = item->next) {
        char word[128];
        snprintf(word, sizeof word, " %.100s ", item->name);
        if (!strcasestr(known, word))
            settings_warn(reader->settings, "%s: <%s> has no attribute %.100s, so it is not used",
                          reader->where, node->name, item->name);
    }
}

static void visit_all(struct reader *reader, const xmlNode *node, const char *parent, bool on);

static void visit(struct reader *reader, const xmlNode *node, const char *parent, bool parent_on)
{
    char path[256];
    snprintf(path, sizeof path, "%.100s/%.100s", parent, node->name);
    free(reader->where);
    reader->where = xprintf("%s:%ld", reader->settings->config_path, xmlGetLineNo(node));
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) && strcasecmp(rule->path, path) != 0)
        rule++;
    if (rule == rules + COUNT_OF(rules)) {
        if (parent_on && says_yes(reader, node, false))
            note_unknown(reader, node, path);
        return;
    }
    const bool on = parent_on && says_yes(reader, node, rule->ours);
    if (on && rule->attributes)
        check_attributes(reader, node, rule->attributes);
    if (rule->ours && parent_on && !element_attribute(node, "enabled"))
        settings_warn(reader->settings, "%s: <%s> is off because it lacks enabled=\"yes\"",
                      reader->where, node->name);
    if (rule->read)
        rule->read(reader, node, on);
    if (rule->has_children)
        visit_all(reader, node->children, rule->path, on);
}

static void visit_all(struct reader *reader, const xmlNode *node, const char *parent, bool on)
{
    for (; node && spend(reader, 4); node = node->next) {
        if (node->type == XML_ELEMENT_NODE)
            visit(reader, node, parent, on);
        if (node->type != XML_ENTITY_REF_NODE)
            continue;
        const xmlEntity *entity = xmlGetDocEntity(node->doc, node->name);
        if (entity && entity->etype == XML_INTERNAL_GENERAL_ENTITY)
            visit_all(reader, entity->children, parent, on);
        else
            settings_warn(reader->settings, "%s: &%s; is outside the file and is not read",
                          reader->settings->config_path, node->name);
    }
}

int xml_read_settings(struct settings *settings, struct xml_notes *notes, struct error *error)
{
    xmlDoc *document = document_read(settings->config_path, error);
    if (!document)
        return -1;
    struct reader reader = {
        .settings = settings, .notes = notes, .error = error, .room = 4 * (size_t)CONFIG_BYTES_MAX};
    visit(&reader, xmlDocGetRootElement(document), "", true);
    if (!reader.energy_set)
        settings->energy = settings->uncore;
    free(reader.where);
    free(reader.value);
    xmlFreeDoc(document);
    return reader.failed ? -1 : 0;
}
