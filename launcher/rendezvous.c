#include "launcher/rendezvous.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/futex.h"
#include "common/map.h"
#include "common/text.h"
#include "stream/segment.h"

#define MESSAGE_PREFIX "uncover: "
#define ELECTION_LIMIT_NS (10 * NS_PER_S)
#define ELECTION_POLL_NS (10 * NS_PER_MS)

/* Of a launcher's timeout, this and a tenth are left for late news and for our own end. */
#define TIMEOUT_MARGIN_NS NS_PER_S

struct shared {
    struct rendezvous_state state;
    uint64_t created_ns;
    uint64_t pid_namespace; /* the creator's, and so the daemon's */
    _Atomic uint64_t last_join_ns, first_exit_ns, exit_timeout_ns;
    _Atomic bool ending_claimed;
    _Atomic uint32_t posted, printed; /* bytes of `messages` */
    char messages[32 << 10];
    struct profiler_control profiler;
};

_Static_assert(sizeof(struct shared) <= SEGMENT_OFFSET, "the rendezvous lies before the segment");

struct rendezvous {
    struct shared *shared;
    struct rendezvous_state *state; /* in `shared` */
    struct slot *slot;              /* NULL in the daemon */
    int fd, daemon_fd;
};

/* Takes the descriptor. */
static struct rendezvous *map_file(int fd)
{
    struct shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        close(fd);
        return NULL;
    }

    struct rendezvous *rendezvous = xcalloc(1, sizeof *rendezvous);
    *rendezvous =
        (struct rendezvous){.shared = shared, .state = &shared->state, .fd = fd, .daemon_fd = -1};
    return rendezvous;
}

void rendezvous_release(struct rendezvous *rendezvous)
{
    if (!rendezvous)
        return;

    munmap(rendezvous->shared, sizeof *rendezvous->shared);
    close(rendezvous->fd);
    if (rendezvous->daemon_fd >= 0)
        close(rendezvous->daemon_fd);
    free(rendezvous);
}

static void set_mutex(const struct rendezvous *rendezvous, short type)
{
    shm_file_lock(rendezvous->fd, LOCK_MUTEX, type, F_OFD_SETLKW);
}

static void announce_change(struct rendezvous *rendezvous)
{
    rendezvous->state->changes++;
    futex_wake(&rendezvous->state->changes);
}

static bool admits(const struct rendezvous *rendezvous, int32_t rank)
{
    const struct rendezvous_state *state = rendezvous->state;
    for (uint32_t i = 0; rank >= 0 && i < state->slot_count; i++)
        if (state->slots[i].rank == rank)
            return false;

    const bool closed = shm_file_lock_type(rendezvous->fd, LOCK_SLOTS) == F_WRLCK;
    return !closed && state->slot_count < RENDEZVOUS_SLOTS;
}

static bool take_slot(struct rendezvous *rendezvous, int32_t rank)
{
    struct rendezvous_state *state = rendezvous->state;

    set_mutex(rendezvous, F_WRLCK);
    if (admits(rendezvous, rank) &&
        shm_file_lock(rendezvous->fd, LOCK_SLOTS, F_RDLCK, F_OFD_SETLK)) {
        rendezvous->slot = &state->slots[state->slot_count];
        rendezvous->slot->rank = rank;
        rendezvous->shared->last_join_ns = clock_monotonic_ns();
        state->slot_count++;
    }
    set_mutex(rendezvous, F_UNLCK);

    announce_change(rendezvous);
    return rendezvous->slot;
}

/* Creates a rendezvous in PHASE_PROPOSED. The file gets its name only when complete and locked. */
static struct rendezvous *propose(const struct job *job, const char *path, struct error *error)
{
    shm_file_remove_stale();

    const int fd = open(SHM_FOLDER, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    struct rendezvous *rendezvous = fd < 0 ? NULL : map_file(fd);
    if (!rendezvous || fchmod(fd, 0600) || segment_allocate(fd, 0, sizeof(struct shared)))
        goto error;

    /* A lock belongs to an open file, so the daemon's needs the file opened a second time. */
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    rendezvous->daemon_fd = open(unnamed, O_RDWR | O_CLOEXEC);
    if (rendezvous->daemon_fd < 0 ||
        !shm_file_lock(rendezvous->daemon_fd, LOCK_DAEMON, F_WRLCK, F_OFD_SETLK))
        goto error;

    rendezvous->state->job = *job;
    snprintf(rendezvous->state->path, SHM_PATH_MAX, "%s", path);
    rendezvous->shared->created_ns = clock_monotonic_ns();
    rendezvous->shared->pid_namespace = segment_pid_namespace();
    rendezvous->shared->first_exit_ns = UINT64_MAX;
    if (!take_slot(rendezvous, job->rank))
        goto error;

    if (linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return rendezvous;
error:
    error_format(error, "cannot create a file in " SHM_FOLDER ": %m");
    rendezvous_release(rendezvous);
    return NULL;
}

static void withdraw(struct rendezvous *proposal)
{
    if (!proposal)
        return;

    rendezvous_set_phase(proposal, PHASE_WITHDRAWN);
    unlink(proposal->state->path);
    rendezvous_release(proposal);
}

/* What other launchers have made for the same topic. Each may be NULL. */
struct candidates {
    struct rendezvous *elected; /* the oldest that admits the rank */
    struct rendezvous *rival;   /* the proposal with the lowest name */
};

static bool has_lower_name(const struct rendezvous *one, const struct rendezvous *other)
{
    return strcmp(one->state->path, other->state->path) < 0;
}

/* Keeps or releases `found`. */
static void add_candidate(struct candidates *best, struct rendezvous *found, int32_t rank)
{
    const uint32_t phase = found->state->phase;
    const bool is_oldest =
        !best->elected || found->shared->created_ns < best->elected->shared->created_ns;

    if (phase == PHASE_PROPOSED && (!best->rival || has_lower_name(found, best->rival))) {
        rendezvous_release(best->rival);
        best->rival = found;
    } else if (phase >= PHASE_STARTING && is_oldest && admits(found, rank)) {
        rendezvous_release(best->elected);
        best->elected = found;
    } else {
        rendezvous_release(found);
    }
}

static struct candidates find_candidates(const char *own_path, int32_t rank)
{
    struct candidates best = {0};
    DIR *listing = opendir(SHM_FOLDER);
    if (!listing)
        return best;

    char topic[SHM_PATH_MAX];
    const char *own_name = basename(own_path);
    snprintf(topic, sizeof topic, "%.*s", (int)(strrchr(own_name, '.') - own_name), own_name);

    for (;;) {
        const char *name;
        const int fd = shm_file_open_next(listing, topic, &name);
        if (fd < 0)
            break;

        struct rendezvous *found = map_file(fd);
        if (found && strcmp(name, own_name) != 0 && rendezvous_has_daemon(found))
            add_candidate(&best, found, rank);
        else
            rendezvous_release(found);
    }
    closedir(listing);
    return best;
}

/* Lamport's one-bit election. A launcher shows its proposal before it looks for others, so of two
 * at least one sees the other. The higher name yields, and one that sees no rival has won. */
struct rendezvous *rendezvous_join(const struct job *job, uint64_t topic, struct error *error)
{
    char path[SHM_PATH_MAX];
    topic = hash_text(topic, job->key);
    shm_file_make_path(path, topic);

    struct rendezvous *proposal = NULL;
    const uint64_t deadline_ns = clock_monotonic_ns() + ELECTION_LIMIT_NS;
    while (clock_monotonic_ns() < deadline_ns) {
        const struct candidates others = find_candidates(path, job->rank);
        if (proposal &&
            (others.elected || (others.rival && has_lower_name(others.rival, proposal)))) {
            withdraw(proposal);
            proposal = NULL;
            shm_file_make_path(path, topic); /* the old name has been seen */
        }

        if (others.elected) {
            rendezvous_release(others.rival);
            if (take_slot(others.elected, job->rank))
                return others.elected;
            rendezvous_release(others.elected);
        } else if (others.rival) {
            futex_wait(&others.rival->state->phase, PHASE_PROPOSED,
                       clock_monotonic_ns() + ELECTION_POLL_NS);
            rendezvous_release(others.rival);
        } else if (proposal) {
            rendezvous_set_phase(proposal, PHASE_STARTING);
            return proposal;
        } else {
            proposal = propose(job, path, error);
            if (!proposal)
                return NULL;
        }
    }

    withdraw(proposal);
    error_format(error, "another launcher of this job on this node does not answer");
    return NULL;
}

struct rendezvous *rendezvous_create(const struct job *job, const char *path, uint32_t step_ranks,
                                     struct error *error)
{
    struct rendezvous *rendezvous = propose(job, path, error);
    if (!rendezvous)
        return NULL;

    rendezvous->slot->rank = -1;
    rendezvous->state->step_ranks = step_ranks;
    rendezvous_set_phase(rendezvous, PHASE_STARTING);
    return rendezvous;
}

struct rendezvous *rendezvous_inherit(struct error *error)
{
    error_format(error, "this program is for uncover to start");

    struct stat file;
    if (fstat(RENDEZVOUS_DAEMON_FD, &file) || (size_t)file.st_size != sizeof(struct shared))
        return NULL;

    fcntl(RENDEZVOUS_DAEMON_FD, F_SETFD, FD_CLOEXEC);
    return map_file(RENDEZVOUS_DAEMON_FD);
}

const struct rendezvous_state *rendezvous_state(const struct rendezvous *rendezvous)
{
    return rendezvous->state;
}

struct profiler_control *rendezvous_profiler(struct rendezvous *rendezvous)
{
    return &rendezvous->shared->profiler;
}

size_t rendezvous_profiler_offset(void)
{
    return offsetof(struct shared, profiler);
}

void rendezvous_wait(struct rendezvous *rendezvous, uint32_t seen, uint64_t deadline_ns)
{
    futex_wait(&rendezvous->state->changes, seen, deadline_ns);
}

bool rendezvous_has_daemon(const struct rendezvous *rendezvous)
{
    return shm_file_lock_type(rendezvous->fd, LOCK_DAEMON) != F_UNLCK;
}

bool rendezvous_has_all_ranks(const struct rendezvous *rendezvous)
{
    const struct job *job = &rendezvous->state->job;
    return rendezvous->state->slot_count >= (job->local_size ? job->local_size : job->size);
}

bool rendezvous_expects_ranks(const struct rendezvous *rendezvous)
{
    return !rendezvous_has_all_ranks(rendezvous) &&
           clock_monotonic_ns() < rendezvous->shared->last_join_ns + RENDEZVOUS_GRACE_NS;
}

struct exit_limit rendezvous_exit_limit(const struct rendezvous *rendezvous)
{
    const uint64_t first_exit_ns = rendezvous->shared->first_exit_ns;
    const uint64_t timeout_ns = rendezvous->shared->exit_timeout_ns;
    if (!timeout_ns || first_exit_ns == UINT64_MAX)
        return (struct exit_limit){.kill_ns = UINT64_MAX, .deadline_ns = UINT64_MAX};

    const uint64_t margin_ns = TIMEOUT_MARGIN_NS + timeout_ns / 10;
    const uint64_t usable_ns = timeout_ns > margin_ns ? timeout_ns - margin_ns : 0;
    return (struct exit_limit){.kill_ns = first_exit_ns + timeout_ns,
                               .deadline_ns = first_exit_ns + usable_ns};
}

static void lower_first_exit(struct shared *shared, uint64_t exit_ns)
{
    uint64_t known_ns = shared->first_exit_ns;
    while (exit_ns < known_ns)
        if (atomic_compare_exchange_weak(&shared->first_exit_ns, &known_ns, exit_ns))
            return;
}

int rendezvous_take_daemon_fd(struct rendezvous *rendezvous)
{
    const int fd = rendezvous->daemon_fd;
    rendezvous->daemon_fd = -1;
    return fd;
}

struct command_end *rendezvous_begin_command(struct rendezvous *rendezvous, pid_t pid)
{
    const ptrdiff_t index = rendezvous->slot - rendezvous->state->slots;
    if (index >= RENDEZVOUS_COMMANDS)
        return NULL;

    struct command *command = &rendezvous->state->commands[index];
    if (segment_pid_namespace() == rendezvous->shared->pid_namespace)
        command->pid = pid;
    command->begin_ns = clock_monotonic_ns();
    return &command->end;
}

const struct slot *rendezvous_report_exit(struct rendezvous *rendezvous, int status)
{
    lower_first_exit(rendezvous->shared, clock_monotonic_ns());
    rendezvous->slot->status = status;
    rendezvous->slot->state = SLOT_ENDED;
    return rendezvous->slot;
}

bool rendezvous_leave_slot(struct rendezvous *rendezvous, uint32_t *slot_count)
{
    set_mutex(rendezvous, F_WRLCK);
    shm_file_lock(rendezvous->fd, LOCK_SLOTS, F_UNLCK, F_OFD_SETLK);
    const bool last = shm_file_lock_type(rendezvous->fd, LOCK_SLOTS) != F_RDLCK;
    *slot_count = rendezvous->state->slot_count;
    set_mutex(rendezvous, F_UNLCK);

    announce_change(rendezvous);
    return last;
}

bool rendezvous_claim_ending(struct rendezvous *rendezvous)
{
    return !atomic_exchange(&rendezvous->shared->ending_claimed, true);
}

void rendezvous_set_merge_started(struct rendezvous *rendezvous)
{
    rendezvous->state->merge_started = true;
    announce_change(rendezvous);
}

void rendezvous_set_interrupted(struct rendezvous *rendezvous)
{
    rendezvous->state->interrupted = true;
}

void rendezvous_print_messages(struct rendezvous *rendezvous)
{
    struct shared *shared = rendezvous->shared;
    if (shared->printed == shared->posted)
        return;

    /* The others wait for the one that prints: had they ended, mpirun might kill it in mid-line. */
    set_mutex(rendezvous, F_WRLCK);
    const uint32_t posted = shared->posted;
    fwrite(shared->messages + shared->printed, 1, posted - shared->printed, stderr);
    shared->printed = posted;
    set_mutex(rendezvous, F_UNLCK);
}

bool rendezvous_take_message(struct rendezvous *rendezvous, struct error *message)
{
    struct shared *shared = rendezvous->shared;
    if (shared->printed == shared->posted)
        return false;

    const char *text = shared->messages + shared->printed + strlen(MESSAGE_PREFIX);
    const char *end = strchrnul(text, '\n');
    error_format(message, "%.*s", (int)(end - text), text);
    shared->printed = (uint32_t)(end + 1 - shared->messages);
    return true;
}

void rendezvous_post_message(struct rendezvous *rendezvous, const char *text)
{
    struct shared *shared = rendezvous->shared;
    char *line = text_line(text);

    const size_t space = sizeof shared->messages - shared->posted;
    const int length =
        snprintf(shared->messages + shared->posted, space, MESSAGE_PREFIX "%s\n", line);
    if ((size_t)length < space)
        shared->posted += (uint32_t)length;
    free(line);
}

void rendezvous_set_phase(struct rendezvous *rendezvous, enum phase phase)
{
    rendezvous->state->phase = phase;
    futex_wake(&rendezvous->state->phase);
    announce_change(rendezvous);
}

void rendezvous_set_run(struct rendezvous *rendezvous, const struct run_info *run)
{
    rendezvous->state->run = *run;
}

void rendezvous_set_holds_data(struct rendezvous *rendezvous, bool holds_data)
{
    rendezvous->state->holds_data = holds_data;
}

void rendezvous_set_recorded(struct rendezvous *rendezvous, uint32_t slot)
{
    rendezvous->state->slots[slot].state = SLOT_RECORDED;
    announce_change(rendezvous);
}

void rendezvous_set_finished(struct rendezvous *rendezvous, enum merge_action action)
{
    rendezvous->state->action = action;
    rendezvous->state->finished = true;
    announce_change(rendezvous);
}

void rendezvous_set_exit_timeout(struct rendezvous *rendezvous, uint32_t timeout_s,
                                 uint64_t first_exit_ns)
{
    rendezvous->shared->exit_timeout_ns = timeout_s * NS_PER_S;
    lower_first_exit(rendezvous->shared, first_exit_ns);
}

bool rendezvous_try_close(struct rendezvous *rendezvous)
{
    return shm_file_lock(rendezvous->fd, LOCK_SLOTS, F_WRLCK, F_OFD_SETLK);
}
