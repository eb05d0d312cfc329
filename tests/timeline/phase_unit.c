/* The filter that keeps the time inside a region, on several workers. */
#include "common/clock.h"
#include "tests/tools/digest.h"
#include "tests/tools/synth.h"
#include "timeline/filters/phase.h"

#define US NS_PER_US

enum { NODES = 4, BARRIERS = 2500 };

/* Every 10 us each rank is in a barrier for 2 us, and begins 1 us after the rank before it. The
 * first rank is in only every other one. */
static void write_staggered_node(const char *folder, uint32_t number)
{
    static struct synth_thread rank;
    struct synth_node node = {.number = number};
    synth_node_open(&node, folder);
    synth_rank(&rank, &node, (int32_t)number, NODES);

    for (uint64_t step = 0; step < BARRIERS; step += number ? 1 : 2) {
        const uint64_t start = (10 * (step + 1) + number) * US;
        SYNTH(&rank, RECORD_CALL, start, start + 2 * US, CALL_Barrier);
    }

    const uint64_t end = 10 * (BARRIERS + 1) * US;
    synth_close(&rank, end);
    synth_node_close(&node, end + US);
}

/* The context is the run's folder. */
static int check_time_in_barriers(const struct workers *workers, void *context)
{
    char *folder = context;
    const struct timeline_input input = {.runs = &folder, .run_count = 1, .workers = workers};
    struct error error = {""};
    struct timeline *timeline = timeline_open(&input, &error);

    const uint64_t expected_ns = (5 + 4) * US * BARRIERS / 2;
    const bool holds = timeline && !phase_add_filter(timeline, "MPI_Barrier", workers, &error) &&
                       timeline_model(timeline)->duration_ns == expected_ns;
    timeline_close(timeline);
    return holds ? 0 : -1;
}

TEST(workers_unite_the_stretches_of_a_region)
{
    for (uint32_t node = 0; node < NODES; node++)
        write_staggered_node(*state, node);

    for (uint32_t count = 1; count <= NODES + 1; count++)
        assert_int_equal(workers_run_threads(count, check_time_in_barriers, *state), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {IN_FOLDER(workers_unite_the_stretches_of_a_region)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
