/* The payload that MPI moves: by which function and in what sizes, and to and
 * from files. None of it is memory traffic, which the counters measure. */
#include <stdlib.h>
#include <string.h>

#include "analysis/call_roles.h"
#include "analysis/pass.h"

/* Bin 0 has size 0, and bin n the sizes from 2^(n-1) up to 2^n - 1. */
enum { SIZE_BINS = 64 };

static const struct table_definition totals_table = {
    .name = "payload",
    .position = 150,
    .shape = TABLE_ONE_ROW,
    .columns = {{"messages", UNIT_COUNT},
                {"message_bytes", UNIT_BYTES},
                {"off_node_messages", UNIT_COUNT},
                {"off_node_bytes", UNIT_BYTES},
                {"off_node_percent", UNIT_PERCENT},
                {"file_read_bytes", UNIT_BYTES},
                {"file_write_bytes", UNIT_BYTES},
                {"file_read_gbs", UNIT_GBS},
                {"file_write_gbs", UNIT_GBS},
                {"complete", UNIT_FLAG}},
};

static const struct table_definition calls_table = {
    .name = "call_payloads",
    .position = 152,
    .columns = {{"call", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"count", UNIT_COUNT},
                {"bytes", UNIT_BYTES},
                {"min_bytes", UNIT_BYTES},
                {"mean_bytes", UNIT_BYTES},
                {"max_bytes", UNIT_BYTES},
                {"gbs", UNIT_GBS}},
};

static const struct table_definition sizes_table = {
    .name = "message_sizes",
    .position = 153,
    .columns = {{"call", UNIT_TEXT},
                {"kind", UNIT_KEYWORD},
                {"min_bytes", UNIT_BYTES},
                {"max_bytes", UNIT_BYTES},
                {"count", UNIT_COUNT},
                {"bytes", UNIT_BYTES}},
};

static bool has_messages(const struct table_row *row)
{
    return table_number(row, "messages") > 0;
}

static bool has_file_access(const struct table_row *row)
{
    return table_number(row, "file_read_bytes") > 0 || table_number(row, "file_write_bytes") > 0;
}

static const struct view calls_view = {
    .title = "Payload by MPI function",
    .table = "call_payloads",
    .position = 200,
    .highest_first = "bytes",
    .rows_max = 12,
    .columns = {{.key = "call", .heading = "function"},
                {.key = "kind", .heading = "kind"},
                {.key = "count", .heading = "count"},
                {.key = "bytes", .heading = "payload"},
                {.key = "min_bytes", .heading = "min", .page_only = true},
                {.key = "mean_bytes", .heading = "mean"},
                {.key = "max_bytes", .heading = "max"},
                {.key = "gbs", .heading = "GB/s"}},
};

static const struct view sizes_view = {
    .title = "Most frequent sizes",
    .table = "message_sizes",
    .position = 201,
    .highest_first = "count",
    .rows_max = 8,
    .columns = {{.key = "call", .heading = "function"},
                {.key = "kind", .heading = "kind"},
                {.key = "min_bytes", .heading = "from"},
                {.key = "max_bytes", .heading = "to"},
                {.key = "count", .heading = "count"},
                {.key = "bytes", .heading = "payload"}},
};

static const struct view totals_view = {
    .title = "Point-to-point messages",
    .table = "payload",
    .position = 202,
    .shows = has_messages,
    .columns = {{.key = "messages", .heading = "messages"},
                {.key = "message_bytes", .heading = "payload"},
                {.key = "off_node_bytes", .heading = "between nodes"},
                {.key = "off_node_percent", .heading = "% between nodes"}},
};

static const struct view files_view = {
    .title = "MPI-IO",
    .table = "payload",
    .position = 204,
    .shows = has_file_access,
    .columns = {{.key = "file_read_bytes", .heading = "read"},
                {.key = "file_read_gbs", .heading = "read GB/s"},
                {.key = "file_write_bytes", .heading = "written"},
                {.key = "file_write_gbs", .heading = "write GB/s"}},
};

enum payload_kind { SENT, RECEIVED, ONE_SIDED, FILE_READ, FILE_WRITE, PAYLOAD_KINDS };

static const char *const kind_names[PAYLOAD_KINDS] = {[SENT] = "sent",
                                                      [RECEIVED] = "received",
                                                      [ONE_SIDED] = "one_sided",
                                                      [FILE_READ] = "file_read",
                                                      [FILE_WRITE] = "file_write"};

struct volume {
    uint64_t count;
    uint128 bytes;
};

struct histogram {
    uint64_t least, most;
    struct volume bins[SIZE_BINS];
};

enum file_access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE, ACCESSES };

struct function {
    struct histogram *histograms[PAYLOAD_KINDS]; /* NULL while empty */
    enum file_access access;
    bool is_split; /* the access goes on after the call, whose time then gives no rate */
    uint128 ns;    /* of the calls that access files */
};

struct messages {
    const struct model *model;
    const struct thread *threads;
    struct volume all, off_node;
    uint64_t (*file_ns)[ACCESSES]; /* for each row */
    bool has_hidden_time;
    size_t function_count;
    struct function functions[]; /* for each region, and last for the calls that are not shown */
};

static void classify(struct function *function, const char *name)
{
    if (strstr(name, "read"))
        function->access = ACCESS_READ;
    else if (strstr(name, "write"))
        function->access = ACCESS_WRITE;

    function->is_split = strstr(name, "_iread") || strstr(name, "_iwrite") ||
                         strstr(name, "_begin") || strstr(name, "_end");
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    if (input->options.without_messages)
        return NULL;

    const size_t count = model->region_count + 1;
    struct messages *const pass = xcalloc(1, sizeof *pass + count * sizeof *pass->functions);
    pass->model = model;
    pass->threads = input->threads;
    pass->file_ns = xcalloc(model->row_count, sizeof *pass->file_ns);
    pass->function_count = count;

    struct call_traits *const traits = call_traits_of_regions(model);
    for (size_t i = 0; i < model->region_count; i++)
        if (traits[i].role == ROLE_FILE)
            classify(&pass->functions[i], model->regions[i].name);
    free(traits);
    return pass;
}

static void destroy(void *state)
{
    struct messages *const pass = state;
    for (size_t i = 0; i < pass->function_count; i++)
        for (size_t kind = 0; kind < PAYLOAD_KINDS; kind++)
            free(pass->functions[i].histograms[kind]);

    free(pass->file_ns);
    free(pass);
}

static void add_volume(struct volume *sum, struct volume volume)
{
    sum->count += volume.count;
    sum->bytes += volume.bytes;
}

static struct histogram *histogram_of(struct function *function, enum payload_kind kind)
{
    if (!function->histograms[kind]) {
        function->histograms[kind] = xcalloc(1, sizeof(struct histogram));
        function->histograms[kind]->least = UINT64_MAX;
    }
    return function->histograms[kind];
}

static struct function *current_function(struct messages *pass, uint32_t row)
{
    const struct thread *const thread = &pass->threads[row];
    if (thread->depth && pass->model->regions[thread_top(thread)->region].kind == REGION_MPI)
        return &pass->functions[thread_top(thread)->region];
    return &pass->functions[pass->model->region_count];
}

static void add_payload(struct function *function, enum payload_kind kind, uint64_t bytes)
{
    struct histogram *const histogram = histogram_of(function, kind);
    const int bits = bytes ? 64 - __builtin_clzll(bytes) : 0;
    add_volume(&histogram->bins[MIN(bits, SIZE_BINS - 1)], (struct volume){1, bytes});
    histogram->least = MIN(histogram->least, bytes);
    histogram->most = MAX(histogram->most, bytes);
}

static void take_message(void *state, const struct event *event)
{
    struct messages *const pass = state;
    const struct model *const model = pass->model;
    const struct volume volume = {.count = 1, .bytes = event->message.bytes};

    add_payload(current_function(pass, event->row), SENT, event->message.bytes);
    add_volume(&pass->all, volume);
    if (model->rows[event->row].node != model->rows[event->message.to].node)
        add_volume(&pass->off_node, volume);
}

static void take_receive(void *state, const struct event *event)
{
    add_payload(current_function(state, event->row), RECEIVED, event->receive.bytes);
}

/* A rank that only gives or only gets, as in a broadcast, counts for that direction alone. */
static void take_collective(void *state, const struct event *event)
{
    struct function *const function = current_function(state, event->row);
    if (event->collective.sent_bytes)
        add_payload(function, SENT, event->collective.sent_bytes);
    if (event->collective.received_bytes)
        add_payload(function, RECEIVED, event->collective.received_bytes);
}

static void take_value(void *state, const struct event *event)
{
    const uint32_t type = event->value.type;
    if ((type != TYPE_IO_BYTES && type != TYPE_RMA_BYTES) || event->value.value < 0)
        return;

    struct function *const function = current_function(state, event->row);
    const uint64_t bytes = (uint64_t)event->value.value;
    if (type == TYPE_RMA_BYTES)
        add_payload(function, ONE_SIDED, bytes);
    else if (function->access != ACCESS_NONE)
        add_payload(function, function->access == ACCESS_READ ? FILE_READ : FILE_WRITE, bytes);
}

static void take_leave(void *state, const struct event *event)
{
    struct messages *const pass = state;
    const struct frame *const frame = thread_top(&pass->threads[event->row]);
    struct function *const function = &pass->functions[frame->region];
    if (function->access == ACCESS_NONE)
        return;

    function->ns += event->time - frame->entered;
    pass->file_ns[event->row][function->access] += event->time - frame->entered;
}

static void take_state(void *state, const struct event *event)
{
    struct messages *const pass = state;
    pass->has_hidden_time |= event->state.state == STATE_NOT_TRACING;
}

static void join_function(struct function *function, struct parcel *parcel)
{
    uint128 ns;
    PARCEL_TAKE(parcel, ns);
    function->ns += ns;

    for (uint32_t kind; sparse_take_key(parcel, &kind);) {
        struct histogram more;
        PARCEL_TAKE(parcel, more);

        struct histogram *const histogram = histogram_of(function, (enum payload_kind)kind);
        histogram->least = MIN(histogram->least, more.least);
        histogram->most = MAX(histogram->most, more.most);
        for (size_t bin = 0; bin < SIZE_BINS; bin++)
            add_volume(&histogram->bins[bin], more.bins[bin]);
    }
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct messages *const pass = state;
    PARCEL_PUT(parcel, pass->all);
    PARCEL_PUT(parcel, pass->off_node);
    PARCEL_PUT(parcel, pass->has_hidden_time);
    SPARSE_PUT(parcel, pass->file_ns, pass->model->row_count);

    for (const struct function *function = pass->functions;
         function < pass->functions + pass->function_count; function++) {
        PARCEL_PUT(parcel, function->ns);
        for (enum payload_kind kind = 0; kind < PAYLOAD_KINDS; kind++) {
            if (!function->histograms[kind])
                continue;

            sparse_put_key(parcel, kind);
            parcel_put(parcel, function->histograms[kind], sizeof(struct histogram));
        }
        sparse_put_key(parcel, NONE);
    }
}

static void join(void *state, struct parcel *parcel)
{
    struct messages *const pass = state;
    struct volume all, off_node;
    bool has_hidden_time;
    PARCEL_TAKE(parcel, all);
    PARCEL_TAKE(parcel, off_node);
    PARCEL_TAKE(parcel, has_hidden_time);

    add_volume(&pass->all, all);
    add_volume(&pass->off_node, off_node);
    pass->has_hidden_time |= has_hidden_time;
    SPARSE_COPY(parcel, pass->file_ns);

    for (size_t i = 0; i < pass->function_count; i++)
        join_function(&pass->functions[i], parcel);
}

static struct volume total_of(const struct histogram *histogram)
{
    struct volume total = {0};
    for (size_t bin = 0; histogram && bin < SIZE_BINS; bin++)
        add_volume(&total, histogram->bins[bin]);
    return total;
}

static struct table_row *add_call_row(struct tables *tables, const char *table, const char *call,
                                      enum payload_kind kind, struct volume volume)
{
    struct table_row *const row = tables_add_row(tables, table, NONE);
    table_put_text(row, "call", call);
    table_put_text(row, "kind", kind_names[kind]);
    table_put_count(row, "count", volume.count);
    table_put_count(row, "bytes", volume.bytes);
    return row;
}

static void fill_function(const struct function *function, const char *name, enum payload_kind kind,
                          struct tables *tables)
{
    const struct histogram *const histogram = function->histograms[kind];
    const struct volume total = total_of(histogram);
    struct table_row *row = add_call_row(tables, "call_payloads", name, kind, total);
    table_put_count(row, "min_bytes", histogram->least);
    table_put_number(row, "mean_bytes", (double)total.bytes / (double)total.count);
    table_put_count(row, "max_bytes", histogram->most);
    if (function->access != ACCESS_NONE && !function->is_split)
        table_put_number(row, "gbs", (double)total.bytes / (double)function->ns);

    for (size_t bin = 0; bin < SIZE_BINS; bin++) {
        if (!histogram->bins[bin].count)
            continue;

        row = add_call_row(tables, "message_sizes", name, kind, histogram->bins[bin]);
        table_put_count(row, "min_bytes", (UINT64_C(1) << bin) / 2);
        table_put_count(row, "max_bytes", (UINT64_C(1) << bin) - 1);
    }
}

/* The job's rate is over the time of the thread that took longest. Some traces give no sizes. */
static void put_file_totals(const struct messages *pass, enum file_access access,
                            struct table_row *row)
{
    const bool reads = access == ACCESS_READ;
    struct volume total = {0};
    bool any_split = false;
    for (const struct function *function = pass->functions;
         function < pass->functions + pass->function_count; function++) {
        if (function->access != access)
            continue;

        add_volume(&total, total_of(function->histograms[reads ? FILE_READ : FILE_WRITE]));
        any_split |= function->is_split && function->ns;
    }

    uint64_t longest_ns = 0;
    for (size_t i = 0; i < pass->model->row_count; i++)
        longest_ns = MAX(longest_ns, pass->file_ns[i][access]);
    if (longest_ns && !total.count)
        return;

    table_put_count(row, reads ? "file_read_bytes" : "file_write_bytes", total.bytes);
    if (!any_split)
        table_put_number(row, reads ? "file_read_gbs" : "file_write_gbs",
                         (double)total.bytes / (double)longest_ns);
}

static void fill_totals(const struct messages *pass, struct tables *tables)
{
    const struct model *const model = pass->model;
    struct table_row *const row = tables_add_row(tables, "payload", 0);
    table_put_count(row, "messages", pass->all.count);
    table_put_count(row, "message_bytes", pass->all.bytes);
    table_put_count(row, "off_node_messages", pass->off_node.count);
    table_put_count(row, "off_node_bytes", pass->off_node.bytes);
    table_put_number(row, "off_node_percent",
                     100 * (double)pass->off_node.bytes / (double)pass->all.bytes);
    put_file_totals(pass, ACCESS_READ, row);
    put_file_totals(pass, ACCESS_WRITE, row);

    const bool lacks_calls =
        model->partial || model->cut_out || model_hides_calls(model) || pass->has_hidden_time;
    const bool lacks_messages =
        model->is_part || model->unmatched_sends || model->unmatched_receives;
    table_put_flag(row, "complete", !lacks_calls && !lacks_messages);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct messages *const pass = state;
    const struct model *const model = input->model;
    fill_totals(pass, tables);

    for (size_t i = 0; i < pass->function_count; i++) {
        const char *const name = i < model->region_count ? model->regions[i].name : "(not shown)";
        for (enum payload_kind kind = 0; kind < PAYLOAD_KINDS; kind++)
            if (pass->functions[i].histograms[kind])
                fill_function(&pass->functions[i], name, kind, tables);
    }
}

const struct pass messages_pass = {
    .tables = {&totals_table, &calls_table, &sizes_table},
    .views = {&calls_view, &sizes_view, &totals_view, &files_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_STATE] = take_state,
             [EVENT_LEAVE] = take_leave,
             [EVENT_COLLECTIVE] = take_collective,
             [EVENT_MESSAGE] = take_message,
             [EVENT_RECEIVE] = take_receive,
             [EVENT_VALUE] = take_value},
    .pack = pack,
    .join = join,
    .fill = fill,
};
