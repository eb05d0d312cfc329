/* Attributes the bytes and joules of every socket to code, which is regions for one pass and
 * functions for another. It takes, in time order, where threads were and what the counters counted,
 * and gives out portions batch by batch. Its memory does not grow with the run. */
#pragma once

#include "analysis/attribution/boundaries.h"
#include "analysis/attribution/presences.h"

/* `portion->which` is an enum amount. */
struct portion_taker {
    void (*take)(void *results, uint32_t socket, const struct portion *portion);
    void *results;
};

struct attributor_settings {
    size_t socket_count;
    const struct layout_socket *sockets;
    const bool *waits;    /* for each code: see struct division */
    uint64_t lateness_ns; /* a sample may be added this long after its time */
    struct portion_taker taker;
};

struct attributor;

/* What the settings point to must outlive the result. */
struct attributor *attributor_create(const struct attributor_settings *settings);
void attributor_destroy(struct attributor *attributor);

/* Where to add the time that threads have spent on the socket since its last interval ended. */
struct presences *attributor_presences(struct attributor *attributor, uint32_t socket);

/* The profile found a thread in some code at this time. The presence's ns are the period. */
void attributor_add_sample(struct attributor *attributor, uint32_t socket, uint64_t time,
                           const struct presence_sum *presence);

/* A thread's core has sampled a fill from memory in that code. */
void attributor_add_fill(struct attributor *attributor, uint32_t socket, uint32_t code);

/* An interval in which nothing is measured only discards the time that was spent in it. */
void attributor_end_interval(struct attributor *attributor, const struct counted *counted);

/* After the last event: gives out all that is left, with the boundaries' rest. */
void attributor_finish(struct attributor *attributor, const struct boundaries *boundaries);

/* Gives `taker` all that the socket's own taker has not yet had, with the boundaries' rest, as if
 * the run ended now. The attributor goes on unchanged. */
void attributor_preview(const struct attributor *attributor, uint32_t socket,
                        const struct boundaries *boundaries, const struct portion_taker *taker);
