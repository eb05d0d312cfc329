/* Staging, as in merger/stage.h, for an archive, whose files the OTF2 library names and makes. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "common/error.h"

struct otf2_stage {
    char *stem;       /* the anchor file's path without ".otf2" */
    const char *name; /* the stem's last part */
    char *folder;     /* where the new archive is to be written, under that name */
    sigset_t mask;    /* as it was */
};

/* Fails if the archive would replace what is no archive. Zero the stage first, and close it in any
 * case. */
MUST_CHECK int otf2_stage_check(struct otf2_stage *stage, const char *path, struct error *error);

/* Makes the folder. SIGINT, SIGTERM and SIGHUP then wait until it has been removed. */
MUST_CHECK int otf2_stage_open(struct otf2_stage *stage, struct error *error);

/* Whether one of them is waiting. */
bool otf2_stage_interrupted(void);

MUST_CHECK int otf2_stage_commit(const struct otf2_stage *stage, struct error *error);
void otf2_stage_close(struct otf2_stage *stage);
