/* The state of one emulated machine, which all its processes share: what has flowed through each
 * channel. It lies in the file "flows" under $FAKE_IMC_ROOT. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { SOCKETS = 2, CHANNELS = 64, ENERGY = CHANNELS, LINE_BYTES = 64 };

/* Bytes read and written; on the channel ENERGY, 2^-32 J of the package and of the DRAM. */
struct flow {
    _Atomic uint64_t before[2]; /* the totals up to begin_ns */
    _Atomic uint64_t adding[2]; /* what comes at a constant rate from then to end_ns */
    _Atomic uint64_t begin_ns, end_ns;
    _Atomic uint32_t version; /* odd while it changes */
};

/* The flow of a channel, or NULL outside an emulated machine. */
struct flow *flow_of(unsigned socket, unsigned channel);

/* The two totals at this instant. */
void flow_read(struct flow *flow, uint64_t totals[2]);

/* Adds the amounts over the coming `duration_ns`, and gives the time at which they are in. */
uint64_t flow_add(struct flow *flow, uint64_t first, uint64_t second, uint64_t duration_ns);

uint64_t now_ns(void);
