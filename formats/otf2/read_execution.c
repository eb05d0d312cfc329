#include "formats/otf2/read_execution.h"

#include "formats/otf2/read_row.h"

static uint32_t region_of_context(const struct row_reader *reader, uint32_t number)
{
    const struct def_context *calling =
        TABLE_FIND(&reader->definitions->contexts, struct def_context, number);
    return calling ? calling->region : NONE;
}

static void take_place(struct row_reader *reader, const OTF2_AttributeList *attributes, int64_t cpu)
{
    const struct node *node = &reader->model->nodes[reader->model->rows[reader->row].node];
    const uint64_t socket_limit = node->socket_count ? node->socket_count : UINT8_MAX;
    const uint64_t socket = otf2_attribute(attributes, ATTRIBUTE_SOCKET);
    row_reader_put_place(reader, (uint32_t)cpu, socket < socket_limit ? (uint32_t)socket : NONE);
}

static void take_tally(struct row_reader *reader, const OTF2_AttributeList *attributes,
                       int64_t count)
{
    const uint32_t number = (uint32_t)otf2_attribute(attributes, ATTRIBUTE_REGION);
    struct event event = {.time = reader->now, .kind = EVENT_TALLY};
    event.tally.region = regions_use(reader->regions, number).region;
    if (event.tally.region == NONE)
        return;

    const OTF2_AttributeValue bits = {.uint64 = otf2_attribute(attributes, ATTRIBUTE_SQUARES)};
    event.tally.squares = bits.float64 >= 0 && bits.float64 <= 1 ? (float)bits.float64 : 1;
    event.tally.calls = (uint64_t)count & INT64_MAX;
    event.tally.ns = otf2_attribute(attributes, ATTRIBUTE_NS) % TIME_MAX;
    event.tally.least_ns = otf2_attribute(attributes, ATTRIBUTE_LEAST_NS) % TIME_MAX;
    event.tally.most_ns = otf2_attribute(attributes, ATTRIBUTE_MOST_NS) % TIME_MAX;
    row_reader_put(reader, &event);
}

/* Without attributes it is the time of polling. */
static void take_own_time(struct row_reader *reader, const OTF2_AttributeList *attributes,
                          int64_t ns)
{
    struct event event = {
        .time = reader->now, .kind = EVENT_OWN_TIME, .own_time = {.ns = ns, .region = NONE}};
    if (attributes) {
        const uint32_t number = (uint32_t)otf2_attribute(attributes, ATTRIBUTE_REGION);
        event.own_time.region = regions_use(reader->regions, number).region;
        event.own_time.recursive_ns = otf2_attribute(attributes, ATTRIBUTE_RECURSIVE_NS);
    }

    if (!attributes || event.own_time.region != NONE)
        row_reader_put(reader, &event);
}

static void take_accelerator_call(struct row_reader *reader, uint32_t parameter, int64_t call)
{
    const uint32_t type = (uint32_t)map_get(&reader->definitions->accelerator_types, parameter);
    struct event event = {reader->now, .kind = EVENT_VALUE, .value = {call, type}};
    if (type)
        row_reader_put(reader, &event);
}

/* Our samples also come while their thread is not traced, so they do not advance its time. */
static struct sample_record own_sample_record(const struct row_reader *reader, uint64_t ticks,
                                              const OTF2_AttributeList *attributes)
{
    return (struct sample_record){reader->row, TIME_BIAS + ticks, attributes};
}

static OTF2_CallbackCode take_begin_or_end(struct row_reader *reader, uint64_t ticks,
                                           const OTF2_AttributeList *attributes)
{
    const uint64_t traced_at = otf2_attribute(attributes, ATTRIBUTE_TRACED_AT);
    if (reader->definitions->from_uncover && traced_at != UINT64_MAX)
        ticks = traced_at;

    return row_reader_advance(reader, ticks) ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

/* The library's callbacks have many parameters that are of no use here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static OTF2_CallbackCode on_enter(RECORD_PARAMETERS, OTF2_RegionRef number)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    const struct used_region region = regions_use(reader->regions, number);
    if (region.region == NONE) {
        reader->has_undefined_region = true;
    } else {
        stack_enter(reader->stack, reader->now, region);
        reader->last_event_time = reader->now;
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_leave(RECORD_PARAMETERS, OTF2_RegionRef number)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    const uint32_t region = regions_find(reader->regions, number);
    if (region == NONE && reader->has_undefined_region)
        return OTF2_CALLBACK_SUCCESS;

    if (!stack_leave(reader->stack, reader->now, region))
        reader->summary->odd_exits++;
    reader->last_event_time = reader->now;
    if (!row_reader_is_in_call(reader))
        endpoints_end_call(reader->endpoints, reader->now);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_context_enter(RECORD_PARAMETERS, OTF2_CallingContextRef number,
                                          uint32_t distance)
{
    return on_enter(RECORD_ARGUMENTS, region_of_context(context, number));
}

static OTF2_CallbackCode on_context_leave(RECORD_PARAMETERS, OTF2_CallingContextRef number)
{
    return on_leave(RECORD_ARGUMENTS, region_of_context(context, number));
}

static OTF2_CallbackCode on_sample(RECORD_PARAMETERS, OTF2_CallingContextRef number,
                                   uint32_t distance, OTF2_InterruptGeneratorRef generator)
{
    struct row_reader *reader = context;
    struct sample_record record = own_sample_record(reader, ticks, attributes);
    if (!reader->definitions->from_uncover) {
        if (!row_reader_advance(reader, ticks))
            return OTF2_CALLBACK_INTERRUPT;
        record.time = reader->now;
    }

    if (reader->samples)
        sample_reader_take(reader->samples, &record, number, generator);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_metric(RECORD_PARAMETERS, OTF2_MetricRef metric, uint8_t count,
                                   const OTF2_Type *types, const OTF2_MetricValue *values)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    const struct metric_record record = {reader->now, attributes, metric, count, types, values};
    metric_reader_take(reader->metrics, &record);
    reader->last_event_time = reader->now;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_parameter(RECORD_PARAMETERS, OTF2_ParameterRef parameter, int64_t value)
{
    struct row_reader *reader = context;
    const bool is_of_profile =
        parameter == PARAMETER_PROFILED || parameter == PARAMETER_GUEST_SAMPLE;
    if (is_of_profile && reader->definitions->profile_fact_count) {
        const struct sample_record record = own_sample_record(reader, ticks, attributes);
        if (reader->samples)
            sample_reader_take_parameter(reader->samples, &record, parameter, value);
        return OTF2_CALLBACK_SUCCESS;
    }

    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    if (reader->definitions->from_uncover && parameter == PARAMETER_PLACE)
        take_place(reader, attributes, value);
    else if (reader->definitions->from_uncover && parameter == PARAMETER_TALLY)
        take_tally(reader, attributes, value);
    else if (reader->definitions->from_uncover && parameter == PARAMETER_OWN_TIME)
        take_own_time(reader, attributes, value);
    else if (reader->definitions->from_uncover && parameter == PARAMETER_OWN_POLLING)
        take_own_time(reader, NULL, value);
    else if (reader->definitions->from_uncover)
        take_accelerator_call(reader, parameter, value);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_switch(RECORD_PARAMETERS, OTF2_MeasurementMode mode)
{
    struct row_reader *reader = context;
    if (!row_reader_advance(reader, ticks))
        return OTF2_CALLBACK_INTERRUPT;

    stack_set_paused(reader->stack, reader->now, mode == OTF2_MEASUREMENT_OFF);
    return OTF2_CALLBACK_SUCCESS;
}

/* These three only tell when a thread begins or ends. */
static OTF2_CallbackCode on_program_end(RECORD_PARAMETERS, int64_t status)
{
    return take_begin_or_end(context, ticks, attributes);
}

static OTF2_CallbackCode on_program_begin(RECORD_PARAMETERS, OTF2_StringRef name, uint32_t count,
                                          const OTF2_StringRef *arguments)
{
    return take_begin_or_end(context, ticks, attributes);
}

static OTF2_CallbackCode on_thread(RECORD_PARAMETERS, OTF2_CommRef contingent, uint64_t number)
{
    return take_begin_or_end(context, ticks, attributes);
}

// NOLINTEND(misc-unused-parameters)

void otf2_set_execution_callbacks(OTF2_EvtReaderCallbacks *callbacks)
{
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, on_enter);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, on_leave);
    OTF2_EvtReaderCallbacks_SetCallingContextEnterCallback(callbacks, on_context_enter);
    OTF2_EvtReaderCallbacks_SetCallingContextLeaveCallback(callbacks, on_context_leave);
    OTF2_EvtReaderCallbacks_SetCallingContextSampleCallback(callbacks, on_sample);
    OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks, on_metric);
    OTF2_EvtReaderCallbacks_SetParameterIntCallback(callbacks, on_parameter);
    OTF2_EvtReaderCallbacks_SetMeasurementOnOffCallback(callbacks, on_switch);
    OTF2_EvtReaderCallbacks_SetProgramBeginCallback(callbacks, on_program_begin);
    OTF2_EvtReaderCallbacks_SetProgramEndCallback(callbacks, on_program_end);
    OTF2_EvtReaderCallbacks_SetThreadBeginCallback(callbacks, on_thread);
    OTF2_EvtReaderCallbacks_SetThreadEndCallback(callbacks, on_thread);
}
