/* Each socket's memory traffic over time. Channels are not sampled at one instant, so a socket's
 * rate at a time is the sum of the rates of the intervals that contain it. */
#pragma once

#include "common/workers.h"
#include "timeline/event.h"

/* A socket's DDR, or its HBM. Rates are in bytes a nanosecond, which is GB/s. */
struct socket_flow {
    uint32_t node, socket;
    bool hbm;
    bool split;         /* reads and writes are told apart */
    const char *caveat; /* a counter's, or NULL */
    size_t counter_count;
    double read_bytes, write_bytes, bytes; /* `bytes` has both, and what is not told apart */
    double peak_gbs;
    uint64_t readings, flawed_readings; /* one that an estimate completes is not flawed */
    bool estimated;                     /* counters took turns */
    double low_bytes, high_bytes;       /* the range of `bytes` */
};

/* A stretch (since, time] in which no channel's rate changes. */
struct flow_step {
    uint64_t since, time;
    uint64_t number; /* from 0, among the steps of all sockets in the order of their ends */
    double read_gbs, write_gbs, gbs;
    double margin_gbs; /* see struct estimate */
    bool estimated;    /* a counter has taken turns by now */
    bool complete;     /* every counter was read well for it, or estimated */
    bool inflated;     /* see model_inflates */
};

/* It gets each socket's steps in order, a little after the samples that end them. */
typedef void flow_step_taker(void *context, size_t socket, const struct flow_step *step);

/* Only bandwidth.c changes it. */
struct bandwidth {
    struct socket_flow *sockets; /* in the order of their first counters */
    size_t socket_count;
    uint64_t step_count;

    /* private */
    flow_step_taker *take_step;
    void *context;
    const struct model *model;
    struct flow_queue *queues;
    struct flow_counter *counters;
};

/* `take_step` may be NULL. */
struct bandwidth *bandwidth_create(const struct model *model, flow_step_taker *take_step,
                                   void *context);
void bandwidth_destroy(struct bandwidth *bandwidth);

/* "n1 socket 0", or "n1" for counters of the whole node. The caller frees it. */
char *socket_flow_name(const struct model *model, const struct socket_flow *socket);

/* "estimated, as counters took turns: a mean of 1.2 to 1.3 GB/s", once the figures are complete.
 * The caller frees it. */
char *socket_flow_range_text(const struct model *model, const struct socket_flow *socket);

/* Takes any EVENT_SAMPLE, and ignores those that are not of memory traffic. */
void bandwidth_add(struct bandwidth *bandwidth, const struct event *event);

/* After the last sample: completes the figures. */
void bandwidth_finish(struct bandwidth *bandwidth);

/* Collective, after that. Gives all workers each socket's figures, from the worker of its node. */
void bandwidth_share(struct bandwidth *bandwidth, const struct workers *workers);
