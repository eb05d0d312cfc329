/* For the page's timeline: which function, region or MPI call a thread is in, and when each of
 * those ran. Together they are called codes here, and are numbered: the regions, the
 * pseudo-regions, and then the functions. */
#include <math.h>
#include <stdlib.h>

#include "analysis/code.h"
#include "analysis/pass.h"
#include "analysis/plot_json.h"

/* A lane shows one thread at one instant of each of its bins. Few lanes get more bins. */
enum { LANES_MAX = 256, LANE_BINS_MAX = 8192, LANE_CELLS_MAX = 1 << 18 };

/* A code's presence is its time in each bin, over all threads. Very many codes get fewer bins. */
enum { PRESENCE_BINS_MAX = 512, PRESENCE_CELLS_MAX = 1 << 22 };

/* The page knows so many regions, and as many functions. */
enum { LISTED_MAX = 400 };

/* A thread without a row needs a sample in one of so many bins to be shown beside others. */
enum { SPARSE_LANE_BINS = 20 };

/* Numbers are written in base 64. A cell of a lane has two digits. */
static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
enum { BASE = 64, CELL_EMPTY = 0, CELL_UNLISTED = 1, CELL_FIRST_LISTED = 2 };

enum layer { LAYER_REGIONS, LAYER_FUNCTIONS, LAYERS };

struct lane {
    uint32_t row;            /* or NONE */
    uint32_t sampled_thread; /* if it has no row */
    uint32_t *cells[LAYERS]; /* for each bin, one more than the code, or 0 */
};

struct lanes {
    const struct model *model;
    const struct thread *threads;

    struct lane lanes[LANES_MAX];
    size_t lane_count, traced_count;
    uint32_t *lane_of_row, *lane_of_sampled_thread; /* NONE for one that is not shown */
    uint64_t bins, bin_ns;

    uint32_t first_function;
    size_t code_count;
    uint64_t **presence; /* for each code; NULL until it runs */
    uint64_t presence_bins, presence_bin_ns;
};

static uint32_t add_lane(struct lanes *pass, uint32_t row, uint32_t sampled_thread)
{
    pass->lanes[pass->lane_count] = (struct lane){.row = row, .sampled_thread = sampled_thread};
    return (uint32_t)pass->lane_count++;
}

/* Where threads are too many, the lanes are spread evenly over them. */
static void choose_rows(struct lanes *pass)
{
    const struct model *const model = pass->model;
    uint32_t *const traced = xcalloc(model->row_count, sizeof *traced);
    pass->lane_of_row = xcalloc(model->row_count, sizeof *pass->lane_of_row);

    for (uint32_t row = 0; row < model->row_count; row++) {
        pass->lane_of_row[row] = NONE;
        if (!model->rows[row].of_counters && !model->rows[row].untraced)
            traced[pass->traced_count++] = row;
    }

    const size_t shown = MIN(pass->traced_count, LANES_MAX);
    for (size_t i = 0; i < shown; i++) {
        const uint32_t row = traced[plot_spread_index(i, shown, pass->traced_count)];
        pass->lane_of_row[row] = add_lane(pass, row, NONE);
    }
    free(traced);
}

static void choose_sampled_threads(struct lanes *pass)
{
    const struct model *const model = pass->model;
    pass->lane_of_sampled_thread = xcalloc(model->sampled_thread_count, sizeof(uint32_t));

    for (uint32_t i = 0; i < model->sampled_thread_count; i++) {
        const uint32_t row = model->sampled_threads[i].row;
        if (row != NONE)
            pass->lane_of_sampled_thread[i] = pass->lane_of_row[row];
        else if (pass->lane_count < LANES_MAX)
            pass->lane_of_sampled_thread[i] = add_lane(pass, NONE, i);
        else
            pass->lane_of_sampled_thread[i] = NONE;
    }
}

static void *create(const struct pass_input *input)
{
    const struct model *const model = input->model;
    if (!input->options.with_plots)
        return NULL;

    struct lanes *const pass = xcalloc(1, sizeof *pass);
    pass->model = model;
    pass->threads = input->threads;
    choose_rows(pass);
    choose_sampled_threads(pass);

    pass->bins = MIN(LANE_CELLS_MAX / MAX(pass->lane_count, 1), LANE_BINS_MAX);
    pass->bin_ns = model->duration_ns / pass->bins + 1;
    for (size_t i = 0; i < pass->lane_count; i++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            pass->lanes[i].cells[layer] = xcalloc(pass->bins, sizeof(uint32_t));

    pass->first_function = pseudo_region(model, PSEUDO_REGIONS);
    pass->code_count = pass->first_function + (model->code ? model->code->function_count : 0);
    pass->presence = xcalloc(pass->code_count, sizeof *pass->presence);
    pass->presence_bins = MIN(PRESENCE_CELLS_MAX / pass->code_count + 1, PRESENCE_BINS_MAX);
    pass->presence_bin_ns = model->duration_ns / pass->presence_bins + 1;
    return pass;
}

static void destroy(void *state)
{
    struct lanes *const pass = state;
    for (size_t i = 0; i < pass->lane_count; i++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            free(pass->lanes[i].cells[layer]);
    for (size_t code = 0; code < pass->code_count; code++)
        free(pass->presence[code]);

    free(pass->presence);
    free(pass->lane_of_row);
    free(pass->lane_of_sampled_thread);
    free(pass);
}

/* It is the same in all lanes, and irregular, so that it cannot fall in step with a loop. */
static uint64_t instant_of(const struct lanes *pass, uint64_t bin)
{
    return bin * pass->bin_ns + hash_mix(bin, 1) % pass->bin_ns;
}

static uint64_t *presence_of(struct lanes *pass, size_t code)
{
    if (!pass->presence[code])
        pass->presence[code] = xcalloc(pass->presence_bins, sizeof(uint64_t));
    return pass->presence[code];
}

static void add_presence(struct lanes *pass, uint32_t code, uint64_t since, uint64_t until,
                         uint32_t weight)
{
    uint64_t *const ns = presence_of(pass, code);
    for (uint64_t i = since / pass->presence_bin_ns; since < until && i < pass->presence_bins;
         i++) {
        const uint64_t end = MIN(until, (i + 1) * pass->presence_bin_ns);
        ns[i] += (end - since) * weight;
        since = end;
    }
}

static void take_span(void *state, const struct span *span)
{
    struct lanes *const pass = state;
    const struct frame *const frames = span->thread->frames;
    for (uint32_t i = thread_distinct_frames(span->thread); i != NONE; i = frames[i].outer)
        add_presence(pass, frames[i].region, span->since, span->until, 1);
    if (span->region >= pass->model->region_count)
        add_presence(pass, span->region, span->since, span->until, 1);

    const uint32_t lane = pass->lane_of_row[span->row];
    if (lane == NONE)
        return;

    const uint64_t last = MIN(span->until / pass->bin_ns, pass->bins - 1);
    for (uint64_t bin = span->since / pass->bin_ns; bin <= last; bin++) {
        const uint64_t instant = instant_of(pass, bin);
        if (instant >= span->since && instant < span->until)
            pass->lanes[lane].cells[LAYER_REGIONS][bin] = span->region + 1;
    }
}

/* "mpi" and "wait" are not computing. */
static const char *kind_of_code(const struct lanes *pass, uint32_t code)
{
    const struct model *const model = pass->model;
    if (code >= pass->first_function)
        return "function";
    if (code == pseudo_region(model, PSEUDO_POLLING))
        return "mpi";
    if (code >= model->region_count)
        return "outside";
    if (model->regions[code].kind == REGION_MPI)
        return "mpi";
    return model->regions[code].wait_state == STATE_IDLE ? "region" : "wait";
}

static bool is_in_mpi(const struct lanes *pass, uint32_t row)
{
    if (row == NONE || !pass->threads[row].depth)
        return false;
    return pass->model->regions[thread_top(&pass->threads[row])->region].kind == REGION_MPI;
}

/* A bin gets the last sample that began before its instant, or else the first one after it. */
static void take_address(void *state, const struct event *event)
{
    struct lanes *const pass = state;
    const struct code_table *const code = pass->model->code;
    const uint64_t since = event->time - MIN(event->time, event->code.period_ns);

    for (uint32_t i = event->code.location; i != NONE; i = code->locations[i].inlined_into)
        add_presence(pass, pass->first_function + code->locations[i].function, since, event->time,
                     event->code.weight);

    const uint32_t lane = pass->lane_of_sampled_thread[event->code.thread];
    if (lane == NONE || is_in_mpi(pass, event->row))
        return;

    uint32_t *const cells = pass->lanes[lane].cells[LAYER_FUNCTIONS];
    const uint32_t function = code_outermost(code, event->code.location)->function;
    const uint64_t last = MIN(event->time / pass->bin_ns, pass->bins - 1);
    for (uint64_t bin = since / pass->bin_ns; bin <= last; bin++)
        if (!cells[bin] || since <= instant_of(pass, bin))
            cells[bin] = pass->first_function + function + 1;
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct lanes *const pass = state;
    for (size_t i = 0; i < pass->lane_count; i++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            SPARSE_PUT(parcel, pass->lanes[i].cells[layer], pass->bins);

    for (uint32_t code = 0; code < pass->code_count; code++) {
        if (!pass->presence[code])
            continue;

        sparse_put_key(parcel, code);
        SPARSE_PUT(parcel, pass->presence[code], pass->presence_bins);
    }
    sparse_put_key(parcel, NONE);
}

static void join(void *state, struct parcel *parcel)
{
    struct lanes *const pass = state;
    for (size_t i = 0; i < pass->lane_count; i++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            SPARSE_COPY(parcel, pass->lanes[i].cells[layer]);

    for (uint32_t code; sparse_take_key(parcel, &code);)
        SPARSE_ADD(parcel, presence_of(pass, code), sparse_add_integer);
}

/* A digit for each bin, in proportion to the fullest. It is rounded up, so that no call is lost. */
static json_t *presence_json(const struct lanes *pass, const uint64_t *ns)
{
    uint64_t most = 1;
    for (size_t bin = 0; bin < pass->presence_bins; bin++)
        most = MAX(most, ns[bin]);

    char text[PRESENCE_BINS_MAX];
    for (size_t bin = 0; bin < pass->presence_bins; bin++)
        text[bin] = digits[(size_t)ceil((double)ns[bin] / (double)most * (BASE - 1))];
    return json_stringn(text, pass->presence_bins);
}

/* Appends the table's first rows to `list`, and notes their places in `listed`. */
static void list_codes(const struct lanes *pass, const struct table *table, uint32_t first_code,
                       json_t *list, struct map *listed)
{
    for (size_t i = 0; i < table->row_count && i < LISTED_MAX; i++) {
        const struct table_row *const row = table->rows[i];
        const size_t code = (size_t)first_code + row->id;
        if (code >= pass->code_count || !pass->presence[code])
            continue;

        index_put(listed, code, json_array_size(list));
        json_array_append_new(list, json_pack("{so so ss so}", "row",
                                              json_sprintf("%s-%u", table->name, row->id), "name",
                                              plot_name(table_text(row, "name")), "kind",
                                              kind_of_code(pass, (uint32_t)code), "presence",
                                              presence_json(pass, pass->presence[code])));
    }
}

static size_t filled_bins(const struct lanes *pass, const uint32_t *cells)
{
    size_t count = 0;
    for (size_t bin = 0; bin < pass->bins; bin++)
        count += cells[bin] != 0;
    return count;
}

static json_t *layer_json(const struct lanes *pass, const uint32_t *cells, const struct map *listed)
{
    if (!filled_bins(pass, cells))
        return json_string("");

    char text[2 * LANE_BINS_MAX];
    for (size_t bin = 0; bin < pass->bins; bin++) {
        uint32_t number = CELL_EMPTY;
        if (cells[bin]) {
            const uint32_t place = index_find(listed, cells[bin] - 1);
            number = place == NONE ? CELL_UNLISTED : CELL_FIRST_LISTED + place;
        }
        text[2 * bin] = digits[number / BASE];
        text[2 * bin + 1] = digits[number % BASE];
    }
    return json_stringn(text, 2 * pass->bins);
}

static char *lane_name(const struct model *model, const struct lane *lane)
{
    if (lane->row != NONE)
        return plot_thread_name(&model->rows[lane->row]);

    const struct sampled_thread *const thread = &model->sampled_threads[lane->sampled_thread];
    return xprintf("%s %u", thread->program, thread->tid);
}

/* Libraries start threads that hardly run, and these would crowd out the program's. */
static bool is_shown(const struct lanes *pass, const struct lane *lane)
{
    const size_t least = pass->traced_count ? pass->bins / SPARSE_LANE_BINS : 0;
    return lane->row != NONE || filled_bins(pass, lane->cells[LAYER_FUNCTIONS]) > least;
}

static json_t *lane_json(const struct lanes *pass, const struct lane *lane,
                         const struct map *listed)
{
    char *const name = lane_name(pass->model, lane);
    const bool cut_short = lane->row != NONE && pass->model->rows[lane->row].cut_short;

    json_t *const json =
        json_pack("{so sb so so}", "name", plot_name(name), "cutShort", cut_short, "regions",
                  layer_json(pass, lane->cells[LAYER_REGIONS], listed), "functions",
                  layer_json(pass, lane->cells[LAYER_FUNCTIONS], listed));
    free(name);
    return json;
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct lanes *const pass = state;
    (void)input;

    json_t *const codes = json_array();
    struct map listed = {0};
    list_codes(pass, tables_find(tables, "regions"), 0, codes, &listed);
    list_codes(pass, tables_find(tables, "functions"), pass->first_function, codes, &listed);

    json_t *const lanes = json_array();
    for (const struct lane *lane = pass->lanes; lane < pass->lanes + pass->lane_count; lane++)
        if (is_shown(pass, lane))
            json_array_append_new(lanes, lane_json(pass, lane, &listed));
    map_clear(&listed);

    json_object_set_new(tables->plots, "timeline",
                        json_pack("{sI sI sI sI so so}", "threads", (json_int_t)pass->traced_count,
                                  "bins", (json_int_t)pass->bins, "binNs", (json_int_t)pass->bin_ns,
                                  "presenceBinNs", (json_int_t)pass->presence_bin_ns, "codes",
                                  codes, "lanes", lanes));
}

const struct pass lanes_pass = {
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_ADDRESS] = take_address},
    .take_span = take_span,
    .pack = pack,
    .join = join,
    .fill = fill,
};
