#include "formats/native/footprints.h"

#include <math.h>
#include <stdlib.h>

struct footprint_entry {
    uint32_t process; /* or NONE */
    uint64_t pid;
    struct footprint footprint;
};

/* NAN where there is no such number. */
static double figure(const json_t *fact, const char *key)
{
    const json_t *value = json_object_get(fact, key);
    return json_is_integer(value) && json_integer_value(value) >= 0 ? json_number_value(value)
                                                                    : NAN;
}

static struct footprint footprint_of_fact(const json_t *fact)
{
    const int64_t rank = fact_number(fact, "rank");
    const char *cpus = fact_text(fact, "cpus");

    return (struct footprint){.rank = rank > 0 ? (uint32_t)rank : 0,
                              .cpus = *cpus ? xstrdup(cpus) : NULL,
                              .begin_ns = figure(fact, "begin_ns"),
                              .usage = {.complete = json_is_true(json_object_get(fact, "complete")),
                                        .end_ns = figure(fact, "end_ns"),
                                        .cpu_ns = figure(fact, "cpu_ns"),
                                        .peak_rss_bytes = figure(fact, "peak_rss"),
                                        .involuntary_switches = figure(fact, "switches"),
                                        .read_bytes = figure(fact, "read"),
                                        .write_bytes = figure(fact, "written")},
                              .looked_ns = figure(fact, "looked_ns"),
                              .running_ns = figure(fact, "ran_ns"),
                              .waiting_ns = figure(fact, "queued_ns"),
                              .local_bytes = figure(fact, "local"),
                              .remote_bytes = figure(fact, "remote")};
}

void footprints_take(struct footprints *footprints, const json_t *fact, uint32_t process)
{
    const uint32_t command = (uint32_t)fact_number(fact, "command");
    const uint64_t key = (uint64_t)command << 32 | process;
    if (index_find(&footprints->indexes, key) == NONE) {
        index_put(&footprints->indexes, key, footprints->count);
        (void)APPEND(footprints->entries, footprints->count);
    }

    struct footprint_entry *entry = &footprints->entries[index_find(&footprints->indexes, key)];
    free(entry->footprint.cpus);
    *entry = (struct footprint_entry){.process = process,
                                      .pid = (uint64_t)fact_number(fact, "pid"),
                                      .footprint = footprint_of_fact(fact)};
}

static struct footprint *add_copy(struct model *model, const struct footprint *original,
                                  uint32_t node)
{
    struct footprint *copy = APPEND(model->footprints, model->footprint_count);
    *copy = *original;
    copy->node = node;
    if (copy->cpus)
        copy->cpus = xstrdup(copy->cpus);
    return copy;
}

/* A process that was killed left no final figures, but its launcher has them if it was the command.
 */
static void complete_from_command(struct footprint *process, const struct footprint *command)
{
    if (!process->usage.complete && command->usage.complete)
        process->usage = command->usage;
    if (isnan(process->begin_ns))
        process->begin_ns = command->begin_ns;
    if (!process->cpus && command->cpus)
        process->cpus = xstrdup(command->cpus);
}

void footprints_add_to_model(const struct footprints *footprints, const uint32_t *task_of,
                             const uint32_t *job_of, uint32_t node, struct model *model)
{
    struct map last_of_pid = {0};
    const size_t count_before = model->footprint_count;

    for (size_t i = 0; i < footprints->count; i++) {
        const struct footprint_entry *entry = &footprints->entries[i];
        if (entry->process == NONE || !task_of[entry->process])
            continue;

        index_put(&last_of_pid, entry->pid, model->footprint_count);
        struct footprint *footprint = add_copy(model, &entry->footprint, node);
        footprint->rank = task_of[entry->process] - 1;
        footprint->has_mpi = job_of[entry->process] != NONE;
    }

    const bool has_processes = model->footprint_count > count_before;
    for (size_t i = 0; i < footprints->count; i++) {
        const struct footprint_entry *entry = &footprints->entries[i];
        if (entry->process != NONE)
            continue;

        const uint32_t same_process = entry->pid ? index_find(&last_of_pid, entry->pid) : NONE;
        if (!has_processes)
            add_copy(model, &entry->footprint, node);
        else if (same_process != NONE)
            complete_from_command(&model->footprints[same_process], &entry->footprint);
    }
    map_clear(&last_of_pid);
}

void footprints_pack(const struct footprints *footprints, struct parcel *parcel)
{
    parcel_put_number(parcel, footprints->count);
    for (size_t i = 0; i < footprints->count; i++) {
        PARCEL_PUT(parcel, footprints->entries[i]);
        parcel_put_text(parcel, footprints->entries[i].footprint.cpus);
    }
}

struct footprints footprints_unpack(struct parcel *parcel, uint32_t first_process)
{
    struct footprints footprints = {0};
    for (uint64_t left = parcel_take_number(parcel); left > 0; left--) {
        struct footprint_entry *entry = APPEND(footprints.entries, footprints.count);
        PARCEL_TAKE(parcel, *entry);
        if (entry->process != NONE)
            entry->process += first_process;

        const char *cpus = parcel_take_text(parcel);
        entry->footprint.cpus = cpus ? xstrdup(cpus) : NULL;
    }
    return footprints;
}

void footprints_clear(struct footprints *footprints)
{
    for (size_t i = 0; i < footprints->count; i++)
        free(footprints->entries[i].footprint.cpus);
    free(footprints->entries);
    map_clear(&footprints->indexes);
    *footprints = (struct footprints){0};
}
