/* Telling a node that still writes from one that was killed, where its lock cannot be seen. */
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/job.h"
#include "formats/native/liveness.h"
#include "tests/tools/digest.h"

#define OTHER_HOST "another host"
#define SILENCE_NS (2 * NS_PER_S)

enum { WRITE_AFTER_US = 150000 };

static char path[256];
static int stream_fd;

static void open_stream(const char *folder)
{
    snprintf(path, sizeof path, "%s/n0.stream", folder);
    stream_fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(stream_fd >= 0);
}

static void append_byte(int signal)
{
    (void)signal;
    if (write(stream_fd, "", 1) != 1)
        _exit(1);
}

static void append_soon(void)
{
    signal(SIGALRM, append_byte);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = WRITE_AFTER_US}, NULL);
}

TEST(another_hosts_next_write_shows_that_it_runs)
{
    open_stream(*state);
    append_soon();
    assert_true(liveness_is_being_written(path, OTHER_HOST, 0, clock_real_ns()));
    close(stream_fd);
}

TEST(another_host_is_dead_only_once_its_write_is_overdue)
{
    open_stream(*state);
    const uint64_t last_ns = clock_real_ns() - SILENCE_NS + 200 * NS_PER_MS;

    assert_false(liveness_is_being_written(path, OTHER_HOST, 0, last_ns));
    assert_true(clock_real_ns() >= last_ns + SILENCE_NS);
    close(stream_fd);
}

TEST(a_clock_far_behind_or_ahead_causes_no_endless_wait)
{
    open_stream(*state);
    const uint64_t day_ns = 86400 * NS_PER_S;

    assert_false(liveness_is_being_written(path, OTHER_HOST, 0, clock_real_ns() - day_ns));
    assert_false(liveness_is_being_written(path, OTHER_HOST, 0, clock_real_ns() + day_ns));

    append_byte(0);
    assert_true(liveness_is_being_written(path, OTHER_HOST, 0, clock_real_ns() - day_ns));
    close(stream_fd);
}

TEST(a_lock_tells_on_any_host)
{
    open_stream(*state);
    assert_false(liveness_is_being_written(path, job_host_name().text, 0, clock_real_ns()));

    assert_int_equal(fcntl(stream_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    assert_true(liveness_is_being_written(path, job_host_name().text, 0, 0));
    assert_true(liveness_is_being_written(path, OTHER_HOST, 0, 0));
    close(stream_fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(another_hosts_next_write_shows_that_it_runs),
        IN_FOLDER(another_host_is_dead_only_once_its_write_is_overdue),
        IN_FOLDER(a_clock_far_behind_or_ahead_causes_no_endless_wait),
        IN_FOLDER(a_lock_tells_on_any_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
