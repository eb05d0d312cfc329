/* A window that is read through the nodes' indexes, against the same window of the whole run. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/native/index/index_write.h"
#include "tests/tools/digest.h"
#include "tests/tools/random_run.h"
#include "timeline/filters/window.h"

#define RUN_NS ((uint64_t)RANDOM_RUN_STEPS * RANDOM_RUN_STEP_NS)

enum { WINDOWS_A_RUN = 6 };

struct window {
    uint64_t from_ns, to_ns;
};

struct reading_of_window {
    struct timeline *timeline;
    const struct model *model;
    struct event *events;
    size_t count;
};

/* For a longer search, set SEEDS. */
static uint64_t seed_count(uint64_t usual)
{
    const char *text = getenv("SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}

static char *file_of_node(const char *directory, uint32_t node, const char *suffix)
{
    return xprintf("%s/raw/n%u.%s", directory, node, suffix);
}

static void write_index(const char *directory, uint32_t node, size_t piece_bytes)
{
    struct error error;
    char *path = file_of_node(directory, node, "stream");
    if (index_write(path, 2, piece_bytes, &error))
        fail_msg("%s", error.text);
    free(path);
}

/* Changes a byte, at that share of the file. */
static void damage(const char *directory, const char *suffix, double share)
{
    char *path = file_of_node(directory, 0, suffix);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    const off_t offset = (off_t)(share * (double)lseek(fd, 0, SEEK_END));

    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x55;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
    free(path);
}

static struct reading_of_window read_window(char *directory, struct window window, bool by_index)
{
    const struct timeline_input input = {.runs = &directory,
                                         .run_count = 1,
                                         .profile = true,
                                         .from_ns = by_index ? window.from_ns : 0,
                                         .to_ns = by_index ? window.to_ns : 0};
    struct error error;
    struct reading_of_window result = {.timeline = timeline_open(&input, &error)};
    if (!result.timeline ||
        window_add_filter(result.timeline, window.from_ns, window.to_ns, &error) ||
        timeline_rewind(result.timeline, &(struct scope){.receives = true, .requests = true},
                        &error))
        fail_msg("%s", error.text);
    result.model = timeline_model(result.timeline);

    static struct event events[SOURCE_BATCH_MIN];
    for (size_t count = 1; count;) {
        if (timeline_read(result.timeline, events, COUNT_OF(events), &count, &error))
            fail_msg("%s", error.text);
        for (size_t i = 0; i < count; i++)
            *APPEND(result.events, result.count) = events[i];
    }
    return result;
}

static void free_reading(struct reading_of_window *reading)
{
    timeline_close(reading->timeline);
    free(reading->events);
}

static uint64_t hash_words(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}

#define HASH(...)                                                                                  \
    hash_words((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)

/* As a trace shows it. */
static uint64_t region_hash(const struct model *model, uint32_t index)
{
    if (index == NONE)
        return 0;
    return hash_text((uint64_t)model->regions[index].value, model->regions[index].name);
}

static uint64_t sample_hash(const struct event *event)
{
    const struct estimate *estimate = &event->sample.estimate;
    return HASH(event->sample.since, event->sample.counter, event->sample.reading.count,
                event->sample.reading.status, (uint64_t)(1000 * estimate->missed),
                (uint64_t)(1000 * estimate->margin), estimate->takes_turns);
}

/* Of the fields that its kind has. */
static uint64_t event_hash(const struct model *model, const struct event *event)
{
    switch (event->kind) {
    case EVENT_STATE:
        return HASH(event->state.end, event->state.state);
    case EVENT_ENTER:
    case EVENT_LEAVE:
        return region_hash(model, event->region);
    case EVENT_COLLECTIVE:
        return HASH(event->collective.communicator, event->collective.group);
    case EVENT_MESSAGE:
    case EVENT_RECEIVE:
        return HASH(event->message.sent, event->message.posted, event->message.received,
                    event->message.bytes, event->message.communicator, event->message.to);
    case EVENT_SAMPLE:
        return sample_hash(event);
    case EVENT_TALLY:
        return HASH(event->tally.calls, event->tally.ns, region_hash(model, event->tally.region));
    case EVENT_OWN_TIME:
        return HASH((uint64_t)event->own_time.ns, region_hash(model, event->own_time.region));
    case EVENT_PLACE:
        return event->place.cpu;
    case EVENT_VALUE:
        return HASH(event->value.type, (uint64_t)event->value.value);
    case EVENT_PROFILED:
        return HASH(event->profiled.end, event->profiled.node);
    case EVENT_ADDRESS:
    case EVENT_STACK:
        return HASH(event->code.thread, event->code.location, event->code.stack);
    default:
        return event->request.number;
    }
}

static void assert_same_models(const struct model *got, const struct model *expected)
{
    assert_int_equal(got->duration_ns, expected->duration_ns);
    assert_int_equal(got->partial, expected->partial);
    assert_int_equal(got->messages, expected->messages);
    assert_int_equal(got->missed_deadlines, expected->missed_deadlines);
    assert_int_equal(got->region_count, expected->region_count);
    assert_int_equal(got->group_count, expected->group_count);

    assert_int_equal(got->warning_count, expected->warning_count);
    for (size_t i = 0; i < got->warning_count; i++)
        assert_string_equal(got->warnings[i], expected->warnings[i]);

    assert_int_equal(got->row_count, expected->row_count);
    for (size_t i = 0; i < got->row_count; i++)
        assert_int_equal(got->rows[i].last_ns, expected->rows[i].last_ns);

    assert_int_equal(got->sampled_thread_count, expected->sampled_thread_count);
    for (size_t i = 0; i < got->sampled_thread_count; i++) {
        assert_int_equal(got->sampled_threads[i].row, expected->sampled_threads[i].row);
        assert_int_equal(got->sampled_threads[i].address_count,
                         expected->sampled_threads[i].address_count);
    }
}

/* Gives how many messages the window has. */
static size_t assert_same_window(char *directory, struct window window, uint64_t seed)
{
    struct reading_of_window expected = read_window(directory, window, false);
    struct reading_of_window got = read_window(directory, window, true);
    size_t messages = 0;

    for (size_t i = 0; i < expected.count && i < got.count; i++) {
        const struct event *a = &expected.events[i], *b = &got.events[i];
        if (a->time != b->time || a->row != b->row || a->kind != b->kind ||
            event_hash(expected.model, a) != event_hash(got.model, b))
            fail_msg("seed %" PRIu64 ", from %" PRIu64 ": kind %d on row %u at %" PRIu64
                     " became kind %d on row %u at %" PRIu64,
                     seed, window.from_ns, a->kind, a->row, a->time, b->kind, b->row, b->time);
        messages += a->kind == EVENT_MESSAGE;
    }
    assert_int_equal(got.count, expected.count);
    assert_same_models(got.model, expected.model);

    free_reading(&expected);
    free_reading(&got);
    return messages;
}

/* The first has no start and the second no end. Some have a record exactly on an edge. */
static struct window choose_window(uint64_t seed, uint64_t number)
{
    const uint64_t random = hash_mix(seed, number);
    const uint64_t length_ns = 1 + (random >> 32) % (RUN_NS >> (2 + number));
    const uint64_t from_ns = random % (RUN_NS - length_ns);

    if (number == 0)
        return (struct window){.to_ns = length_ns};
    if (number == 1)
        return (struct window){.from_ns = RUN_NS - length_ns};
    if (number == 2)
        return (struct window){from_ns - from_ns % RANDOM_RUN_STEP_NS, from_ns + length_ns};
    return (struct window){from_ns, from_ns + length_ns};
}

static void compare_random_runs(char *directory, uint32_t nodes, uint64_t seeds)
{
    static struct random_run run;
    size_t messages = 0;

    for (uint64_t seed = 1; seed <= seeds; seed++) {
        run = (struct random_run){.seed = 10 * seed + nodes, .nodes = nodes, .round_trips = true};
        random_run_write(&run, directory);
        if (seed % 5 == 0)
            damage(directory, "stream", 0.3 + 0.01 * (double)(seed % 47));

        /* Now and then a node keeps the index of the run before. */
        for (uint32_t node = 0; node < nodes; node++)
            if (node == 0 || (seed + node) % 7)
                write_index(directory, node, 1 + hash_mix(seed, node) % 400);

        for (uint64_t i = 0; i < WINDOWS_A_RUN; i++)
            messages += assert_same_window(directory, choose_window(seed, i), seed);
    }
    assert_true(messages > 100 * seeds);
}

TEST(a_window_of_one_node_has_the_events_of_the_whole_run)
{
    compare_random_runs(*state, 1, seed_count(25));
}

TEST(a_window_of_several_nodes_has_the_events_of_the_whole_run)
{
    compare_random_runs(*state, 3, seed_count(15));
}

/* Gives how many there are. The nodes start at the true time 0, and the first clock is true. */
static size_t assert_true_messages(const struct reading_of_window *reading,
                                   const struct random_run *run, uint64_t from_ns)
{
    const uint64_t error_ns = 2 * reading->model->clock_error_ns + 10;
    size_t count = 0;

    for (const struct event *event = reading->events; event < reading->events + reading->count;
         event++) {
        if (event->kind != EVENT_MESSAGE)
            continue;

        const uint64_t true_ns = run->received_ns[event->message.bytes];
        assert_in_range(from_ns + event->message.received, true_ns - error_ns, true_ns + error_ns);
        count++;
    }
    return count;
}

TEST(fitted_clocks_keep_their_stated_error_and_pairs_are_true)
{
    static struct random_run run;
    size_t got_count = 0, expected_count = 0, fitted = 0;

    for (uint64_t seed = 1; seed <= seed_count(10); seed++) {
        run = (struct random_run){.seed = seed, .nodes = 3, .wrong_dates = seed % 2};
        random_run_write(&run, *state);
        for (uint32_t node = 0; node < run.nodes; node++)
            write_index(*state, node, 100);

        const struct window window = {RUN_NS / 2, RUN_NS / 2 + RUN_NS / 10};
        struct reading_of_window expected = read_window(*state, window, false);
        struct reading_of_window got = read_window(*state, window, true);
        expected_count += assert_true_messages(&expected, &run, window.from_ns);
        got_count += assert_true_messages(&got, &run, window.from_ns);

        /* So a message that was taken for another would show. */
        fitted += got.model->clock_error_ns < RANDOM_RUN_STEP_NS / 4;
        free_reading(&expected);
        free_reading(&got);
    }

    assert_true(fitted > seed_count(10) / 2);
    assert_true(expected_count > 100);
    assert_in_range(got_count, expected_count * 95 / 100, expected_count * 105 / 100);
}

static bool window_is_partial(char *directory, struct window window)
{
    struct reading_of_window reading = read_window(directory, window, true);
    const bool is_partial = reading.model->partial;
    free_reading(&reading);
    return is_partial;
}

TEST(only_the_window_is_read_unless_something_is_damaged)
{
    static struct random_run run = {.seed = 1, .nodes = 1};
    const struct window late = {RUN_NS * 9 / 10, RUN_NS * 19 / 20}, most = {1, RUN_NS * 9 / 10};
    random_run_write(&run, *state);
    write_index(*state, 0, 100);

    damage(*state, "stream", 0.3);
    assert_false(window_is_partial(*state, late));
    assert_true(window_is_partial(*state, most));
    assert_same_window(*state, most, run.seed);

    damage(*state, "index", 0.9);
    assert_true(window_is_partial(*state, late));
    assert_same_window(*state, late, run.seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_window_of_one_node_has_the_events_of_the_whole_run),
        IN_FOLDER(a_window_of_several_nodes_has_the_events_of_the_whole_run),
        IN_FOLDER(fitted_clocks_keep_their_stated_error_and_pairs_are_true),
        IN_FOLDER(only_the_window_is_read_unless_something_is_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
