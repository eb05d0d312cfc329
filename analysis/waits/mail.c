#include "analysis/waits/mail.h"

#include <stdlib.h>

struct mail *mail_create(const struct model *model, const struct workers *workers)
{
    struct mail *const mail = xcalloc(1, sizeof *mail);
    mail->workers = workers;
    mail->outgoing = parcels_create(workers->size);
    mail->incoming = parcels_create(workers->size);

    mail->worker_of_row = xcalloc(model->row_count, sizeof *mail->worker_of_row);
    for (size_t row = 0; workers->size > 1 && row < model->row_count; row++)
        mail->worker_of_row[row] = model->nodes[model->rows[row].node].worker;
    return mail;
}

void mail_destroy(struct mail *mail)
{
    parcels_destroy(mail->outgoing, mail->workers->size);
    parcels_destroy(mail->incoming, mail->workers->size);
    free(mail->worker_of_row);
    free(mail);
}

struct parcel *mail_begin(struct mail *mail, uint32_t worker, enum mail_kind kind)
{
    mail->has_outgoing = true;
    PARCEL_PUT(&mail->outgoing[worker], kind);
    return &mail->outgoing[worker];
}

bool mail_exchange(struct mail *mail, mail_reader *reader, void *context)
{
    /* A worker that writes to any writes to all, which saves asking whether the work goes on. */
    for (uint32_t worker = 0; mail->has_outgoing && worker < mail->workers->size; worker++)
        if (!mail->outgoing[worker].length)
            mail_begin(mail, worker, MAIL_NOTHING);

    workers_exchange(mail->workers, mail->outgoing, mail->incoming);
    mail->has_outgoing = false;

    bool has_any = false;
    for (uint32_t worker = 0; worker < mail->workers->size; worker++) {
        struct parcel *const parcel = &mail->incoming[worker];
        while (parcel_left(parcel)) {
            enum mail_kind kind;
            PARCEL_TAKE(parcel, kind);
            if (kind != MAIL_NOTHING)
                reader(context, kind, parcel);
            has_any = true;
        }
    }
    return has_any;
}
