/* Carries items of one size from node to node, whichever workers have these. A node gets its items
 * in the order of the sending nodes, and from each in the order of sending. So what it makes of
 * them does not depend on how the nodes are shared out. */
#pragma once

#include "formats/native/scan.h"

struct node_mail;

/* Items are aligned as a uint64_t. The scan must outlive the mail. */
struct node_mail *node_mail_create(const struct scan *scan, size_t item_bytes);
void node_mail_destroy(struct node_mail *mail);

/* `from` is a node of this worker. */
void node_mail_send(struct node_mail *mail, uint32_t from, uint32_t to, const void *item);

typedef void node_mail_taker(void *context, uint32_t to, const void *item);

/* Collective. Gives each item that was sent since the last time to the worker of its node. The
 * taker must not send with this mail. */
void node_mail_deliver(struct node_mail *mail, node_mail_taker *take, void *context);
