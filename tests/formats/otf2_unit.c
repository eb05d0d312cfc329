#include "tests/tools/unit.h"

#include <ftw.h>

#include "formats/open.h"
#include "formats/otf2/spool.h"
#include "tests/tools/otf2_script.h"

enum { EVENTS_MAX = 2 * SOURCE_BATCH_MIN };

/* Locations 900 and 5 are ranks 0 and 1, on two nodes. Communicators 0 and 1 have the same members,
 * and 2 is MPI_COMM_SELF. The receives take the two messages in the opposite order. */
static char script[] = "clock 1000000000 1000 1000 -1\n"
                       "place 7 n0 node -1\nplace 8 n1 node -1\n"
                       "process 0 second 8\nprocess 1 first 7\n"
                       "location 5 main 1 0\nlocation 900 main 1 1\nlocation 2 worker 1 0\n"
                       "group 0 4 900 5\ngroup 1 5 0 1\ngroup 2 6\n"
                       "comm 0 1\ncomm 1 1\ncomm 2 2\n"
                       "region 0 MPI_Send 4 0\nregion 1 MPI_Recv 4 0\nregion 2 MPI_Barrier 4 0\n"
                       "enter 900 1100 0\nsend 900 1101 1 0 3 10\nleave 900 1110 0\n"
                       "enter 900 1120 0\nsend 900 1121 1 1 3 20\nleave 900 1130 0\n"
                       "enter 900 1300 2\ncoll 900 1309 0 1 -1 0 0\nleave 900 1310 2\n"
                       "enter 900 1400 2\ncoll 900 1409 0 2 -1 0 0\nleave 900 1410 2\n"
                       "enter 5 1200 1\nrecv 5 1209 0 1 3 20\nleave 5 1210 1\n"
                       "enter 5 1220 1\nrecv 5 1229 0 0 3 10\nleave 5 1230 1\n"
                       "enter 5 1301 2\ncoll 5 1309 0 1 -1 0 0\nleave 5 1310 2\n"
                       "enter 5 1401 2\ncoll 5 1409 0 2 -1 0 0\nleave 5 1410 2\n";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* The archive is removed at once: reading it again must not need its files. */
static int open_archive(void **state)
{
    char folder[] = "/tmp/uncover-test.XXXXXX";
    assert_non_null(mkdtemp(folder));
    FILE *in = fmemopen(script, strlen(script), "r");
    assert_true(otf2_script(folder, in));
    fclose(in);

    struct error error;
    char *path = xprintf("%s/traces.otf2", folder);
    *state = timeline_open(&(struct timeline_input){.foreign = path}, &error);
    free(path);

    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return *state ? 0 : -1;
}

static int close_archive(void **state)
{
    timeline_close(*state);
    return 0;
}

/* Reads the timeline from its start, and keeps the events of one kind. */
static size_t read_kind(struct timeline *timeline, struct scope scope, enum event_kind kind,
                        struct event kept[EVENTS_MAX])
{
    struct error error;
    assert_int_equal(timeline_rewind(timeline, &scope, &error), 0);

    size_t kept_count = 0, count;
    do {
        struct event events[SOURCE_BATCH_MIN];
        assert_int_equal(timeline_read(timeline, events, COUNT_OF(events), &count, &error), 0);
        for (size_t i = 0; i < count; i++)
            if (events[i].kind == kind)
                kept[kept_count++] = events[i];
    } while (count);
    return kept_count;
}

TEST(rows_have_the_ranks_of_the_list)
{
    const struct model *model = timeline_model(*state);

    assert_int_equal(model->row_count, 3);
    assert_string_equal(model->rows[0].name, "first, main");
    assert_int_equal(model->rows[0].rank, 0);
    assert_int_equal(model->rows[1].rank, 1);
    assert_string_equal(model->rows[2].name, "second, worker");
    assert_int_equal(model->rows[2].rank, 1);
}

TEST(communicators_are_told_apart)
{
    static struct event messages[EVENTS_MAX], barriers[EVENTS_MAX];
    assert_int_equal(read_kind(*state, (struct scope){0}, EVENT_MESSAGE, messages), 2);
    assert_int_equal(read_kind(*state, (struct scope){0}, EVENT_COLLECTIVE, barriers), 4);

    const uint64_t world = messages[0].message.communicator;
    const uint64_t duplicate = messages[1].message.communicator;
    assert_true(world && duplicate && world != duplicate);
    assert_int_equal(barriers[0].collective.communicator, duplicate);
    assert_int_equal(barriers[1].collective.communicator, duplicate);

    /* Each rank has an MPI_COMM_SELF of its own. */
    assert_true(barriers[2].collective.communicator && barriers[3].collective.communicator);
    assert_int_not_equal(barriers[2].collective.communicator, barriers[3].collective.communicator);
}

TEST(one_node_gets_its_calls_and_the_whole_gets_receives)
{
    const struct model *model = timeline_model(*state);
    bool nodes[2] = {false};
    nodes[model->rows[1].node] = true;
    const struct scope scope = {.nodes = nodes};

    static struct event events[EVENTS_MAX];
    assert_int_equal(read_kind(*state, scope, EVENT_ENTER, events), 4);
    assert_int_equal(read_kind(*state, scope, EVENT_MESSAGE, events), 0);
    assert_int_equal(read_kind(*state, (struct scope){.receives = true}, EVENT_RECEIVE, events), 2);

    assert_int_equal(events[0].time, 210);
    assert_int_equal(events[0].row, 1);
    assert_int_equal(events[0].receive.from, 0);
    assert_int_equal(events[0].receive.send_began, 120);
    assert_int_equal(events[0].receive.posted, 200);
    assert_int_equal(events[0].receive.bytes, 20);
    assert_int_equal(events[1].receive.bytes, 10);
}

/* So many queues make the blocks small, and these items go through the file. */
TEST(a_spool_merges_shifted_queues_twice)
{
    enum { QUEUES = 200000, ITEMS = 1000, SHIFT = 5 };
    struct spool *spool = spool_create(QUEUES);
    for (uint64_t i = 0; i < ITEMS; i++) {
        const struct event event = {.time = 10 * (i / 2) + 10,
                                    .kind = EVENT_SAMPLE,
                                    .sample = {10 * (i / 2), reading_whole(i << 40), NONE}};
        spool_put_event(spool, i % 2, &event);
    }

    for (int reading = 0; reading < 2; reading++) {
        spool_merge_begin(spool);
        for (size_t queue = 0; queue < 2; queue++) {
            spool_rewind(spool, queue, queue * SHIFT);
            spool_merge_add(spool, queue);
        }

        uint64_t count = 0;
        for (size_t queue; spool_merge_next(spool, &queue); count++) {
            struct event event;
            assert_true(spool_get_event(spool, queue, &event));
            assert_int_equal(event.time, SHIFT * count + 10);
            assert_int_equal(event.sample.since, SHIFT * count);
            assert_int_equal(event.sample.reading.count, count << 40);
            assert_int_equal(event.sample.counter, NONE);
        }
        assert_int_equal(count, ITEMS);
    }

    struct error error;
    assert_int_equal(spool_check(spool, &error), 0);
    spool_destroy(spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_have_the_ranks_of_the_list),
        cmocka_unit_test(communicators_are_told_apart),
        cmocka_unit_test(one_node_gets_its_calls_and_the_whole_gets_receives),
        cmocka_unit_test(a_spool_merges_shifted_queues_twice),
    };
    return cmocka_run_group_tests(tests, open_archive, close_archive);
}
