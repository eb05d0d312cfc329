#include "analysis/prediction/needs.h"

#include <stdlib.h>

#include "analysis/prediction/series.h"
#include "analysis/socket_ceilings.h"

uint32_t prediction_marking_counter(const struct layout *layout, uint32_t socket)
{
    const struct layout_socket *const place = &layout->sockets[socket];
    struct measured measured = {0};
    uint32_t first_read = NONE;

    for (size_t i = 0; i < place->counter_count; i++) {
        const enum amount amount = layout->counters[place->counters[i]].amount;
        measured.of[amount] = true;
        if (amount == AMOUNT_READ && first_read == NONE)
            first_read = place->counters[i];
    }

    const bool split = measured.of[AMOUNT_WRITE] && !measured.of[AMOUNT_MIXED];
    return split && place->number != NONE ? first_read : NONE;
}

struct core prediction_core(const struct pass_input *input, uint32_t socket)
{
    return core_completed(input->options.core,
                          socket_processor(input->model, input->layout, socket));
}

static void add_missing(char **list, const char *separator, const char *item)
{
    char *const longer = *list ? xprintf("%s%s%s", *list, separator, item) : xstrdup(item);
    free(*list);
    *list = longer;
}

static void list_missing_events(const struct model *model, char **missing)
{
    char *names = NULL;
    for (int event = 0; event < SERIES_EVENTS; event++) {
        double *const factors = preset_counter_factors(model, (enum preset)event);
        if (!factors)
            add_missing(&names, ", ", preset_name((enum preset)event));
        free(factors);
    }
    if (!names)
        return;

    char *const item =
        xprintf("the threads' %s, which go into a <counters><cpu> set of the XML file", names);
    add_missing(missing, "; ", item);
    free(item);
    free(names);
}

static void list_missing_of_sockets(const struct pass_input *input, char **missing)
{
    bool has_traffic = false;
    bool lacks_curves = !first_curves(input);
    char *core_figures = NULL;
    for (uint32_t socket = 0; socket < input->layout->socket_count; socket++) {
        if (prediction_marking_counter(input->layout, socket) == NONE)
            continue;

        const struct core core = prediction_core(input, socket);
        has_traffic = true;
        lacks_curves |= !socket_curves(input, socket);
        if (!core_figures)
            core_figures = core_missing_figures(&core);
    }

    if (!has_traffic)
        add_missing(missing, "; ", "memory counters that give a socket's reads and its writes");
    if (lacks_curves)
        add_missing(missing, "; ",
                    "the curves of the memory that the run had, from --machine or --curves");
    if (!core_figures)
        return;

    char *const item = xprintf("--core %s, which uncover does not know for this CPU", core_figures);
    add_missing(missing, "; ", item);
    free(item);
    free(core_figures);
}

int prediction_check(const struct model *model, const struct pass_options *options,
                     struct error *error)
{
    struct layout *const layout = layout_create(model);
    const struct pass_input input = {.options = *options, .model = model, .layout = layout};
    char *missing = NULL;
    list_missing_events(model, &missing);
    list_missing_of_sockets(&input, &missing);
    layout_destroy(layout);
    if (!missing)
        return 0;

    error_format(error, "--predict needs %s", missing);
    free(missing);
    return -1;
}
