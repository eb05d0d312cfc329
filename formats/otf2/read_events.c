#include "formats/otf2/read_events.h"

#include "common/clock.h"
#include "formats/otf2/read_communication.h"
#include "formats/otf2/read_execution.h"
#include "formats/otf2/read_row.h"
#include "timeline/counter_type.h"

enum { DAMAGED_NAMED_MAX = 4 };

/* Gives what is wrong with the row's location, or NULL. The reader is a copy, which starts with no
 * row's state. */
static const char *read_row(struct row_reader reader, struct archive *archive,
                            const OTF2_EvtReaderCallbacks *callbacks, uint32_t index,
                            struct row_summary *summary)
{
    reader.row = index;
    reader.location = locations_of_row(reader.locations, index);
    reader.summary = summary;
    metric_reader_begin_row(reader.metrics, index, row_queue(index, QUEUE_EVENTS));

    const char *fault = archive_read_location(archive, reader.location->number,
                                              reader.location->has_events, callbacks, &reader);
    if (!fault && reader.has_undefined_region)
        fault = "it enters regions that are not defined";

    struct row *row = &reader.model->rows[index];
    if (fault && row_is_thread(row)) {
        summary->damaged = true;
        row->cut_short = true;
        row->open_region = reader.stack ? stack_call(reader.stack)->region : NONE;
    }

    if (reader.stack)
        stack_finish(reader.stack, reader.now);
    endpoints_end_call(reader.endpoints, reader.now);
    summary->last = reader.now;
    summary->endpoint_count =
        endpoints_flush(reader.endpoints, reader.spool, row_queue(index, QUEUE_ENDPOINTS));
    return fault;
}

static int read_rows(const struct row_reader *reader, struct archive *archive,
                     const OTF2_EvtReaderCallbacks *callbacks, struct row_summary *summaries,
                     struct error *error)
{
    struct model *model = reader->model;
    for (uint32_t i = 0; i < model->row_count; i++)
        archive_select_location(archive, locations_of_row(reader->locations, i)->number);
    archive_open_locations(archive);

    uint32_t damaged = 0;
    uint64_t odd_exits = 0;
    bool has_events = false;
    for (uint32_t i = 0; i < model->row_count; i++) {
        const char *fault = read_row(*reader, archive, callbacks, i, &summaries[i]);
        if (spool_check(reader->spool, error) || endpoints_check(reader->endpoints, error))
            return -1;
        has_events |= summaries[i].first != 0;
        odd_exits += summaries[i].odd_exits;
        if (!fault)
            continue;

        damaged++;
        model->partial = true;
        if (damaged <= DAMAGED_NAMED_MAX)
            model_warn(model, "%s.otf2, location %ju (%s): %s", archive->stem,
                       (uintmax_t)locations_of_row(reader->locations, i)->number,
                       model->rows[i].name, fault);
    }

    if (damaged > DAMAGED_NAMED_MAX)
        model_warn(model, "%u more locations are missing or damaged", damaged - DAMAGED_NAMED_MAX);
    if (damaged && !has_events)
        return error_set(error, "no events can be read: %s",
                         model->warnings[model->warning_count - 1]);

    if (odd_exits)
        model_warn(model,
                   "%s.otf2: %ju exits do not name the innermost open region, so the times of "
                   "regions around them are uncertain",
                   archive->stem, (uintmax_t)odd_exits);
    return 0;
}

int otf2_read_events(struct archive *archive, const struct definitions *definitions,
                     struct locations *locations, struct regions *regions,
                     struct sample_reader *samples, struct model *model, struct spool *spool,
                     struct row_summary *summaries, struct error *error)
{
    const struct row_reader reader = {
        .definitions = definitions,
        .model = model,
        .spool = spool,
        .locations = locations,
        .regions = regions,
        .samples = samples,
        .metrics = metric_reader_create(definitions, locations, model, spool),
        .endpoints = endpoints_create(),
        .ns_per_tick = (long double)NS_PER_S / definitions->ticks_per_second};
    OTF2_EvtReaderCallbacks *callbacks = must_have(OTF2_EvtReaderCallbacks_New());
    otf2_set_execution_callbacks(callbacks);
    otf2_set_communication_callbacks(callbacks);

    /* The counters that an archive of ours describes have their types already. */
    const size_t described_counters = model->counter_count;
    const int result = read_rows(&reader, archive, callbacks, summaries, error);
    counter_types_assign(model, described_counters);

    OTF2_EvtReaderCallbacks_Delete(callbacks);
    endpoints_destroy(reader.endpoints);
    metric_reader_destroy(reader.metrics);
    return result;
}
