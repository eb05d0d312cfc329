/* Gives a name to the time that threads spend outside MPI, and hands it to the tracker. The names
 * are numbered as codes: the model's regions, the pseudo-regions, and the profile's functions. */
#pragma once

#include "analysis/waits/call_tracker.h"

size_t work_code_count(const struct model *model);

/* The strings last as long as the model. */
struct code_description {
    const char *name, *kind;
};

/* Takes NONE. */
struct code_description work_describe(const struct model *model, uint32_t code);

struct work *work_create(const struct pass_input *input, struct call_tracker *tracker);
void work_destroy(struct work *work);

/* It passes the span on to the tracker. */
void work_take_span(struct work *work, const struct span *span);

/* Takes an EVENT_ADDRESS. */
void work_take_address(struct work *work, const struct event *event);
