#include "formats/paraver/write.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/atomic_output.h"
#include "common/clock.h"
#include "common/space.h"
#include "formats/paraver/conventions.h"
#include "formats/paraver/write_alone.h"
#include "formats/paraver/write_labels.h"
#include "formats/paraver/write_lines.h"
#include "formats/paraver/write_shared.h"
#include "formats/paraver/write_views.h"

static void print_line(FILE *out, const char *prefix, const char *text)
{
    char *line = text_line(text);
    fprintf(out, "%s%s\n", prefix, line);
    free(line);
}

static size_t count_cpus(const struct model *model)
{
    uint32_t *cpus = prv_cpu_counts(model);
    size_t total = 0;
    for (size_t i = 0; i < model->node_count; i++)
        total += cpus[i];

    free(cpus);
    return total;
}

/* NODES(CPUS,...) */
static void print_nodes(FILE *out, const struct model *model)
{
    uint32_t *cpus = prv_cpu_counts(model);
    fprintf(out, "%zu", model->node_count);
    for (size_t i = 0; i < model->node_count; i++)
        fprintf(out, "%c%u", i ? ',' : '(', cpus[i]);

    fputc(')', out);
    free(cpus);
}

/* :APPLICATIONS: and then TASKS(THREADS:NODE,...), for each. Rows are numbered densely, so the last
 * row of an application or a task tells its size. */
static void print_applications(FILE *out, const struct model *model)
{
    const struct row *rows = model->rows;
    fprintf(out, ":%u:", rows[model->row_count - 1].application);

    for (size_t first = 0, last; first < model->row_count; first = last + 1) {
        last = first;
        while (last + 1 < model->row_count && rows[last + 1].application == rows[first].application)
            last++;

        fprintf(out, "%u(", rows[last].task);
        for (size_t i = first; i < last; i++)
            if (rows[i + 1].task != rows[i].task)
                fprintf(out, "%u:%u,", rows[i].thread, rows[i].node + 1);
        fprintf(out, "%u:%u),", rows[last].thread, rows[last].node + 1);
    }
}

/* Their count ends the first line, and each has a line of its own. */
static void print_communicators(FILE *out, const struct model *model)
{
    size_t count = model->intercommunicator_count;
    for (size_t i = 0; i < model->group_count; i++)
        if (model->groups[i].size)
            count++;
    fprintf(out, "%zu\n", count);

    for (size_t i = 0; i < model->group_count; i++) {
        const struct group *group = &model->groups[i];
        if (!group->size)
            continue;

        fprintf(out, "c:%u:%u:%zu", group->application, group->id, group->size);
        for (size_t member = 0; member < group->size; member++)
            fprintf(out, ":%u", group->tasks[member]);
        fputc('\n', out);
    }

    for (size_t i = 0; i < model->intercommunicator_count; i++)
        print_line(out, "", model->intercommunicators[i]);
}

static void print_comments(FILE *out, const struct model *model)
{
    if (model->command)
        print_line(out, PRV_COMMENT "command: ", model->command);

    char *clocks = model_describe_clocks(model);
    if (clocks)
        print_line(out, PRV_COMMENT, clocks);
    free(clocks);

    if (model->cut_out)
        fputs(PRV_COMMENT_CUT_OUT "\n", out);
    if (model->partial)
        fputs(PRV_COMMENT_PARTIAL "\n", out);
    for (size_t i = 0; i < model->warning_count; i++)
        print_line(out, PRV_COMMENT_WARNING, model->warnings[i]);
}

/* The caller frees it. */
static char *make_header(const struct model *model)
{
    const time_t start = (time_t)(model->start_real_ns / NS_PER_S);
    struct tm fields;
    char date[32];
    gmtime_r(&start, &fields);
    strftime(date, sizeof date, "%d/%m/%Y at %H:%M", &fields);

    char *text;
    size_t length;
    FILE *out = must_have(open_memstream(&text, &length));
    fprintf(out, "#Paraver (%s):%" PRIu64 "_ns:", date, model->duration_ns);
    print_nodes(out, model);
    print_applications(out, model);
    print_communicators(out, model);
    print_comments(out, model);
    fclose(out);

    return must_have(text);
}

/* A name that would read as a comment or a heading is indented. */
static void print_name(FILE *out, const char *name)
{
    const bool is_syntax = name[0] == '#' || !strncmp(name, "LEVEL ", strlen("LEVEL "));
    print_line(out, is_syntax ? " " : "", name[0] ? name : "?");
}

static void print_row_file(FILE *out, const void *context)
{
    const struct model *model = context;

    uint32_t *cpus = prv_cpu_counts(model);
    fprintf(out, "LEVEL CPU SIZE %zu\n", count_cpus(model));
    for (size_t i = 0; i < model->node_count; i++)
        for (uint32_t cpu = 1; cpu <= cpus[i]; cpu++) {
            fprintf(out, "%02u", cpu);
            print_line(out, ".", model->nodes[i].name);
        }
    free(cpus);

    fprintf(out, "\nLEVEL NODE SIZE %zu\n", model->node_count);
    for (size_t i = 0; i < model->node_count; i++)
        print_name(out, model->nodes[i].name);

    fprintf(out, "\nLEVEL THREAD SIZE %zu\n", model->row_count);
    for (size_t i = 0; i < model->row_count; i++)
        print_name(out, model->rows[i].name);
}

static int check_size(const struct model *model, struct error *error)
{
    if (!model->row_count)
        return error_set(error, "the trace would have no rows");

    const size_t total = count_cpus(model);
    if (total > PRV_ROWS_MAX)
        return error_set(error,
                         "the trace would have %zu rows, and Paraver takes at most %d: select "
                         "fewer with --ranks or --nodes, or choose another --format",
                         total, PRV_ROWS_MAX);
    return 0;
}

/* Writes all the small files, creates an empty .prv, and gives its temporary name. */
static int create_files(const struct model *model, const char *path, char temporary[PATH_MAX],
                        struct error *error)
{
    const char *created = atomic_output_file(path, error);
    if (!created)
        return -1;
    snprintf(temporary, PATH_MAX, "%s", created);

    const char *slash = strrchr(path, '/');
    const int folder_length = slash ? (int)(slash + 1 - path) : 0;
    char *views = xprintf("%.*sviews", folder_length, path);
    char *pcf = prv_companion_path(path, ".pcf");
    char *row = prv_companion_path(path, ".row");

    const bool failed = atomic_output_text(pcf, prv_labels_print, model, error) ||
                        atomic_output_text(row, print_row_file, model, error) ||
                        prv_views_write(model, views, error);

    free(pcf);
    free(row);
    free(views);
    return failed ? -1 : 0;
}

/* Collective. Workers send each other events, which must mean the same to all. */
static int compare_models(const struct model *model, const char *header,
                          const struct workers *workers, struct error *error)
{
    const struct code_table *code = model->code;
    const size_t counts[] = {model->region_count,
                             model->counter_count,
                             model->group_count,
                             model->sampled_thread_count,
                             code ? code->location_count : 0,
                             code ? code->stack_count : 0};
    uint64_t digest = hash_text(0, header);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        digest = hash_mix(digest, counts[i]);

    int result = 0;
    if (!workers_are_equal(workers, digest))
        result = error_set(error, "the ranks read different data: each must see all of the run, "
                                  "and the job must have ended. Or merge without MPI");
    return workers_agree(workers, result, error);
}

/* Collective. Gives the header's length in the file as `offset`. */
static int write_header(const struct prv_file *file, const struct workers *workers,
                        uint64_t *offset, struct error *error)
{
    char *header = make_header(file->model);
    int result = compare_models(file->model, header, workers, error);

    *offset = 0;
    if (result == 0 && workers->rank == 0) {
        struct prv_encoder *encoder = prv_encoder_create(file);
        struct parcel bytes = {0};
        prv_encode_text(encoder, header, strlen(header), &bytes);

        *offset = bytes.length;
        result = prv_file_write(file, &bytes, 0, error);
        parcel_clear(&bytes);
        prv_encoder_destroy(encoder);
    }

    free(header);
    *offset = workers_sum(workers, *offset);
    return workers_agree(workers, result, error);
}

/* Collective. */
static int write_prv(struct timeline *timeline, int fd, const char *path,
                     const struct workers *workers, struct error *error)
{
    const struct model *model = timeline_model(timeline);
    struct prv_lines *lines = prv_lines_create(model);
    const struct prv_file file = {.fd = fd,
                                  .path = path,
                                  .gzip = text_ends_with(path, ".gz"),
                                  .is_local = space_is_local(fd),
                                  .model = model,
                                  .lines = lines};

    uint64_t offset;
    int result = write_header(&file, workers, &offset, error);
    if (result == 0 && workers->size == 1)
        result = prv_write_alone(timeline, &file, offset, workers->threads, error);
    else if (result == 0)
        result = prv_write_shared(timeline, &file, offset, workers, error);

    prv_lines_destroy(lines);
    return result;
}

int prv_write(struct timeline *timeline, const char *path, const struct workers *workers,
              struct error *error)
{
    const struct model *model = timeline_model(timeline);
    char temporary[PATH_MAX] = "";

    int result = check_size(model, error);
    if (result == 0 && workers->rank == 0)
        result = create_files(model, path, temporary, error);
    if (workers_agree(workers, result, error))
        return -1;

    workers_broadcast(workers, temporary, sizeof temporary);
    const int fd = open(temporary, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        result = error_set(error, "cannot write %s: %m", path);
    if (workers_agree(workers, result, error)) {
        if (fd >= 0)
            close(fd);
        return -1;
    }

    result = write_prv(timeline, fd, path, workers, error);
    if (close(fd) && result == 0)
        result = error_set(error, "cannot write %s: %m", path);
    return workers_agree(workers, result, error);
}
