/* A nameless file in TMPDIR, made at the first write. Zero it to begin. It remembers its first
 * failure, after which writes do nothing and reads give zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

struct scratch {
    bool open;
    int fd, failure;
};

void scratch_write(struct scratch *scratch, const void *bytes, size_t length, uint64_t offset);
void scratch_read(struct scratch *scratch, void *bytes, size_t length, uint64_t offset);
MUST_CHECK int scratch_check(const struct scratch *scratch, struct error *error);
void scratch_close(struct scratch *scratch);
