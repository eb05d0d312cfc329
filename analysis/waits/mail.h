/* What the workers of a replay tell each other. Records collect until all exchange them at once. */
#pragma once

#include "common/workers.h"
#include "timeline/model.h"

/* A record is its kind, and then what the file that is named here puts and takes. */
enum mail_kind {
    MAIL_NOTHING,
    MAIL_AWAITED,       /* flights.c */
    MAIL_ARRIVAL,       /* flights.c */
    MAIL_PROPOSAL,      /* membership.c */
    MAIL_ROUND_LEFT,    /* membership.c */
    MAIL_ROUND_ARRIVAL, /* rounds.c */
    MAIL_ROUND_IDEAL,   /* rounds.c */
    MAIL_EARLY_EXIT     /* early_exits.c, in exchanges of its own */
};

struct mail {
    const struct workers *workers;
    uint32_t *worker_of_row;
    struct parcel *outgoing, *incoming; /* for each worker */
    bool has_outgoing;
};

struct mail *mail_create(const struct model *model, const struct workers *workers);
void mail_destroy(struct mail *mail);

static inline bool mail_is_own_row(const struct mail *mail, uint32_t row)
{
    return mail->workers->size == 1 || mail->worker_of_row[row] == mail->workers->rank;
}

/* Begins a record, and gives the parcel in which to put the rest. The worker may be this one. */
struct parcel *mail_begin(struct mail *mail, uint32_t worker, enum mail_kind kind);

/* It takes the rest of one record, which is not MAIL_NOTHING. It may begin records itself. */
typedef void mail_reader(void *context, enum mail_kind kind, struct parcel *parcel);

/* Collective. Gives whether any worker sent anything. */
bool mail_exchange(struct mail *mail, mail_reader *reader, void *context);
