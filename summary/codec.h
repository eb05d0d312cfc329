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

/* Before each item of a list, and with `more` false after the last. Gives whether one follows. */
bool codec_item(struct codec codec, bool more);
