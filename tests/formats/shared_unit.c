/* Workers that share the reading of a run get the model and the events that one worker gets. */
#include <unistd.h>

#include "common/clock.h"
#include "tests/tools/digest.h"
#include "tests/tools/synth_profile.h"
#include "timeline/slices.h"

#define US NS_PER_US

enum { RANKS_A_NODE = 3, NODES_MAX = 7, RANKS_MAX = RANKS_A_NODE * NODES_MAX, WORKERS_MAX = 9 };
enum { STEP_US = 100, HALVES = 1 };

struct job {
    uint32_t nodes, steps;
    bool cyclic;      /* consecutive ranks are on different nodes */
    bool round_trips; /* as in format 1 */
    bool mishaps;     /* cancelled sends, freed receives and lost records */
};

static struct synth_node nodes[NODES_MAX];
static struct synth_thread ranks[RANKS_MAX], helpers[NODES_MAX];
static uint64_t seed;

static uint64_t roll(uint64_t sides)
{
    return hash_mix(0, ++seed) % sides;
}

static struct synth_thread *rank_of(const struct job *job, uint32_t rank)
{
    if (!job->cyclic)
        return &ranks[rank];
    return &ranks[rank % job->nodes * RANKS_A_NODE + rank / job->nodes];
}

/* A message's size says which of the receiver's calls takes it. */
static uint64_t bytes_for(uint64_t receiver, uint64_t step, uint64_t second)
{
    return 2 * (step * RANKS_MAX + receiver) + second;
}

static void put_sends(const struct job *job, struct synth_thread *rank, uint64_t step, uint64_t to,
                      uint64_t tag)
{
    uint64_t now = (step + 1) * STEP_US * US + roll(4) * US;
    if (job->mishaps && !roll(50)) {
        SYNTH(rank, RECORD_CALL, now, now + 100, CALL_Isend);
        SYNTH(rank, RECORD_SEND, to, tag, 0, 1);
        SYNTH(rank, RECORD_CALL, now + 200, now + 300, CALL_Wait);
        SYNTH(rank, RECORD_UNSENT, to, tag, synth_ticks(rank->node, now + 100), CANCEL_YES);
    }

    for (uint64_t second = 0; second < 2; second++) {
        now += US;
        SYNTH(rank, RECORD_CALL, now, now + 500, CALL_Send);
        SYNTH(rank, RECORD_SEND, to, tag, 0, bytes_for(to, step, second));
    }
}

/* The first is posted 10 us into the step, and the second 10 us later. They end in either order. */
static void put_receives(const struct job *job, struct synth_thread *rank, uint64_t step,
                         uint64_t from, uint64_t tag)
{
    const uint64_t start = (step + 1) * STEP_US * US;
    const bool any_source = roll(2);
    for (uint64_t second = 0; second < 2; second++) {
        const uint64_t now = start + (second + 1) * 10 * US;
        SYNTH(rank, RECORD_CALL, now, now + 100, CALL_Irecv);
        SYNTH(rank, RECORD_POST, second, any_source ? 0 : from + 1, tag + 1, 0);
    }

    const uint64_t first = roll(2);
    for (uint64_t i = 0; i < 2; i++) {
        const uint64_t now = start + (30 + i) * US;
        SYNTH(rank, RECORD_CALL, now, now + 100, CALL_Wait);
        if (any_source)
            SYNTH(rank, RECORD_DONE_FROM, first ^ i, from, tag);
        else if (job->mishaps && !roll(50))
            SYNTH(rank, RECORD_FREED, first ^ i, CANCEL_NO);
        else
            SYNTH(rank, RECORD_DONE, first ^ i);
    }
}

static void put_step(const struct job *job, uint64_t step)
{
    const uint32_t size = job->nodes * RANKS_A_NODE;
    const uint64_t start = (step + 1) * STEP_US * US;
    const uint64_t distance = roll(size), tag = roll(3), comm = roll(2) ? HALVES : 0;

    for (uint32_t i = 0; i < size; i++) {
        struct synth_thread *rank = rank_of(job, i);
        put_sends(job, rank, step, (i + distance) % size, tag);
        put_receives(job, rank, step, (i + size - distance) % size, tag);

        SYNTH(rank, RECORD_CALL, start + 40 * US + roll(5 * US), start + 47 * US, CALL_Barrier);
        SYNTH(rank, RECORD_COLLECTIVE, comm, 0, 0, 0);
        SYNTH(rank, RECORD_ENTER, start + 50 * US, step % 2);
        SYNTH(rank, RECORD_LEAVE, start + 90 * US, step % 2);
        if (job->mishaps && i == 1 && step == job->steps * 3 / 4)
            SYNTH(rank, RECORD_LOST, start + 95 * US, 1);
    }

    for (uint32_t node = 0; step % 20 == 0 && node < job->nodes; node++)
        synth_sample(&helpers[node], start,
                     (struct reading[]){reading_whole(step), reading_whole(node)});
}

static void open_node(const struct job *job, const char *folder, uint32_t number)
{
    const uint32_t size = job->nodes * RANKS_A_NODE;
    struct synth_node *node = &nodes[number];
    *node = (struct synth_node){.number = number,
                                .sockets = 1,
                                .channels = 1,
                                .offset_ns = number ? (int64_t)roll(900 * NS_PER_S) : 0,
                                .real_error_ns = (int64_t)roll(NS_PER_MS),
                                .round_trips = job->round_trips};
    synth_node_open(node, folder);
    synth_helper(&helpers[number], node, 0);

    for (uint32_t i = 0; i < RANKS_A_NODE; i++) {
        const uint32_t rank = job->cyclic ? i * job->nodes + number : number * RANKS_A_NODE + i;
        struct synth_thread *thread = rank_of(job, rank);
        synth_rank(thread, node, (int32_t)rank, (int32_t)size);
        SYNTH(thread, RECORD_CALL, 3 * US, 4 * US, CALL_Comm_split);
        SYNTH(thread, RECORD_COMM, HALVES, 10 + rank % 2, 10 + rank % 2, (size + 1 - rank % 2) / 2,
              rank / 2);

        char *name = xprintf("part %u", (size - rank) / 2);
        synth_name(thread, 0, "all");
        synth_name(thread, 1, name);
        free(name);
    }
}

static void write_run(const struct job *job, const char *folder)
{
    for (uint32_t node = 0; node < job->nodes; node++)
        open_node(job, folder, node);
    for (uint64_t step = 0; step < job->steps; step++)
        put_step(job, step);

    const uint64_t end = US * STEP_US * (job->steps + 1);
    for (uint32_t node = 0; node < job->nodes; node++) {
        struct synth_thread *own = &ranks[(size_t)node * RANKS_A_NODE];
        for (uint32_t i = 0; i < RANKS_A_NODE; i++)
            synth_close(&own[i], end);
        synth_close(&helpers[node], end);

        if (node != 1)
            synth_profile(&nodes[node], folder, own, RANKS_A_NODE, 2 + node * 3 % 5, end);
        synth_node_close(&nodes[node], end + US);
    }
}

static uint64_t hash_words(uint64_t hash, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}

#define HASH(hash, ...)                                                                            \
    hash_words(hash, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static uint64_t hash_code(uint64_t hash, const struct model *model)
{
    const struct code_table *code = model->code;
    for (size_t i = 0; i < code->function_count; i++)
        hash = HASH(hash_text(hash, code->functions[i].name), code->functions[i].line);
    for (size_t i = 0; i < code->location_count; i++)
        hash = HASH(hash, code->locations[i].function, code->locations[i].line);
    for (size_t i = 0; i < code->stack_count; i++)
        hash = HASH(hash, code->stacks[i].location, code->stacks[i].caller);

    for (size_t i = 0; i < model->sampled_thread_count; i++) {
        const struct sampled_thread *thread = &model->sampled_threads[i];
        hash = HASH(hash_text(hash, thread->program), thread->node, thread->row, thread->rank,
                    thread->address_count);
    }
    return hash;
}

static uint64_t hash_model(const struct model *model)
{
    uint64_t hash = HASH(0, model->duration_ns, model->clock_error_ns, model->alignment,
                         model->messages, model->unmatched_sends, model->unmatched_receives,
                         model->partial, model->world_communicator, model->counter_count);
    for (size_t i = 0; i < model->row_count; i++)
        hash = HASH(hash_text(hash, model->rows[i].name), model->rows[i].last_ns,
                    model->rows[i].cut_short);
    for (size_t i = 0; i < model->region_count; i++)
        hash = HASH(hash_text(hash, model->regions[i].name), (uint64_t)model->regions[i].value);
    for (size_t i = 0; i < model->warning_count; i++)
        hash = hash_text(hash, model->warnings[i]);
    for (size_t i = 0; i < model->group_count; i++)
        for (size_t j = 0; j < model->groups[i].size; j++)
            hash = HASH(hash, i, model->groups[i].tasks[j]);
    return hash_code(hash, model);
}

static uint64_t hash_event(uint64_t before, const struct event *event)
{
    const uint64_t hash = HASH(before, event->time, event->row, event->kind);
    switch (event->kind) {
    case EVENT_STATE:
        return HASH(hash, event->state.end, event->state.state);
    case EVENT_ENTER:
    case EVENT_LEAVE:
        return HASH(hash, event->region);
    case EVENT_COLLECTIVE:
        return HASH(hash, event->collective.group, event->collective.communicator);
    case EVENT_MESSAGE:
        return HASH(hash, event->message.to, event->message.posted, event->message.received);
    case EVENT_RECEIVE:
        return HASH(hash, event->receive.from, event->receive.send_began, event->receive.bytes);
    case EVENT_SAMPLE:
        return HASH(hash, event->sample.counter, event->sample.reading.count);
    case EVENT_ADDRESS:
    case EVENT_STACK:
        return HASH(hash, event->code.thread, event->code.location, event->code.stack);
    default:
        return hash;
    }
}

/* The checks are left to the main thread. */
struct reading_of_run {
    char *folder;
    size_t slice_events;
    const char *emptied_file; /* by the second worker, after the opening */

    uint64_t models[WORKERS_MAX];
    struct error errors[WORKERS_MAX];
    struct {
        uint64_t hash; /* of its events and of the messages to it, in order */
        uint64_t receives, wrong_receives;
    } nodes[NODES_MAX];
    uint64_t messages, unmatched_sends;
    bool has_strays[WORKERS_MAX];
};

static bool is_right_receive(const struct model *model, const struct event *event)
{
    const uint64_t bytes = event->receive.bytes;
    const uint64_t step = bytes / 2 / RANKS_MAX, second = bytes % 2;
    const uint64_t posted = (step + 1) * STEP_US * US + (second + 1) * 10 * US;

    /* Time 0 is the start of the earliest node, by clocks that are good to some microseconds. */
    const int64_t error_ns = (int64_t)event->receive.posted - (int64_t)posted;
    return model->rows[event->row].rank == bytes / 2 % RANKS_MAX && llabs(error_ns) < 5000;
}

static void take_event(struct reading_of_run *reading, const struct model *model, uint32_t worker,
                       const struct event *event)
{
    const uint32_t node = event_node(event, model);
    const uint32_t to = event->kind == EVENT_MESSAGE ? model->rows[event->message.to].node : node;
    const bool is_own = model->nodes[node].worker == worker;
    const bool is_to_own = model->nodes[to].worker == worker;

    reading->has_strays[worker] |= !is_own && !is_to_own;
    if (is_own)
        reading->nodes[node].hash = hash_event(reading->nodes[node].hash, event);
    if (is_to_own && to != node)
        reading->nodes[to].hash = hash_event(reading->nodes[to].hash, event);

    if (is_own && event->kind == EVENT_RECEIVE) {
        reading->nodes[node].receives++;
        reading->nodes[node].wrong_receives += !is_right_receive(model, event);
    }
}

static int read_share(const struct workers *workers, void *context)
{
    struct reading_of_run *reading = context;
    struct error *error = &reading->errors[workers->rank];
    const struct timeline_input input = {
        .runs = &reading->folder, .run_count = 1, .profile = true, .workers = workers};
    struct timeline *timeline = timeline_open(&input, error);
    if (!timeline)
        return -1;

    const struct model *model = timeline_model(timeline);
    reading->models[workers->rank] = hash_model(model);
    if (workers->rank == 0) {
        reading->messages = model->messages;
        reading->unmatched_sends = model->unmatched_sends;
    }
    if (reading->emptied_file && workers->rank == 1 && truncate(reading->emptied_file, 0))
        abort();

    struct slices *slices =
        slices_create(timeline, workers,
                      (struct slices_options){.receives = true, .events = reading->slice_events});
    struct slice slice = {0};
    int result = 0;
    while (result == 0 && !slice_is_last(&slice)) {
        result = slices_next(slices, &slice, error);
        for (size_t i = 0; result == 0 && i < slice.count; i++)
            take_event(reading, model, workers->rank, &slice.events[i]);
    }

    slices_destroy(slices);
    timeline_close(timeline);
    return result;
}

static void assert_same_for_any_workers(const char *parent, struct job job)
{
    static struct reading_of_run alone, shared;
    char *folder = xprintf("%s/%ju", parent, (uintmax_t)seed);
    write_run(&job, folder);

    alone = (struct reading_of_run){.folder = folder};
    assert_int_equal(workers_run_threads(1, read_share, &alone), 0);

    uint64_t receives = 0;
    for (uint32_t node = 0; node < job.nodes; node++) {
        receives += alone.nodes[node].receives;
        assert_int_equal(alone.nodes[node].wrong_receives, 0);
    }
    assert_int_equal(receives, alone.messages);
    assert_int_equal(receives + alone.unmatched_sends, 2 * job.steps * job.nodes * RANKS_A_NODE);
    assert_int_equal(alone.unmatched_sends > 0, job.mishaps);

    const uint32_t counts[] = {2, 3, job.nodes + 2};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        shared = (struct reading_of_run){.folder = folder, .slice_events = job.steps + roll(5000)};
        assert_int_equal(workers_run_threads(counts[i], read_share, &shared), 0);

        assert_memory_equal(shared.nodes, alone.nodes, sizeof alone.nodes);
        for (uint32_t worker = 0; worker < counts[i]; worker++) {
            assert_int_equal(shared.models[worker], alone.models[0]);
            assert_false(shared.has_strays[worker]);
        }
    }
    free(folder);
}

TEST(random_runs_are_the_same_for_any_workers)
{
    for (uint32_t round = 0; round < 16; round++) {
        seed = (uint64_t)round << 32;
        assert_same_for_any_workers(*state, (struct job){.nodes = 1 + round % NODES_MAX,
                                                         .steps = 100,
                                                         .cyclic = round & 1,
                                                         .round_trips = round & 2,
                                                         .mishaps = round & 4});
    }
}

TEST(so_is_a_run_that_takes_several_rounds_to_survey)
{
    seed = 1;
    assert_same_for_any_workers(
        *state, (struct job){.nodes = 4, .steps = 2500, .cyclic = true, .mishaps = true});
}

TEST(a_file_that_cannot_be_read_ends_all_workers_with_one_message)
{
    static struct reading_of_run reading;
    char *path = xprintf("%s/raw/n2.stream", (char *)*state);
    write_run(&(struct job){.nodes = 4, .steps = 100}, *state);

    reading = (struct reading_of_run){.folder = *state, .emptied_file = path};
    assert_int_equal(workers_run_threads(2, read_share, &reading), -1);
    assert_string_equal(reading.errors[0].text, "");
    assert_contains(reading.errors[1].text, "n2.stream");

    assert_int_equal(unlink(path), 0);
    assert_int_equal(symlink("nowhere", path), 0);
    reading = (struct reading_of_run){.folder = *state};
    assert_int_equal(workers_run_threads(3, read_share, &reading), -1);
    assert_string_equal(reading.errors[0].text, "");
    assert_contains(reading.errors[1].text, "cannot read");
    assert_string_equal(reading.errors[2].text, "");
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(random_runs_are_the_same_for_any_workers),
        IN_FOLDER(so_is_a_run_that_takes_several_rounds_to_survey),
        IN_FOLDER(a_file_that_cannot_be_read_ends_all_workers_with_one_message)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
