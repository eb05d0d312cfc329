/* The records of a .prv file. Opening reads it once and throws the events away, to complete the
 * model. Later readings run the same code, so they cannot disagree with it. */
#include "formats/paraver/read.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "formats/paraver/conventions.h"
#include "formats/paraver/read_events.h"

struct row_progress {
    uint64_t last_event_ns, state_end_ns;
    bool has_states;
};

/* One reading of the file. */
struct progress {
    struct reorder events;
    struct prv_decoder *decoder;
    struct row_progress *rows;
    bool is_first, ended, breaks_off;
    uint64_t last_ns;
    uint64_t records, messages, early_messages;
    uint64_t bad_lines, first_bad_line;
    uint64_t bad_values, unused_records, backward_records;
};

struct prv_source {
    struct source source;
    struct model *model;
    size_t row_count; /* a run may add rows to the model */
    struct lines lines;
    struct prv_header header;
    struct prv_labels *labels;
    struct prv_counters *counters;
    struct prv_samples *samples;
    size_t reach; /* that its events need, to be put in order */
    struct progress progress;
};

static ALWAYS_INLINE bool scan_time(const struct prv_header *header, const char **at, uint64_t *ns)
{
    uint64_t units;
    return scan_long_field(at, &units) && !__builtin_mul_overflow(units, header->unit_ns, ns) &&
           *ns <= PRV_TIME_MAX;
}

/* These three read what follows a record's row and time, and are false if it is malformed.
 * Like Paraver, they ignore any further fields. */

static bool read_state(struct prv_source *self, const char *at, uint32_t row, uint64_t time)
{
    uint64_t end = self->header.duration_ns, state;
    const bool is_endless = at[0] == ':' && at[1] == '-' && scan_text(&at, ":-1");
    if ((!is_endless && !scan_time(&self->header, &at, &end)) || !scan_field(&at, &state))
        return false;

    struct progress *progress = &self->progress;
    if (state > UINT32_MAX || end < time) {
        progress->bad_values++;
        return true;
    }

    /* A state that overlaps the one before it loses its beginning. */
    const uint64_t begin = MAX(time, progress->rows[row].state_end_ns);
    struct event *event = reorder_add(&progress->events, begin);
    *event = (struct event){begin, row, EVENT_STATE, .state = {MAX(end, begin), (uint32_t)state}};

    progress->rows[row].state_end_ns = event->state.end;
    progress->rows[row].has_states = true;
    progress->last_ns = MAX(progress->last_ns, end);
    return true;
}

static bool read_pairs(struct prv_source *self, const char *at, uint32_t row, uint64_t time)
{
    struct progress *progress = &self->progress;
    if (time < progress->rows[row].last_event_ns) {
        time = progress->rows[row].last_event_ns;
        progress->backward_records++;
    }
    if (!prv_decoder_take(progress->decoder, row, time, at))
        return false;

    progress->rows[row].last_event_ns = time;
    return true;
}

static bool read_message(struct prv_source *self, const char *at, uint32_t row, uint64_t time)
{
    const struct prv_header *header = &self->header;
    uint64_t sent, posted, received;
    uint32_t to;
    if (!scan_time(header, &at, &sent) || !prv_header_scan_row(header, &at, &to) ||
        !scan_time(header, &at, &posted) || !scan_time(header, &at, &received) || *at != ':')
        return false;

    struct progress *progress = &self->progress;
    int64_t bytes, tag;
    if (!scan_value_field(&at, &bytes))
        progress->bad_values++;
    if (!scan_value_field(&at, &tag))
        progress->bad_values++;

    struct event *event = reorder_add(&progress->events, time);
    *event = (struct event){time, row, EVENT_MESSAGE,
                            .message = {.sent = MAX(sent, time),
                                        .posted = posted,
                                        .received = MAX(received, MAX(posted, time)),
                                        .bytes = (uint64_t)MAX(bytes, 0),
                                        .to = to,
                                        .tag = (int32_t)tag}};

    progress->messages++;
    if (received < time)
        progress->early_messages++;
    progress->last_ns = MAX(progress->last_ns, MAX(event->message.sent, event->message.received));
    return true;
}

static bool read_record(struct prv_source *self, const char *line)
{
    struct progress *progress = &self->progress;
    const char *at = line + 1;
    uint32_t row;
    uint64_t time;
    const bool has_time =
        prv_header_scan_row(&self->header, &at, &row) && scan_time(&self->header, &at, &time);

    /* A last line without a newline may have lost digits, unless it is at the trace's end. */
    if (self->lines.unended &&
        (self->lines.damaged || !has_time || time < self->header.duration_ns)) {
        progress->breaks_off = true;
        return true;
    }
    if (!has_time)
        return false;

    if (line[0] != PRV_RECORD_EVENTS)
        prv_decoder_flush(progress->decoder);

    bool is_valid = false;
    if (line[0] == PRV_RECORD_STATE)
        is_valid = read_state(self, at, row, time);
    else if (line[0] == PRV_RECORD_EVENTS)
        is_valid = read_pairs(self, at, row, time);
    else if (line[0] == PRV_RECORD_MESSAGE)
        is_valid = read_message(self, at, row, time);

    if (is_valid) {
        progress->records++;
        progress->last_ns = MAX(progress->last_ns, time);
    }
    return is_valid;
}

/* What our traces say of their run, and Paraver's cutter of its work. */
static void read_comment(struct model *model, const char *line)
{
    const bool from_cutter = line[1] != ' ' && strstr(line, ":CUTTER:");
    if (from_cutter || !strcmp(line, PRV_COMMENT_CUT_OUT))
        model->cut_out = true;
    if (!strcmp(line, PRV_COMMENT_PARTIAL))
        model->partial = true;

    const char *at = line;
    if (scan_text(&at, PRV_COMMENT_WARNING)) {
        model_warn(model, "%s", at);
        model->reduced |= scan_text(&at, "reduced: ");
    }
}

static void read_line(struct prv_source *self, const char *line)
{
    struct progress *progress = &self->progress;
    bool is_valid = true;

    if (line[0] == '#') {
        if (progress->is_first)
            read_comment(self->model, line);
    } else if (line[0] >= PRV_RECORD_STATE && line[0] <= PRV_RECORD_MESSAGE) {
        is_valid = read_record(self, line);
    } else if (!isalnum((unsigned char)line[0]) || line[1] != ':') {
        is_valid = !line[0];
    } else if (line[0] != 'c' && line[0] != 'i') {
        progress->unused_records++;
    } else if (progress->is_first) {
        if (!prv_header_add_communicator(&self->header, self->model, line))
            progress->bad_values++;
    }

    if (!is_valid) {
        if (!progress->bad_lines)
            progress->first_bad_line = self->lines.number;
        progress->bad_lines++;
    }
}

/* In a trace that breaks off, no thread is known to have ended in order. */
static void mark_cut_short(struct prv_source *self)
{
    const struct progress *progress = &self->progress;

    for (uint32_t i = 0; i < self->row_count; i++) {
        if (!progress->rows[i].has_states || self->model->rows[i].of_device)
            continue;
        struct row *row = &self->model->rows[i];
        row->cut_short = true;
        row->last_ns = progress->rows[i].last_event_ns;
        row->open_region = prv_decoder_open_call(progress->decoder, i);
    }
}

static void end_reading(struct prv_source *self)
{
    struct progress *progress = &self->progress;
    prv_decoder_flush(progress->decoder);
    progress->bad_values += prv_decoder_bad_values(progress->decoder);
    progress->ended = true;
    progress->breaks_off |= self->lines.damaged;
    if (!progress->breaks_off)
        progress->last_ns = MAX(progress->last_ns, self->header.duration_ns);

    if (progress->is_first && progress->breaks_off)
        mark_cut_short(self);
    for (uint32_t i = 0; i < self->row_count; i++)
        prv_decoder_leave_all(progress->decoder, i, progress->last_ns);
}

static int read_source(struct source *source, struct event *events, size_t capacity, size_t *count,
                       struct error *error)
{
    struct prv_source *self = (struct prv_source *)source;
    struct progress *progress = &self->progress;

    while (!progress->ended && reorder_needs_more(&progress->events)) {
        char *line;
        const int got = lines_next(&self->lines, &line, error);
        if (got < 0)
            return -1;

        if (got)
            read_line(self, line);
        else
            end_reading(self);
    }

    *count = reorder_take(&progress->events, events, capacity, progress->ended);
    return 0;
}

static void clear_progress(struct progress *progress)
{
    reorder_clear(&progress->events);
    prv_decoder_destroy(progress->decoder);
    free(progress->rows);
    *progress = (struct progress){0};
}

/* Only the first reading has anchors to fill. */
static void begin_reading(struct prv_source *self, struct prv_anchors *anchors)
{
    struct progress *progress = &self->progress;
    const struct prv_context context = {.model = self->model,
                                        .header = &self->header,
                                        .labels = self->labels,
                                        .counters = self->counters,
                                        .samples = self->samples,
                                        .anchors = anchors,
                                        .is_first_reading = anchors != NULL};

    clear_progress(progress);
    progress->is_first = context.is_first_reading;
    progress->events.is_survey = context.is_first_reading;
    progress->events.reach = self->reach;
    progress->rows = xcalloc(self->row_count, sizeof *progress->rows);
    progress->decoder = prv_decoder_create(&context, &progress->events);
}

/* The rows of all nodes are mixed in the file, so a scope saves no work. */
static int rewind_source(struct source *source, const struct scope *scope, struct error *error)
{
    struct prv_source *self = (struct prv_source *)source;
    (void)scope;

    begin_reading(self, NULL);
    prv_samples_begin(self->samples, &self->progress.events);
    return lines_rewind(&self->lines, error);
}

static void close_source(struct source *source)
{
    struct prv_source *self = (struct prv_source *)source;

    clear_progress(&self->progress);
    prv_samples_destroy(self->samples);
    prv_counters_destroy(self->counters);
    prv_labels_destroy(self->labels);
    prv_header_clear(&self->header);
    lines_close(&self->lines);
    free(self);
}

static void report_faults(const struct prv_source *self, const char *path)
{
    const struct progress *progress = &self->progress;
    struct model *model = self->model;

    model->partial |= progress->breaks_off || progress->bad_lines;
    if (progress->breaks_off)
        model_warn(model, "%s breaks off at line %ju", path, (uintmax_t)self->lines.number);
    if (progress->bad_lines)
        model_warn(model, "%s: left out %ju lines that are not valid records, from line %ju on",
                   path, (uintmax_t)progress->bad_lines, (uintmax_t)progress->first_bad_line);

    if (progress->bad_values)
        model_warn(model, "%s: left out %ju values that are not valid, and kept the rest", path,
                   (uintmax_t)progress->bad_values);
    if (progress->unused_records)
        model_warn(model, "%s: left out %ju records that are no states, events or messages", path,
                   (uintmax_t)progress->unused_records);

    if (progress->backward_records)
        model_warn(model,
                   "%s: %ju records are filed after later ones of their thread, and were "
                   "made later",
                   path, (uintmax_t)progress->backward_records);
    if (progress->early_messages)
        model_warn(model, "%s: %ju messages arrive before they are sent, and were given no delay",
                   path, (uintmax_t)progress->early_messages);
}

/* A row that has a node's counters is one of counters, unless it is also a thread of the first
 * application. */
static void mark_counter_rows(struct prv_source *self)
{
    struct model *model = self->model;

    for (size_t i = 0; i < model->counter_count; i++) {
        const uint32_t row = model->counters[i].row;
        if (row != NONE &&
            (model->rows[row].application > 1 || !self->progress.rows[row].has_states))
            model->rows[row].of_counters = true;
    }
}

static int read_through(struct prv_source *self, struct error *error)
{
    struct event events[SOURCE_BATCH_MIN];
    for (size_t count = 1; count;)
        if (read_source(&self->source, events, COUNT_OF(events), &count, error))
            return -1;
    return 0;
}

/* After the first reading. Where the longest reach may be too short, another one tells. */
static int choose_reach(struct prv_source *self, const char *path, struct error *error)
{
    const size_t needed = self->progress.events.reach;
    self->reach = MIN(needed, REORDER_REACH_MAX);
    if (needed == self->reach)
        return 0;

    if (rewind_source(&self->source, &(struct scope){0}, error) || read_through(self, error))
        return -1;

    const uint64_t delayed = self->progress.events.delayed;
    if (delayed)
        model_warn(self->model,
                   "%s: %ju events are filed too far from their time, and were made later", path,
                   (uintmax_t)delayed);
    return 0;
}

static int complete_model(struct prv_source *self, const char *path, struct foreign_clock *clock,
                          struct error *error)
{
    struct prv_anchors *anchors = prv_anchors_create(self->model);
    begin_reading(self, anchors);
    const int result = read_through(self, error);

    prv_anchors_choose(anchors, clock);
    prv_anchors_destroy(anchors);
    if (result)
        return -1;
    if (!self->progress.records)
        return error_set(error, "%s has no valid record", path);

    self->model->duration_ns = self->progress.last_ns;
    self->model->messages = self->progress.messages;
    mark_counter_rows(self);
    prv_samples_finish(self->samples);
    report_faults(self, path);
    return choose_reach(self, path, error);
}

static int read_names(struct prv_source *self, const char *path, enum samples_wanted samples,
                      struct error *error)
{
    char *row_path = prv_companion_path(path, ".row");
    char *pcf_path = prv_companion_path(path, ".pcf");
    if (prv_header_read(&self->header, &self->lines, row_path, self->model, error) == 0)
        self->labels = prv_labels_read(pcf_path, samples != SAMPLES_NONE, self->model, error);
    free(row_path);
    free(pcf_path);
    if (!self->labels)
        return -1;

    self->row_count = self->model->row_count;
    self->counters = prv_counters_create(self->model);
    self->samples = prv_samples_create(self->model, self->labels, samples);
    return 0;
}

struct source *prv_read_open(const char *path, enum samples_wanted samples, struct model *model,
                             struct foreign_clock *clock, struct error *error)
{
    struct prv_source *self = xcalloc(1, sizeof *self);
    self->source = (struct source){read_source, rewind_source, close_source};
    self->model = model;

    if (lines_open(&self->lines, path, error) || read_names(self, path, samples, error) ||
        complete_model(self, path, clock, error) ||
        rewind_source(&self->source, &(struct scope){0}, error)) {
        close_source(&self->source);
        return NULL;
    }
    return &self->source;
}
