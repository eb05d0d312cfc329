/* Finds the functions that a preloaded library stands in front of. */
#pragma once

#include <stdbool.h>

/* The definition that would be used without us: the next in the global scope, else that of the
 * first library opened with RTLD_LOCAL that has or needs one. NULL if there is none. */
void *loaded_next(const char *name);

/* The same, but the only such library to look in is the one that holds `caller`. Python packages,
 * for one, each bring a copy of their run-time libraries. */
void *loaded_next_for(const void *caller, const char *name);

/* Keeps the library that holds the address loaded for good; `mode` may add RTLD_GLOBAL. */
void loaded_keep(const void *address, int mode);

bool loaded_together(const void *address, const void *other);
