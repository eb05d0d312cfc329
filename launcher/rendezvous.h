/* The rendezvous: the shared memory in which the launchers of one run on one node find each other
 * and talk to the node daemon. It is the first part of a file in /dev/shm, whose rest is the shared
 * segment. Each launcher takes a slot in it. libc alone. */
#pragma once

#include <stdatomic.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/job.h"
#include "launcher/command/child.h"
#include "launcher/run_info.h"
#include "launcher/shm_file.h"
#include "profiler/control.h"

/* How long ranks and nodes that have not begun are waited for. */
#define RENDEZVOUS_GRACE_NS (2 * NS_PER_S)

enum { RENDEZVOUS_SLOTS = 4096, RENDEZVOUS_COMMANDS = 512, RENDEZVOUS_DAEMON_FD = 3 };

/* Phases only advance. */
enum phase {
    PHASE_PROPOSED, /* by a launcher that does not yet know whether it is the node's first */
    PHASE_WITHDRAWN,
    PHASE_STARTING,
    PHASE_PLANNED, /* the segment is laid out, and waits for its helpers */
    PHASE_MEASURING,
    PHASE_UNMEASURED, /* commands run as they are */
    PHASE_REFUSED     /* commands do not run */
};

enum slot_state { SLOT_RUNNING, SLOT_ENDED, SLOT_RECORDED };

struct slot {
    _Atomic uint32_t state;
    int32_t rank;
    int32_t status; /* of the command, as waitpid gives it */
};

struct command {
    _Atomic uint64_t begin_ns; /* monotonic; 0 until it has begun */
    int32_t pid;               /* in the daemon's pid namespace, or 0 */
    struct command_end end;    /* once the slot has ended */
};

/* What everyone may read. Only the functions below change it. */
struct rendezvous_state {
    _Atomic uint32_t phase;
    _Atomic uint32_t changes; /* counts those that somebody may be waiting for */
    struct job job;           /* as the first launcher sees it */
    uint32_t step_ranks;      /* so many helpers are ranks of a Slurm step */
    char path[SHM_PATH_MAX];
    struct run_info run;        /* from PHASE_MEASURING on */
    _Atomic bool holds_data;    /* the daemon has the run in memory until the end */
    _Atomic bool finished;      /* the daemon has written all, and `action` is set */
    _Atomic bool merge_started; /* a launcher holds the run directory, and the daemon may end */
    _Atomic bool interrupted;   /* the launcher that waits for the daemon was asked to end */
    enum merge_action action;
    _Atomic uint32_t slot_count;
    struct slot slots[RENDEZVOUS_SLOTS];
    struct command commands[RENDEZVOUS_COMMANDS]; /* of the first slots */
};

/* One process's handle. Those that give one give NULL on failure. */
struct rendezvous;

/* Takes a slot in the node's rendezvous for this job and `topic`. Creates one if there is none that
 * the rank has not been in. */
struct rendezvous *rendezvous_join(const struct job *job, uint64_t topic, struct error *error);

/* For the helper step: creates one at that path, with one slot that belongs to no rank. */
struct rendezvous *rendezvous_create(const struct job *job, const char *path, uint32_t step_ranks,
                                     struct error *error);

/* The daemon's handle, from RENDEZVOUS_DAEMON_FD. */
struct rendezvous *rendezvous_inherit(struct error *error);

void rendezvous_release(struct rendezvous *rendezvous);

const struct rendezvous_state *rendezvous_state(const struct rendezvous *rendezvous);

/* The part that the profiler shares, and where it lies in the file. */
struct profiler_control *rendezvous_profiler(struct rendezvous *rendezvous);
size_t rendezvous_profiler_offset(void);

/* Sleeps while `changes` is `seen`, at most until that monotonic time. */
void rendezvous_wait(struct rendezvous *rendezvous, uint32_t seen, uint64_t deadline_ns);

bool rendezvous_has_daemon(const struct rendezvous *rendezvous);
bool rendezvous_has_all_ranks(const struct rendezvous *rendezvous);

/* Whether ranks are missing, and the latest has come within RENDEZVOUS_GRACE_NS. */
bool rendezvous_expects_ranks(const struct rendezvous *rendezvous);

/* Where the job's launcher kills all tasks some time after the first has ended. Both times are
 * monotonic, and UINT64_MAX without such a limit. */
struct exit_limit {
    uint64_t kill_ns;
    uint64_t deadline_ns; /* for our work, so that there is time to end */
};

struct exit_limit rendezvous_exit_limit(const struct rendezvous *rendezvous);

/* For launchers. */

/* Gives the creator, once, the descriptor that holds LOCK_DAEMON. Others get -1. */
int rendezvous_take_daemon_fd(struct rendezvous *rendezvous);

/* Posts the command's process as it begins, and gives the place for its end, or NULL. */
struct command_end *rendezvous_begin_command(struct rendezvous *rendezvous, pid_t pid);

/* Posts the command's status, and gives the launcher's slot. */
const struct slot *rendezvous_report_exit(struct rendezvous *rendezvous, int status);

/* True if no other launcher's command runs. Gives `slot_count` as it was at that instant. */
bool rendezvous_leave_slot(struct rendezvous *rendezvous, uint32_t *slot_count);

/* True for only one launcher, which is to act on the daemon's end. */
bool rendezvous_claim_ending(struct rendezvous *rendezvous);
void rendezvous_set_merge_started(struct rendezvous *rendezvous);
void rendezvous_set_interrupted(struct rendezvous *rendezvous);

/* Prints the messages that no launcher has printed yet. */
void rendezvous_print_messages(struct rendezvous *rendezvous);

/* Takes the next message, if there is one, for a sole launcher to print in its own way. */
bool rendezvous_take_message(struct rendezvous *rendezvous, struct error *message);

/* For the daemon, or the creator while it has the daemon's descriptor. */

void rendezvous_post_message(struct rendezvous *rendezvous, const char *text);
void rendezvous_set_phase(struct rendezvous *rendezvous, enum phase phase);
void rendezvous_set_run(struct rendezvous *rendezvous, const struct run_info *run);
void rendezvous_set_holds_data(struct rendezvous *rendezvous, bool holds_data);
void rendezvous_set_recorded(struct rendezvous *rendezvous, uint32_t slot);
void rendezvous_set_finished(struct rendezvous *rendezvous, enum merge_action action);

/* `first_exit_ns` is when a task is known to have ended, on any node, or UINT64_MAX. */
void rendezvous_set_exit_timeout(struct rendezvous *rendezvous, uint32_t timeout_s,
                                 uint64_t first_exit_ns);

/* If no launcher's command runs, admits no more launchers and returns true. */
bool rendezvous_try_close(struct rendezvous *rendezvous);
