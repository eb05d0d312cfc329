/* The regions and groups that a run's records bring into the model, and the way from the records'
 * numbers to the model's. Each worker notes what its nodes have, and then all add that to their
 * models, in the order of the nodes. */
#pragma once

#include "formats/native/communicators.h"
#include "formats/native/run_layout.h"

/* What a node has noted. */
struct node_names {
    bool calls[CALL_COUNT];
    struct map others;
    struct parcel notes; /* that are not in the model yet */
};

/* Only run_names.c changes it. */
struct run_names {
    const struct run_layout *layout;
    struct model *model;
    uint32_t call_regions[CALL_COUNT]; /* NONE for a call that does not occur */
    struct map *named_regions;         /* for each process of this worker, by its own numbers */
    struct map groups;                 /* by a communicator's `group` */
    size_t first_group;                /* those before it are a foreign trace's */

    struct node_names *nodes;
    struct map regions_of_names;
    struct parcel numberings; /* the processes' numbers for names that were noted */
};

struct run_names *run_names_create(const struct run_layout *layout, struct model *model);
void run_names_destroy(struct run_names *names);

/* For run_names_note_record. */
void run_names_note_new_call(struct run_names *names, uint32_t node, uint64_t call);
void run_names_note_name(struct run_names *names, const struct run_thread *thread,
                         const struct record *record);

static inline void run_names_note_call(struct run_names *names, uint32_t node, uint64_t call)
{
    if (call < CALL_COUNT && !names->nodes[node].calls[call])
        run_names_note_new_call(names, node, call);
}

/* Takes any record, and notes the region that it names or the call that it shows or counts. */
static inline void run_names_note_record(struct run_names *names, const struct run_thread *thread,
                                         const struct record *record)
{
    if (record->kind == RECORD_CALL)
        run_names_note_call(names, thread->node, record->call.number);
    else if (record->kind == RECORD_NAME)
        run_names_note_name(names, thread, record);
    else if (record->kind == RECORD_TALLY && record->tally.subject % 2 == 0)
        run_names_note_call(names, thread->node, record->tally.subject / 2);
}

/* Notes the communicator, and the thread's task as that rank of its group. */
void run_names_note_member(struct run_names *names, const struct run_thread *thread,
                           struct communicator communicator, uint64_t rank);

/* Collective. Brings what all nodes have noted into the model. */
void run_names_settle(struct run_names *names);

/* Adds a call to the model at once, which all workers must do alike. The number may be no call's.
 */
void run_names_add_call(struct run_names *names, uint64_t call);

/* After the last settling: takes the ranks that left no data out of the groups. */
void run_names_finish(struct run_names *names);

/* These give the model's index, or NONE. */
static inline uint32_t run_names_call(const struct run_names *names, uint64_t call)
{
    return call < CALL_COUNT ? names->call_regions[call] : NONE;
}

static inline uint32_t run_names_region(const struct run_names *names, uint32_t process,
                                        uint64_t number)
{
    return index_find(&names->named_regions[process], number);
}

static inline uint32_t run_names_group(const struct run_names *names,
                                       struct communicator communicator)
{
    return index_find(&names->groups, communicator.group);
}
