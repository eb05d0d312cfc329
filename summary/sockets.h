/* The rows of the tables "nodes" and "sockets". Each is of one node, so joining only lists them. */
#pragma once

#include "analysis/table.h"
#include "summary/codec.h"

/* Writes those of a node. With NULL it writes none. */
void socket_rows_write(struct codec codec, const struct tables *tables);

/* Adds them to the run's tables, under that name of their node. */
void socket_rows_read(struct codec codec, struct tables *tables, const char *node);

/* Sets the means, which are over the whole run's time. */
void socket_rows_finish(struct tables *tables, uint64_t duration_ns);
