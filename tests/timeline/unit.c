/* What timeline/timeline.h promises of every importer and filter: reading again, reading some of
 * the nodes, receives, ranks, communicators, and models that stay as they were. */
#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "formats/format.h"
#include "tests/tools/digest.h"
#include "tests/tools/synth.h"
#include "timeline/filters/coarsen.h"
#include "timeline/filters/mess.h"
#include "timeline/filters/reuse_rows.h"
#include "timeline/filters/select.h"
#include "timeline/filters/window.h"

#define US NS_PER_US

enum { NODES = 4, STEPS = 200, STEP_US = 100, DUPLICATE = 5, RECEIVE_TAG = 7 };

/* Each node has a rank and a socket's helper. In each step the ranks pass a message around a ring
 * and meet in a barrier, on MPI_COMM_WORLD in even steps and on a duplicate of it in odd ones. */
static void write_node(const char *folder, uint32_t number)
{
    static struct synth_thread rank, helper;
    struct synth_node node = {.number = number, .sockets = 1, .channels = 1};
    synth_node_open(&node, folder);
    synth_rank(&rank, &node, (int32_t)number, NODES);
    synth_helper(&helper, &node, 0);

    /* The ranks have different numbers for the duplicate. */
    SYNTH(&rank, RECORD_CALL, 3 * US, 4 * US, CALL_Comm_dup);
    SYNTH(&rank, RECORD_COMM, DUPLICATE + number, 99, 1, NODES, number);

    for (uint64_t step = 0; step < STEPS; step++) {
        const uint64_t start = (step + 1) * STEP_US * US;
        const uint64_t comm = step % 2 ? DUPLICATE + number : 0;
        const uint64_t sent = start + (step + number) % NODES * US;

        SYNTH(&rank, RECORD_CALL, sent, sent + US, CALL_Send);
        SYNTH(&rank, RECORD_SEND, (number + 1) % NODES, RECEIVE_TAG, comm, step * NODES + number);
        SYNTH(&rank, RECORD_CALL, start + 10 * US, start + 20 * US, CALL_Recv);
        SYNTH(&rank, RECORD_RECEIVE, (number + NODES - 1) % NODES, RECEIVE_TAG, comm);
        SYNTH(&rank, RECORD_CALL, start + 30 * US, start + 40 * US, CALL_Barrier);
        SYNTH(&rank, RECORD_COLLECTIVE, comm, 0, 0, 0);
        synth_sample(&helper, start,
                     (struct reading[]){reading_whole(step), reading_whole(number)});
    }

    const uint64_t end = US * STEP_US * (STEPS + 1);
    synth_close(&rank, end);
    synth_close(&helper, end);
    synth_node_close(&node, end + US);
}

static struct timeline *must_open(struct timeline_input input)
{
    struct error error;
    struct timeline *timeline = timeline_open(&input, &error);
    if (!timeline) {
        fail_msg("%s", error.text);
        abort();
    }
    return timeline;
}

static struct timeline *open_ring(char *folder)
{
    for (uint32_t node = 0; node < NODES; node++)
        write_node(folder, node);
    return must_open((struct timeline_input){.runs = &folder, .run_count = 1});
}

/* Closes the timeline, and gives the trace's path. */
static char *convert(struct timeline *timeline, const char *folder, const char *name)
{
    struct error error;
    char *path = xprintf("%s/%s", folder, name);
    const int result =
        format_write(format_by_path(path), timeline, path, &(struct workers){.size = 1}, &error);
    timeline_close(timeline);
    if (result == 0)
        return path;

    free(path);
    assert_contains(error.text, "without");
    skip();
    abort();
}

struct events {
    struct event *at;
    size_t count;
};

/* Without a scope it reads on from where the timeline stands. */
static struct events read_events(struct timeline *timeline, const struct scope *scope)
{
    static struct event batch[SOURCE_BATCH_MIN];
    struct events events = {0};
    struct error error;
    if (scope && timeline_rewind(timeline, scope, &error))
        fail_msg("%s", error.text);

    for (size_t count = 1; count;) {
        if (timeline_read(timeline, batch, COUNT_OF(batch), &count, &error))
            fail_msg("%s", error.text);
        for (size_t i = 0; i < count; i++)
            *APPEND(events.at, events.count) = batch[i];
    }
    return events;
}

/* Padding and the unused rest of the union may hold anything. */
static size_t used_bytes(enum event_kind kind)
{
    switch (kind) {
    case EVENT_ENTER:
    case EVENT_LEAVE:
        return offsetof(struct event, region) + sizeof(uint32_t);
    case EVENT_STATE:
        return offsetof(struct event, state.state) + sizeof(uint32_t);
    case EVENT_COLLECTIVE:
        return offsetof(struct event, collective.root) + sizeof(uint32_t);
    case EVENT_SAMPLE:
        return offsetof(struct event, sample.counter) + sizeof(uint32_t);
    case EVENT_PLACE:
        return offsetof(struct event, place.socket) + sizeof(uint32_t);
    case EVENT_VALUE:
        return offsetof(struct event, value.type) + sizeof(uint32_t);
    default:
        return sizeof(struct event);
    }
}

/* `whole` has the events of all nodes, with receives. */
static void assert_gives_its_share(struct timeline *timeline, struct events whole,
                                   const struct scope *scope)
{
    const struct model *model = timeline_model(timeline);
    struct events part = read_events(timeline, scope);
    size_t count = 0;

    for (const struct event *event = whole.at; event < whole.at + whole.count; event++) {
        if (scope->nodes && !scope->nodes[model->rows[event->row].node])
            continue;
        if (event->kind == EVENT_RECEIVE && !scope->receives)
            continue;
        if (event->kind == EVENT_RECEIVE && scope->nodes &&
            !scope->nodes[model->rows[event->receive.from].node])
            continue;

        assert_true(count < part.count);
        assert_memory_equal(&part.at[count], event, used_bytes(event->kind));
        count++;
    }

    assert_true(count > 0);
    assert_int_equal(count, part.count);
    free(part.at);
}

static size_t count_kind(struct events events, enum event_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < events.count; i++)
        if (events.at[i].kind == kind)
            count++;
    return count;
}

/* Closes the timeline. */
static void assert_scopes_hold(struct timeline *timeline)
{
    static struct event batch[SOURCE_BATCH_MIN];
    struct events first = read_events(timeline, NULL);
    assert_int_equal(count_kind(first, EVENT_RECEIVE), 0);
    assert_gives_its_share(timeline, first, &(struct scope){0});

    /* A reading may be given up half way. */
    struct error error;
    size_t count;
    assert_int_equal(timeline_rewind(timeline, &(struct scope){.receives = true}, &error), 0);
    assert_int_equal(timeline_read(timeline, batch, COUNT_OF(batch), &count, &error), 0);

    struct events whole = read_events(timeline, &(struct scope){.receives = true});
    assert_true(count_kind(whole, EVENT_MESSAGE) > 0);
    assert_int_equal(count_kind(whole, EVENT_RECEIVE), count_kind(first, EVENT_MESSAGE));

    const size_t node_count = timeline_model(timeline)->node_count;
    for (uint32_t set = 1; set < 1U << node_count; set++) {
        bool nodes[NODES];
        for (size_t i = 0; i < node_count; i++)
            nodes[i] = set >> i & 1;

        assert_gives_its_share(timeline, whole, &(struct scope){.nodes = nodes, .receives = false});
        assert_gives_its_share(timeline, whole, &(struct scope){.nodes = nodes, .receives = true});
    }

    free(first.at);
    free(whole.at);
    timeline_close(timeline);
}

TEST(a_run_can_be_read_again_and_by_node)
{
    assert_scopes_hold(open_ring(*state));
}

TEST(so_can_a_paraver_trace_alone_and_with_a_run)
{
    char *folder = *state;
    char *path = convert(open_ring(folder), folder, "t.prv.gz");

    assert_scopes_hold(must_open((struct timeline_input){.foreign = path}));
    assert_scopes_hold(must_open(
        (struct timeline_input){&folder, 1, path, .has_offset = true, .offset_ns = 7 * US}));
    free(path);
}

TEST(so_can_an_otf2_archive)
{
    char *path = convert(open_ring(*state), *state, "t.otf2");
    assert_scopes_hold(must_open((struct timeline_input){.foreign = path}));
    free(path);
}

static void add_all_filters(struct timeline *timeline, const char *folder)
{
    char *curves = xprintf("%s/curves.json", folder);
    FILE *file = fopen(curves, "we");
    assert_non_null(file);
    fputs("{\"100\": [[1, 100], [10000, 200]]}", file);
    fclose(file);

    struct error error;
    assert_int_equal(select_add_filter(timeline, "1-3", NULL, &error), 0);
    assert_int_equal(window_add_filter(timeline, 1015 * US, 15035 * US, &error), 0);
    coarsen_add_filter(timeline, 1000 * US);
    assert_int_equal(mess_add_filter(timeline, curves, 2, &workers_alone, &error), 0);
    free(curves);
}

TEST(so_can_a_timeline_with_every_filter)
{
    struct timeline *timeline = open_ring(*state);
    add_all_filters(timeline, *state);
    assert_scopes_hold(timeline);
}

TEST(filters_leave_earlier_models_alone)
{
    struct timeline *timeline = open_ring(*state);
    const struct model *imported = timeline_model(timeline);
    struct model before;
    model_copy(&before, imported);

    add_all_filters(timeline, *state);
    assert_int_equal(timeline_model(timeline)->node_count, NODES - 1);
    assert_true(timeline_model(timeline)->reduced);

    assert_false(imported->reduced);
    assert_int_equal(imported->duration_ns, before.duration_ns);
    assert_int_equal(imported->warning_count, before.warning_count);
    assert_int_equal(imported->label_count, before.label_count);
    assert_int_equal(imported->groups[0].size, NODES);
    assert_int_equal(imported->row_count, before.row_count);
    for (size_t i = 0; i < before.row_count; i++) {
        assert_string_equal(imported->rows[i].name, before.rows[i].name);
        assert_int_equal(imported->rows[i].task, before.rows[i].task);
        assert_int_equal(imported->rows[i].last_ns, before.rows[i].last_ns);
    }

    model_free(&before);
    timeline_close(timeline);
}

TEST(a_part_of_a_run_reads_only_the_files_that_it_needs)
{
    struct timeline *timeline = open_ring(*state);
    struct events whole = read_events(timeline, &(struct scope){.receives = true});

    char *path = xprintf("%s/raw/n0.stream", (const char *)*state);
    assert_int_equal(truncate(path, 0), 0);
    free(path);

    assert_gives_its_share(timeline, whole,
                           &(struct scope){.nodes = (bool[NODES]){[1] = true}, .receives = false});
    assert_gives_its_share(timeline, whole,
                           &(struct scope){.nodes = (bool[NODES]){[2] = true}, .receives = true});

    static struct event batch[SOURCE_BATCH_MIN];
    struct error error;
    size_t count;
    assert_int_equal(timeline_rewind(timeline, &(struct scope){0}, &error), 0);
    assert_int_equal(timeline_read(timeline, batch, COUNT_OF(batch), &count, &error), -1);
    assert_contains(error.text, "n0.stream");

    free(whole.at);
    timeline_close(timeline);
}

TEST(a_receive_mirrors_its_send_inside_the_call_that_completes_it)
{
    struct timeline *timeline = open_ring(*state);
    const struct model *model = timeline_model(timeline);
    struct events events = read_events(timeline, &(struct scope){.receives = true});
    assert_int_equal(count_kind(events, EVENT_RECEIVE), NODES * STEPS);

    /* A message's bytes are its serial number. */
    struct event *sends = xcalloc(NODES * (size_t)STEPS, sizeof *sends);
    const char *in_call[NODES] = {0};
    uint64_t now = 0;

    for (const struct event *event = events.at; event < events.at + events.count; event++) {
        assert_true(event->time >= now);
        now = event->time;

        if (event->kind == EVENT_ENTER) {
            in_call[event->row] = model->regions[event->region].name;
        } else if (event->kind == EVENT_LEAVE) {
            in_call[event->row] = "";
        } else if (event->kind == EVENT_MESSAGE) {
            sends[event->message.bytes] = *event;
        } else if (event->kind == EVENT_RECEIVE) {
            const struct event *send = &sends[event->receive.bytes];
            assert_string_equal(in_call[event->row], "MPI_Recv");
            assert_int_equal(event->row, (send->row + 1) % NODES);
            assert_int_equal(event->time, send->message.received);
            assert_int_equal(event->receive.from, send->row);
            assert_int_equal(event->receive.send_began, send->time);
            assert_int_equal(event->receive.sent, send->message.sent);
            assert_int_equal(event->receive.posted, send->message.posted);
            assert_int_equal(event->receive.communicator, send->message.communicator);
            assert_int_equal(event->receive.tag, RECEIVE_TAG);
        }
    }

    free(sends);
    free(events.at);
    timeline_close(timeline);
}

TEST(a_duplicate_has_the_same_group_and_an_identity_of_its_own)
{
    struct timeline *timeline = open_ring(*state);
    struct events events = read_events(timeline, NULL);
    assert_int_equal(count_kind(events, EVENT_COLLECTIVE), NODES * STEPS);

    uint64_t identities[2] = {0}; /* in even and in odd steps */
    size_t barriers[NODES] = {0};
    for (const struct event *event = events.at; event < events.at + events.count; event++) {
        if (event->kind == EVENT_MESSAGE) {
            uint64_t *identity = &identities[event->message.bytes / NODES % 2];
            if (!*identity)
                *identity = event->message.communicator;
            assert_int_equal(event->message.communicator, *identity);
        } else if (event->kind == EVENT_COLLECTIVE) {
            assert_int_equal(event->collective.communicator, identities[barriers[event->row] % 2]);
            assert_int_equal(event->collective.group, 0);
            barriers[event->row]++;
        }
    }
    assert_true(identities[0] && identities[1] && identities[0] != identities[1]);

    free(events.at);
    timeline_close(timeline);
}

TEST(ranks_survive_a_selection_and_a_trace_of_it)
{
    struct error error;
    struct timeline *timeline = open_ring(*state);
    assert_int_equal(select_add_filter(timeline, "1,3", NULL, &error), 0);
    assert_int_equal(timeline_model(timeline)->rows[1].task, 2);
    assert_int_equal(timeline_model(timeline)->rows[1].rank, 3);

    char *path = convert(timeline, *state, "part.prv");
    timeline = must_open((struct timeline_input){.foreign = path});
    assert_int_equal(select_add_filter(timeline, "3", NULL, &error), 0);
    assert_int_equal(timeline_model(timeline)->rows[0].task, 1);
    assert_int_equal(timeline_model(timeline)->rows[0].rank, 3);

    free(path);
    timeline_close(timeline);
}

TEST(joined_readings_keep_their_count_and_say_what_is_missing)
{
    const struct reading whole = reading_whole(10), half = {5, READING_PARTIAL, 500000};
    const struct reading failed = {.status = READING_FAILED};
    struct reading_sum sum = {0};

    reading_sum_add(&sum, &whole, 100);
    reading_sum_add(&sum, &half, 100);
    reading_sum_add(&sum, &failed, 100);
    const struct reading joined = reading_sum_take(&sum, 400);
    assert_int_equal(joined.count, 15);
    assert_int_equal(joined.status, READING_PARTIAL);
    assert_int_equal(joined.counted_ppm, 375000);

    reading_sum_add(&sum, &failed, 100);
    assert_int_equal(reading_sum_take(&sum, 100).status, READING_FAILED);
    assert_int_equal(reading_sum_take(&sum, 100).status, READING_NOT_COUNTED);

    reading_sum_add(&sum, &whole, 100);
    assert_int_equal(reading_sum_take(&sum, 100).status, READING_OK);
}

/* Each thread outlives the start of the next, and sends its own number of bytes to the first. */
TEST(threads_that_do_not_overlap_share_a_row)
{
    enum { THREADS = 9 };
    static struct synth_thread first, thread;
    struct synth_node node = {0};
    synth_node_open(&node, *state);
    synth_rank(&first, &node, 0, 1);
    for (uint32_t i = 1; i <= THREADS; i++) {
        const uint64_t start = (THREADS + 1 - i) * 10 * US;
        synth_thread(&thread, &first, i, start);
        SYNTH(&thread, RECORD_CALL, start + US, start + 2 * US, CALL_Send);
        SYNTH(&thread, RECORD_SEND, 0, i, 0, i);
        SYNTH(&thread, RECORD_END, start + 15 * US);
        synth_flush(&thread);

        SYNTH(&first, RECORD_CALL, (200 + 2 * i) * US, (201 + 2 * i) * US, CALL_Recv);
        SYNTH(&first, RECORD_RECEIVE, 0, i, 0);
    }
    synth_close(&first, 300 * US);
    synth_node_close(&node, 400 * US);

    struct error error;
    struct timeline *timeline = open_run(*state, &error);
    assert_int_equal(reuse_rows_add_filter(timeline, &workers_alone, &error), 0);
    struct digest *digest = digest_timeline(timeline);

    assert_int_equal(digest->model->row_count, 3);
    assert_int_equal(digest->model->rows[2].thread, 3);
    assert_string_equal(digest->model->rows[2].name, "THREAD 1.1.10 and 4 more");
    assert_int_equal(digest->message_count, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(digest->messages[i].row, 1 + digest->messages[i].message.bytes % 2);
        assert_int_equal(digest->messages[i].message.to, 0);
    }
    digest_free(digest);
}

TEST(constructs_of_one_name_are_numbered_alike_in_any_order)
{
    static const uint64_t orders[][3] = {{1, 2, 3}, {3, 2, 1}, {2, 3, 1}, {3, 1, 2}};
    static const char *const names[] = {"kernel", "kernel #2", "kernel #3"};

    for (size_t order = 0; order < COUNT_OF(orders); order++) {
        struct model model = {0};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            model_construct(&model, orders[order][i], "kernel");
            model_construct(&model, orders[order][i] + 10, "other");
            if (i > 0)
                model_order_constructs(&model);
        }

        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const uint32_t region = model_find_construct(&model, i + 1);
            assert_string_equal(model.regions[region].name, names[i]);
            assert_int_equal(model_region(&model, REGION_OPENMP, names[i]), region);
        }
        model_free(&model);
    }
}

TEST(the_rank_that_failed_is_named_before_those_that_the_launcher_ended)
{
    static const struct command_exits exits[] = {
        {.count = 1, .failures = 1, .rank = 0, .signal = SIGTERM},
        {.count = 1, .rank = 1},
        {.count = 1, .failures = 1, .rank = 2, .signal = SIGSEGV},
        {.count = 1, .failures = 1, .rank = 3, .status = 1}};

    for (size_t first = 0; first < COUNT_OF(exits); first++) {
        struct model model = {0};
        for (size_t i = 0; i < COUNT_OF(exits); i++)
            model_add_exits(&model, exits[(first + i) % COUNT_OF(exits)]);

        assert_int_equal(model.exits.count, 4);
        assert_int_equal(model.exits.failures, 3);
        assert_int_equal(model.exits.rank, 2);
        assert_int_equal(model.exits.signal, SIGSEGV);
        assert_int_equal(model.exits.status, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_run_can_be_read_again_and_by_node),
        IN_FOLDER(so_can_a_paraver_trace_alone_and_with_a_run),
        IN_FOLDER(so_can_an_otf2_archive),
        IN_FOLDER(so_can_a_timeline_with_every_filter),
        IN_FOLDER(filters_leave_earlier_models_alone),
        IN_FOLDER(a_part_of_a_run_reads_only_the_files_that_it_needs),
        IN_FOLDER(a_receive_mirrors_its_send_inside_the_call_that_completes_it),
        IN_FOLDER(a_duplicate_has_the_same_group_and_an_identity_of_its_own),
        IN_FOLDER(ranks_survive_a_selection_and_a_trace_of_it),
        IN_FOLDER(threads_that_do_not_overlap_share_a_row),
        cmocka_unit_test(constructs_of_one_name_are_numbered_alike_in_any_order),
        cmocka_unit_test(the_rank_that_failed_is_named_before_those_that_the_launcher_ended),
        cmocka_unit_test(joined_readings_keep_their_count_and_say_what_is_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
