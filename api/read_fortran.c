/* The procedures of uncover.f90 that read results, in the convention of fortran.c. */
#include <limits.h>
#include <string.h>

#include "api/status.h"

#pragma GCC visibility push(default)
void uncover_open_(const char *path, struct uncover_results **results, int *status,
                   uint32_t length);
void uncover_close_(struct uncover_results **results);
void uncover_read_(struct uncover_results *const *results, const char *name,
                   struct uncover_region *region, int *status, uint32_t length);
void uncover_list_(struct uncover_results *const *results, const int *number, char *name,
                   int *status, uint32_t length);
#pragma GCC visibility pop

/* One byte longer than any path, so that what is cut is refused. */
struct trimmed {
    char text[PATH_MAX + 1];
};

static struct trimmed trim(const char *text, uint32_t length)
{
    struct trimmed trimmed = {""};
    while (length && text[length - 1] == ' ')
        length--;
    memcpy(trimmed.text, text, length < PATH_MAX ? length : PATH_MAX);
    return trimmed;
}

void uncover_open_(const char *path, struct uncover_results **results, int *status, uint32_t length)
{
    const struct trimmed trimmed = trim(path, length);
    *status = uncover_open(trimmed.text[0] ? trimmed.text : NULL, results);
}

void uncover_close_(struct uncover_results **results)
{
    uncover_close(*results);
    *results = NULL;
}

void uncover_read_(struct uncover_results *const *results, const char *name,
                   struct uncover_region *region, int *status, uint32_t length)
{
    const struct trimmed trimmed = trim(name, length);
    *status = uncover_read(*results, trimmed.text, region);
}

void uncover_list_(struct uncover_results *const *results, const int *number, char *name,
                   int *status, uint32_t length)
{
    const char *text = NULL;
    *status = uncover_list(*results, (size_t)*number - 1, &text);
    memset(name, ' ', length);
    if (text)
        memcpy(name, text, strnlen(text, length));
}
