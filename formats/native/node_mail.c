#include "formats/native/node_mail.h"

#include <stdlib.h>

/* A letter is the number of its node as a uint64_t, and the item. */
struct node_mail {
    const struct scan *scan;
    size_t item_bytes, letter_bytes;
    struct parcel *boxes;               /* by node: what it sends, and in a delivery what it gets */
    struct parcel *outgoing, *incoming; /* by worker */
};

struct node_mail *node_mail_create(const struct scan *scan, size_t item_bytes)
{
    const size_t words = 1 + (item_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    struct node_mail *mail = xcalloc(1, sizeof *mail);
    *mail = (struct node_mail){.scan = scan,
                               .item_bytes = item_bytes,
                               .letter_bytes = words * sizeof(uint64_t),
                               .boxes = parcels_create(scan->node_count),
                               .outgoing = parcels_create(scan->workers->size),
                               .incoming = parcels_create(scan->workers->size)};
    return mail;
}

void node_mail_destroy(struct node_mail *mail)
{
    if (!mail)
        return;

    parcels_destroy(mail->boxes, mail->scan->node_count);
    parcels_destroy(mail->outgoing, mail->scan->workers->size);
    parcels_destroy(mail->incoming, mail->scan->workers->size);
    free(mail);
}

void node_mail_send(struct node_mail *mail, uint32_t from, uint32_t to, const void *item)
{
    uint64_t *letter = parcel_extend(&mail->boxes[from], mail->letter_bytes);
    letter[0] = to;
    memcpy(letter + 1, item, mail->item_bytes);
}

static const uint64_t *letter_at(const struct parcel *parcel, size_t offset)
{
    return (const void *)(parcel->bytes + offset);
}

/* Workers have their nodes in order, so the order of the workers is that of the nodes. */
void node_mail_deliver(struct node_mail *mail, node_mail_taker *take, void *context)
{
    const struct scan *scan = mail->scan;
    for (size_t node = 0; node < scan->node_count; node++) {
        struct parcel *box = &mail->boxes[node];
        for (size_t at = 0; at < box->length; at += mail->letter_bytes) {
            const uint64_t *letter = letter_at(box, at);
            parcel_put(&mail->outgoing[scan->nodes[letter[0]].worker], letter, mail->letter_bytes);
        }
        parcel_reset(box);
    }

    workers_exchange(scan->workers, mail->outgoing, mail->incoming);

    for (uint32_t worker = 0; worker < scan->workers->size; worker++) {
        const struct parcel *parcel = &mail->incoming[worker];
        for (size_t at = 0; at < parcel->length; at += mail->letter_bytes) {
            const uint64_t *letter = letter_at(parcel, at);
            parcel_put(&mail->boxes[letter[0]], letter, mail->letter_bytes);
        }
    }

    /* One node after the other, so that its state stays in the cache. */
    for (uint32_t node = 0; node < scan->node_count; node++) {
        struct parcel *box = &mail->boxes[node];
        for (size_t at = 0; at < box->length; at += mail->letter_bytes)
            take(context, node, letter_at(box, at) + 1);
        parcel_reset(box);
    }
}
