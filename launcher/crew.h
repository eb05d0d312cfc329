/* The node's helpers as the keeper sees them, whoever started them. */
#pragma once

#include <sys/types.h>

#include "stream/board.h"

struct crew {
    struct board *board;
    pid_t sidecars[BOARD_HELPERS]; /* 0 where there is none, or no more */
    bool lost[BOARD_HELPERS];      /* and reported */
    bool stopped;
};

/* Starts sidecars for the helpers from `first` on, and waits a bounded time for all helpers to take
 * their first sample or fail. */
MUST_CHECK int crew_start(struct crew *crew, struct board *board, const char *board_path,
                          uint32_t first, struct error *error);

/* Describes the next helper that does not sample and should. Each is reported once. */
bool crew_find_loss(struct crew *crew, struct error *loss);

/* Has every helper take its last sample, with a bounded wait, and leaves no sidecar behind. */
void crew_stop(struct crew *crew);
