/* Numbers each way in which regions are nested, so that one number says which regions enclose a
 * thread's innermost one. NONE stands for no region at all. */
#pragma once

#include "analysis/pass.h"

struct nesting {
    uint32_t region;
    uint32_t outer; /* the nesting around it, which does not have that region; or NONE */
};

struct nestings;

struct nestings *nestings_create(const struct pass_input *input);
void nestings_destroy(struct nestings *nestings);

/* The nesting of the thread's first `depth` open regions. That of an OpenMP worker begins with the
 * regions in which its parallel region was started. */
uint32_t nestings_find(struct nestings *nestings, uint32_t row, uint32_t depth);

/* Must be told of every EVENT_ENTER. */
void nestings_enter(struct nestings *nestings, uint32_t row);

void nestings_prefetch(const struct nestings *nestings, uint32_t row);

struct nesting nestings_get(const struct nestings *nestings, uint32_t number);
