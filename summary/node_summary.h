/* A node's summary: its files, reduced by the report's own passes to figures that can be joined
 * with those of other nodes. doc/format.md specifies the bytes. */
#pragma once

#include "common/error.h"
#include "common/parcel.h"

/* Reads the node's files on up to so many threads, and appends the summary to the parcel. */
MUST_CHECK int node_summary_make(const char *stream_path, uint32_t threads, struct parcel *summary,
                                 struct error *error);

/* Makes it, and writes it beside the stream. Fails while the node still records: if its daemon
 * were then killed, the file would say for ever that the job is running. */
MUST_CHECK int node_summary_save(const char *stream_path, uint32_t threads, struct error *error);

/* Gives an empty parcel the saved one. False if there is none that can be used. */
bool node_summary_load(const char *stream_path, struct parcel *summary);
