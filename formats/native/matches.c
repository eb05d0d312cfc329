#include "formats/native/matches.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/spill.h"

/* Each node's matches are a chain of blocks. A block's last place has the number of the next one's
 * first match, in `sent`. */
enum { BLOCK_PLACES = 256, LINK_PLACE = BLOCK_PLACES - 1 };

struct chain {
    uint64_t first, next, count; /* `next` is the number that its next match gets */
};

struct matches {
    struct spill *spill;
    uint64_t place_count;
    struct chain chains[]; /* by node */
};

struct matches *matches_create(size_t node_count)
{
    struct matches *matches = xcalloc(1, sizeof *matches + node_count * sizeof *matches->chains);
    matches->spill = spill_create(sizeof(struct match));
    return matches;
}

void matches_destroy(struct matches *matches)
{
    if (!matches)
        return;

    spill_destroy(matches->spill);
    free(matches);
}

struct match *matches_at(struct matches *matches, uint64_t number)
{
    return spill_at(matches->spill, number, true);
}

static void add_block(struct matches *matches, struct chain *chain)
{
    const uint64_t block = matches->place_count;
    matches->place_count += BLOCK_PLACES;

    if (chain->count)
        matches_at(matches, chain->next)->sent = block;
    else
        chain->first = block;
    chain->next = block;
}

uint64_t matches_append(struct matches *matches, uint32_t node, struct match match)
{
    struct chain *chain = &matches->chains[node];
    if (!chain->count || chain->next % BLOCK_PLACES == LINK_PLACE)
        add_block(matches, chain);

    *matches_at(matches, chain->next) = match;
    chain->count++;
    return chain->next++;
}

int matches_check(const struct matches *matches, struct error *error)
{
    return spill_check(matches->spill, error);
}

struct match_reader match_reader_open(struct matches *matches, uint32_t node)
{
    return (struct match_reader){.matches = matches,
                                 .next_block = matches->chains[node].first,
                                 .left = matches->chains[node].count,
                                 .position = LINK_PLACE};
}

void match_reader_close(struct match_reader *reader)
{
    free(reader->block);
    free(reader->passed);
}

static void read_block(struct match_reader *reader)
{
    if (!reader->block)
        reader->block = xcalloc(BLOCK_PLACES, sizeof *reader->block);

    spill_copy(reader->matches->spill, reader->next_block, BLOCK_PLACES, reader->block);
    reader->next_block = reader->block[LINK_PLACE].sent;
    reader->position = 0;

    /* What a failed file gives is no match. */
    struct error error;
    if (matches_check(reader->matches, &error))
        reader->left = 0;
}

const struct match *match_reader_next(struct match_reader *reader)
{
    if (reader->left && reader->position == LINK_PLACE)
        read_block(reader);
    if (!reader->left)
        return NULL;

    reader->left--;
    return &reader->block[reader->position++];
}

/* Matches are in the order of their ticks. Two of those can be one nanosecond, and the caller may
 * then take the threads in another order. */
const struct match *match_reader_next_of(struct match_reader *reader, uint32_t sender)
{
    for (size_t i = 0; i < reader->passed_count; i++) {
        if (reader->passed[i].sender != sender)
            continue;

        reader->found = reader->passed[i];
        reader->passed_count--;
        memmove(&reader->passed[i], &reader->passed[i + 1],
                (reader->passed_count - i) * sizeof *reader->passed);
        return &reader->found;
    }

    const struct match *match = match_reader_next(reader);
    for (; match && match->sender != sender; match = match_reader_next(reader))
        *APPEND(reader->passed, reader->passed_count) = *match;
    return match;
}
