#include "timeline/filters/reuse_rows.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/heap.h"

struct reuse_rows {
    struct source source, *input;
    uint32_t *rows;          /* from the input's numbers to ours */
    uint32_t *thread_counts; /* by our row */
};

/* From a thread's first event to its last. Without events it begins after it ends. */
struct life {
    uint64_t begin, end;
    uint32_t row;
};

static bool may_share(const struct row *row)
{
    return row_is_thread(row) && row->thread > 1;
}

static bool is_same_process(const struct row *a, const struct row *b)
{
    return a->application == b->application && a->task == b->task && a->node == b->node;
}

static bool has_rows_to_share(const struct model *model)
{
    for (size_t i = 0; i < model->row_count; i++)
        if (may_share(&model->rows[i]) && model->rows[i].thread > 2)
            return true;
    return false;
}

static bool is_not_created(const struct event *event)
{
    return event->kind == EVENT_STATE && event->state.state == STATE_NOT_CREATED;
}

static void extend_life(struct life *lives, const struct event *event)
{
    if (event->row == NONE || is_not_created(event))
        return;

    struct life *life = &lives[event->row];
    life->begin = MIN(life->begin, event->time);
    life->end = MAX(life->end, event->kind == EVENT_STATE ? event->state.end : event->time);
}

static int read_own_lives(struct timeline *timeline, const struct workers *workers,
                          struct life *lives, struct error *error)
{
    int result = timeline_rewind_own(timeline, workers, error);

    struct event events[SOURCE_BATCH_MIN];
    for (size_t count = 1; result == 0 && count;) {
        result = timeline_read(timeline, events, COUNT_OF(events), &count, error);
        for (size_t i = 0; result == 0 && i < count; i++)
            extend_life(lives, &events[i]);
    }
    return result;
}

static void share_lives(const struct model *model, const struct workers *workers,
                        struct life *lives)
{
    struct parcel mine = {0};
    for (size_t i = 0; i < model->row_count; i++)
        if (model->nodes[model->rows[i].node].worker == workers->rank)
            PARCEL_PUT(&mine, lives[i]);

    struct parcel *all = workers_share(workers, &mine);
    for (size_t i = 0; i < model->row_count; i++)
        PARCEL_TAKE(&all[model->nodes[model->rows[i].node].worker], lives[i]);

    parcels_destroy(all, workers->size);
    parcel_clear(&mine);
}

/* By row, for the caller to free. NULL on failure. */
static struct life *find_lives(struct timeline *timeline, const struct workers *workers,
                               struct error *error)
{
    const struct model *model = timeline_model(timeline);
    struct life *lives = xcalloc(model->row_count, sizeof *lives);
    for (uint32_t i = 0; i < model->row_count; i++)
        lives[i] = (struct life){.begin = UINT64_MAX, .row = i};

    if (workers_agree(workers, read_own_lives(timeline, workers, lives, error), error)) {
        free(lives);
        return NULL;
    }

    share_lives(model, workers, lives);
    return lives;
}

static int by_begin(const void *left, const void *right)
{
    const struct life *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

/* For the rows of one process, sets `places` to the row that each is shown on. Sorts the lives. */
static void place_threads(const struct model *model, struct life *lives, size_t count,
                          uint32_t *places)
{
    struct heap taken = {0}; /* the rows, by the end of their last thread */
    qsort(lives, count, sizeof *lives, by_begin);

    for (const struct life *life = lives; life < lives + count; life++) {
        places[life->row] = life->row;
        if (!may_share(&model->rows[life->row]))
            continue;

        if (taken.count && heap_first(&taken).time < life->begin) {
            places[life->row] = (uint32_t)heap_first(&taken).index;
            heap_pop(&taken);
        }
        heap_push(&taken, (struct heap_entry){life->end, places[life->row]});
    }
    heap_clear(&taken);
}

/* For each row, the row that it is shown on. The caller frees it. */
static uint32_t *place_all_threads(const struct model *model, struct life *lives)
{
    uint32_t *places = xcalloc(model->row_count, sizeof *places);

    for (size_t first = 0, end = 0; first < model->row_count; first = end) {
        while (end < model->row_count && is_same_process(&model->rows[first], &model->rows[end]))
            end++;
        place_threads(model, lives + first, end - first, places);
    }
    return places;
}

static void join_rows(struct reuse_rows *filter, struct model *model, const uint32_t *places)
{
    const size_t input_count = model->row_count;
    filter->rows = xcalloc(input_count, sizeof *filter->rows);
    filter->thread_counts = xcalloc(input_count, sizeof *filter->thread_counts);

    uint32_t kept = 0;
    for (size_t i = 0; i < input_count; i++) {
        struct row row = model->rows[i];
        if (places[i] != i) {
            free(row.name);
            continue;
        }

        if (row.thread > 1)
            row.thread = model->rows[kept - 1].thread + 1;
        filter->rows[i] = kept;
        model->rows[kept++] = row;
    }
    model->row_count = kept;

    for (size_t i = 0; i < input_count; i++) {
        filter->rows[i] = filter->rows[places[i]];
        filter->thread_counts[filter->rows[i]]++;
    }
    if (kept < input_count)
        model_warn(model, "threads that ran one after the other share rows, to fit the trace");
}

static void update_references(const struct reuse_rows *filter, struct model *model)
{
    for (size_t i = 0; i < model->row_count; i++) {
        char *name = model->rows[i].name;
        if (filter->thread_counts[i] > 1 && name) {
            model->rows[i].name = xprintf("%s and %u more", name, filter->thread_counts[i] - 1);
            free(name);
        }
    }

    for (size_t i = 0; i < model->counter_count; i++)
        if (model->counters[i].row != NONE)
            model->counters[i].row = filter->rows[model->counters[i].row];

    for (size_t i = 0; i < model->sampled_thread_count; i++)
        if (model->sampled_threads[i].row != NONE)
            model->sampled_threads[i].row = filter->rows[model->sampled_threads[i].row];
}

/* False if the event is left out. */
static bool renumber(const struct reuse_rows *filter, struct event *event)
{
    if (event->row == NONE)
        return true;

    event->row = filter->rows[event->row];
    if (event->kind == EVENT_MESSAGE)
        event->message.to = filter->rows[event->message.to];
    return !is_not_created(event) || filter->thread_counts[event->row] == 1;
}

static int read_events(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    const struct reuse_rows *filter = (struct reuse_rows *)source;
    size_t read;

    *count = 0;
    do {
        if (filter->input->read(filter->input, events, capacity, &read, error))
            return -1;

        for (size_t i = 0; i < read; i++)
            if (renumber(filter, &events[i]))
                events[(*count)++] = events[i];
    } while (read && !*count);
    return 0;
}

static int rewind_events(struct source *source, const struct scope *scope, struct error *error)
{
    const struct reuse_rows *filter = (struct reuse_rows *)source;
    return filter->input->rewind(filter->input, scope, error);
}

static void close_filter(struct source *source)
{
    struct reuse_rows *filter = (struct reuse_rows *)source;
    free(filter->rows);
    free(filter->thread_counts);
    free(filter);
}

int reuse_rows_add_filter(struct timeline *timeline, const struct workers *workers,
                          struct error *error)
{
    if (!has_rows_to_share(timeline_model(timeline)))
        return 0;

    struct life *lives = find_lives(timeline, workers, error);
    if (!lives)
        return -1;

    struct reuse_rows *filter = xcalloc(1, sizeof *filter);
    filter->source = (struct source){read_events, rewind_events, close_filter};
    filter->input = timeline_add_filter(timeline, &filter->source);

    struct model *model = timeline_fork_model(timeline);
    uint32_t *places = place_all_threads(model, lives);
    join_rows(filter, model, places);
    update_references(filter, model);
    free(places);
    free(lives);

    return rewind_events(&filter->source, &(struct scope){0}, error);
}
