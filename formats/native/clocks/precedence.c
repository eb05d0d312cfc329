#include "formats/native/clocks/precedence.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/index.h"

/* A node keeps at most this many links in each direction and from each source. It is enough for the
 * 26 neighbours of a three-dimensional stencil. */
enum { LINKS_A_NODE = 32 };

struct link_counts {
    uint32_t out[LINK_SOURCES], in[LINK_SOURCES];
};

void precedence_open(struct precedence *precedence, size_t node_count)
{
    *precedence = (struct precedence){.node_count = node_count,
                                      .counts = xcalloc(node_count, sizeof *precedence->counts)};
}

void precedence_close(struct precedence *precedence)
{
    free(precedence->links);
    free(precedence->counts);
    map_clear(&precedence->index);
}

/* NULL if the link is new and the keeper has its share. */
static struct link *find_link(struct precedence *precedence, uint32_t keeper,
                              const struct ordering *ordering)
{
    const uint32_t from = ordering->earlier.node, to = ordering->later.node;
    const bool leads_out = keeper == from;
    const uint64_t key = (uint64_t)from << 33 | (uint64_t)to << 1 | leads_out;
    const uint32_t known = index_find(&precedence->index, key);
    if (known != NONE)
        return &precedence->links[known];

    struct link_counts *counts = &precedence->counts[keeper];
    uint32_t *count = leads_out ? &counts->out[ordering->source] : &counts->in[ordering->source];
    if (*count >= LINKS_A_NODE)
        return NULL;
    ++*count;

    index_put(&precedence->index, key, precedence->link_count);
    struct link *link = APPEND(precedence->links, precedence->link_count);
    *link = (struct link){.from = from, .to = to, .keeper = keeper};
    return link;
}

/* How far a lag lies below the straight line between its two neighbours. */
static double depth(const struct link *link, uint32_t index)
{
    const struct lag *left = &link->lags[index - 1];
    const struct lag *middle = &link->lags[index];
    const struct lag *right = &link->lags[index + 1];

    const double share = (middle->time - left->time) / (right->time - left->time);
    return left->lag + share * (right->lag - left->lag) - middle->lag;
}

static void remove_lag(struct link *link, uint32_t index)
{
    link->count--;
    memmove(&link->lags[index], &link->lags[index + 1], (link->count - index) * sizeof *link->lags);
}

static void remove_shallowest(struct link *link)
{
    uint32_t shallowest = 1;
    for (uint32_t i = 2; i + 1 < link->count; i++)
        if (depth(link, i) < depth(link, shallowest))
            shallowest = i;

    remove_lag(link, shallowest);
}

/* Puts the lag in its place by time, and gives that place. Of two at one time the lower stays. */
static uint32_t insert_lag(struct link *link, struct lag lag)
{
    uint32_t at = link->count;
    while (at > 0 && link->lags[at - 1].time >= lag.time)
        at--;

    if (at < link->count && link->lags[at].time == lag.time) {
        link->lags[at].lag = fmin(link->lags[at].lag, lag.lag);
        return at;
    }

    for (uint32_t i = link->count; i > at; i--)
        link->lags[i] = link->lags[i - 1];
    link->count++;
    link->lags[at] = lag;
    return at;
}

static void add_to_hull(struct link *link, struct lag lag)
{
    uint32_t at = insert_lag(link, lag);

    const bool is_inner = at > 0 && at + 1 < link->count;
    if (is_inner && depth(link, at) <= 0) {
        remove_lag(link, at);
        return;
    }

    for (; at >= 2 && depth(link, at - 1) <= 0; at--)
        remove_lag(link, at - 1);
    while (at + 2 < link->count && depth(link, at + 1) <= 0)
        remove_lag(link, at + 1);

    if (link->count > LINK_LAGS_MAX)
        remove_shallowest(link);
}

bool precedence_add(struct precedence *precedence, uint32_t keeper, const struct ordering *ordering)
{
    struct link *link = find_link(precedence, keeper, ordering);
    if (!link)
        return false;

    const double time = (double)ordering->earlier.ns;
    add_to_hull(link, (struct lag){time, (double)ordering->later.ns - time});
    return true;
}

static int by_nodes(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    if (a->to != b->to)
        return a->to < b->to ? -1 : 1;
    return (a->keeper > b->keeper) - (a->keeper < b->keeper);
}

/* Both nodes of a link may have kept it. */
static void join_duplicates(struct precedence *precedence)
{
    struct link *links = precedence->links;
    size_t kept = 0;

    for (const struct link *link = links; link < links + precedence->link_count; link++) {
        if (!kept || links[kept - 1].from != link->from || links[kept - 1].to != link->to) {
            links[kept++] = *link;
            continue;
        }

        for (uint32_t i = 0; i < link->count; i++)
            add_to_hull(&links[kept - 1], link->lags[i]);
    }
    precedence->link_count = kept;
}

void precedence_share(struct precedence *precedence, const struct workers *workers)
{
    const struct parcel mine = {.bytes = (uint8_t *)precedence->links,
                                .length = precedence->link_count * sizeof *precedence->links};
    struct parcel *all = workers_share(workers, &mine);

    precedence->link_count = 0;
    for (uint32_t worker = 0; worker < workers->size; worker++)
        while (parcel_left(&all[worker]))
            parcel_take(&all[worker], APPEND(precedence->links, precedence->link_count),
                        sizeof(struct link));
    parcels_destroy(all, workers->size);

    if (!precedence->link_count)
        return;
    qsort(precedence->links, precedence->link_count, sizeof *precedence->links, by_nodes);
    join_duplicates(precedence);
}
