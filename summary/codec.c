#include "summary/codec.h"

#include "formats/native/companion.h"

void codec_number(struct codec codec, uint64_t *number)
{
    if (codec.reads)
        *number = companion_take_number(codec.parcel);
    else
        companion_put_number(codec.parcel, *number);
}

void codec_flag(struct codec codec, bool *flag)
{
    if (codec.reads)
        *flag = companion_take_number(codec.parcel) != 0;
    else
        companion_put_number(codec.parcel, *flag);
}

void codec_real(struct codec codec, double *real)
{
    if (codec.reads)
        PARCEL_TAKE(codec.parcel, *real);
    else
        PARCEL_PUT(codec.parcel, *real);
}

static const char *take_text(struct parcel *parcel)
{
    const uint64_t length = companion_take_number(parcel);
    if (!length)
        return NULL;

    const char *text = (const char *)parcel->bytes + parcel->taken;
    if (length > parcel_left(parcel) || text[length - 1]) {
        parcel->overrun = true;
        return NULL;
    }

    parcel->taken += length;
    return text;
}

void codec_text(struct codec codec, const char **text)
{
    if (codec.reads) {
        *text = take_text(codec.parcel);
        return;
    }

    const size_t length = *text ? strlen(*text) + 1 : 0;
    companion_put_number(codec.parcel, length);
    parcel_put(codec.parcel, *text, length);
}

void codec_write_item(struct codec codec)
{
    companion_put_number(codec.parcel, 1);
}

void codec_end_list(struct codec codec)
{
    companion_put_number(codec.parcel, 0);
}

bool codec_read_item(struct codec codec)
{
    return companion_take_number(codec.parcel) && !codec.parcel->overrun;
}
