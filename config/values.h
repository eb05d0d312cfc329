/* The values that options and XML share, each checked in one place. Errors name the value and the
 * way out; the caller adds where it stood. */
#pragma once

#include "config/settings.h"

enum { CONFIG_BYTES_MAX = 1 << 20 };

/* Sets what the option --NAME and the attribute NAME of <uncover> stand for. 1 for no such name. */
MUST_CHECK int value_set(struct settings *settings, const char *name, const char *text,
                         struct error *error);

/* `usual` is the default that an error names. */
MUST_CHECK int value_period(struct settings *settings, const char *text, const char *usual,
                            uint64_t *ns, struct error *error);

/* The index of the word in a list that ends in NULL, in any case, or -1. */
MUST_CHECK int value_choice(const char *text, const char *const *words, struct error *error);

/* A whole number from 1 to `most`. */
MUST_CHECK int value_count(const char *text, uint64_t most, uint64_t *count, struct error *error);

/* Adds names that commas or white space separate, except within pmu/.../. */
MUST_CHECK int wishes_add(struct wishes *wishes, const char *list, const char *where, int32_t line,
                          struct error *error);
void wishes_clear(struct wishes *wishes);

/* Adds a warning, unless it is there already. */
void settings_warn(struct settings *settings, const char *format, ...) PRINTF_LIKE(2);

/* The content of a file of at most CONFIG_BYTES_MAX, with a NUL added. NULL on failure. */
char *config_file_read(const char *path, size_t *size, struct error *error);

/* Cuts white space off both ends, in place. */
char *trim(char *text);
