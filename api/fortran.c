/* The procedures of uncover.f90, in the convention that Fortran compilers share on Linux: a
 * trailing underscore, NULL for an absent argument, and the lengths of strings last. Some pass a
 * length as 32 bits and some as 64, so only the low half is read. */
#include <stdint.h>
#include <string.h>

#include "api/status.h"
#include "stream/record.h"

#pragma GCC visibility push(default)
void uncover_begin_(const char *name, int *status, uint32_t length);
void uncover_end_(const char *name, int *status, uint32_t length);
void uncover_error_(char *message, uint32_t length);
#pragma GCC visibility pop

static void call_with_name(int function(const char *), const char *text, uint32_t length,
                           int *status)
{
    char name[RECORD_NAME_MAX + 2]; /* a byte more tells whether the cut splits a character */
    while (length && text[length - 1] == ' ')
        length--;
    const size_t kept = length < sizeof name ? length : sizeof name - 1;
    for (size_t i = 0; i < kept; i++)
        name[i] = text[i];
    name[kept] = '\0';
    const int result = function(name);
    if (status)
        *status = result;
}

void uncover_begin_(const char *name, int *status, uint32_t length)
{
    call_with_name(uncover_begin, name, length, status);
}

void uncover_end_(const char *name, int *status, uint32_t length)
{
    call_with_name(uncover_end, name, length, status);
}

void uncover_error_(char *message, uint32_t length)
{
    const char *text = uncover_error();
    memset(message, ' ', length);
    memcpy(message, text, strnlen(text, length));
}
