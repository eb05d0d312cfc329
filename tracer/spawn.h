/* --helpers ranks: the node's helpers become spawned MPI processes. */
#pragma once

#include "common/error.h"

/* One rank a node calls it. The new helpers take over from the sidecars, which go on if it fails.
 */
MUST_CHECK int spawn_helpers(struct error *error);
