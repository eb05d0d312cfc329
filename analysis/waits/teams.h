/* Where the members of each group are among the workers. */
#pragma once

#include "analysis/waits/mail.h"

/* The members of a group that the trace has. */
struct team {
    uint32_t size;
    uint32_t own_size; /* on this worker */
    uint32_t *workers; /* that have any */
    size_t worker_count;
};

struct teams *teams_create(const struct model *model, const struct mail *mail);
void teams_destroy(struct teams *teams);

/* It lasts as long as the teams. */
const struct team *teams_find(struct teams *teams, uint32_t group);

/* The position of the row's process among this worker's members, or NONE if it is none of them. */
uint32_t teams_position(struct teams *teams, uint32_t group, uint32_t row);

/* The largest group of a process on this worker, or NONE. */
uint32_t teams_job_group(const struct teams *teams, uint32_t row);
