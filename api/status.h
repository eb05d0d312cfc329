/* How libuncover's functions fail. */
#pragma once

#pragma GCC visibility push(default)
#include "api/uncover.h"
#pragma GCC visibility pop

#include "common/error.h"

/* Sets the thread's message, keeps errno, and returns the status. */
int status_fail(enum uncover_status status, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((cold));
