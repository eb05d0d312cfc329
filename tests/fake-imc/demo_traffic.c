/* For scripts/demo --emulate: gives the emulated controllers the bytes that examples/demo.c says
 * `advect` moves. That file is compiled with -finstrument-functions for `advect` alone. */
#include <sched.h>
#include <stdio.h>

#include "tests/fake-imc/hardware.h"

enum { BUSY_CHANNELS = 6, ADVECT_BYTES = 512 << 20, FIRST_CALL_NS = 50000000 };

/* A call's traffic is spread over the time that the previous call took. */
static uint64_t entered_ns, call_ns = FIRST_CALL_NS;

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

static unsigned current_socket(void)
{
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/physical_package_id",
             sched_getcpu());

    FILE *const file = fopen(path, "r");
    if (!file)
        return 0;

    const unsigned socket = fgetc(file) == '1';
    fclose(file);
    return socket;
}

void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)function, (void)caller;
    const unsigned socket = current_socket();
    const uint64_t bytes = ADVECT_BYTES / BUSY_CHANNELS;

    entered_ns = now_ns();
    for (unsigned channel = 0; channel < BUSY_CHANNELS; channel++)
        flow_add(flow_of(socket, channel), bytes, bytes, call_ns);
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)function, (void)caller;
    call_ns = now_ns() - entered_ns;
}
