#include "formats/native/profile_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/json_field.h"
#include "common/quantity.h"
#include "stream/chunk.h"
#include "stream/profile_record.h"

struct stretch_place {
    struct chunk_header header;
    uint64_t offset; /* of the payload */
};

struct profile_scanner {
    struct profile_scan *scan;
    struct chunk_index *chunks;
    struct model *model, *notes;
    const char *path;
    FILE *file;

    uint64_t size, damaged_bytes, last_chunk;
    bool has_end, is_cut_short;
    struct map texts; /* from the file's numbers to indexes in `own_texts` */
    const char **own_texts;
    size_t text_count;
    struct renumbering functions;

    /* With an index: the stretches that are needed. */
    const struct scan_node *stream;
    struct stretch_place *chosen;
    size_t chosen_count;
};

/* Numbers only grow, and each definition takes some bytes. Anything else is damage. */
static bool is_new_number(const struct profile_scanner *scanner,
                          const struct renumbering *renumbering, uint64_t number)
{
    return number && number >= renumbering->count && number <= scanner->size / 4;
}

static void renumber(struct renumbering *renumbering, uint64_t number, uint32_t index)
{
    while (renumbering->count < number)
        *APPEND(renumbering->indexes, renumbering->count) = NONE;
    *APPEND(renumbering->indexes, renumbering->count) = index;
}

static const char *find_text(const struct profile_scanner *scanner, uint64_t number)
{
    const uint32_t index = index_find(&scanner->texts, number);
    return index == NONE ? NULL : scanner->own_texts[index];
}

static const char *find_name(const struct profile_scanner *scanner, uint64_t number)
{
    const char *text = find_text(scanner, number);
    return text ? text : code_table_text(scanner->model->code, "[unknown]");
}

static void define_text(struct profile_scanner *scanner, const struct profile_definition *given)
{
    char *text = must_have(strndup(given->text.bytes, given->text.length));

    index_put(&scanner->texts, given->number, scanner->text_count);
    *APPEND(scanner->own_texts, scanner->text_count) = code_table_text(scanner->model->code, text);
    free(text);
}

static void define_function(struct profile_scanner *scanner, const struct profile_definition *given)
{
    if (!is_new_number(scanner, &scanner->functions, given->number))
        return;

    const struct code_function function = {.name = find_name(scanner, given->function.name),
                                           .object = find_name(scanner, given->function.object),
                                           .file = find_text(scanner, given->function.file),
                                           .line = (uint32_t)given->function.line,
                                           .stripped = given->function.stripped};
    renumber(&scanner->functions, given->number,
             code_table_function(scanner->model->code, function));
}

static void define_location(struct profile_scanner *scanner, const struct profile_definition *given)
{
    struct renumbering *locations = &scanner->scan->locations;
    const struct code_location location = {
        .function = renumbering_find(&scanner->functions, given->location.function),
        .file = find_text(scanner, given->location.file),
        .line = (uint32_t)given->location.line,
        .inlined_into = renumbering_find(locations, given->location.inlined_into)};

    if (location.function != NONE && is_new_number(scanner, locations, given->number))
        renumber(locations, given->number, code_table_location(scanner->model->code, location));
}

static void define_stack(struct profile_scanner *scanner, const struct profile_definition *given)
{
    struct renumbering *stacks = &scanner->scan->stacks;
    struct code_table *code = scanner->model->code;
    struct stack_frame frame = {
        .location = renumbering_find(&scanner->scan->locations, given->stack.location),
        .caller = renumbering_find(stacks, given->stack.caller)};

    if (frame.caller != NONE)
        frame.truncated = code->stacks[frame.caller].truncated;
    else
        frame.truncated = given->stack.truncated || given->stack.caller;

    if (frame.location != NONE && is_new_number(scanner, stacks, given->number))
        renumber(stacks, given->number, code_table_stack(code, frame));
}

static void define_thread(struct profile_scanner *scanner, const struct profile_definition *given)
{
    struct profile_scan *scan = scanner->scan;
    struct model *model = scanner->model;
    if (!is_new_number(scanner, &scan->threads, given->number))
        return;

    const uint64_t rank_plus_one = given->thread.rank_plus_one;
    renumber(&scan->threads, given->number, (uint32_t)model->sampled_thread_count);
    *APPEND(scan->start_ticks, scan->thread_count) = given->thread.start_ticks;
    *APPEND(model->sampled_threads, model->sampled_thread_count) =
        (struct sampled_thread){.node = scan->node,
                                .row = NONE,
                                .rank = rank_plus_one ? (uint32_t)(rank_plus_one - 1) : NONE,
                                .pid = (uint32_t)given->thread.pid,
                                .tid = (uint32_t)given->thread.tid,
                                .program = find_name(scanner, given->thread.program)};
}

static void define_construct(struct profile_scanner *scanner,
                             const struct profile_definition *given)
{
    struct model *model = scanner->model;
    const uint32_t region = model_find_construct(model, given->construct.identity);
    const uint32_t index = renumbering_find(&scanner->scan->locations, given->construct.location);
    if (region == NONE || index == NONE)
        return;

    /* The outlined function may begin with code that is inlined into it. */
    const struct code_location *location = &model->code->locations[index];
    while (location->inlined_into != NONE)
        location = &model->code->locations[location->inlined_into];

    const struct code_function *function = &model->code->functions[location->function];
    if (function->file && function->line) {
        model->regions[region].file = function->file;
        model->regions[region].line = function->line;
    }
}

static void take_definitions(struct profile_scanner *scanner, const uint8_t *at, const uint8_t *end)
{
    struct profile_definition given;

    for (at = profile_definition_get(at, end, &given); at;
         at = profile_definition_get(at, end, &given)) {
        if (given.kind == PROFILE_TEXT)
            define_text(scanner, &given);
        else if (given.kind == PROFILE_FUNCTION)
            define_function(scanner, &given);
        else if (given.kind == PROFILE_LOCATION)
            define_location(scanner, &given);
        else if (given.kind == PROFILE_STACK)
            define_stack(scanner, &given);
        else if (given.kind == PROFILE_CONSTRUCT)
            define_construct(scanner, &given);
        else
            define_thread(scanner, &given);
    }
}

/* A later fact, which has no amounts, makes the samples void. */
static void take_core_events(struct profile_scanner *scanner, const json_t *fact)
{
    static const char *const keys[CORE_EVENTS] = {"cycles", "instructions", "fill_bytes"};
    struct model *model = scanner->model;
    struct node_core_events *core = &model->nodes[scanner->scan->node].core;

    for (enum core_event event = 0; event < CORE_EVENTS; event++) {
        const json_int_t amount = json_integer_value(json_object_get(fact, keys[event]));
        core->amounts[event] = amount > 0 ? (uint64_t)amount : 0;
    }
    core->fills_name = code_table_text(model->code, fact_text(fact, "fill_event"));
    core->fills_misses = code_table_text(model->code, fact_text(fact, "fill_misses"));

    if (*fact_text(fact, "void"))
        model_warn(scanner->notes, "the profile has no events of the cores: %s",
                   fact_text(fact, "void"));
}

static void take_fact(struct profile_scanner *scanner, const uint8_t *bytes, size_t length)
{
    json_t *fact = json_loadb((const char *)bytes, length, 0, NULL);
    const char *kind = fact_text(fact, "fact");

    if (!strcmp(kind, "profile")) {
        scanner->scan->address_period_ns = (uint32_t)fact_number(fact, "address_period_ns");
        scanner->scan->stack_period_ns = (uint32_t)fact_number(fact, "stack_period_ns");
    } else if (!strcmp(kind, "core_events")) {
        take_core_events(scanner, fact);
    } else if (!strcmp(kind, "warning")) {
        model_warn(scanner->notes, "%s", fact_text(fact, "text"));
    } else if (!strcmp(kind, "end")) {
        scanner->has_end = true;
        scanner->is_cut_short = json_is_true(json_object_get(fact, "full"));
    }
    json_decref(fact);
}

static void count_addresses(struct profile_scanner *scanner, const uint8_t *at, const uint8_t *end)
{
    struct profile_sample sample;

    for (at = profile_sample_get(at, end, &sample); at; at = profile_sample_get(at, end, &sample)) {
        const uint32_t thread = renumbering_find(&scanner->scan->threads, sample.thread);
        if (thread != NONE && sample.kind == PROFILE_SAMPLE_ADDRESS)
            scanner->model->sampled_threads[thread].address_count++;
    }
}

static void take_stretch(struct profile_scanner *scanner, const struct chunk_header *header,
                         const uint8_t *payload, uint64_t offset)
{
    struct profile_stretch stretch;
    const uint8_t *samples = profile_stretch_get(payload, payload + header->length, &stretch);
    if (!samples)
        return;

    count_addresses(scanner, samples, payload + header->length);
    scanner->scan->lost += stretch.lost;

    const struct chunk_place place = {.file = scanner->scan->file,
                                      .offset = offset,
                                      .base = header->base,
                                      .length = header->length};
    scanner->last_chunk = chunk_index_append(scanner->chunks, scanner->last_chunk, place);
    if (!scanner->scan->first_chunk)
        scanner->scan->first_chunk = scanner->last_chunk;
}

/* The file stands at the payload, which is at that offset. False if it is cut or damaged. */
static bool take_payload(struct profile_scanner *scanner, const struct chunk_header *header,
                         uint64_t offset)
{
    uint8_t *payload = must_have(malloc(header->length + 1));
    const bool is_whole = fread(payload, 1, header->length, scanner->file) == header->length &&
                          chunk_crc(payload, header->length) == header->payload_crc;

    if (is_whole && header->kind == CHUNK_FACT)
        take_fact(scanner, payload, header->length);
    else if (is_whole && header->kind == CHUNK_PROFILE_DEFINITIONS)
        take_definitions(scanner, payload, payload + header->length);
    else if (is_whole && header->kind == CHUNK_PROFILE_STRETCH)
        take_stretch(scanner, header, payload, offset);

    free(payload);
    return is_whole;
}

/* Skips the payload. Of the stretches that begin before the range, the last may reach into it, and
 * begins no earlier than the one before it ends. */
static void choose_stretch(struct profile_scanner *scanner, const struct chunk_header *header,
                           uint64_t offset)
{
    const struct tick_range range = scanner->stream->range;
    if (header->base <= range.from && scanner->chosen_count == 2) {
        scanner->chosen[0] = scanner->chosen[1];
        scanner->chosen_count = 1;
    }
    if (header->base <= range.to)
        *APPEND(scanner->chosen, scanner->chosen_count) = (struct stretch_place){*header, offset};

    fseeko(scanner->file, (off_t)(offset + header->length), SEEK_SET);
}

/* The index has the totals of all stretches. */
static void take_chosen_stretches(struct profile_scanner *scanner)
{
    for (size_t i = 0; i < scanner->chosen_count; i++) {
        const struct stretch_place *place = &scanner->chosen[i];
        fseeko(scanner->file, (off_t)place->offset, SEEK_SET);
        if (!take_payload(scanner, &place->header, place->offset))
            scanner->damaged_bytes += sizeof place->header + place->header.length;
    }
    free(scanner->chosen);

    struct profile_scan *scan = scanner->scan;
    const json_t *addresses = json_object_get(scanner->stream->fact, "addresses");
    scan->lost = (uint64_t)fact_number(scanner->stream->fact, "lost_samples");
    for (size_t i = 0; i < scan->thread_count; i++)
        scanner->model->sampled_threads[scan->first_thread + i].address_count =
            (uint64_t)json_integer_value(json_array_get(addresses, i));
}

static int take_chunks(struct profile_scanner *scanner, struct error *error)
{
    struct chunk_header header;
    uint64_t offset = 0;

    while (offset < scanner->size && fread(&header, sizeof header, 1, scanner->file)) {
        const bool is_header = chunk_header_is_whole(&header);
        if (is_header && chunk_check_readable(&header, scanner->path, error))
            return -1;

        const bool is_chosen_later = is_header && scanner->stream->has_index &&
                                     header.kind == CHUNK_PROFILE_STRETCH &&
                                     offset + sizeof header + header.length <= scanner->size;
        if (is_chosen_later)
            choose_stretch(scanner, &header, offset + sizeof header);

        if (is_chosen_later ||
            (is_header && take_payload(scanner, &header, offset + sizeof header))) {
            offset += sizeof header + header.length;
        } else {
            scanner->damaged_bytes++;
            offset++;
            fseeko(scanner->file, (off_t)offset, SEEK_SET);
        }
    }

    if (offset < scanner->size)
        scanner->damaged_bytes += scanner->size - offset;
    return 0;
}

static void warn_of_gaps(const struct profile_scanner *scanner)
{
    struct model *model = scanner->model;
    const char *host = model->nodes[scanner->scan->node].name;

    if (scanner->damaged_bytes && !model->running)
        model_warn(scanner->notes, "%s is cut or damaged: %s of it could not be used",
                   scanner->path, size_text(scanner->damaged_bytes).text);
    if (!scanner->has_end && !model->running)
        model_warn(scanner->notes,
                   "the profile of %s has no end: it is still running, or was killed", host);
    if (scanner->is_cut_short)
        model_warn(scanner->notes, "the profile of %s ends early, for lack of disk space", host);
    if (scanner->scan->lost)
        model_warn(scanner->notes,
                   "the profiler of %s lost at least %" PRIu64 " samples, which came faster than "
                   "it could take them; lower --stacks or --profile",
                   host, scanner->scan->lost);
}

/* NULL with errno if there is no such plain file. */
static FILE *open_profile(const char *path, uint64_t *size)
{
    struct stat status;
    if (stat(path, &status))
        return NULL;

    /* A profiler that was denied has left it empty. */
    errno = ENOENT;
    *size = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) && *size ? fopen(path, "re") : NULL;
}

bool profile_scan_is_there(const char *stream_path)
{
    char *path = companion_path(stream_path, PROFILE_SUFFIX);
    uint64_t size;
    FILE *file = open_profile(path, &size);
    free(path);
    if (!file)
        return false;

    fclose(file);
    return true;
}

int profile_scan_read(struct profile_scan *scan, const struct scan_node *stream, uint32_t node,
                      struct chunk_index *chunks, struct model *model, struct model *notes,
                      struct error *error)
{
    *scan = (struct profile_scan){.node = node, .first_thread = model->sampled_thread_count};
    char *path = companion_path(stream->path, PROFILE_SUFFIX);

    struct profile_scanner scanner = {.scan = scan,
                                      .chunks = chunks,
                                      .model = model,
                                      .notes = notes,
                                      .path = path,
                                      .stream = stream};
    scanner.file = open_profile(path, &scanner.size);
    if (!scanner.file) {
        if (errno != ENOENT)
            model_warn(notes, "cannot read %s: %m", path);
        free(path);
        return 0;
    }

    if (!model->code)
        model->code = code_table_create();
    scan->file = chunk_index_add_file(chunks, path);
    const int result = take_chunks(&scanner, error);
    if (stream->has_index)
        take_chosen_stretches(&scanner);
    warn_of_gaps(&scanner);

    for (size_t i = scan->first_thread; i < model->sampled_thread_count; i++) {
        model->sampled_threads[i].address_period_ns = scan->address_period_ns;
        model->sampled_threads[i].stack_period_ns = scan->stack_period_ns;
    }

    /* Without their period, samples stand for no time. */
    if (!scan->address_period_ns)
        scan->first_chunk = 0;

    fclose(scanner.file);
    map_clear(&scanner.texts);
    free(scanner.own_texts);
    free(scanner.functions.indexes);
    free(path);
    return result;
}

void profile_scan_free(struct profile_scan *scan)
{
    free(scan->locations.indexes);
    free(scan->stacks.indexes);
    free(scan->threads.indexes);
    free(scan->start_ticks);
}
