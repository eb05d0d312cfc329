/* Runs uncover-report for libuncover, which so stays small and cannot be brought down by a run's
 * size or damage. The application gets no SIGCHLD, and has no new child to wait for. */
#pragma once

/* Gives a status, and with UNCOVER_OK the CSV table of regions, which the caller frees. A NULL path
 * is the program's own run. Does not keep errno. */
int report_regions(const char *path, char **table);
