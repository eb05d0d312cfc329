#include "analysis/processors.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define FIGURE_MIN 0.01
#define FIGURE_MAX 1e5

/* Published figures, whose sources doc/prediction.md and doc/verdict.md give. A figure without a
 * source is 0. The E7 models of Ivy Bridge to Broadwell have faster channels than the E5, and the
 * same counters. */
/* clang-format off */
static const struct processor processors[] = {
    /* counter prefix  name                  GB/s    rob  ipc llc  mshr */
    {"snbep_unc_imc",  "Sandy Bridge-EP",    12.8,  {168, 4,  30,  0}},
    {"ivbep_unc_imc",  "Ivy Bridge-EP",      21.4,  {168, 4,  41,  0}},
    {"hswep_unc_imc",  "Haswell-EP",         25.6,  {192, 4,  41,  10}},
    {"bdx_unc_imc",    "Broadwell-EP",       25.6,  {192, 4,  41,  10}},
    {"knl_unc_imc",    "Knights Landing",    19.2,  {72,  2,  17,  12}},
    {"skx_unc_imc",    "Skylake-SP",         23.5,  {224, 4,  51,  10}},
    {"icx_unc_imc",    "Ice Lake-SP",        25.6,  {352, 5,  58,  0}},
    {"spr_unc_imc",    "Sapphire Rapids",    44.8,  {512, 6,  93,  16}},
    {"gnr_unc_imc",    "Granite Rapids",     70.4,  {512, 6,  93,  0}},
    {"zen4_unc_imc",   "Zen 4",              51.2,  {320, 6,  50,  24}},
    {"zen5_unc_imc",   "Zen 5",              51.2,  {0,   0,  0,   0}},
    {"amd_df",         "AMD Zen",            51.2,  {0,   0,  0,   0}},
    {"nvidia_scf",     "Grace",              546,   {0,   0,  0,   0}},
};
/* clang-format on */

const struct processor *socket_processor(const struct model *model, const struct layout *layout,
                                         uint32_t socket)
{
    const struct layout_socket *const place = &layout->sockets[socket];
    for (size_t i = 0; i < place->counter_count; i++) {
        const char *const name = model->counters[place->counters[i]].name;
        for (size_t known = 0; known < COUNT_OF(processors); known++)
            if (text_starts_with(name, processors[known].counter_prefix))
                return &processors[known];
    }
    return NULL;
}

int core_parse(const char *text, struct core *core, struct error *error)
{
    const struct {
        const char *start;
        double *figure;
    } keys[] = {{"rob=", &core->reorder_buffer},
                {"ipc=", &core->ipc_max},
                {"llc=", &core->llc_cycles},
                {"mshr=", &core->misses_max}};

    for (const char *item = text;;) {
        const int length = (int)strcspn(item, ",");
        size_t key = 0;
        while (key < COUNT_OF(keys) && !text_starts_with(item, keys[key].start))
            key++;
        if (key == COUNT_OF(keys))
            return error_set(error, "'%.*s' is none of rob=N, ipc=F, llc=CYCLES and mshr=N", length,
                             item);

        char *end;
        const double figure = strtod(item + strlen(keys[key].start), &end);
        if (end != item + length || !(figure >= FIGURE_MIN && figure <= FIGURE_MAX))
            return error_set(error, "'%.*s' needs a number from %g to %g", length, item, FIGURE_MIN,
                             FIGURE_MAX);

        *keys[key].figure = figure;
        if (!*end)
            return 0;
        item = end + 1;
    }
}

static double given_or(double given, double otherwise)
{
    return given > 0 ? given : otherwise;
}

struct core core_completed(struct core given, const struct processor *processor)
{
    if (!processor)
        return given;

    const struct core *const known = &processor->core;
    return (struct core){.reorder_buffer = given_or(given.reorder_buffer, known->reorder_buffer),
                         .ipc_max = given_or(given.ipc_max, known->ipc_max),
                         .llc_cycles = given_or(given.llc_cycles, known->llc_cycles),
                         .misses_max = given_or(given.misses_max, known->misses_max)};
}

char *core_missing_figures(const struct core *core)
{
    char *const list = xprintf(
        "%s%s%s%s", core->reorder_buffer > 0 ? "" : ",rob=N", core->ipc_max > 0 ? "" : ",ipc=F",
        core->llc_cycles > 0 ? "" : ",llc=CYCLES", core->misses_max > 0 ? "" : ",mshr=N");
    char *const missing = *list ? xstrdup(list + strlen(",")) : NULL;
    free(list);
    return missing;
}
