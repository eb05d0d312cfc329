/* The records of messages, collectives, one-sided transfers and I/O. */
#pragma once

#include "formats/otf2/library.h"

/* The callbacks' context is a struct row_reader. */
void otf2_set_communication_callbacks(OTF2_EvtReaderCallbacks *callbacks);
