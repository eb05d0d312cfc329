#include "formats/native/scan_run.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/text.h"
#include "formats/native/index/window_plan.h"

static int is_stream_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".stream");
}

/* Packs the paths of the directory's stream files, and gives their number, or -1. */
static int list_files(const char *directory, struct parcel *paths, struct error *error)
{
    struct dirent **entries = NULL;
    char *raw = xprintf("%s/raw", directory);

    const int count = scandir(raw, &entries, is_stream_file, versionsort);
    if (count < 0)
        error_format(error, "%s is not a run directory: %s: %m", directory, raw);

    for (int i = 0; i < count; i++) {
        char *path = xprintf("%s/%s", raw, entries[i]->d_name);
        parcel_put_text(paths, path);
        free(path);
        free(entries[i]);
    }

    free(entries);
    free(raw);
    return count;
}

size_t scan_run_count_files(const char *directory)
{
    struct parcel paths = {0};
    struct error error;
    const int count = list_files(directory, &paths, &error);

    parcel_clear(&paths);
    return (size_t)MAX(count, 0);
}

uint32_t scan_run_peek_job_size(const char *directory)
{
    struct parcel paths = {0};
    struct error error;
    uint32_t size = 0;
    if (list_files(directory, &paths, &error) > 0)
        size = scan_peek_job_size(parcel_take_text(&paths));

    parcel_clear(&paths);
    return size;
}

static void pack_fact(struct parcel *parcel, const json_t *fact)
{
    char *text = fact ? must_have(json_dumps(fact, JSON_COMPACT)) : NULL;
    parcel_put_text(parcel, text);
    free(text);
}

static json_t *unpack_fact(struct parcel *parcel)
{
    const char *text = parcel_take_text(parcel);
    return text ? must_have(json_loads(text, 0, NULL)) : NULL;
}

/* What the scan of a file has told its model. */
static void pack_notes(struct parcel *parcel, const struct model *notes)
{
    model_pack_warnings(notes, parcel);
    parcel_put_text(parcel, notes->mpi_library);
    parcel_put_number(parcel, notes->running);
    parcel_put_number(parcel, notes->partial);
    parcel_put_number(parcel, notes->reduced);
    PARCEL_PUT(parcel, notes->reduction);
    PARCEL_PUT(parcel, notes->exits);
}

static void unpack_notes(struct parcel *parcel, struct model *model)
{
    model_unpack_warnings(model, parcel);
    const char *library = parcel_take_text(parcel);
    if (library && !model->mpi_library)
        model->mpi_library = xstrdup(library);

    model->running |= parcel_take_number(parcel) != 0;
    model->partial |= parcel_take_number(parcel) != 0;
    model->reduced |= parcel_take_number(parcel) != 0;

    struct reduced_data reduction;
    PARCEL_TAKE(parcel, reduction);
    model->reduction.least_ns = MAX(model->reduction.least_ns, reduction.least_ns);
    model->reduction.interval_ns = MAX(model->reduction.interval_ns, reduction.interval_ns);
    model->reduction.excluded |= reduction.excluded;
    model->reduction.messages |= reduction.messages;

    struct command_exits exits;
    PARCEL_TAKE(parcel, exits);
    model_add_exits(model, exits);
}

/* `file` is the scan of one file. */
static void pack_node(struct parcel *parcel, const struct scan *file)
{
    const struct scan_node *node = file->nodes;
    PARCEL_PUT(parcel, *node);
    parcel_put_text(parcel, node->path);
    pack_fact(parcel, node->fact);
    pack_fact(parcel, node->ceilings_fact);
    footprints_pack(&node->footprints, parcel);

    parcel_put_number(parcel, file->process_count);
    parcel_put(parcel, file->processes, file->process_count * sizeof *file->processes);
    parcel_put_number(parcel, file->stream_count);
    parcel_put(parcel, file->streams, file->stream_count * sizeof *file->streams);
}

static void unpack_node(struct parcel *parcel, struct scan *scan, uint32_t worker)
{
    const uint32_t index = (uint32_t)scan->node_count;
    const uint32_t first_process = (uint32_t)scan->process_count;

    struct scan_node *node = APPEND(scan->nodes, scan->node_count);
    PARCEL_TAKE(parcel, *node);
    node->worker = worker;
    node->path = xstrdup(parcel_take_text(parcel));
    node->fact = unpack_fact(parcel);
    node->ceilings_fact = unpack_fact(parcel);
    node->footprints = footprints_unpack(parcel, first_process);

    for (uint64_t left = parcel_take_number(parcel); left > 0; left--) {
        struct scan_process *process = APPEND(scan->processes, scan->process_count);
        PARCEL_TAKE(parcel, *process);
        process->node = index;
    }

    for (uint64_t left = parcel_take_number(parcel); left > 0; left--) {
        struct scan_stream *stream = APPEND(scan->streams, scan->stream_count);
        PARCEL_TAKE(parcel, *stream);
        stream->process += first_process;
    }
}

/* Nodes are mostly alike, and a thousand descriptions of their counters would take much memory. */
static void share_equal_values(json_t *fact, const json_t *other)
{
    for (void *at = json_object_iter(fact); at; at = json_object_iter_next(fact, at)) {
        json_t *value = json_object_get(other, json_object_iter_key(at));
        if (json_equal(value, json_object_iter_value(at)))
            json_object_iter_set(fact, at, value);
    }
}

/* The first of the nodes so far that have something in common. */
struct first_nodes {
    struct map by_start, by_ceilings;
};

static void find_ceilings(struct scan *scan, struct scan_node *node, struct first_nodes *firsts,
                          struct model *model)
{
    char *text = must_have(json_dumps(node->ceilings_fact, JSON_COMPACT));
    const uint64_t key = hash_text(0, text);
    free(text);

    const uint32_t first = index_find(&firsts->by_ceilings, key);
    if (first != NONE) {
        json_decref(node->ceilings_fact);
        node->ceilings_fact = json_incref(scan->nodes[first].ceilings_fact);
        node->ceilings = ceilings_share(scan->nodes[first].ceilings);
        return;
    }
    index_put(&firsts->by_ceilings, key, (size_t)(node - scan->nodes));

    struct error error;
    node->ceilings = ceilings_from_json(json_object_get(node->ceilings_fact, "ceilings"), &error);
    if (!node->ceilings)
        model_warn(model, "the ceilings of %s are not used: %s", fact_text(node->fact, "host"),
                   error.text);
}

static bool is_copy(const struct scan *scan, const struct scan_node *node,
                    struct first_nodes *firsts)
{
    const uint64_t key = hash_mix(node->first.ticks, node->first.real_ns);
    const uint32_t first = index_find(&firsts->by_start, key);
    if (first == NONE) {
        index_put(&firsts->by_start, key, (size_t)(node - scan->nodes));
        return false;
    }

    for (const struct scan_node *other = &scan->nodes[first]; other < node; other++)
        if (!memcmp(&other->first, &node->first, sizeof node->first) &&
            json_equal(other->fact, node->fact))
            return true;
    return false;
}

/* Takes what scan_own_file packed. */
static void unpack_file(struct parcel *parcel, struct scan *scan, uint32_t worker,
                        struct first_nodes *firsts, struct model *model)
{
    const size_t process_count = scan->process_count, stream_count = scan->stream_count;
    if (!parcel_take_number(parcel)) {
        unpack_notes(parcel, model);
        return;
    }

    unpack_node(parcel, scan, worker);
    struct scan_node *node = &scan->nodes[scan->node_count - 1];
    if (is_copy(scan, node, firsts)) {
        struct model ignored = {0};
        unpack_notes(parcel, &ignored);
        model_free(&ignored);

        model_warn(model, "%s repeats another file, and is left out", node->path);
        scan_drop_last_node(scan, process_count, stream_count);
        return;
    }

    unpack_notes(parcel, model);
    if (node > scan->nodes)
        share_equal_values(node->fact, node[-1].fact);
    if (node->ceilings_fact)
        find_ceilings(scan, node, firsts, model);
}

/* The scan and the notes are empty. */
static int scan_file(struct scan *file, const char *path, const struct timeline_input *input,
                     struct model *notes, struct error *error)
{
    if (input->window_plan && window_plan_uses_indexes(input->window_plan)) {
        if (scan_read_index(file, path, input, notes))
            return 0;

        scan_clear_nodes(file);
        model_free(notes);
    }
    return scan_read_file(file, path, input, notes, error);
}

/* Each file is scanned by itself, so that the outcome is the same whoever has it. */
static int scan_own_file(const struct scan *scan, const char *path,
                         const struct timeline_input *input, struct parcel *results,
                         struct error *error)
{
    struct scan file = {.workers = scan->workers, .chunks = scan->chunks};
    struct model notes = {0};
    const int result = scan_file(&file, path, input, &notes, error);

    parcel_put_number(results, file.node_count);
    if (file.node_count)
        pack_node(results, &file);
    pack_notes(results, &notes);

    model_free(&notes);
    scan_clear_nodes(&file);
    return result;
}

/* Collective. Where a directory is local to each node, they would each find a part of the run. */
static int compare_lists(const struct workers *workers, struct parcel paths, struct error *error)
{
    uint64_t hash = 0;
    while (parcel_left(&paths))
        hash = hash_text(hash, parcel_take_text(&paths));

    int result = 0;
    if (!workers_are_equal(workers, hash))
        result = error_set(error, "the ranks read different data: each must find the same files, "
                                  "on a shared file system");
    return workers_agree(workers, result, error);
}

static int scan_listed_files(const struct scan *scan, const struct timeline_input *input,
                             struct parcel *results, struct error *error)
{
    const struct workers *workers = scan->workers;
    struct parcel paths = {0};
    size_t count = 0;
    int listed = 0;

    for (size_t i = 0; listed >= 0 && i < input->run_count; i++) {
        listed = list_files(input->runs[i], &paths, error);
        count += (size_t)MAX(listed, 0);
    }

    int result = workers_agree(workers, listed < 0 ? -1 : 0, error);
    if (result == 0)
        result = compare_lists(workers, paths, error);

    for (size_t i = 0; result == 0 && i < count; i++) {
        const char *path = parcel_take_text(&paths);
        if (workers_owner(workers, i, count) == workers->rank)
            result = scan_own_file(scan, path, input, results, error);
    }

    parcel_clear(&paths);
    return workers_agree(workers, result, error);
}

static int share_results(struct scan *scan, const struct parcel *results,
                         const struct timeline_input *input, struct model *model,
                         struct error *error)
{
    struct parcel *all = workers_share(scan->workers, results);
    struct first_nodes firsts = {0};
    for (uint32_t worker = 0; worker < scan->workers->size; worker++)
        while (parcel_left(&all[worker]))
            unpack_file(&all[worker], scan, worker, &firsts, model);

    map_clear(&firsts.by_start);
    map_clear(&firsts.by_ceilings);
    parcels_destroy(all, scan->workers->size);

    if (scan->node_count)
        return 0;

    const char *reason = model->warning_count ? model->warnings[model->warning_count - 1]
                                              : "there is no raw/*.stream file";
    error_format(error, "%s holds no data: %s", input->runs[0], reason);
    return workers_agree(scan->workers, -1, error);
}

struct scan *scan_run(const struct timeline_input *input, struct model *model, struct error *error)
{
    struct scan *scan = xcalloc(1, sizeof *scan);
    scan->workers = input->workers ? input->workers : &workers_alone;
    scan->chunks = chunk_index_create();

    struct parcel results = {0};
    int result = model->is_one_node ? scan_own_file(scan, input->runs[0], input, &results, error)
                                    : scan_listed_files(scan, input, &results, error);
    if (result == 0)
        result = share_results(scan, &results, input, model, error);
    parcel_clear(&results);

    if (result == 0)
        return scan;

    scan_destroy(scan);
    return NULL;
}
