/* From made-up streams to the timeline: matching, clocks, damage and selection. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/spill.h"
#include "tests/tools/digest.h"
#include "tests/tools/synth.h"
#include "timeline/filters/coarsen.h"
#include "timeline/filters/select.h"
#include "timeline/filters/window.h"

#define US NS_PER_US

static struct synth_thread ranks[4], helper;

static void open_ranks(struct synth_node *node, const char *folder, int32_t count)
{
    synth_node_open(node, folder);
    for (int32_t i = 0; i < count; i++)
        synth_rank(&ranks[i], node, i, count);
}

static void close_ranks(struct synth_node *node, int32_t count, uint64_t end)
{
    for (int32_t i = 0; i < count; i++)
        synth_close(&ranks[i], end);
    synth_node_close(node, end + NS_PER_MS);
}

static void send_at(struct synth_thread *thread, uint64_t ns, uint64_t peer, uint64_t tag,
                    uint64_t bytes)
{
    SYNTH(thread, RECORD_CALL, ns, ns + 100, CALL_Send);
    SYNTH(thread, RECORD_SEND, peer, tag, 0, bytes);
}

static void receive_at(struct synth_thread *thread, uint64_t ns, uint64_t peer, uint64_t tag)
{
    SYNTH(thread, RECORD_CALL, ns - 100, ns, CALL_Recv);
    SYNTH(thread, RECORD_RECEIVE, peer, tag, 0);
}

static void post_at(struct synth_thread *thread, uint64_t ns, uint64_t request, int peer, int tag)
{
    SYNTH(thread, RECORD_CALL, ns, ns + 100, CALL_Irecv);
    SYNTH(thread, RECORD_POST, request, (uint64_t)(peer + 1), (uint64_t)(tag + 1), 0);
}

static void wait_until(struct synth_thread *thread, uint64_t ns)
{
    SYNTH(thread, RECORD_CALL, ns - 100, ns, CALL_Wait);
}

/* Times lose up to a nanosecond on their way through ticks. */
#define assert_near(got, expected) assert_in_range(got, (expected)-1, (expected) + 1)

TEST(receives_match_in_the_order_of_posting)
{
    struct synth_node node = {0};
    open_ranks(&node, *state, 3);
    post_at(&ranks[1], 10 * US, 0, -1, -1); /* takes rank 0's first */
    post_at(&ranks[1], 11 * US, 1, 0, 5);   /* is cancelled */
    post_at(&ranks[1], 12 * US, 2, 0, 5);   /* takes its second */
    post_at(&ranks[1], 13 * US, 3, -1, 5);  /* takes rank 2's */
    for (uint64_t i = 1; i <= 3; i++)
        send_at(&ranks[0], (20 + i) * US, 1, 5, i);
    send_at(&ranks[2], 25 * US, 1, 5, 4);
    receive_at(&ranks[1], 30 * US, 0, 5);
    wait_until(&ranks[1], 31 * US);
    SYNTH(&ranks[1], RECORD_DONE, 2);
    wait_until(&ranks[1], 32 * US);
    SYNTH(&ranks[1], RECORD_DONE_FROM, 3, 2, 5);
    SYNTH(&ranks[1], RECORD_CANCELLED, 1);
    wait_until(&ranks[1], 33 * US);
    SYNTH(&ranks[1], RECORD_DONE_FROM, 0, 0, 5);
    close_ranks(&node, 3, 40 * US);

    static const uint64_t posted[] = {10000, 12000, 29900, 13000},
                          received[] = {33000, 31000, 30000, 32000};
    struct digest *digest = digest_run(*state);
    assert_int_equal(digest->message_count, 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(digest->messages[i].message.bytes, i + 1);
        assert_near(digest->messages[i].message.posted, posted[i]);
        assert_near(digest->messages[i].message.received, received[i]);
    }
    assert_int_equal(digest->model->warning_count, 0);
    assert_false(digest->model->partial);
    digest_free(digest);
}

TEST(a_cancelled_send_takes_no_receive_and_a_doubtful_one_ends_its_channel)
{
    struct synth_node node = {0};
    uint64_t sent_at[2];
    open_ranks(&node, *state, 2);

    /* On tag 0 the second of three sends is cancelled, and on tag 1 it may have been. */
    for (uint64_t tag = 0; tag < 2; tag++)
        for (uint64_t i = 1; i <= 3; i++) {
            send_at(&ranks[0], (10 + 4 * tag + i) * US, 1, tag, 10 * tag + i);
            if (i == 2)
                sent_at[tag] = ranks[0].last;
        }
    for (uint64_t i = 0; i < 4; i++)
        receive_at(&ranks[1], (20 + i) * US, 0, i / 2);
    wait_until(&ranks[0], 30 * US);
    SYNTH(&ranks[0], RECORD_UNSENT, 1, 0, sent_at[0], CANCEL_YES);
    SYNTH(&ranks[0], RECORD_UNSENT, 1, 1, sent_at[1], CANCEL_UNKNOWN);
    close_ranks(&node, 2, 40 * US);

    static const uint64_t bytes[] = {1, 3, 11};
    struct digest *digest = digest_run(*state);
    assert_int_equal(digest->message_count, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(digest->messages[i].message.bytes, bytes[i]);
        assert_near(digest->messages[i].message.received, (20 + i) * US);
    }
    assert_int_equal(digest->model->unmatched_sends, 2);
    assert_int_equal(digest->model->unmatched_receives, 1);
    digest_free(digest);
}

TEST(communicators_keep_messages_apart)
{
    struct synth_node node = {0};
    open_ranks(&node, *state, 2);
    for (uint64_t i = 0; i < 2;
         i++) { /* each has its own number for it, and the order is reversed */
        SYNTH(&ranks[i], RECORD_CALL, 5 * US, 6 * US, CALL_Comm_split);
        SYNTH(&ranks[i], RECORD_COMM, 7 + i, 99, 42, 2, 1 - i);
    }
    send_at(&ranks[0], 10 * US, 1, 0, 1);
    SYNTH(&ranks[0], RECORD_CALL, 11 * US, 12 * US, CALL_Send);
    SYNTH(&ranks[0], RECORD_SEND, 1, 0, 7, 2);
    SYNTH(&ranks[1], RECORD_CALL, 19 * US, 20 * US, CALL_Recv);
    SYNTH(&ranks[1], RECORD_RECEIVE, 0, 0, 8);
    receive_at(&ranks[1], 30 * US, 0, 0);
    close_ranks(&node, 2, 40 * US);

    struct digest *digest = digest_run(*state);
    assert_int_equal(digest->message_count, 2);
    assert_near(digest->messages[0].message.received, 30 * US);
    assert_near(digest->messages[1].message.received, 20 * US);
    assert_int_equal(digest->model->group_count, 2);
    assert_int_equal(digest->model->groups[1].tasks[0], 2);
    assert_int_equal(digest->model->groups[1].tasks[1], 1);
    digest_free(digest);
}

TEST(nothing_is_matched_after_lost_records)
{
    struct synth_node node = {0};
    open_ranks(&node, *state, 2);
    for (uint64_t i = 1; i <= 3; i++) {
        if (i == 2)
            SYNTH(&ranks[0], RECORD_LOST, 20 * US, 2);
        else
            send_at(&ranks[0], i * 10 * US, 1, 0, i);
        receive_at(&ranks[1], (40 + i) * US, 0, 0);
    }
    close_ranks(&node, 2, 50 * US);

    struct digest *digest = digest_run(*state);
    assert_int_equal(digest->message_count, 1);
    assert_int_equal(digest->message_bytes, 1);
    assert_true(has_warning(digest, "1 sends and 2 receives are unmatched"));
    assert_near(digest->state_ns[STATE_NOT_TRACING], 30 * US - 10100);
    digest_free(digest);
}

/* Four nodes pass messages round a ring for an hour. Each takes `flight` ns. */
static struct digest *ring(char *folder, struct synth_node *nodes, uint64_t flight)
{
    for (uint32_t i = 0; i < 4; i++) {
        nodes[i].number = i;
        synth_node_open(&nodes[i], folder);
        synth_rank(&ranks[i], &nodes[i], (int32_t)i, 4);
        for (uint64_t second = 1; second < 3600; second++) {
            send_at(&ranks[i], second * NS_PER_S, (i + 1) % 4, 0, second);
            receive_at(&ranks[i], second * NS_PER_S + flight, (i + 3) % 4, 0);
        }
        synth_close(&ranks[i], 3600 * NS_PER_S);
        synth_node_close(&nodes[i], 3601 * NS_PER_S);
    }
    struct digest *digest = digest_run(folder);
    assert_int_equal(digest->message_count, 4 * 3599);
    return digest;
}

TEST(offset_and_drift_are_removed)
{
    struct synth_node nodes[4] = {
        {0},
        {.offset_ns = 1000 * NS_PER_S, .drift = 1e-4, .round_trips = true},
        {.offset_ns = -900 * (int64_t)NS_PER_S, .drift = -1e-4, .round_trips = true},
        {.offset_ns = 123, .drift = 3e-6, .round_trips = true}};
    struct digest *digest = ring(*state, nodes, 20 * US);
    for (const struct event *event = digest->messages;
         event < digest->messages + digest->message_count; event++) {
        const uint64_t truth = event->message.bytes * NS_PER_S;
        assert_in_range(event->time, truth - 5 * US, truth + 5 * US);
        assert_in_range(event->message.received - event->time, 15 * US, 25 * US);
    }
    assert_int_equal(digest->model->alignment, ALIGNED_ROUND_TRIPS);
    assert_int_equal(digest->model->clock_error_ns, 1500);
    assert_int_equal(digest->model->warning_count, 0);
    digest_free(digest);
}

static uint64_t luck;

static uint64_t roll(uint64_t sides)
{
    return hash_mix(0, ++luck) % sides;
}

struct truth {
    uint64_t steps, messages, bytes, regions, counts[4], end;
};

/* Every step, each rank sends to a random other one, inside or outside a region. */
static struct truth random_run(const char *folder, struct synth_node *node, uint64_t steps,
                               uint64_t flush)
{
    struct truth truth = {.steps = steps, .end = (steps + 2) * 100 * US};
    node->sockets = 1;
    node->channels = 2;
    open_ranks(node, folder, 3);
    synth_helper(&helper, node, 0);
    for (size_t i = 0; i < 3; i++)
        synth_name(&ranks[i], 5, "work");
    for (uint64_t step = 1; step <= steps; step++) {
        const uint64_t now = step * 100 * US, shift = 1 + roll(2), tag = roll(3);
        for (uint64_t i = 0; i < 3; i++) {
            const bool region = roll(2), wild = roll(2);
            const uint64_t bytes = roll(100000), from = (i + 3 - shift) % 3;
            if (region)
                SYNTH(&ranks[i], RECORD_ENTER, now, 5);
            post_at(&ranks[i], now + 1 * US + roll(500), 0, wild ? -1 : (int)from, (int)tag);
            send_at(&ranks[i], now + 2 * US + roll(500), (i + shift) % 3, tag, bytes);
            SYNTH(&ranks[i], RECORD_CALL, now + 3 * US, now + 4 * US + roll(1 + roll(80000)),
                  CALL_Wait);
            SYNTH(&ranks[i], wild ? RECORD_DONE_FROM : RECORD_DONE, 0, from, tag);
            if (region)
                SYNTH(&ranks[i], RECORD_LEAVE, now + 90 * US, 5);
            truth.messages++, truth.bytes += bytes, truth.regions += region;
            if (roll(flush) == 0)
                synth_flush(&ranks[i]);
        }
        struct reading readings[4] = {0};
        for (size_t i = 0; i < 4; i++)
            truth.counts[i] += readings[i].count = roll(1000000);
        synth_sample(&helper, now + roll(1000), readings);
        if (roll(flush) == 0)
            synth_flush(&helper);
    }
    synth_close(&helper, truth.end);
    close_ranks(node, 3, truth.end);
    return truth;
}

TEST(random_runs_keep_their_totals_under_every_policy)
{
    static char *excluded[] = {"mpi_?recv", "work"};
    for (uint64_t seed = 1; seed <= 24; seed++) {
        const struct drain_policy policies[] = {{0},
                                                {.min_duration_ns = 20 * US},
                                                {.excluded = excluded, .excluded_count = 2},
                                                {.keep_bytes = 48 << 10},
                                                {.keep_bytes = 48 << 10,
                                                 .min_duration_ns = US,
                                                 .excluded = excluded,
                                                 .excluded_count = 1}};
        uint64_t wait_ns = 0;
        for (size_t i = 0; i < COUNT_OF(policies); i++) {
            struct synth_node node = {.policy = policies[i]};
            luck = seed << 32;
            const struct truth truth =
                random_run(*state, &node, seed * seed * 12, 1 + seed % 5 * 40);
            struct digest *digest = digest_run(*state);
            assert_memory_equal(digest->totals, truth.counts, sizeof truth.counts);
            assert_int_equal(digest->flawed[0], 0);
            assert_int_equal(calls_of(digest, "MPI_Irecv"), truth.messages);
            assert_int_equal(calls_of(digest, "MPI_Wait"), truth.messages);
            assert_int_equal(calls_of(digest, "work"), truth.regions);
            const uint64_t ns = digest->ns[region_named(digest, "MPI_Wait")];
            wait_ns = i ? wait_ns : ns;
            assert_in_range(ns, wait_ns - truth.messages, wait_ns + truth.messages);
            if (!digest->model->reduction.messages)
                assert_int_equal(digest->model->messages, truth.messages);
            if (i == 0 || i == 2)
                assert_int_equal(digest->message_bytes, truth.bytes);
            if (i == 2)
                assert_int_equal(digest->shown[region_named(digest, "work")], 0);
            if (i != 3)
                assert_int_equal(has_warning(digest, "reduced"), i > 0);
            assert_false(digest->model->partial);
            digest_free(digest);
        }
    }
}

static off_t size_of_stream(const char *folder)
{
    struct stat file;
    char *path = xprintf("%s/raw/n0.stream", folder);
    assert_int_equal(stat(path, &file), 0);
    free(path);
    return file.st_size;
}

TEST(the_memory_policy_fits_and_keeps_the_rare_and_long)
{
    struct synth_node node = {.sockets = 1, .channels = 1, .policy = {.keep_bytes = 48 << 10}};
    open_ranks(&node, *state, 1);
    synth_helper(&helper, &node, 0);
    const uint64_t steps = 400000;
    for (uint64_t step = 1; step <= steps; step++) {
        const uint64_t now = step * 100 * US;
        SYNTH(&ranks[0], RECORD_CALL, now, now + (step % 1000 ? 50 + step % 300 : 60 * US),
              CALL_Barrier);
        if (step % 50000 == 0)
            SYNTH(&ranks[0], RECORD_CALL, now + 70 * US, now + 70 * US + 10, CALL_Bcast);
        synth_sample(&helper, now, (struct reading[]){{.count = step}, {.count = 1}});
    }
    synth_close(&helper, (steps + 1) * 100 * US);
    close_ranks(&node, 1, (steps + 1) * 100 * US);
    assert_true(size_of_stream(*state) < 2 * (64 << 10));

    struct digest *digest = digest_run(*state);
    assert_int_equal(calls_of(digest, "MPI_Barrier"), steps);
    assert_in_range(digest->shown[region_named(digest, "MPI_Barrier")], 400, 12000);
    assert_int_equal(digest->shown[region_named(digest, "MPI_Bcast")], 8);
    assert_int_equal(digest->totals[0], steps * (steps + 1) / 2);
    assert_int_equal(digest->totals[1], steps);
    assert_in_range(digest->samples[0], 500, 8000);
    assert_near(digest->sampled[0], steps * 100 * US);
    assert_true(has_warning(digest, "samples were joined") && has_warning(digest, "shorter than"));
    digest_free(digest);
}

TEST(names_beyond_the_budget_keep_their_counts)
{
    enum { NAMES = 200, CALLS = 30 };
    struct synth_node node = {.policy = {.keep_bytes = 16 << 10}};
    open_ranks(&node, *state, 1);

    uint64_t now = 10 * US;
    for (uint32_t region = 0; region < NAMES; region++) {
        char name[RECORD_NAME_MAX];
        snprintf(name, sizeof name, "%0200u", region);
        synth_name(&ranks[0], region, name);
        for (int i = 0; i < CALLS; i++, now += US) {
            SYNTH(&ranks[0], RECORD_ENTER, now, region);
            SYNTH(&ranks[0], RECORD_LEAVE, now + 100, region);
        }
    }
    close_ranks(&node, 1, now + US);

    struct digest *digest = digest_run(*state);
    for (uint32_t region = 0; region < NAMES; region++) {
        char name[RECORD_NAME_MAX];
        snprintf(name, sizeof name, "%0200u", region);
        assert_int_equal(calls_of(digest, name), CALLS);
    }
    digest_free(digest);
}

/* What is left is never more than the truth, and is never passed off as whole. */
static bool check_damaged(char *folder, const struct truth *truth, uint64_t *waits)
{
    struct error error;
    struct timeline *timeline = open_run(folder, &error);
    if (!timeline) {
        assert_contains(error.text, "holds no data");
        return false;
    }
    struct digest *digest = digest_timeline(timeline);
    assert_true(digest->model->partial && digest->model->warning_count);
    assert_true(digest->totals[0] <= truth->counts[0] && digest->message_bytes <= truth->bytes);
    *waits = calls_of(digest, "MPI_Wait");
    digest_free(digest);
    return true;
}

TEST(a_stream_can_be_cut_at_every_byte)
{
    struct synth_node node = {0};
    const struct truth truth = random_run(*state, &node, 8, 3);
    char *path = xprintf("%s/raw/n0.stream", (char *)*state);
    uint64_t before = truth.messages, waits = 0;
    const off_t whole = size_of_stream(*state);
    for (off_t size = whole - 1; size >= 0; size--) {
        assert_int_equal(truncate(path, size), 0);
        if (!check_damaged(*state, &truth, &waits))
            assert_true(size < 1500 && before == 0); /* within the opening facts */
        assert_true(waits <= before && (size < whole - 900 || waits == truth.messages));
        before = waits;
    }
    free(path);
}

TEST(any_bit_can_be_flipped)
{
    struct synth_node node = {0};
    const struct truth truth = random_run(*state, &node, 12, 1);
    char *path = xprintf("%s/raw/n0.stream", (char *)*state);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    for (off_t at = 0, size = size_of_stream(*state); at < size; at++) {
        uint8_t byte;
        uint64_t waits = 0;
        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(uint8_t){byte ^ (uint8_t)(1 << at % 8)}, 1, at), 1);
        assert_true(check_damaged(*state, &truth, &waits));
        assert_in_range(waits, truth.messages - 1, truth.messages);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    close(fd);
    free(path);
}

struct part {
    uint64_t from_ns, to_ns;
    const char *ranks, *nodes;
};

static struct digest *digest_part(char *folder, struct part part, uint64_t period_ns)
{
    struct error error;
    struct timeline *timeline = open_run(folder, &error);
    assert_non_null(timeline);
    assert_int_equal(select_add_filter(timeline, part.ranks, part.nodes, &error), 0);
    assert_int_equal(window_add_filter(timeline, part.from_ns, part.to_ns, &error), 0);
    if (period_ns)
        coarsen_add_filter(timeline, period_ns);
    return digest_timeline(timeline);
}

TEST(parts_add_up_to_the_whole)
{
    struct synth_node node = {0};
    const struct truth truth = random_run(*state, &node, 3000, 100);
    struct digest *whole = digest_part(*state, (struct part){0}, 7 * NS_PER_MS);
    assert_int_equal(whole->flawed[0], 0);
    assert_memory_equal(whole->totals, truth.counts, sizeof truth.counts);
    assert_in_range(whole->samples[0], 44, 47);
    assert_int_equal(whole->message_count, truth.messages);

    const uint64_t cut = 100 * NS_PER_MS + 3500; /* inside every rank's MPI_Wait */
    struct digest *early = digest_part(*state, (struct part){.to_ns = cut}, 0);
    struct digest *late = digest_part(*state, (struct part){.from_ns = cut}, 0);
    for (size_t i = 0; i < whole->model->region_count; i++)
        assert_int_equal(early->ns[i] + late->ns[i], whole->ns[i]);
    for (size_t i = 0; i < STATE_COUNT; i++)
        assert_int_equal(early->state_ns[i] + late->state_ns[i], whole->state_ns[i]);
    assert_int_equal(early->message_count + late->message_count, truth.messages - 3);
    assert_in_range(truth.counts[0] - early->totals[0] - late->totals[0], 1, 1000000);

    struct digest *two = digest_part(*state, (struct part){.ranks = "0,2", .nodes = "x,N*"}, 0);
    assert_int_equal(two->model->row_count, 4);
    assert_int_equal(two->model->rows[1].task, 2);
    assert_string_equal(two->model->rows[1].name, "THREAD 1.3.1");
    assert_int_equal(two->model->groups[0].size, 2);
    assert_int_equal(two->message_count, truth.steps);
    assert_memory_equal(two->totals, truth.counts, sizeof truth.counts);
    digest_free(whole), digest_free(early), digest_free(late), digest_free(two);
}

TEST(a_spill_keeps_what_its_cache_cannot)
{
    struct error error;
    struct spill *spill = spill_create(sizeof(uint64_t));
    for (uint64_t i = 0; i < 1000000; i += 3)
        *(uint64_t *)spill_at(spill, i % 3000 ? i : 999999 - i + 1, true) = i + 1;
    for (uint64_t i = 0; i < 1000000; i++) {
        const uint64_t expected = i % 3 == 0 && i % 3000           ? i + 1
                                  : i && (1000000 - i) % 3000 == 0 ? 1000001 - i
                                                                   : 0;
        assert_int_equal(*(uint64_t *)spill_at(spill, i, false), expected);
    }
    assert_int_equal(spill_check(spill, &error), 0);
    spill_destroy(spill);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(receives_match_in_the_order_of_posting),
        IN_FOLDER(a_cancelled_send_takes_no_receive_and_a_doubtful_one_ends_its_channel),
        IN_FOLDER(communicators_keep_messages_apart),
        IN_FOLDER(nothing_is_matched_after_lost_records),
        IN_FOLDER(offset_and_drift_are_removed),
        IN_FOLDER(random_runs_keep_their_totals_under_every_policy),
        IN_FOLDER(the_memory_policy_fits_and_keeps_the_rare_and_long),
        IN_FOLDER(names_beyond_the_budget_keep_their_counts),
        IN_FOLDER(a_stream_can_be_cut_at_every_byte),
        IN_FOLDER(any_bit_can_be_flipped),
        IN_FOLDER(parts_add_up_to_the_whole),
        cmocka_unit_test(a_spill_keeps_what_its_cache_cannot)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
