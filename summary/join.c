#include "summary/join.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/analysis.h"
#include "analysis/cell_text.h"
#include "common/text.h"
#include "summary/code_times.h"
#include "summary/description.h"
#include "summary/ranks.h"
#include "summary/sockets.h"

extern const struct pass run_pass, overview_pass, hot_code_pass, summary_pass;

static const char *const table_names[] = {"run",   "efficiency", "warnings",  "absences",
                                          "nodes", "sockets",    "functions", "regions"};

/* The first file of a host. */
struct host {
    uint64_t key; /* a hash of the run's */
    uint32_t files;
};

struct summary_join {
    struct model model;
    struct tables *tables;
    struct code_times *code;
    struct rank_times *ranks;

    struct node_times *times; /* by node */
    struct host *hosts;
    size_t time_count, host_count;
    struct map host_index, files; /* the second by host and start */

    uint64_t job_nodes, launched, least_ranks;
    bool has_period;
};

struct summary_join *summary_join_create(void)
{
    struct summary_join *const join = xcalloc(1, sizeof *join);
    join->tables = analysis_empty_tables();
    join->code = code_times_create(&join->model);
    join->ranks = rank_times_create(&join->model);
    return join;
}

void summary_join_destroy(struct summary_join *join)
{
    if (!join)
        return;

    tables_destroy(join->tables);
    code_times_destroy(join->code);
    rank_times_destroy(join->ranks);
    model_free(&join->model);

    map_clear(&join->host_index);
    map_clear(&join->files);
    free(join->times);
    free(join->hosts);
    free(join);
}

/* A second node of one name gets a number, as in a trace. */
static int add_node(struct summary_join *join, const struct description *node, const char *path,
                    struct error *error)
{
    struct model *const model = &join->model;
    const uint64_t key = hash_text(0, node->key);
    const uint64_t name = hash_text(0, node->host);
    if (index_find(&join->host_index, name) == NONE) {
        index_put(&join->host_index, name, join->host_count);
        APPEND(join->hosts, join->host_count)->key = key;
    }

    struct host *const host = &join->hosts[index_find(&join->host_index, name)];
    if (host->key != key)
        return error_set(error, "%s is a second run on one node: report each by itself", path);
    if (key != join->hosts[0].key)
        model_warn(model, "the nodes were recorded as different runs, and are merged as one");

    host->files++;
    APPEND(model->nodes, model->node_count)->name =
        host->files > 1 ? xprintf("%s#%u", node->host, host->files) : xstrdup(node->host);
    (void)APPEND(join->times, join->time_count);
    return 0;
}

static void keep_first(char **kept, const char *text)
{
    if (!*kept && text)
        *kept = text_utf8(text);
}

static void add_description(struct summary_join *join, const struct description *part)
{
    struct model *const model = &join->model;
    keep_first(&model->command, part->command);
    keep_first(&model->cpu_name, part->cpu_name);
    keep_first(&model->mpi_library, part->mpi_library);

    model->missed_deadlines += part->missed_deadlines;
    model->partial |= part->partial;
    model->reduced |= part->reduced;
    model->running |= part->running;
    if (part->has_foreign_trace)
        model_warn(model, "another tracer recorded the application, and only the full report "
                          "reads its trace");

    join->job_nodes = MAX(join->job_nodes, part->job_nodes);
    join->launched = MAX(join->launched, part->launched);
    join->least_ranks = MAX(join->least_ranks, part->ranks);
    join->has_period |= part->has_period;
    node_times_add(&join->times[join->time_count - 1], &part->times);
}

/* What follows the description of a part of the last node. */
static void add_figures(struct summary_join *join, struct codec codec, bool is_first)
{
    const uint32_t node = (uint32_t)join->model.node_count - 1;
    description_read_notes(codec, &join->model, is_first ? node : NONE);
    socket_rows_read(codec, join->tables, join->model.nodes[node].name);
    code_times_read(join->code, codec);
    rank_times_read(join->ranks, codec, node);
}

static bool is_copy(struct summary_join *join, const struct description *node)
{
    const uint64_t key = hash_text(hash_text(node->times.start_real_ns, node->host), node->key);
    const bool is_known = map_get(&join->files, key) != 0;
    xmap_put(&join->files, key, 1);
    return is_known;
}

int summary_join_add(struct summary_join *join, const char *stream_path, struct parcel *summary,
                     struct error *error)
{
    const struct codec codec = {.parcel = summary, .reads = true};

    for (bool is_first = true; parcel_left(summary) && !summary->overrun; is_first = false) {
        struct description part = {0};
        description_serialize(codec, &part);
        summary->overrun |= !part.key || !part.host;
        if (summary->overrun)
            break;

        if (is_first && is_copy(join, &part)) {
            model_warn(&join->model, "%s repeats another file, and is left out", stream_path);
            return 0;
        }
        if (is_first && add_node(join, &part, stream_path, error))
            return -1;

        if (is_first)
            model_add_exits(&join->model, part.exits);

        add_description(join, &part);
        add_figures(join, codec, is_first);
    }

    if (summary->overrun)
        return error_set(error, "the summary beside %s is malformed: remove it", stream_path);
    return 0;
}

void summary_join_leave_out(struct summary_join *join, const char *reason)
{
    model_warn(&join->model, "%s", reason);
    join->model.partial = true;
}

/* What no node can see by itself. */
static void warn_of_missing(struct summary_join *join, struct rank_count count)
{
    struct model *const model = &join->model;
    if (join->job_nodes > model->node_count) {
        model_warn(model, "only %zu of the job's %" PRIu64 " nodes left data", model->node_count,
                   join->job_nodes);
        model->partial = true;
    }
    if (model->running)
        return;

    if (count.missing) {
        model_warn(model, "%" PRIu64 " of %" PRIu64 " ranks left no data", count.missing,
                   count.in_jobs);
        model->partial = true;
    }
    if (count.in_jobs < join->launched)
        model_warn(model, "%" PRIu64 " of %" PRIu64 " ranks recorded MPI", count.in_jobs,
                   join->launched);
}

static void fill_run(struct summary_join *join, struct rank_count count)
{
    const struct pass_input input = {.model = &join->model, .workers = &workers_alone};
    run_pass.fill(NULL, &input, join->tables);

    struct table_row *const row = tables_row(join->tables, "run", 0);
    const uint64_t ranks = MAX(count.in_jobs + count.without_mpi, 1);
    table_put_number(row, "messages", NAN);
    table_put_count(row, "ranks", MAX(ranks, join->least_ranks));
    if (join->has_period)
        table_put_count(row, "missed_deadlines", join->model.missed_deadlines);
}

/* It names the number of nodes, since some may have no counters or no data. */
static void add_brief_traffic(struct tables *tables)
{
    const struct table *const nodes = tables_find(tables, "nodes");
    const double bytes = table_sum(nodes, "bytes");
    if (bytes <= 0)
        return;

    size_t measured = 0;
    for (size_t i = 0; i < nodes->row_count; i++)
        measured += table_has(nodes->rows[i], "bytes");

    tables_add_sentence(tables, "brief",
                        "memory traffic: %s, or %s GB/s, summed over %zu measured node%s",
                        cell_figure_text(bytes, UNIT_BYTES).text,
                        cell_figure_text(table_sum(nodes, "mean_gbs"), UNIT_GBS).text, measured,
                        measured == 1 ? "" : "s");
}

static void add_brief_efficiency(struct tables *tables)
{
    const struct table_row *const efficiency = tables_row(tables, "efficiency", 0);
    if (table_has(efficiency, "load_balance"))
        tables_add_sentence(
            tables, "brief",
            "parallel efficiency: %.1f %% = load balance %.1f %% x communication %.1f %%",
            table_number(efficiency, "parallel"), table_number(efficiency, "load_balance"),
            table_number(efficiency, "communication"));
}

bool summary_has_table(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table_names); i++)
        if (!strcmp(name, table_names[i]))
            return true;
    return false;
}

/* An empty table would say that the run has no such rows. */
static void hide_other_tables(struct tables *tables)
{
    size_t kept = 0;
    for (size_t i = 0; i < tables->view_count; i++) {
        const char *const name = tables->views[i]->table;
        if (summary_has_table(name) || tables_find(tables, name)->shape == TABLE_INTERNAL)
            tables->views[kept++] = tables->views[i];
    }
    tables->view_count = kept;

    for (struct table *table = tables->all; table < tables->all + tables->count; table++)
        if (!summary_has_table(table->name))
            table->shape = TABLE_INTERNAL;
}

struct tables *summary_join_finish(struct summary_join *join)
{
    struct model *const model = &join->model;
    struct tables *const tables = join->tables;
    if (!model->node_count)
        return NULL;

    const struct rank_count count = rank_times_count(join->ranks);
    const uint64_t ranks_of_job = count.jobs == 1 ? count.in_jobs - count.missing : 0;
    uint64_t *const starts_ns = node_times_align(join->times, ranks_of_job, model);
    warn_of_missing(join, count);

    fill_run(join, count);
    socket_rows_finish(tables, model->duration_ns);
    rank_times_fill(join->ranks, starts_ns, tables);
    code_times_fill(join->code, tables);
    free(starts_ns);

    const struct pass_input input = {.model = model, .workers = &workers_alone};
    overview_pass.fill(NULL, &input, tables);
    hot_code_pass.fill(NULL, &input, tables);
    summary_pass.fill(NULL, &input, tables);
    add_brief_traffic(tables);
    add_brief_efficiency(tables);

    hide_other_tables(tables);
    join->tables = NULL;
    return tables;
}
