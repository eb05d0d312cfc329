/* What /proc says of the processes that started this one. */
#pragma once

#include <sys/types.h>

/* 0 at the top, or if it cannot be read. */
pid_t lineage_parent(pid_t pid);

/* Looks in a process's "cmdline" or "environ" for a word that starts with `prefix`, and gives the
 * word `skip` places after it, which the caller frees. NULL if there is none. */
char *lineage_word(pid_t pid, const char *list, const char *prefix, int skip);
