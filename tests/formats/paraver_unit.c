#include "tests/tools/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/open.h"
#include "formats/paraver/read.h"
#include "timeline/reorder.h"

TEST(order_sorts_and_keeps_ties)
{
    struct reorder order = {.reach = REORDER_REACH_MAX};
    static struct event events[SOURCE_BATCH_MIN];
    struct event last = {0};
    size_t seen = 0, count;
    const uint32_t all = 3 * REORDER_REACH_MAX;
    for (uint32_t i = 0; i <= all; i++) {
        const uint64_t late = i % 7 ? 0 : hash_mix(0, i) % 5000;
        if (i < all)
            reorder_put(&order, &(struct event){.time = 5000 + i / 3 - late, .row = i});
        /* Taking nothing for a while makes the ring grow when it has wrapped. */
        while ((i < 300000 || i > 400000) &&
               (count = reorder_take(&order, events, SOURCE_BATCH_MIN, i == all)))
            for (size_t j = 0; j < count; last = events[j++], seen++)
                assert_true(events[j].time > last.time ||
                            (events[j].time == last.time && events[j].row > last.row));
    }
    assert_int_equal(seen, all);
    assert_int_equal(order.delayed, 0);
    reorder_clear(&order);
}

/* Events in order, of which one belongs before the last `distance`. Gives the number delayed. */
static uint64_t put_one_late(struct reorder *order, uint64_t distance)
{
    static struct event events[SOURCE_BATCH_MIN];
    const uint64_t last = 300000;
    for (uint64_t time = 1; time <= last; time++) {
        reorder_put(order, &(struct event){.time = time});
        reorder_take(order, events, SOURCE_BATCH_MIN, false);
    }

    reorder_put(order, &(struct event){.time = last - distance});
    while (reorder_take(order, events, SOURCE_BATCH_MIN, true))
        continue;
    return order->delayed;
}

TEST(a_survey_finds_a_reach_that_is_enough_and_hardly_more)
{
    const uint64_t distances[] = {0, 1, SURVEY_STEP, 5000, REORDER_REACH_MAX + 1, 299999};
    for (size_t i = 0; i < COUNT_OF(distances); i++) {
        struct reorder survey = {.is_survey = true};
        put_one_late(&survey, distances[i]);
        assert_true(survey.reach <= distances[i] + (distances[i] ? SURVEY_STEP : 0));

        struct reorder order = {.reach = survey.reach};
        if (distances[i] > REORDER_REACH_MAX)
            assert_true(survey.reach > REORDER_REACH_MAX);
        else
            assert_int_equal(put_one_late(&order, distances[i]), 0);
        reorder_clear(&order);
    }
}

TEST(each_node_has_its_best_early_and_late_anchor)
{
    char path[] = "/tmp/uncover-test.XXXXXX.prv";
    FILE *const file = fdopen(mkstemps(path, 4), "w");
    assert_non_null(file);
    fputs("#Paraver (x):900000000_ns:2(2,1):1:3(1:1,1:1,1:2)\n"
          "2:0:1:1:1:5000:95000001:70001000\n" /* 4 us late */
          "2:0:1:1:1:5100:95000001:70005100\n"
          "2:0:1:1:1:5230:95000001:70005200\n"
          "2:0:1:2:1:6000:95000001:70005800\n" /* its task was shifted by 200 ns */
          "2:0:1:3:1:7000:95000001:2000\n"
          "2:0:1:3:1:7010:95000001:2020\n"
          "2:0:1:1:1:800000040:95000001:870000007\n"
          "2:0:1:1:1:800000100:95000001:870000107\n",
          file);
    fclose(file);
    struct model model = {0};
    struct foreign_clock clock = {0};
    struct error error;
    struct source *const source = prv_read_open(path, SAMPLES_NONE, &model, &clock, &error);
    unlink(path);
    assert_non_null(source);
    const struct anchor best[] = {
        {0, 5100, 70005100}, {0, 800000100, 870000107}, {1, 7010, 2020}, {1, 7010, 2020}};
    assert_int_equal(clock.anchor_count, COUNT_OF(best));
    for (size_t i = 0; i < COUNT_OF(best); i++) {
        assert_int_equal(clock.anchors[i].node, best[i].node);
        assert_int_equal(clock.anchors[i].trace_ns, best[i].trace_ns);
        assert_int_equal(clock.anchors[i].node_ns, best[i].node_ns);
    }
    assert_int_equal(clock.anchor_error_ns, 200);
    source->close(source);
    free(clock.anchors);
    model_free(&model);
}

/* Gives the path, for the caller to free. */
static char *write_file(const char *folder, const char *name, const char *text)
{
    char *path = xprintf("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);

    fputs(text, file);
    fclose(file);
    return path;
}

/* The second node's rank enters two barriers, on communicators with the same members, and gets a
 * message. Its counter counts from time 0 only if the reading before is forgotten. */
TEST(a_second_reading_gives_the_same_ranks_communicators_and_receives)
{
    char folder[] = "/tmp/uncover-test.XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *prv = write_file(folder, "t.prv",
                           "#Paraver (x):100_ns:2(1,1):1:2(1:1,1:2),2\n"
                           "c:1:7:2:1:2\nc:1:9:2:1:2\n"
                           "2:0:1:2:1:10:50000002:8:50100004:7:42000050:5\n"
                           "2:0:1:2:1:20:50000002:8:50100004:9\n"
                           "3:0:1:1:1:30:31:0:1:2:1:25:40:64:3\n");
    char *pcf = write_file(folder, "t.pcf", "EVENT_TYPE\n7 42000050 PAPI_TOT_INS\n");

    struct error error;
    struct timeline *timeline = timeline_open(&(struct timeline_input){.foreign = prv}, &error);
    unlink(prv);
    unlink(pcf);
    rmdir(folder);
    free(prv);
    free(pcf);
    assert_non_null(timeline);
    assert_int_equal(timeline_model(timeline)->rows[1].rank, 1);

    const struct scope scope = {.receives = true};
    const enum event_kind kinds[] = {EVENT_SAMPLE,  EVENT_ENTER,   EVENT_COLLECTIVE,
                                     EVENT_LEAVE,   EVENT_ENTER,   EVENT_COLLECTIVE,
                                     EVENT_MESSAGE, EVENT_RECEIVE, EVENT_LEAVE};
    enum { SAMPLE = 0, FIRST_BARRIER = 2, SECOND_BARRIER = 5, RECEIVE = 7 };

    for (int reading = 0; reading < 2; reading++) {
        static struct event events[SOURCE_BATCH_MIN];
        size_t count;
        assert_int_equal(timeline_rewind(timeline, &scope, &error), 0);
        assert_int_equal(timeline_read(timeline, events, COUNT_OF(events), &count, &error), 0);

        assert_int_equal(count, COUNT_OF(kinds));
        for (size_t i = 0; i < count; i++)
            assert_int_equal(events[i].kind, kinds[i]);

        const uint64_t first = events[FIRST_BARRIER].collective.communicator;
        const uint64_t second = events[SECOND_BARRIER].collective.communicator;
        assert_true(first && second && first != second);
        assert_int_equal(events[SAMPLE].sample.since, 0);
        assert_int_equal(events[RECEIVE].time, 40);
        assert_int_equal(events[RECEIVE].receive.from, 0);
        assert_int_equal(events[RECEIVE].receive.communicator, 0);
    }
    timeline_close(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_sorts_and_keeps_ties),
        cmocka_unit_test(a_survey_finds_a_reach_that_is_enough_and_hardly_more),
        cmocka_unit_test(each_node_has_its_best_early_and_late_anchor),
        cmocka_unit_test(a_second_reading_gives_the_same_ranks_communicators_and_receives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
