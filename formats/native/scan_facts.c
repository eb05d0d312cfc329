#include "formats/native/scan_facts.h"

#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"

static bool fact_is_true(const json_t *fact, const char *key)
{
    return json_is_true(json_object_get(fact, key));
}

static void take_reduction(struct model *model, const json_t *reduced)
{
    const uint64_t least_ns = (uint64_t)fact_number(reduced, "min_duration_ns");
    const uint64_t interval_ns = (uint64_t)fact_number(reduced, "min_interval_ns");

    model->reduced = true;
    model->reduction.least_ns = MAX(model->reduction.least_ns, least_ns);
    model->reduction.interval_ns = MAX(model->reduction.interval_ns, interval_ns);
    model->reduction.excluded |= fact_is_true(reduced, "excluded");
    model->reduction.messages |= fact_is_true(reduced, "messages");
}

static void take_round_trips(struct scan_process *process, const json_t *list)
{
    for (size_t i = 0; i < COUNT_OF(process->round_trips); i++) {
        json_int_t local, reference, error;
        if (json_unpack(json_array_get(list, i), "[III]", &local, &reference, &error) == 0)
            process->round_trips[process->round_trip_count++] =
                (struct clock_pair){(uint64_t)local, (uint64_t)reference, (uint64_t)error};
    }
}

/* "Open MPI v4.1.4, package: ..." and "MPICH Version:\t4.0.2\n..." begin with what is wanted. */
static void take_library(struct model *model, const char *version)
{
    if (model->mpi_library || !*version)
        return;

    const int length = (int)strcspn(version, ",\n");
    const char *label = strstr(version, "Version:");
    if (!label || label - version >= length) {
        model->mpi_library = xprintf("%.*s", length, version);
        return;
    }

    const char *number = label + strlen("Version:");
    number += strspn(number, " \t");
    model->mpi_library = xprintf("%.*s%.*s", (int)(label - version), version,
                                 length - (int)(number - version), number);
}

/* A later fact of a process replaces an earlier one. */
static void take_process(struct fact_reader *reader, const json_t *fact)
{
    struct scan *scan = reader->scan;
    const uint32_t number = (uint32_t)fact_number(fact, "process");
    if (index_find(&reader->processes, number) == NONE) {
        index_put(&reader->processes, number, scan->process_count);
        (void)APPEND(scan->processes, scan->process_count);
    }

    struct scan_process *process = &scan->processes[index_find(&reader->processes, number)];
    *process = (struct scan_process){.node = (uint32_t)(reader->node - scan->nodes),
                                     .number = number,
                                     .helper = (int32_t)fact_number(fact, "helper"),
                                     .rank = (int32_t)fact_number(fact, "rank"),
                                     .size = (int32_t)fact_number(fact, "size"),
                                     .world = (uint64_t)fact_number(fact, "world"),
                                     .ended = (uint64_t)fact_number(fact, "ended"),
                                     .gone = (uint64_t)fact_number(fact, "gone"),
                                     .dropped = (uint64_t)fact_number(fact, "dropped"),
                                     .finalized = fact_is_true(fact, "finalized"),
                                     .no_messages = process->no_messages};
    take_round_trips(process, json_object_get(fact, "sync"));
    take_library(reader->model, fact_text(fact, "library"));

    if (fact_text(fact, "warning")[0])
        model_warn(reader->model, "%s", fact_text(fact, "warning"));

    const json_t *reduced = json_object_get(fact, "reduced");
    if (reduced) {
        take_reduction(reader->model, reduced);
        process->no_messages = fact_is_true(reduced, "messages");
    }
}

static void take_thread(struct fact_reader *reader, const json_t *fact)
{
    const uint64_t key = scan_stream_key((uint32_t)fact_number(fact, "process"),
                                         (uint32_t)fact_number(fact, "thread"));
    const uint32_t tid = (uint32_t)fact_number(fact, "tid");

    if (tid)
        xmap_put(&reader->tids, key, tid);
}

static void take_exit(struct fact_reader *reader, const json_t *fact)
{
    const int signal = (int)fact_number(fact, "signal");
    const struct command_exits ended = {.count = 1,
                                        .failures = signal || fact_number(fact, "status"),
                                        .rank = (uint32_t)fact_number(fact, "rank"),
                                        .status = (int32_t)fact_number(fact, "status"),
                                        .signal = signal};
    model_add_exits(reader->model, ended);
    if (ended.failures)
        reader->node->has_failure = true;

    if (signal) {
        model_warn(reader->model, "a process on %s was ended by signal %d (%s)",
                   scan_node_host(reader->node), signal, strsignal(signal));
        reader->model->partial = true;
    }
}

static void take_footprint(struct fact_reader *reader, const json_t *fact)
{
    const bool of_process = json_object_get(fact, "process");
    const uint32_t number = (uint32_t)fact_number(fact, "process");
    const uint32_t process = of_process ? index_find(&reader->processes, number) : NONE;

    if (!of_process || process != NONE)
        footprints_take(&reader->node->footprints, fact, process);
}

void scan_facts_take(struct fact_reader *reader, json_t *fact)
{
    struct scan_node *node = reader->node;
    const char *kind = fact_text(fact, "fact");

    if (!strcmp(kind, "clock")) {
        node->last = (struct clock_reading){(uint64_t)fact_number(fact, "ticks"),
                                            (uint64_t)fact_number(fact, "monotonic_ns"),
                                            (uint64_t)fact_number(fact, "real_ns")};
        if (!node->first.ticks)
            node->first = node->last;
    } else if (!strcmp(kind, "process")) {
        take_process(reader, fact);
    } else if (!strcmp(kind, "thread")) {
        take_thread(reader, fact);
    } else if (!strcmp(kind, "node") && !node->fact) {
        node->fact = json_incref(fact);
    } else if (!strcmp(kind, "ceilings") && !node->ceilings_fact) {
        node->ceilings_fact = json_incref(fact);
    } else if (!strcmp(kind, "end")) {
        node->has_end = true;
    } else if (!strcmp(kind, "warning")) {
        model_warn(reader->model, "%s", fact_text(fact, "text"));
        reader->model->partial |= fact_is_true(fact, "partial");
    } else if (!strcmp(kind, "profiler") && reader->wants_profiler_messages) {
        model_warn(reader->model, "%s", fact_text(fact, "text"));
    } else if (!strcmp(kind, "exit")) {
        take_exit(reader, fact);
    } else if (!strcmp(kind, "footprint")) {
        take_footprint(reader, fact);
    }
}

void scan_facts_clear(struct fact_reader *reader)
{
    map_clear(&reader->processes);
    map_clear(&reader->tids);
}
