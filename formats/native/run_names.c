#include "formats/native/run_names.h"

#include <stdlib.h>
#include <string.h>

/* A NOTE_NAME is followed by its text. */
struct note {
    enum { NOTE_CALL, NOTE_NAME, NOTE_MEMBER, NOTE_COMMUNICATOR } kind;
    union {
        uint64_t call;
        struct {
            uint64_t key, kind; /* `kind` as in the record */
        } name;
        struct {
            uint64_t group;
            uint32_t size, rank, application, task;
        } member;
        struct {
            uint64_t identity, group;
        } communicator;
    };
};

struct numbering {
    uint64_t process, number, name_key;
};

struct run_names *run_names_create(const struct run_layout *layout, struct model *model)
{
    struct run_names *names = xcalloc(1, sizeof *names);
    names->layout = layout;
    names->model = model;
    names->named_regions = xcalloc(layout->scan->process_count, sizeof *names->named_regions);
    names->nodes = xcalloc(layout->scan->node_count, sizeof *names->nodes);
    names->first_group = model->group_count;

    for (size_t call = 0; call < CALL_COUNT; call++)
        names->call_regions[call] = NONE;
    return names;
}

void run_names_destroy(struct run_names *names)
{
    if (!names)
        return;

    const struct scan *scan = names->layout->scan;
    for (size_t i = 0; i < scan->process_count; i++)
        map_clear(&names->named_regions[i]);
    for (size_t i = 0; i < scan->node_count; i++) {
        map_clear(&names->nodes[i].others);
        parcel_clear(&names->nodes[i].notes);
    }

    free(names->named_regions);
    free(names->nodes);
    map_clear(&names->groups);
    map_clear(&names->regions_of_names);
    parcel_clear(&names->numberings);
    free(names);
}

void run_names_note_new_call(struct run_names *names, uint32_t node, uint64_t call)
{
    const struct note note = {NOTE_CALL, .call = call};
    names->nodes[node].calls[call] = true;
    PARCEL_PUT(&names->nodes[node].notes, note);
}

/* False if the node has a note with that key already. */
static bool note_once(struct node_names *node, uint64_t key, struct note note)
{
    if (map_get(&node->others, key))
        return false;

    xmap_put(&node->others, key, 1);
    PARCEL_PUT(&node->notes, note);
    return true;
}

void run_names_note_name(struct run_names *names, const struct run_thread *thread,
                         const struct record *record)
{
    struct node_names *node = &names->nodes[thread->node];
    char *text = must_have(strndup((const char *)record->bytes, record->name.byte_count));
    const uint64_t key = hash_text(hash_mix(NOTE_NAME, record->name.kind), text);

    if (note_once(node, key, (struct note){NOTE_NAME, .name = {key, record->name.kind}}))
        parcel_put_text(&node->notes, text);
    free(text);

    const struct numbering numbering = {thread->process, record->name.region, key};
    PARCEL_PUT(&names->numberings, numbering);
}

void run_names_note_member(struct run_names *names, const struct run_thread *thread,
                           struct communicator communicator, uint64_t rank)
{
    struct node_names *node = &names->nodes[thread->node];
    const struct mpi_job *job = tasks_job(names->layout->tasks, thread->process);

    if (job && communicator.size <= job->size && rank < communicator.size) {
        const struct note member = {
            NOTE_MEMBER, .member = {.group = communicator.group,
                                    .size = (uint32_t)communicator.size,
                                    .rank = (uint32_t)rank,
                                    .application = names->model->rows[thread->row].application,
                                    .task = thread->task}};
        note_once(node, hash_mix(hash_mix(communicator.group, rank), thread->task), member);
    }

    const struct note made = {NOTE_COMMUNICATOR,
                              .communicator = {communicator.identity, communicator.group}};
    note_once(node, hash_mix(communicator.identity, communicator.group), made);
}

void run_names_add_call(struct run_names *names, uint64_t call)
{
    if (call < CALL_COUNT && names->call_regions[call] == NONE)
        names->call_regions[call] = model_region(names->model, REGION_MPI, calls[call].name);
}

static void add_name(struct run_names *names, const struct note *note, const char *text)
{
    const uint64_t construct = note->name.kind >> NAME_KIND_BITS;
    const enum region_kind kind = note->name.kind == NAME_OPENMP ? REGION_OPENMP : REGION_USER;
    const uint32_t region = construct ? model_construct(names->model, construct, text)
                                      : model_region(names->model, kind, text);
    index_put(&names->regions_of_names, note->name.key, region);
}

static void add_member(struct run_names *names, const struct note *note)
{
    struct model *model = names->model;
    if (index_find(&names->groups, note->member.group) == NONE) {
        const uint32_t id = model->group_count ? model->groups[model->group_count - 1].id + 1 : 1;
        index_put(&names->groups, note->member.group, model->group_count);
        *APPEND(model->groups, model->group_count) =
            (struct group){note->member.application, id,
                           xcalloc(note->member.size, sizeof(uint32_t)), note->member.size};
    }

    const struct group *group = &model->groups[index_find(&names->groups, note->member.group)];
    if (note->member.rank < group->size)
        group->tasks[note->member.rank] = note->member.task;
}

static void add_communicator(struct run_names *names, const struct note *note)
{
    struct model *model = names->model;
    const uint32_t group = index_find(&names->groups, note->communicator.group);
    if (group != NONE)
        index_put(&model->communicator_groups, note->communicator.identity, group);
    if (!model->world_communicator)
        model->world_communicator = note->communicator.identity;
}

static void add_notes(struct run_names *names, struct parcel *notes)
{
    while (parcel_left(notes)) {
        struct note note;
        PARCEL_TAKE(notes, note);

        if (note.kind == NOTE_CALL)
            run_names_add_call(names, note.call);
        else if (note.kind == NOTE_NAME)
            add_name(names, &note, parcel_take_text(notes));
        else if (note.kind == NOTE_MEMBER)
            add_member(names, &note);
        else
            add_communicator(names, &note);
    }
}

void run_names_settle(struct run_names *names)
{
    const struct scan *scan = names->layout->scan;
    struct parcel mine = {0};
    for (size_t i = 0; i < scan->node_count; i++) {
        parcel_put(&mine, names->nodes[i].notes.bytes, names->nodes[i].notes.length);
        parcel_clear(&names->nodes[i].notes);
    }

    struct parcel *all = workers_share(scan->workers, &mine);
    for (uint32_t worker = 0; worker < scan->workers->size; worker++)
        add_notes(names, &all[worker]);
    parcels_destroy(all, scan->workers->size);
    parcel_clear(&mine);
    model_order_constructs(names->model);

    while (parcel_left(&names->numberings)) {
        struct numbering numbering;
        PARCEL_TAKE(&names->numberings, numbering);
        index_put(&names->named_regions[numbering.process], numbering.number,
                  index_find(&names->regions_of_names, numbering.name_key));
    }
    parcel_clear(&names->numberings);
}

void run_names_finish(struct run_names *names)
{
    const struct model *model = names->model;
    for (size_t i = 0; i < names->layout->scan->node_count; i++)
        map_clear(&names->nodes[i].others);

    for (size_t g = names->first_group; g < model->group_count; g++) {
        struct group *group = &model->groups[g];
        size_t known = 0;
        for (size_t i = 0; i < group->size; i++)
            if (group->tasks[i])
                group->tasks[known++] = group->tasks[i];
        group->size = known;
    }
}
