/* The first step in reading a run: finds its stream files, one for each node. Each worker scans its
 * share of them, and all get the results. */
#pragma once

#include "formats/native/scan.h"

/* Collective. Tells the model what is damaged, missing or reduced. There is at least one node. On
 * failure all workers get NULL, as from workers_agree. */
struct scan *scan_run(const struct timeline_input *input, struct model *model, struct error *error);

/* How many stream files the run directory has now; 0 if it cannot be read. */
size_t scan_run_count_files(const char *directory);

/* As scan_peek_job_size, for the directory's first file. */
uint32_t scan_run_peek_job_size(const char *directory);
