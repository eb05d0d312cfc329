/* Which records of a process its outlines must keep as they are. A thread's outline is made from
 * that thread alone, so it can count only the messages whose order no other thread has a part in.
 * It takes a pass over all records of the process to know. */
#pragma once

#include "formats/native/index/thread_reader.h"

struct process_rules;

/* `streams` are indexes in the scan. NULL if one of them cannot be read. */
struct process_rules *process_rules_create(struct scanned_file *file, const uint32_t *streams,
                                           size_t count);
void process_rules_destroy(struct process_rules *rules);

/* Equal for the sends, the receives or the collectives of a process that follow one order. Takes a
 * RECORD_SEND, RECORD_RECEIVE or RECORD_COLLECTIVE. */
static inline uint64_t channel_of_record(const struct record *record)
{
    if (record->kind == RECORD_COLLECTIVE)
        return hash_mix(record->kind, record->collective.comm);

    /* A receive has these fields too. */
    const uint64_t envelope =
        hash_mix(record->send.comm << 32 ^ record->send.peer, record->send.tag);
    return envelope + record->kind;
}

/* Takes such a record, and the ticks at the end of its call. */
bool process_rules_may_count(const struct process_rules *rules, const struct record *record,
                             uint64_t call_end);

/* Whether a receive that was posted and then cancelled may be left out. */
bool process_rules_may_pair_requests(const struct process_rules *rules);

/* Whether that region is a wait of OpenMP, which does not nest. */
bool process_rules_is_wait(const struct process_rules *rules, uint64_t region);

/* Estimates for counters that take turns rest on earlier samples. */
bool process_rules_keeps_samples(const struct process_rules *rules);
