/* The records of what a thread itself does: regions, samples, metrics, its place, and when it is
 * traced. */
#pragma once

#include "formats/otf2/library.h"

/* The callbacks' context is a struct row_reader. */
void otf2_set_execution_callbacks(OTF2_EvtReaderCallbacks *callbacks);
