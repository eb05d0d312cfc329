/* Writes or reads the fields of a node's summary, so that one function lists them for both ways.
 * Any bytes are safe to read: what is missing is 0 or NULL, and sets the parcel's `overrun`. */
#pragma once

#include "common/parcel.h"

struct codec {
    struct parcel *parcel;
    bool reads;
};

void codec_number(struct codec codec, uint64_t *number);
void codec_flag(struct codec codec, bool *flag);
void codec_real(struct codec codec, double *real);

/* The text may be NULL. One that is read belongs to the parcel. */
void codec_text(struct codec codec, const char **text);

/* A list is written with codec_write_item before each item, and codec_end_list after the last. */
void codec_write_item(struct codec codec);
void codec_end_list(struct codec codec);

/* Whether another item of the list follows. */
bool codec_read_item(struct codec codec);
