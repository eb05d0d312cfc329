#include "formats/native/follower.h"

#include <stdlib.h>
#include <sys/param.h>

#include "formats/native/cursor.h"
#include "formats/native/decoder.h"
#include "formats/native/scan_run.h"

/* Runs ahead of the decoder, to the last record that is written. */
struct reader {
    struct cursor cursor;
    bool has_end;
    struct thread_end end; /* if the run were cut here */
};

/* The first thing that a thread is seen to do after the records that were known before. */
struct activity {
    enum { ACTIVITY_NONE, ACTIVITY_CALL, ACTIVITY_OTHER } kind;
    uint64_t begin, finish;
};

struct follower {
    char *directory;
    uint64_t lag_ns, horizon_ns;

    struct model model;
    struct scan *scan;
    struct run_layout *layout;
    struct run_clocks clocks;
    struct reader *readers;   /* by thread */
    struct matching matching; /* for the decoder, with no matches, and ends up to the horizon */
    struct decoder *decoder;
};

static struct activity read_new_records(struct follower *follower, size_t index)
{
    const struct run_thread *thread = &follower->layout->threads[index];
    struct run_names *names = follower->matching.names;
    struct reader *reader = &follower->readers[index];
    const struct cursor *cursor = &reader->cursor;
    const struct record *record = &cursor->record;
    struct activity first = {.kind = ACTIVITY_NONE};

    while (cursor_next(&reader->cursor)) {
        run_names_note_record(names, thread, record);
        if (!record_is_timed(record->kind))
            continue;

        reader->has_end = record->kind == RECORD_END;
        if (first.kind == ACTIVITY_NONE)
            first = (struct activity){record->kind == RECORD_CALL ? ACTIVITY_CALL : ACTIVITY_OTHER,
                                      cursor->begin, cursor->finish};
    }

    reader->end =
        matching_find_end(follower->scan, thread, &cursor->clock, cursor->finish, reader->has_end);
    if (reader->end.in_call)
        run_names_note_call(names, thread->node, thread->stream->open_call);
    return first;
}

/* Whether the decoder, in going on to the horizon without records, assumed something wrong. */
static bool comes_late(const struct follower *follower, size_t index, struct activity next)
{
    const struct thread_end *assumed = &follower->matching.ends[index];
    const struct thread_end *end = &follower->readers[index].end;
    if (!assumed->goes_on)
        return next.kind != ACTIVITY_NONE;

    if (next.kind == ACTIVITY_NONE) {
        const bool is_helper = follower->layout->threads[index].row == NONE;
        if (is_helper)
            return false;

        if (end->in_call)
            next = (struct activity){ACTIVITY_CALL, end->open_call_ns, end->ns};
        else
            next = (struct activity){ACTIVITY_OTHER, end->ns, end->ns};
    }

    if (!assumed->in_call)
        return next.begin < follower->horizon_ns;

    const bool is_same_call = next.kind == ACTIVITY_CALL && next.begin == assumed->open_call_ns;
    return !is_same_call || next.finish < follower->horizon_ns;
}

static uint64_t next_horizon(const struct follower *follower)
{
    uint64_t written_ns = UINT64_MAX;
    for (size_t i = 0; i < follower->scan->node_count; i++) {
        const struct scan_node *node = &follower->scan->nodes[i];
        const uint64_t last_ns = node_clock_ns(&follower->clocks.nodes[i], node->last.ticks);
        if (!node->has_end)
            written_ns = MIN(written_ns, last_ns);
    }

    if (written_ns == UINT64_MAX || written_ns < follower->horizon_ns + follower->lag_ns)
        return follower->horizon_ns;
    return written_ns - follower->lag_ns;
}

static void move_horizon(struct follower *follower)
{
    const uint64_t horizon_ns = next_horizon(follower);
    follower->horizon_ns = horizon_ns;

    for (size_t i = 0; i < follower->layout->thread_count; i++) {
        struct thread_end end = follower->readers[i].end;

        /* A helper ends with its last sample, and may take another however long ago that was. */
        const bool is_helper = follower->layout->threads[i].row == NONE;
        if (is_helper || end.ns >= horizon_ns) {
            end.goes_on = true;
            end.ns = horizon_ns;
            end.in_call = end.in_call && end.open_call_ns < horizon_ns;
        }
        follower->matching.ends[i] = end;
    }
}

static int describe_run(struct follower *follower, struct error *error)
{
    const struct timeline_input input = {.runs = &follower->directory, .run_count = 1};
    struct model *model = &follower->model;

    follower->scan = scan_run(&input, model, error);
    if (!follower->scan)
        return -1;

    follower->layout = run_layout_create(follower->scan, model, error);
    if (!follower->layout)
        return -1;

    model_drop_double_counts(model);

    struct aligner *aligner = align_begin(follower->layout, &input, NULL, model);
    const struct node_clock *rough = align_rough_clocks(aligner);
    struct survey *survey = rough ? survey_create(follower->layout, rough, model, false) : NULL;
    const int result =
        align_finish(aligner, survey ? &survey->precedence : NULL, &follower->clocks, error);

    survey_destroy(survey);
    return result;
}

struct follower *follower_open(char *directory, uint64_t lag_ns, struct error *error)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->directory = directory;
    follower->lag_ns = lag_ns;
    if (describe_run(follower, error)) {
        follower_close(follower);
        return NULL;
    }

    const struct run_layout *layout = follower->layout;
    struct matching *matching = &follower->matching;
    matching->names = run_names_create(layout, &follower->model);
    matching->ends = xcalloc(layout->thread_count, sizeof *matching->ends);

    follower->readers = xcalloc(layout->thread_count, sizeof *follower->readers);
    for (size_t i = 0; i < layout->thread_count; i++) {
        cursor_open(&follower->readers[i].cursor, layout, &layout->threads[i],
                    follower->clocks.nodes);
        read_new_records(follower, i);
    }
    run_names_settle(matching->names);
    move_horizon(follower);

    follower->decoder = decoder_create(layout, follower->clocks.nodes, matching, &follower->model,
                                       &(struct scope){0});
    return follower;
}

void follower_close(struct follower *follower)
{
    if (!follower)
        return;

    decoder_destroy(follower->decoder);
    for (size_t i = 0; follower->readers && i < follower->layout->thread_count; i++)
        cursor_close(&follower->readers[i].cursor);
    free(follower->readers);
    free(follower->matching.ends);
    run_names_destroy(follower->matching.names);

    free(follower->clocks.nodes);
    run_layout_destroy(follower->layout);
    scan_destroy(follower->scan);
    model_free(&follower->model);
    free(follower);
}

const struct model *follower_model(const struct follower *follower)
{
    return &follower->model;
}

int follower_read(struct follower *follower, struct event *events, size_t capacity, size_t *count,
                  struct error *error)
{
    *count = decoder_read(follower->decoder, events, capacity, follower->horizon_ns);
    return chunk_index_check(follower->scan->chunks, error);
}

enum follower_growth follower_extend(struct follower *follower)
{
    if (scan_run_count_files(follower->directory) != follower->scan->node_count ||
        !scan_extend(follower->scan, &follower->model))
        return FOLLOWER_CHANGED;

    for (size_t i = 0; i < follower->layout->thread_count; i++) {
        const struct activity next = read_new_records(follower, i);
        if (comes_late(follower, i, next))
            return FOLLOWER_LATE_RECORDS;
    }

    run_names_settle(follower->matching.names);
    move_horizon(follower);
    return FOLLOWER_EXTENDED;
}

void follower_finish(struct follower *follower)
{
    follower->horizon_ns = UINT64_MAX;

    for (size_t i = 0; i < follower->layout->thread_count; i++)
        follower->matching.ends[i] = follower->readers[i].end;
}
