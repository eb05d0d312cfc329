/* A launcher's side of a room, from the keeper's start to the merge. libc alone. */
#pragma once

#include "launcher/room.h"

/* Prints one line of ours. */
void visit_say(const char *format, ...) PRINTF_LIKE(1);

void visit_ignore_signals(void);

/* Starts the keeper with the launcher's command line, if this is the node's first launcher. */
void visit_start_keeper(struct room *room, char **argv);

/* Waits until the room has reached the phase, and gives the phase that it is in. Fails if the
 * keeper is gone or stuck. */
MUST_CHECK int visit_await(struct room *room, enum room_phase phase, struct error *error);

/* Reports the command's status, as waitpid gave it, and releases the room. The node's last launcher
 * waits for the keeper, and the job's last one merges. After a failure it waits only briefly
 * while other ranks may be running, unless the keeper still holds the whole run. */
void visit_leave(struct room *room, int status);
