#include "summary/node_summary.h"

#include <stdlib.h>

#include "analysis/analysis.h"
#include "formats/native/companion.h"
#include "formats/native/run.h"
#include "summary/code_times.h"
#include "summary/description.h"
#include "summary/ranks.h"
#include "summary/sockets.h"
#include "timeline/filters/estimate.h"

extern const struct pass run_pass, counters_pass, sockets_pass, estimates_pass, regions_pass,
    functions_pass, threads_pass;

static const struct companion_kind summary_kind = {.name = "summary", .revision = 1};

enum { PIECE_BYTES = 1 << 20 };

/* One thread's share of a node's ranks. The first also has the counters and the profile. */
struct part {
    struct parcel bytes;
    struct error error;
};

struct reduction {
    const char *stream_path;
    struct part *parts; /* by worker */
    bool must_have_ended;
};

static bool is_of_ranks(const struct pass *pass)
{
    return pass == &run_pass || pass == &regions_pass || pass == &threads_pass;
}

static bool is_of_ranks_or_node(const struct pass *pass)
{
    return is_of_ranks(pass) || pass == &counters_pass || pass == &sockets_pass ||
           pass == &estimates_pass || pass == &functions_pass;
}

static struct description describe(const struct model *model, const json_t *fact,
                                   const struct table_row *run, struct node_times times)
{
    return (struct description){.key = fact_text(fact, "key"),
                                .host = model->nodes[0].name,
                                .command = model->command,
                                .cpu_name = model->cpu_name,
                                .mpi_library = model->mpi_library,
                                .job_nodes = (uint64_t)fact_number(fact, "nodes"),
                                .launched = (uint64_t)fact_number(fact, "launched"),
                                .ranks = (uint64_t)table_number(run, "ranks"),
                                .missed_deadlines = model->missed_deadlines,
                                .has_period = table_has(run, "missed_deadlines"),
                                .has_foreign_trace = *fact_text(fact, "foreign") != '\0',
                                .partial = model->partial,
                                .reduced = model->reduced,
                                .running = model->running,
                                .exits = model->exits,
                                .times = times};
}

static void write_part(struct parcel *bytes, const struct analysis *analysis,
                       const struct run_layout *layout, struct node_times times, bool is_first)
{
    const struct codec codec = {.parcel = bytes};
    const struct accounts *const accounts = analysis_state(analysis, &threads_pass);
    const struct model *const model = accounts->model;
    struct tables *const tables = analysis_tables(analysis);

    struct description description =
        describe(model, layout->scan->nodes[0].fact, tables_row(tables, "run", 0), times);
    description_serialize(codec, &description);
    description_write_notes(codec, model);
    socket_rows_write(codec, is_first ? tables : NULL);
    code_times_write(codec, tables, model);
    rank_times_write(codec, accounts, layout);

    tables_destroy(tables);
}

static int analyse(struct timeline *timeline, const struct run_layout *layout, bool is_first,
                   struct part *part)
{
    const struct model *const model = timeline_model(timeline);
    const struct pass_options options = {.wants = is_first ? is_of_ranks_or_node : is_of_ranks};
    struct analysis *const analysis = analysis_create(model, &options);
    struct sync_finder *const finder = sync_finder_create(model);

    struct event events[SOURCE_BATCH_MIN];
    int result = 0;
    for (size_t count = 1; count;) {
        result = timeline_read(timeline, events, COUNT_OF(events), &count, &part->error);
        if (result)
            break;

        analysis_take(analysis, events, count);
        sync_finder_take(finder, events, count);
    }

    const struct node_times times = sync_finder_finish(finder);
    analysis_finish(analysis);
    if (result == 0)
        write_part(&part->bytes, analysis, layout, times, is_first);

    analysis_destroy(analysis);
    return result;
}

/* Takes the run and the model. */
static int reduce_run(struct run *run, const struct timeline_input *input, struct model *model,
                      bool is_first, struct part *part)
{
    uint64_t no_delay_ns;
    struct source *const source = run_import(run, input, NULL, &no_delay_ns, &part->error);
    if (!source) {
        model_free(model);
        free(model);
        return -1;
    }

    model->duration_ns = MAX(model->duration_ns, 1);
    model_drop_double_counts(model);
    struct timeline *const timeline = timeline_create(model, source);
    estimate_add_filter(timeline);

    const int result = analyse(timeline, run_layout_of(run), is_first, part);
    timeline_close(timeline);
    return result;
}

static int reduce_share(const struct workers *workers, void *context)
{
    const struct reduction *const reduction = context;
    struct part *const part = &reduction->parts[workers->rank];
    const struct timeline_input input = {.runs = (char *const *)&reduction->stream_path,
                                         .run_count = 1,
                                         .no_messages = true,
                                         .profile = true,
                                         .profiler_messages = true,
                                         .tells_running = true,
                                         .workers = &workers_alone};

    struct model *const model = xcalloc(1, sizeof *model);
    model->is_one_node = true;
    struct run *const run = run_open(&input, model, &part->error);
    int result = run ? 0 : -1;
    if (run && model->running && reduction->must_have_ended)
        result = error_set(&part->error, "%s is still being written", reduction->stream_path);

    if (result == 0 && run_keep_share(run, workers->rank, workers->size))
        return reduce_run(run, &input, model, workers->rank == 0, part);

    run_close(run);
    model_free(model);
    free(model);
    return result;
}

static int reduce(struct reduction reduction, uint32_t threads, struct parcel *summary,
                  struct error *error)
{
    reduction.parts = xcalloc(threads, sizeof *reduction.parts);
    const int result = workers_run_threads(threads, reduce_share, &reduction);

    for (struct part *part = reduction.parts; part < reduction.parts + threads; part++) {
        if (part->error.text[0])
            *error = part->error;
        parcel_put(summary, part->bytes.bytes, part->bytes.length);
        parcel_clear(&part->bytes);
    }

    free(reduction.parts);
    return result;
}

int node_summary_make(const char *stream_path, uint32_t threads, struct parcel *summary,
                      struct error *error)
{
    return reduce((struct reduction){.stream_path = stream_path}, threads, summary, error);
}

static int write_file(const char *stream_path, json_t *first_fact, const struct parcel *summary,
                      struct error *error)
{
    struct chunk_file *const file = companion_create(stream_path, summary_kind, first_fact, error);
    if (!file)
        return -1;

    for (size_t done = 0; done < summary->length; done += PIECE_BYTES) {
        const uint32_t length = (uint32_t)MIN(summary->length - done, PIECE_BYTES);
        chunk_put(file, (struct chunk_header){.kind = CHUNK_SUMMARY, .length = length},
                  summary->bytes + done);
    }
    return companion_finish(file, 0, error);
}

int node_summary_save(const char *stream_path, uint32_t threads, struct error *error)
{
    json_t *const first_fact = companion_first_fact(stream_path, summary_kind);
    const struct reduction reduction = {.stream_path = stream_path, .must_have_ended = true};

    struct parcel summary = {0};
    int result = reduce(reduction, threads, &summary, error);
    if (result == 0)
        result = write_file(stream_path, first_fact, &summary, error);

    json_decref(first_fact);
    parcel_clear(&summary);
    return result;
}

static bool take_piece(void *summary, const struct chunk_header *header, const uint8_t *payload,
                       uint64_t offset)
{
    (void)offset;
    if (header->kind == CHUNK_SUMMARY)
        parcel_put(summary, payload, header->length);
    return true;
}

bool node_summary_load(const char *stream_path, struct parcel *summary)
{
    if (companion_read(stream_path, summary_kind, take_piece, summary) && summary->length)
        return true;

    parcel_reset(summary);
    return false;
}
