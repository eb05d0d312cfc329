/* From writers through shared memory and the daemon's drain to the timeline. This process is the
 * daemon, and a child is the application. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream/drain/drain.h"
#include "stream/write/writer.h"
#include "tests/tools/digest.h"
#include "tests/tools/synth.h"

enum { CALLS = 200000, THREADS = 6 };

static struct pool pool;

struct setup {
    uint64_t buffer_bytes;
    bool in_memory, stuck; /* a stuck daemon takes nothing until the child stops itself */
    uint64_t nap_us;       /* of the daemon, between steps */
    bool unmappable;       /* the daemon cannot map the child's buffer */
    const char *file;      /* instead of one in the run */
};

static struct error outcome;
static uint64_t saved_bytes;

static void record(const char *folder, struct setup setup,
                   void (*application)(struct writer *writer))
{
    struct segment_settings settings = {0};
    struct drain_policy policy = {0};
    drain_share_buffer(setup.buffer_bytes, setup.in_memory, &settings, &policy);

    char *raw = xprintf("%s/raw", folder), *file = xprintf("%s/n.stream", raw);
    mkdir(raw, 0777);
    const int segment_fd = memfd_create("segment", 0);
    const int fd =
        open(setup.file ? setup.file : file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    char *path = xprintf("/proc/self/fd/%d", segment_fd);

    struct segment *segment = segment_create(segment_fd, &settings, 0, &outcome);
    assert_non_null(segment);
    struct drain *drain = drain_create(segment, setup.unmappable ? -1 : segment_fd, fd, &policy,
                                       json_pack("{ss}", "host", "n"));

    const pid_t child = fork();
    if (child == 0) {
        struct writer writer;
        if (pool_join(&pool, segment_open(path, &outcome), path, -1))
            _exit(1);
        writer_open(&writer, &pool, THREAD_OWN, clock_ticks(segment->cycles));
        application(&writer);
        pool_end(&pool);
        _exit(0);
    }

    int status = 0;
    if (setup.stuck) {
        assert_int_equal(waitpid(child, &status, WUNTRACED), child);
        segment->flush_asked++;
        drain_step(drain, 0);
        kill(child, SIGCONT);
    }
    while (waitpid(child, &status, WNOHANG) == 0) {
        usleep((useconds_t)setup.nap_us);
        drain_step(drain, NS_PER_MS);
    }
    assert_true(status == 0 || WTERMSIG(status) == SIGKILL);

    if (drain_finish(drain, &saved_bytes, &outcome) == 0)
        outcome.text[0] = '\0';
    segment_close(segment);
    close(fd), close(segment_fd);
    free(raw), free(file), free(path);
}

static void make_calls(struct writer *writer)
{
    for (int i = 0; i < CALLS; i++) {
        const uint64_t begin = writer_enter_call(writer, CALL_Barrier);
        writer_call(writer, CALL_Barrier, begin, writer_now(writer));
    }
}

static void *run_thread(void *unused)
{
    struct writer writer;
    writer_open(&writer, &pool, THREAD_OWN, clock_ticks(pool.segment->cycles));
    make_calls(&writer);
    writer_close(&writer);
    return unused;
}

static void make_calls_on_threads(struct writer *writer)
{
    pthread_t threads[THREADS];
    for (int i = 1; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_thread, NULL);
    make_calls(writer);
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

TEST(every_buffer_size_keeps_every_call)
{
    static const uint64_t sizes[] = {SEGMENT_BUFFER_MIN, 100001, SEGMENT_BUFFER_DEFAULT,
                                     UINT64_C(5) << 30};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        record(*state, (struct setup){.buffer_bytes = sizes[i / 2], .in_memory = i % 2},
               make_calls_on_threads);
        struct digest *digest = digest_run(*state);
        assert_int_equal(calls_of(digest, "MPI_Barrier"), THREADS * CALLS);
        assert_int_equal(digest->model->row_count, THREADS);
        assert_int_equal(digest->model->reduced, i % 2 && i < 6);
        assert_false(digest->model->partial);
        digest_free(digest);
    }
}

TEST(a_daemon_that_is_behind_does_not_pack)
{
    /* The calls fill a part of this buffer, and all of the smallest. */
    record(*state, (struct setup){.buffer_bytes = 16 << 20}, make_calls);
    assert_true(saved_bytes > CALLS * 3 / 4);

    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .nap_us = 50000}, make_calls);
    assert_true(saved_bytes < CALLS / 2);
}

TEST(a_stall_shows)
{
    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .nap_us = 50000}, make_calls);
    struct digest *digest = digest_run(*state);
    assert_int_equal(calls_of(digest, "MPI_Barrier"), CALLS);
    assert_true(digest->state_ns[STATE_IO] > 0);
    digest_free(digest);
}

static void make_calls_twice(struct writer *writer)
{
    make_calls(writer);
    raise(SIGSTOP);
    make_calls(writer);
}

TEST(a_stuck_daemon_costs_one_stall_and_counted_drops)
{
    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .stuck = true}, make_calls_twice);
    struct digest *digest = digest_run(*state);
    const uint64_t kept = calls_of(digest, "MPI_Barrier");
    assert_in_range(kept, CALLS + 5000, 2 * CALLS - 100000);
    assert_true(digest->model->partial && has_warning(digest, "records were dropped"));
    /* A few of the drops are records of the CPU and the stall. */
    assert_in_range(strtoull(digest->model->warnings[0], NULL, 10), 2 * CALLS - kept,
                    2 * CALLS - kept + 1000);
    digest_free(digest);
}

static _Atomic size_t askers;

/* Two threads ask while the daemon takes nothing. */
static void *ask_for_a_block(void *unused)
{
    bool stalled = false;
    askers++;
    if (!pool_take(&pool, 1, 0, 0, &stalled) || !stalled)
        _exit(1);
    return unused;
}

static void stall_two_threads(struct writer *writer)
{
    pthread_t threads[2];
    bool stalled = false;
    (void)writer;
    for (uint32_t i = 1; i < pool.buffer_blocks; i++)
        pool_give(&pool, pool_take(&pool, 1, 0, 0, &stalled));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, ask_for_a_block, NULL);
    while (askers < COUNT_OF(threads))
        usleep(1000);
    usleep(300000);
    raise(SIGSTOP);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

TEST(every_thread_that_waits_knows_of_the_stall)
{
    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .stuck = true}, stall_two_threads);
}

static void take_a_block_too_many(struct writer *writer)
{
    bool stalled = false;
    (void)writer;
    while (pool_take(&pool, 1, 0, 0, &stalled))
        continue;
    if (stalled)
        _exit(1);
}

TEST(more_threads_than_blocks_do_not_wait)
{
    record(*state, (struct setup){.buffer_bytes = SEGMENT_BUFFER_MIN}, take_a_block_too_many);
}

/* Its own times, so that a busy machine cannot part the polls. */
static void poll_and_die(struct writer *writer)
{
    uint64_t now = writer_now(writer);
    for (uint32_t i = 0; i < CALLS; i++, now += 3)
        writer_poll(writer, i % 2 ? CALL_Test : CALL_Iprobe, now, now + 2);
    while (writer_now(writer) < now)
        continue;
    writer_enter_call(writer, CALL_Recv);
    raise(SIGKILL);
}

TEST(a_killed_process_keeps_its_polls_and_its_open_call)
{
    for (int in_memory = 0; in_memory < 2; in_memory++) {
        record(*state, (struct setup){.buffer_bytes = SEGMENT_BUFFER_MIN, .in_memory = in_memory},
               poll_and_die);
        struct digest *digest = digest_run(*state);
        assert_int_equal(calls_of(digest, "MPI_Test"), CALLS / 2);
        assert_int_equal(calls_of(digest, "MPI_Iprobe"), CALLS / 2);
        assert_int_equal(digest->shown[region_named(digest, "MPI_Iprobe")], 1);
        assert_true(digest->state_ns[STATE_WAIT] > 0);
        assert_true(digest->model->rows[0].cut_short);
        assert_int_equal(digest->model->rows[0].open_region, region_named(digest, "MPI_Recv"));
        assert_int_equal(calls_of(digest, "MPI_Recv"), 1);
        digest_free(digest);
    }
}

TEST(a_full_disk_does_not_hold_the_application)
{
    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .file = "/dev/full"}, make_calls);
    assert_contains(outcome.text, "No space left on device");
}

static void do_nothing(struct writer *writer)
{
    (void)writer;
}

TEST(a_buffer_that_the_daemon_cannot_map_is_named)
{
    record(*state, (struct setup){SEGMENT_BUFFER_MIN, .unmappable = true}, do_nothing);
    struct digest *digest = digest_run(*state);
    assert_true(digest->model->partial && has_warning(digest, "buffer could not be mapped"));
    digest_free(digest);
}

/* Writes a rank that sends itself a message, amid what a later release might add to the format. */
static void write_newer_run(const char *folder, uint8_t chunk_kind)
{
    enum { NEW_CALL = 1000 };
    static struct synth_thread rank;
    struct synth_node node = {0};
    synth_node_open(&node, folder);
    synth_rank(&rank, &node, 0, 1);
    SYNTH(&rank, RECORD_CALL, 3000, 4000, NEW_CALL);

    /* Read as records, their bytes would be calls. */
    for (unsigned kind = RECORD_UNKNOWN; kind < RECORD_FIRST_CALL; kind++) {
        const uint8_t record[] = {(uint8_t)kind, 3, RECORD_FIRST_CALL + CALL_Barrier, 9, 9};
        memcpy(rank.bytes + rank.used, record, sizeof record);
        rank.used += sizeof record;
    }
    SYNTH(&rank, RECORD_SEND, 0, 7, 0, 64);

    synth_flush(&rank);
    chunk_put(node.file, (struct chunk_header){.kind = chunk_kind, .length = 3, .serial = 1},
              "new");
    chunk_put_fact(node.file, json_pack("{ss}", "fact", "new"));

    SYNTH(&rank, RECORD_CALL, 5000, 7000, CALL_Recv);
    SYNTH(&rank, RECORD_RECEIVE, 0, 7, 0);
    synth_close(&rank, 8000);
    synth_node_close(&node, 2 * NS_PER_MS);
}

TEST(unknown_records_chunks_facts_and_calls_are_skipped)
{
    static const uint8_t kinds[] = {CHUNK_RECORDS + 1, CHUNK_FIRST_OF_PROFILER,
                                    CHUNK_FIRST_ESSENTIAL - 1};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        write_newer_run(*state, kinds[i]);
        struct digest *digest = digest_run(*state);

        assert_false(digest->model->partial);
        assert_int_equal(digest->model->warning_count, 0);
        assert_int_equal(calls_of(digest, "MPI_Barrier"), 0);
        assert_in_range(digest->ns[region_named(digest, "MPI_Recv")], 1999, 2001);
        assert_int_equal(digest->message_bytes, 64);
        digest_free(digest);
    }
}

TEST(an_unknown_essential_chunk_is_refused)
{
    write_newer_run(*state, CHUNK_PACKED_RECORDS + 1);

    assert_null(open_run(*state, &outcome));
    assert_contains(outcome.text, "has chunks of kind 129, which this uncover cannot read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_buffer_size_keeps_every_call),
        IN_FOLDER(a_daemon_that_is_behind_does_not_pack),
        IN_FOLDER(a_stall_shows),
        IN_FOLDER(unknown_records_chunks_facts_and_calls_are_skipped),
        IN_FOLDER(an_unknown_essential_chunk_is_refused),
        IN_FOLDER(a_stuck_daemon_costs_one_stall_and_counted_drops),
        IN_FOLDER(every_thread_that_waits_knows_of_the_stall),
        IN_FOLDER(more_threads_than_blocks_do_not_wait),
        IN_FOLDER(a_killed_process_keeps_its_polls_and_its_open_call),
        IN_FOLDER(a_buffer_that_the_daemon_cannot_map_is_named),
        IN_FOLDER(a_full_disk_does_not_hold_the_application)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
