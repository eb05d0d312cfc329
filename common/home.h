/* Where our own parts are: found from the running program, so that an installation can move. */
#pragma once

#include <limits.h>

#include "common/error.h"

/* Gives the absolute path of a part, such as "bin/uncover-merge" or "libexec/uncover/preload.so".
 * Fails if it is not there. For programs in bin/ and libexec/uncover/. */
MUST_CHECK int home_find(char path[PATH_MAX], const char *part, struct error *error);
