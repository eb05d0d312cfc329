/* The rows of the tables "regions" and "functions", which are added up over the nodes by name. */
#pragma once

#include "analysis/table.h"
#include "summary/codec.h"
#include "timeline/model.h"

/* Writes those of a node's tables. */
void code_times_write(struct codec codec, const struct tables *tables, const struct model *model);

struct code_times;

/* The model gets the regions and the functions, and must outlive it. */
struct code_times *code_times_create(struct model *model);
void code_times_destroy(struct code_times *times);

void code_times_read(struct code_times *times, struct codec codec);

/* Once, after the last reading. */
void code_times_fill(struct code_times *times, struct tables *tables);
