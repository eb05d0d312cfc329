#include "stream/segment.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/futex.h"
#include "common/map.h"
#include "stream/segment_file.h"

uint64_t segment_magic(void)
{
    return hash_text(sizeof(struct segment), PACKAGE_STRING);
}

uint64_t segment_pid_namespace(void)
{
    struct stat link;
    return stat("/proc/self/ns/pid", &link) ? 0 : link.st_ino;
}

void segment_close_checked(int fd)
{
    const int saved = errno;
    close(fd);
    errno = saved;
}

int segment_open_checked(const char *path)
{
    const int fd = segment_file_open(path);
    if (fd < 0)
        return -1;

    struct stat file;
    const off_t least_bytes = SEGMENT_OFFSET + offsetof(struct segment, helpers);
    if (fstat(fd, &file) == 0 && file.st_uid == geteuid() && file.st_size > least_bytes)
        return fd;

    close(fd);
    errno = EPERM;
    return -1;
}

struct segment *segment_map(const char *path)
{
    const int fd = segment_open_checked(path);
    if (fd < 0)
        return NULL;

    struct segment *segment =
        mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, SEGMENT_OFFSET);
    segment_close_checked(fd);
    if (segment == MAP_FAILED)
        return NULL;
    if (segment->magic == segment_magic())
        return segment;

    segment_close(segment);
    errno = EPROTO;
    return NULL;
}

struct segment *segment_open(const char *path, struct error *error)
{
    struct segment *segment = segment_map(path);
    if (segment)
        return segment;

    if (errno == EPERM)
        error_format(error, "%s is not the shared memory of a run of yours", path);
    else if (errno == EPROTO)
        error_format(error, "%s belongs to another version of uncover", path);
    else
        error_format(error, "cannot open the node's shared memory, %s: %m", path);
    return NULL;
}

void segment_close(struct segment *segment)
{
    if (segment)
        munmap(segment, sizeof *segment);
}

uint64_t segment_buffer_share(const struct segment *segment)
{
    const uint32_t announced = segment->settings.local_ranks + segment->helper_count;
    const uint32_t seen = segment->process_count;
    const uint32_t processes = seen > announced ? seen : announced;

    return segment->capacity_bytes / 8 / (processes ? processes : 1);
}

void segment_wake_daemon(struct segment *segment)
{
    segment->wakeups++;
    futex_wake(&segment->wakeups);
}

bool segment_has_daemon(const struct segment *segment)
{
    return !segment->closed && !(segment->daemon & FUTEX_OWNER_DIED);
}

bool segment_flush(struct segment *segment, uint64_t timeout_ns)
{
    const uint64_t deadline = clock_monotonic_ns() + timeout_ns;
    const uint32_t request = ++segment->flush_asked;
    segment_wake_daemon(segment);

    for (;;) {
        const uint32_t done = segment->flush_done;
        const bool is_done = (int32_t)(done - request) >= 0; /* also when the counts wrap */
        if (is_done)
            return true;
        if (clock_monotonic_ns() >= deadline || !segment_has_daemon(segment))
            return false;

        futex_wait(&segment->flush_done, done, deadline);
    }
}
