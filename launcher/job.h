/* This process's place in its job, from the environment alone: no message is sent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job {
    char key[256];       /* equal on all ranks of the job, and on no others */
    char name[64];       /* for a run directory; equal wherever the key is */
    int32_t rank;        /* -1 outside a parallel job */
    int32_t local_rank;  /* on this node; -1 if unknown */
    uint32_t size;       /* at least 1 */
    uint32_t local_size; /* ranks on this node; 0 if unknown */
    uint32_t nodes;      /* 0 if unknown */
    bool node_key;       /* the key holds on this node only */
};

/* `run_id` is the user's own key, or NULL. */
void job_identify(struct job *job, const char *run_id);

/* A variable's value as a number from 0 to INT32_MAX, else `otherwise`. */
int32_t job_variable(const char *name, int32_t otherwise);
