/* otf2_generate FOLDER RANKS STEPS
 * Writes FOLDER/traces.otf2 with the OTF2 library alone: a stencil code whose ranks, in each step,
 * compute, read a counter, and exchange halos with two neighbours (5 calls, 2 messages). Its chunks
 * are as large as OTF2 allows, as EZTrace's are, which is the hardest case for a reader's memory.
 */
#include <err.h>
#include <otf2/otf2.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/map.h"

enum { STEP_NS = 200000, RANKS_A_NODE = 16, HALO_BYTES = 32768 };

/* Regions and their names have the same numbers. */
enum { STENCIL, IRECV, ISEND, WAITALL, REGIONS, COUNTER = REGIONS, NODE, EMPTY, TEXTS };

static OTF2_FlushType may_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

static void put_step(OTF2_EvtWriter *out, uint32_t rank, uint32_t size, uint64_t step)
{
    const uint32_t peers[] = {(rank + 1) % size, (rank + size - 1) % size};
    const uint64_t start = step * STEP_NS, end = start + 170000 + hash_mix(step, rank) % 9000;
    uint64_t now = start + 100000 + hash_mix(rank, step) % 40000;
    OTF2_EvtWriter_Enter(out, NULL, start, STENCIL);
    OTF2_EvtWriter_Metric(out, NULL, now, 0, 1, &(OTF2_Type){OTF2_TYPE_UINT64},
                          &(OTF2_MetricValue){.unsigned_int = step * 300000});
    OTF2_EvtWriter_Leave(out, NULL, now, STENCIL);
    for (uint32_t side = 0; side < 2; side++, now += 900) {
        OTF2_EvtWriter_Enter(out, NULL, now + 30, IRECV);
        OTF2_EvtWriter_MpiIrecvRequest(out, NULL, now + 100, 4 * step + side);
        OTF2_EvtWriter_Leave(out, NULL, now + 200, IRECV);
        OTF2_EvtWriter_Enter(out, NULL, now + 330, ISEND);
        OTF2_EvtWriter_MpiIsend(out, NULL, now + 400, peers[side], 0, 1 - side, HALO_BYTES,
                                4 * step + 2 + side);
        OTF2_EvtWriter_Leave(out, NULL, now + 700, ISEND);
    }
    OTF2_EvtWriter_Enter(out, NULL, now, WAITALL);
    for (uint32_t side = 0; side < 2; side++) {
        OTF2_EvtWriter_MpiIsendComplete(out, NULL, end - 90 + 40 * side, 4 * step + 2 + side);
        OTF2_EvtWriter_MpiIrecv(out, NULL, end - 70 + 40 * side, peers[side], 0, side, HALO_BYTES,
                                4 * step + side);
    }
    OTF2_EvtWriter_Leave(out, NULL, end, WAITALL);
}

static uint32_t put_text(OTF2_GlobalDefWriter *out, uint32_t *next, char *text)
{
    OTF2_GlobalDefWriter_WriteString(out, *next, text);
    free(text);
    return (*next)++;
}

static void put_definitions(OTF2_GlobalDefWriter *out, uint32_t size, uint64_t steps,
                            uint64_t events)
{
    static const char *const texts[TEXTS] = {
        "stencil", "MPI_Irecv", "MPI_Isend", "MPI_Waitall", "PAPI_TOT_INS", "node", ""};
    uint64_t *ranks = xcalloc(size, sizeof *ranks);
    uint32_t next = 0;
    OTF2_GlobalDefWriter_WriteClockProperties(out, NS_PER_S, 0, steps * STEP_NS,
                                              OTF2_UNDEFINED_TIMESTAMP);
    while (next < TEXTS)
        put_text(out, &next, xstrdup(texts[next]));
    for (uint32_t i = 0; i < REGIONS; i++)
        OTF2_GlobalDefWriter_WriteRegion(out, i, i, i, EMPTY, OTF2_REGION_ROLE_FUNCTION,
                                         i ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_USER, 0, EMPTY, 0,
                                         0);
    for (uint32_t i = 0; i < size; i++) {
        const uint32_t node = i / RANKS_A_NODE, name = put_text(out, &next, xprintf("rank %u", i));
        if (i % RANKS_A_NODE == 0)
            OTF2_GlobalDefWriter_WriteSystemTreeNode(out, node,
                                                     put_text(out, &next, xprintf("n%u", node)),
                                                     NODE, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
        OTF2_GlobalDefWriter_WriteLocationGroup(out, i, name, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                node, OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(out, i, name, OTF2_LOCATION_TYPE_CPU_THREAD, events, i);
        ranks[i] = i;
    }
    for (uint32_t i = 0; i < 2; i++)
        OTF2_GlobalDefWriter_WriteGroup(
            out, i, EMPTY, i ? OTF2_GROUP_TYPE_COMM_GROUP : OTF2_GROUP_TYPE_COMM_LOCATIONS,
            OTF2_PARADIGM_MPI, 0, size, ranks);
    OTF2_GlobalDefWriter_WriteComm(out, 0, EMPTY, 1, OTF2_UNDEFINED_COMM, 0);
    OTF2_GlobalDefWriter_WriteMetricMember(out, 0, COUNTER, EMPTY, OTF2_METRIC_TYPE_PAPI,
                                           OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64,
                                           OTF2_BASE_DECIMAL, 0, EMPTY);
    OTF2_GlobalDefWriter_WriteMetricClass(out, 0, 1, &(OTF2_MetricMemberRef){0},
                                          OTF2_METRIC_SYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    free(ranks);
}

int main(int argc, char **argv)
{
    static const OTF2_FlushCallbacks flush = {may_flush, NULL};
    const uint32_t size = argc == 4 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    if (!size)
        errx(2, "usage: otf2_generate FOLDER RANKS STEPS");
    const uint64_t steps = strtoull(argv[3], NULL, 10);
    uint64_t events = 0;
    OTF2_Archive *archive =
        OTF2_Archive_Open(argv[1], "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MAX,
                          OTF2_CHUNK_SIZE_MAX, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
    if (OTF2_Archive_SetSerialCollectiveCallbacks(archive))
        errx(1, "cannot write %s", argv[1]);
    OTF2_Archive_OpenEvtFiles(archive);
    for (uint32_t rank = 0; rank < size; rank++) {
        OTF2_EvtWriter *out = OTF2_Archive_GetEvtWriter(archive, rank);
        for (uint64_t step = 0; step < steps; step++)
            put_step(out, rank, size, step);
        OTF2_EvtWriter_GetNumberOfEvents(out, &events);
        OTF2_Archive_CloseEvtWriter(archive, out);
    }
    OTF2_Archive_CloseEvtFiles(archive);
    put_definitions(OTF2_Archive_GetGlobalDefWriter(archive), size, steps, events);
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
