/* The writer of Perfetto's protobuf trace format. doc/formats.md says what becomes of what. */
#pragma once

#include "merger/timeline.h"

/* Stages the file (merger/stage.h), and the caller commits it. */
MUST_CHECK int perfetto_write(struct timeline *timeline, const char *path, struct error *error);
