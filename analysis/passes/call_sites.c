/* The source lines from which the time in each MPI function is spent. The trace gives a function's
 * time exactly, and the profile's stacks divide it among its callers. */
#include <math.h>
#include <stdlib.h>

#include "analysis/code.h"
#include "analysis/pass.h"

static const struct table_definition call_sites_table = {
    .name = "call_sites",
    .position = 115,
    .columns = {{"call", UNIT_TEXT},
                {"function", UNIT_TEXT},
                {"file", UNIT_TEXT},
                {"line", UNIT_COUNT},
                {"seconds", UNIT_SECONDS},
                {"samples", UNIT_COUNT}},
};

static const struct view call_sites_view = {
    .title = "Where MPI is called from",
    .table = "call_sites",
    .position = 175,
    .legend = "Each MPI function's time is divided by the samples of the stack, so few samples "
              "give a rough share.",
    .columns = {{.key = "call", .heading = "call"},
                {.key = "seconds", .heading = "time"},
                {.key = "samples", .heading = "samples"},
                {.key = "function", .heading = "from"},
                {.key = "line", .heading = "source", .text = code_source_text}},
};

struct site {
    uint32_t region;   /* the MPI call */
    uint32_t location; /* that called it; NONE if the stack does not reach that far */
    uint64_t samples, ns;
    double seconds;
};

struct sites {
    struct site *all;
    size_t count;
    struct map index;
};

struct call_sites {
    struct pass_input input;
    struct sites sites;
};

static void *create(const struct pass_input *input)
{
    if (!input->model->code)
        return NULL;

    struct call_sites *const pass = xcalloc(1, sizeof *pass);
    pass->input = *input;
    return pass;
}

static void destroy(void *state)
{
    struct call_sites *const pass = state;
    free(pass->sites.all);
    map_clear(&pass->sites.index);
    free(pass);
}

/* Inlined copies of one line are one site. */
static void add_site(struct sites *sites, const struct code_table *code, const struct site *more)
{
    uint64_t key = more->region;
    if (more->location != NONE) {
        const struct code_location *const place = &code->locations[more->location];
        key =
            hash_mix(hash_mix(hash_mix(key, place->function), (uintptr_t)place->file), place->line);
    }

    const uint32_t known = index_find(&sites->index, key);
    if (known == NONE) {
        index_put(&sites->index, key, sites->count);
        *APPEND(sites->all, sites->count) = *more;
        return;
    }

    sites->all[known].location = MIN(sites->all[known].location, more->location);
    sites->all[known].samples += more->samples;
    sites->all[known].ns += more->ns;
}

static void take_stack(void *state, const struct event *event)
{
    struct call_sites *const pass = state;
    const struct model *const model = pass->input.model;
    if (event->row == NONE || !pass->input.threads[event->row].depth)
        return;

    const uint32_t region = thread_top(&pass->input.threads[event->row])->region;
    if (model->regions[region].kind != REGION_MPI)
        return;

    const struct site site = {
        .region = region,
        .location = code_mpi_caller(model->code, event->code.stack, model->regions[region].name),
        .samples = 1,
        .ns = code_sample_ns(event)};
    add_site(&pass->sites, model->code, &site);
}

static void pack(const void *state, struct parcel *parcel)
{
    const struct call_sites *const pass = state;
    SPARSE_PUT(parcel, pass->sites.all, pass->sites.count);
}

static void join(void *state, struct parcel *parcel)
{
    struct call_sites *const pass = state;
    for (uint32_t i; sparse_take_key(parcel, &i);) {
        struct site site;
        PARCEL_TAKE(parcel, site);
        add_site(&pass->sites, pass->input.model->code, &site);
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *const a = left;
    const struct site *const b = right;
    const double a_seconds = isnan(a->seconds) ? -1 : a->seconds;
    const double b_seconds = isnan(b->seconds) ? -1 : b->seconds;
    if (a_seconds != b_seconds)
        return a_seconds > b_seconds ? -1 : 1;
    if (a->region != b->region)
        return a->region < b->region ? -1 : 1;
    return a->location < b->location ? -1 : 1;
}

static void put_site(struct table_row *row, const struct model *model, const struct site *site)
{
    table_put_text(row, "call", model->regions[site->region].name);
    table_put_number(row, "seconds", site->seconds);
    table_put_count(row, "samples", site->samples);
    if (site->location != NONE)
        code_put_location(row, model->code, &model->code->locations[site->location]);
}

static void fill(const void *state, const struct pass_input *input, struct tables *tables)
{
    const struct sites *const sites = &((const struct call_sites *)state)->sites;
    uint64_t *const sampled_ns = xcalloc(input->model->region_count, sizeof *sampled_ns);
    for (size_t i = 0; i < sites->count; i++)
        sampled_ns[sites->all[i].region] += sites->all[i].ns;

    struct site *const sorted = xcalloc(sites->count, sizeof *sorted);
    for (size_t i = 0; i < sites->count; i++) {
        const struct site *const site = &sites->all[i];
        const double seconds = table_number(tables_row(tables, "regions", site->region), "seconds");
        sorted[i] = *site;
        sorted[i].seconds = seconds * (double)site->ns / (double)sampled_ns[site->region];
    }
    qsort(sorted, sites->count, sizeof *sorted, compare_sites);

    for (size_t i = 0; i < sites->count; i++)
        put_site(tables_add_row(tables, "call_sites", NONE), input->model, &sorted[i]);
    free(sorted);
    free(sampled_ns);
}

const struct pass call_sites_pass = {
    .tables = {&call_sites_table},
    .views = {&call_sites_view},
    .create = create,
    .destroy = destroy,
    .take = {[EVENT_STACK] = take_stack},
    .pack = pack,
    .join = join,
    .fill = fill,
};
