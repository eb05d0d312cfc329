#include "formats/native/clocks/collective_order.h"

#include <stdlib.h>
#include <sys/param.h>

/* A call that lacks ranks is used as it is once none has come for so many rounds. */
enum { IDLE_ROUNDS_MAX = 8 };

#define NO_ENTRY 0
#define NEVER UINT64_MAX

/* Some ranks of one node in one call. */
struct node_part {
    uint64_t key, size;
    uint64_t last_entry_ns;            /* of those that give, or NO_ENTRY */
    uint64_t first_exit_ns;            /* of those that take, or NEVER */
    uint64_t least_stay_ns;            /* of those that do both, or NEVER */
    uint32_t first_giver, first_taker; /* the lowest ranks, or NONE */
    uint32_t node, rank_count;
};

struct open_call {
    struct node_part *parts;
    size_t count;
    uint64_t rank_count, last_round;
};

struct collective_order {
    const struct scan *scan;
    struct node_mail *parts, *orderings;
    uint64_t round;

    /* Of the node whose turn it is. */
    struct node_part *turn;
    size_t turn_count;
    struct map turn_index;

    struct map *calls; /* for each node, keys to the struct open_call that it puts together */

    /* By node, while one call is used. */
    uint64_t *last_entry, *first_exit;
};

struct collective_order *collective_order_create(const struct scan *scan,
                                                 struct node_mail *orderings)
{
    struct collective_order *order = xcalloc(1, sizeof *order);
    order->scan = scan;
    order->parts = node_mail_create(scan, sizeof(struct node_part));
    order->orderings = orderings;
    order->calls = xcalloc(scan->node_count, sizeof *order->calls);

    order->last_entry = xcalloc(scan->node_count, sizeof *order->last_entry);
    order->first_exit = xcalloc(scan->node_count, sizeof *order->first_exit);
    for (size_t node = 0; node < scan->node_count; node++)
        order->first_exit[node] = NEVER;
    return order;
}

void collective_order_add(struct collective_order *order, uint64_t key, uint64_t size,
                          const struct collective_part *part)
{
    if (size < 2)
        return;

    uint32_t index = index_find(&order->turn_index, key);
    if (index == NONE) {
        index = (uint32_t)order->turn_count;
        index_put(&order->turn_index, key, index);
        *APPEND(order->turn, order->turn_count) = (struct node_part){.key = key,
                                                                     .size = size,
                                                                     .first_exit_ns = NEVER,
                                                                     .least_stay_ns = NEVER,
                                                                     .first_giver = NONE,
                                                                     .first_taker = NONE};
    }

    struct node_part *sum = &order->turn[index];
    sum->rank_count++;
    if (part->gives) {
        sum->last_entry_ns = MAX(sum->last_entry_ns, part->entry_ns);
        sum->first_giver = MIN(sum->first_giver, part->rank);
    }
    if (part->takes) {
        sum->first_exit_ns = MIN(sum->first_exit_ns, part->exit_ns);
        sum->first_taker = MIN(sum->first_taker, part->rank);
    }
    if (part->gives && part->takes)
        sum->least_stay_ns = MIN(sum->least_stay_ns, part->exit_ns - part->entry_ns);
}

void collective_order_end_turn(struct collective_order *order, uint32_t node)
{
    for (size_t i = 0; i < order->turn_count; i++) {
        struct node_part *part = &order->turn[i];
        part->node = node;
        map_take(&order->turn_index, part->key);

        const bool is_within_node = part->rank_count >= part->size;
        if (!is_within_node)
            node_mail_send(order->parts, node, (uint32_t)(part->key % order->scan->node_count),
                           part);
    }
    order->turn_count = 0;
}

/* Linking all pairs of nodes would take their square. So each node is linked to these only: those
 * of the lowest ranks, which are the same from call to call, and that of the rank that stayed for
 * the shortest time, which the others have most likely waited for. */
struct hubs {
    const struct node_part *first_giver, *first_taker, *last_arrival;
};

static struct hubs find_hubs(const struct open_call *call)
{
    struct hubs hubs = {call->parts, call->parts, call->parts};
    for (const struct node_part *part = call->parts; part < call->parts + call->count; part++) {
        if (part->first_giver < hubs.first_giver->first_giver)
            hubs.first_giver = part;
        if (part->first_taker < hubs.first_taker->first_taker)
            hubs.first_taker = part;
        if (part->least_stay_ns < hubs.last_arrival->least_stay_ns)
            hubs.last_arrival = part;
    }

    if (hubs.last_arrival->least_stay_ns == NEVER)
        hubs.last_arrival = hubs.first_giver;
    return hubs;
}

static struct node_time entry_on(const struct collective_order *order, uint32_t node)
{
    return (struct node_time){node, order->last_entry[node]};
}

static struct node_time exit_on(const struct collective_order *order, uint32_t node)
{
    return (struct node_time){node, order->first_exit[node]};
}

static void send_ordering(struct collective_order *order, uint32_t from, uint32_t keeper,
                          struct ordering ordering)
{
    if (ordering.earlier.node != ordering.later.node)
        node_mail_send(order->orderings, from, keeper, &ordering);
}

/* `holder` is the node that has put the call together. */
static void link_nodes(struct collective_order *order, uint32_t holder,
                       const struct open_call *call, struct hubs hubs)
{
    const struct node_part *const end = call->parts + call->count;
    for (const struct node_part *part = call->parts; part < end; part++) {
        order->last_entry[part->node] = MAX(order->last_entry[part->node], part->last_entry_ns);
        order->first_exit[part->node] = MIN(order->first_exit[part->node], part->first_exit_ns);
    }

    const struct node_time first_entry = entry_on(order, hubs.first_giver->node);
    const struct node_time first_exit = exit_on(order, hubs.first_taker->node);
    const struct node_time last_entry = entry_on(order, hubs.last_arrival->node);

    /* A node's times are reset as they are used, so its further parts add nothing. */
    for (const struct node_part *part = call->parts; part < end; part++) {
        const uint32_t node = part->node;
        const struct node_time entry = entry_on(order, node);
        const struct node_time exit = exit_on(order, node);
        order->last_entry[node] = NO_ENTRY;
        order->first_exit[node] = NEVER;

        if (entry.ns != NO_ENTRY)
            send_ordering(order, holder, node,
                          (struct ordering){entry, first_exit, LINK_FIRST_RANK});
        if (exit.ns != NEVER)
            send_ordering(order, holder, node,
                          (struct ordering){first_entry, exit, LINK_FIRST_RANK});
        if (exit.ns != NEVER && last_entry.node != first_entry.node)
            send_ordering(order, holder, node,
                          (struct ordering){last_entry, exit, LINK_LAST_ARRIVAL});
    }
}

static struct open_call *call_at(uint64_t address)
{
    return (struct open_call *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static void use_call(struct collective_order *order, uint32_t holder, uint64_t key)
{
    struct open_call *call = call_at(map_take(&order->calls[holder], key));
    const struct hubs hubs = find_hubs(call);
    if (hubs.first_giver->first_giver != NONE && hubs.first_taker->first_taker != NONE)
        link_nodes(order, holder, call, hubs);

    free(call->parts);
    free(call);
}

static void take_part(void *context, uint32_t holder, const void *item)
{
    struct collective_order *order = context;
    const struct node_part *part = item;

    struct open_call *call = call_at(map_get(&order->calls[holder], part->key));
    if (!call) {
        call = xcalloc(1, sizeof *call);
        xmap_put(&order->calls[holder], part->key, (uintptr_t)call);
    }

    *APPEND(call->parts, call->count) = *part;
    call->rank_count += part->rank_count;
    call->last_round = order->round;
    if (call->rank_count >= part->size)
        use_call(order, holder, part->key);
}

static void use_calls_idle_since(struct collective_order *order, uint64_t round)
{
    for (uint32_t holder = 0; holder < order->scan->node_count; holder++) {
        const struct map *held = &order->calls[holder];
        uint64_t *keys = NULL;
        size_t count = 0;
        for (size_t i = 0; held->count && i < held->capacity; i++)
            if (held->slots[i].value && call_at(held->slots[i].value)->last_round < round)
                *APPEND(keys, count) = held->slots[i].key;

        for (size_t i = 0; i < count; i++)
            use_call(order, holder, keys[i]);
        free(keys);
    }
}

void collective_order_end_round(struct collective_order *order)
{
    node_mail_deliver(order->parts, take_part, order);

    order->round++;
    if (order->round % IDLE_ROUNDS_MAX == 0)
        use_calls_idle_since(order, order->round - IDLE_ROUNDS_MAX);
}

void collective_order_finish(struct collective_order *order)
{
    use_calls_idle_since(order, NEVER);
    for (size_t node = 0; node < order->scan->node_count; node++)
        map_clear(&order->calls[node]);

    node_mail_destroy(order->parts);
    map_clear(&order->turn_index);
    free(order->turn);
    free(order->calls);
    free(order->last_entry);
    free(order->first_exit);
    free(order);
}
