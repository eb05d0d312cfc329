#include "formats/native/run_layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/quantity.h"
#include "common/text.h"
#include "timeline/counter_type.h"
#include "timeline/event_type.h"

static bool have_same(const struct scan_node *a, const struct scan_node *b, const char *key)
{
    return !strcmp(fact_text(a->fact, key), fact_text(b->fact, key));
}

/* Also true if one of them is the other without its domain. */
static bool is_same_host(const char *a, const char *b)
{
    const size_t length = strcspn(a, ".");
    if (strcspn(b, ".") != length || strncmp(a, b, length) != 0)
        return false;
    return !a[length] || !b[length] || !strcmp(a, b);
}

/* Gives the model's node for a host. A foreign trace may know it already, or if both have only one
 * node, know it by no real name at all. */
static uint32_t place_host(const struct scan *scan, struct model *model, size_t foreign_count,
                           const char *host)
{
    for (uint32_t i = 0; i < foreign_count; i++)
        if (is_same_host(model->nodes[i].name, host))
            return i;

    if (foreign_count != 1 || scan->node_count != 1)
        return model_node(model, host);

    if (strncmp(model->nodes[0].name, host, strcspn(host, ".")) != 0) {
        free(model->nodes[0].name);
        model->nodes[0].name = xstrdup(host);
    }
    return 0;
}

static void describe_node(struct model *model, uint32_t index, const json_t *fact)
{
    struct node *node = &model->nodes[index];
    const json_t *sockets = json_object_get(fact, "sockets");
    node->socket_count = (uint32_t)json_array_size(sockets);

    for (size_t socket = 0; socket < json_array_size(sockets); socket++) {
        const json_t *cpus = json_object_get(json_array_get(sockets, socket), "cpus");
        for (size_t i = 0; i < json_array_size(cpus); i++) {
            const uint64_t cpu = (uint64_t)json_integer_value(json_array_get(cpus, i));
            index_put(&node->socket_of_cpu, cpu, socket);
        }
    }

    const json_t *absent = json_object_get(fact, "absent");
    for (size_t i = 0; i < json_array_size(absent); i++) {
        const json_t *item = json_array_get(absent, i);
        *APPEND(model->absences, model->absence_count) =
            (struct absence){index, xstrdup(fact_text(item, "what")),
                             xstrdup(fact_text(item, "state")), xstrdup(fact_text(item, "reason"))};
    }
}

/* The scan's nodes so far, by the hash of their host's name. */
struct hosts {
    struct map counts, firsts;
};

static int add_node(struct run_layout *layout, struct model *model, size_t number,
                    size_t foreign_count, struct hosts *hosts, struct error *error)
{
    const struct scan *scan = layout->scan;
    const struct scan_node *node = &scan->nodes[number];

    const uint64_t host_key = hash_text(0, fact_text(node->fact, "host"));
    const uint32_t namesakes = (uint32_t)map_get(&hosts->counts, host_key);
    xmap_put(&hosts->counts, host_key, namesakes + 1);
    if (!namesakes)
        index_put(&hosts->firsts, host_key, number);

    const struct scan_node *first = &scan->nodes[index_find(&hosts->firsts, host_key)];
    if (!have_same(node, first, "key"))
        return error_set(error, "%s and %s are two runs on one node: merge each by itself",
                         first->path, node->path);
    if (!have_same(node, &scan->nodes[0], "key"))
        model_warn(model, "the nodes were recorded as different runs, and are merged as one");

    const char *host = fact_text(node->fact, "host");
    if (namesakes) {
        char *name = xprintf("%s#%u", host, namesakes + 1);
        layout->model_nodes[number] = model_node(model, name);
        free(name);
    } else {
        const char *name = host[0] ? host : "unnamed";
        layout->model_nodes[number] = place_host(scan, model, foreign_count, name);
    }

    describe_node(model, layout->model_nodes[number], node->fact);

    struct node *described = &model->nodes[layout->model_nodes[number]];
    described->worker = node->worker;
    if (!described->ceilings)
        described->ceilings = ceilings_share(node->ceilings);
    return 0;
}

static int add_nodes(struct run_layout *layout, struct model *model, struct error *error)
{
    const size_t foreign_count = model->node_count;
    struct hosts hosts = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < layout->scan->node_count; i++)
        result = add_node(layout, model, i, foreign_count, &hosts, error);

    map_clear(&hosts.counts);
    map_clear(&hosts.firsts);
    return result;
}

static void describe_job(const struct scan *scan, struct model *model)
{
    const json_t *fact = scan->nodes[0].fact;
    const json_t *command = json_object_get(fact, "command");

    for (size_t i = 0; i < json_array_size(command); i++) {
        const char *text = json_string_value(json_array_get(command, i));
        char *word = text_shell_word(text ? text : "");
        char *before = model->command;
        model->command = before ? xprintf("%s %s", before, word) : xstrdup(word);
        free(word);
        free(before);
    }

    if (fact_text(fact, "cpu_name")[0])
        model->cpu_name = xstrdup(fact_text(fact, "cpu_name"));
    if (fact_text(fact, "trace")[0])
        model->trace_name = xstrdup(fact_text(fact, "trace"));

    if (fact_number(fact, "nodes") > (int64_t)scan->node_count && !model->is_one_node) {
        model_warn(model, "only %zu of the job's %" PRId64 " nodes left data", scan->node_count,
                   fact_number(fact, "nodes"));
        model->partial = true;
    }
}

static void warn_of_reduction(struct model *model)
{
    if (model->reduction.least_ns)
        model_warn(model, "reduced: calls and regions shorter than %s may be counted and not shown",
                   duration_text(model->reduction.least_ns).text);
    if (model->reduction.excluded)
        model_warn(model, "reduced: excluded calls and regions are counted and not shown");
    if (model->reduction.messages)
        model_warn(model, "reduced: messages are left out for ranks whose buffer they did not fit");
    if (model->reduction.interval_ns)
        model_warn(model,
                   "reduced: samples were joined to intervals of %s or more, with exact totals",
                   duration_text(model->reduction.interval_ns).text);
}

static int by_task_and_thread(const void *left, const void *right)
{
    const struct run_thread *a = left, *b = right;

    if (a->task != b->task)
        return a->task < b->task ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->stream->thread > b->stream->thread) - (a->stream->thread < b->stream->thread);
}

static void list_threads(struct run_layout *layout)
{
    const struct scan *scan = layout->scan;
    layout->thread_count = scan->stream_count;
    layout->threads = xcalloc(scan->stream_count, sizeof *layout->threads);

    for (size_t i = 0; i < scan->stream_count; i++) {
        const uint32_t process = scan->streams[i].process;
        layout->threads[i] = (struct run_thread){.stream = &scan->streams[i],
                                                 .process = process,
                                                 .node = scan->processes[process].node,
                                                 .task = layout->tasks->task_of[process],
                                                 .row = NONE};
    }
    qsort(layout->threads, layout->thread_count, sizeof *layout->threads, by_task_and_thread);
}

/* A task without data keeps a row, so that task numbers follow ranks. */
static void add_thread_rows(struct run_layout *layout, struct model *model, uint32_t task_count)
{
    const uint32_t application = model_next_application(model);
    uint32_t node = layout->model_nodes[0];

    struct run_thread *thread = layout->threads;
    const struct run_thread *end = layout->threads + layout->thread_count;
    while (thread < end && !thread->task)
        thread++;

    for (uint32_t task = 1; task <= task_count; task++) {
        uint32_t count = 0;
        for (; thread < end && thread->task == task; thread++) {
            count++;
            node = layout->model_nodes[thread->node];
            thread->row = (uint32_t)model->row_count;
            struct row *row = model_add_row(model, application, task, count, node);
            row->name = xprintf("THREAD %u.%u.%u", application, task, count);
        }

        if (!count && !model->is_one_node) {
            struct row *row = model_add_row(model, application, task, 1, node);
            row->name = xprintf("THREAD %u.%u.1 (not traced)", application, task);
            row->untraced = true;
        }
    }
}

/* Counters of one socket and channel share a row. `siblings` is the first counter of the node. */
static uint32_t find_or_add_counter_row(struct model *model, const struct counter *counter,
                                        const struct counter *siblings, uint32_t application)
{
    for (const struct counter *other = siblings; other < counter; other++)
        if (other->socket == counter->socket && !strcmp(other->channel, counter->channel))
            return other->row;

    const bool is_first = model_next_application(model) == application;
    const uint32_t task = is_first ? 1 : model->rows[model->row_count - 1].task + 1;
    const char *host = model->nodes[counter->node].name;

    struct row *row = model_add_row(model, application, task, 1, counter->node);
    row->of_counters = true;
    row->name = counter->socket == NONE
                    ? xprintf("%s %s", host, counter->channel)
                    : xprintf("%s socket %u %s", host, counter->socket, counter->channel);
    return (uint32_t)model->row_count - 1;
}

static struct counter counter_of_fact(const struct model *model, uint32_t node, const json_t *fact)
{
    const uint64_t socket = (uint64_t)fact_number(fact, "socket");
    const char *caveat = fact_text(fact, "caveat");
    struct counter counter = {.name = xstrdup(fact_text(fact, "name")),
                              .scale = json_number_value(json_object_get(fact, "scale")),
                              .unit = xstrdup(fact_text(fact, "unit")),
                              .node = node,
                              .socket = socket < model->nodes[node].socket_count ? (uint32_t)socket
                                                                                 : NONE,
                              .channel = xstrdup(fact_text(fact, "channel")),
                              .hbm = json_is_true(json_object_get(fact, "hbm")),
                              .gauge = json_is_true(json_object_get(fact, "gauge")),
                              .caveat = caveat[0] ? xstrdup(caveat) : NULL,
                              .period_ns = (uint64_t)fact_number(fact, "period_ns")};

    for (enum counter_kind kind = 0; kind < COUNTER_THREAD; kind++)
        if (!strcmp(fact_text(fact, "kind"), counter_kind_names[kind]))
            counter.kind = kind;
    return counter;
}

/* Gives the model's index of the first of them. */
static uint32_t add_node_counters(const struct run_layout *layout, struct model *model, size_t node,
                                  uint32_t application)
{
    const json_t *list = json_object_get(layout->scan->nodes[node].fact, "counters");
    const uint32_t first = (uint32_t)model->counter_count;

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct counter *counter = APPEND(model->counters, model->counter_count);
        *counter = counter_of_fact(model, layout->model_nodes[node], json_array_get(list, i));
        counter->row =
            find_or_add_counter_row(model, counter, &model->counters[first], application);
    }
    return first;
}

/* All nodes share a thread's counter of one name. `known` has those so far. */
static void add_thread_counters(struct run_layout *layout, struct model *model, size_t node,
                                struct map *known)
{
    const json_t *list = json_object_get(layout->scan->nodes[node].fact, "cpu_counters");
    struct sampled_counters *sampled = &layout->thread_counters[node];

    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name)
            name = "";

        const uint64_t key = hash_text(0, name);
        if (index_find(known, key) == NONE) {
            index_put(known, key, model->counter_count);
            *APPEND(model->counters, model->counter_count) =
                (struct counter){.name = xstrdup(name),
                                 .kind = COUNTER_THREAD,
                                 .scale = 1,
                                 .unit = xstrdup(""),
                                 .node = NONE,
                                 .socket = NONE,
                                 .row = NONE,
                                 .channel = xstrdup("")};
        }
        *APPEND(sampled->counters, sampled->count) = index_find(known, key);
    }
}

static void add_counters(struct run_layout *layout, struct model *model)
{
    const struct scan *scan = layout->scan;
    const uint32_t application = model_next_application(model);
    uint32_t *first_of_node = xcalloc(scan->node_count, sizeof *first_of_node);
    struct map known = {0};

    for (size_t node = 0; node < scan->node_count; node++) {
        first_of_node[node] = add_node_counters(layout, model, node, application);
        add_thread_counters(layout, model, node, &known);
    }

    for (size_t p = 0; p < scan->process_count; p++) {
        const struct scan_process *process = &scan->processes[p];
        const json_t *list = json_object_get(scan->nodes[process->node].fact, "counters");
        struct sampled_counters *sampled = &layout->helper_counters[p];

        for (uint32_t i = 0; process->helper >= 0 && i < json_array_size(list); i++)
            if (fact_number(json_array_get(list, i), "helper") == process->helper)
                *APPEND(sampled->counters, sampled->count) = first_of_node[process->node] + i;
    }

    map_clear(&known);
    free(first_of_node);
}

/* What the counter measures, and where. Reads, writes and their sum are one subject. */
static uint64_t subject_of(const struct counter *counter)
{
    const enum counter_kind kind =
        counter_kind_is_memory(counter->kind) ? COUNTER_TRAFFIC : counter->kind;
    return (uint64_t)counter->node << 32 | kind;
}

/* What both a foreign trace and the run measured on a node would be added up twice. The trace's
 * counters of it become plain ones, in their labels too. */
static void prefer_own_counters(struct model *model, size_t foreign_count)
{
    struct map measured = {0};
    for (size_t i = foreign_count; i < model->counter_count; i++)
        if (model->counters[i].kind != COUNTER_OTHER && model->counters[i].kind != COUNTER_THREAD)
            xmap_put(&measured, subject_of(&model->counters[i]), 1);

    struct map labels = event_type_labels(model);
    for (size_t i = 0; i < foreign_count; i++) {
        struct counter *counter = &model->counters[i];
        if (!map_get(&measured, subject_of(counter)))
            continue;

        counter->kind = COUNTER_OTHER;
        model_warn(model, "where the trace and the run count the same thing, the run's is used");

        const uint32_t label = index_find(&labels, counter->type);
        if (label != NONE) {
            free(model->labels[label].text);
            model->labels[label].text = counter_label(counter);
            map_take(&labels, counter->type);
        }
    }

    map_clear(&measured);
    map_clear(&labels);
}

/* The run's counters are always application 2, where users' views expect them. */
static void add_rows_and_counters(struct run_layout *layout, struct model *model)
{
    const size_t foreign_counters = model->counter_count;
    const uint32_t task_count = layout->tasks->count;

    if (model->row_count) {
        add_counters(layout, model);
        add_thread_rows(layout, model, task_count);
    } else {
        add_thread_rows(layout, model, task_count ? task_count : 1);
        add_counters(layout, model);
    }

    prefer_own_counters(model, foreign_counters);
    counter_types_assign(model, foreign_counters);
}

struct run_layout *run_layout_create(const struct scan *scan, struct model *model,
                                     struct error *error)
{
    struct run_layout *layout = xcalloc(1, sizeof *layout);
    layout->scan = scan;
    layout->model_nodes = xcalloc(scan->node_count, sizeof *layout->model_nodes);
    layout->thread_counters = xcalloc(scan->node_count, sizeof *layout->thread_counters);
    layout->helper_counters = xcalloc(scan->process_count, sizeof *layout->helper_counters);

    if (add_nodes(layout, model, error)) {
        run_layout_destroy(layout);
        return NULL;
    }

    describe_job(scan, model);
    warn_of_reduction(model);
    layout->tasks = tasks_create(scan, model);
    list_threads(layout);
    add_rows_and_counters(layout, model);

    for (size_t node = 0; node < scan->node_count; node++)
        footprints_add_to_model(&scan->nodes[node].footprints, layout->tasks->task_of,
                                layout->tasks->job_of, layout->model_nodes[node], model);
    return layout;
}

void run_layout_destroy(struct run_layout *layout)
{
    if (!layout)
        return;

    for (size_t i = 0; i < layout->scan->node_count; i++)
        free(layout->thread_counters[i].counters);
    for (size_t i = 0; i < layout->scan->process_count; i++)
        free(layout->helper_counters[i].counters);

    tasks_destroy(layout->tasks);
    free(layout->model_nodes);
    free(layout->thread_counters);
    free(layout->helper_counters);
    free(layout->threads);
    free(layout);
}
