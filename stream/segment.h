/* The shared segment: the shared memory of one run on one node. The node daemon creates and drains
 * it; application processes and helpers join it and write. It lies in one sparse file:
 *
 *     [ the launchers' part | struct segment | one pool of blocks for each process ... ]
 *
 * Space is allocated before it is touched, so a full /dev/shm is an error and never a SIGBUS.
 * The layout is private to one version; only what the daemon writes to disk is a format.
 * Nothing depends on process ids, which differ between pid namespaces. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "common/usage.h"

/* The variable in which the launcher gives the application the file's path. */
#define SEGMENT_VARIABLE "UNCOVER_BOARD"

enum {
    SEGMENT_OFFSET = 1 << 20, /* bytes left to the launchers */
    SEGMENT_PROCESSES = 4096, /* alive at once */
    SEGMENT_HELPERS = 256,
    SEGMENT_CONSTRUCTS = 2048,
    SEGMENT_BUFFER_MIN = 64 << 10,
    SEGMENT_BUFFER_DEFAULT = 2 << 20
};

enum segment_process_state { PROCESS_FREE, PROCESS_CLAIMED, PROCESS_LIVE };

/* Why a process could not have a block for each thread. */
enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_FILE_SIZE,
    SHORT_OF_ADDRESSES,
    SHORT_OF_MEMORY,
    SHORT_OF_BLOCKS,
    SHORTAGES
};

/* The slot of one process. */
struct segment_process {
    _Atomic uint32_t state;
    _Atomic uint32_t revision; /* the process adds one after it changes `facts` */
    struct segment_facts {
        int32_t pid;        /* in its own pid namespace */
        int32_t helper;     /* its index, or -1 in the application */
        int32_t rank, size; /* in MPI_COMM_WORLD; -1 and 0 without MPI */
        uint64_t world;     /* tells apart the MPI jobs of one run; equal on all ranks of each */
        uint64_t ended;     /* ticks at its orderly exit, else 0 */
        bool finalized;     /* MPI_Finalize returned */
        struct usage usage; /* at its orderly exit */
        char name[64];
        char library[48];  /* the start of MPI_Get_library_version, on rank 0 */
        char warning[512]; /* for the summary and the report */
    } facts;

    uint64_t pid_namespace; /* from segment_pid_namespace */
    uint64_t pool_offset, pool_bytes;
    uint32_t block_bytes;
    _Atomic uint32_t blocks_used;  /* so many are allocated */
    _Atomic uint32_t blocks_freed; /* by the daemon, ever; stalled threads sleep on it */
    _Atomic uint64_t blocks_taken; /* ever: the next block's serial number */
    _Atomic uint64_t dropped;      /* records */
    _Atomic uint32_t shortage;
};

enum block_state { BLOCK_FREE, BLOCK_CLAIMED, BLOCK_FILLING, BLOCK_FULL };

/* One thread fills a block; the daemon copies what is `used`, and frees the block when full. */
struct block {
    _Atomic uint32_t state;
    uint32_t thread;
    uint64_t serial; /* the order in which the process took its blocks */
    uint64_t base;   /* ticks that the first timed record counts from */
    _Atomic uint32_t used;
    _Atomic uint32_t uncommitted; /* bytes after `used` that count if the process dies now */
    _Atomic uint64_t open_since;  /* ticks at entry to the call that the thread is in, else 0 */
    _Atomic uint32_t open_call;
    uint32_t drained; /* bytes that the daemon has copied */
    int32_t new_tid;  /* the thread's gettid() in its first block, until the daemon has seen it */
    bool ends_thread; /* no block of this thread follows */
    uint8_t data[];
};

enum segment_helper_state { HELPER_WANTED, HELPER_SAMPLING, HELPER_FAILED, HELPER_STOPPED };

struct segment_helper {
    /* The pid that should be sampling, or 0 for nobody. A sampler sleeps on this word, and takes
     * its last sample and ends when the word is no longer its own pid. */
    _Atomic uint32_t owner;
    _Atomic uint32_t state;      /* set and woken by the sampler */
    _Atomic uint64_t sampled_ns; /* the monotonic time of its last recorded sample */
    int32_t socket;              /* index, or -1 for a node-wide helper */
    char failure[512];
    char counter_list[64 << 10]; /* what to sample; the collector's own text */
};

/* An OpenMP construct, for the profiler to find its source. */
struct segment_construct {
    _Atomic uint64_t identity; /* 0 while the entry is free */
    _Atomic bool is_described; /* by what follows */
    uint32_t pid;
    uint64_t inode, file_offset;
    char path[480];
};

struct segment_settings {
    uint64_t buffer_bytes; /* the pool of each process */
    uint32_t local_ranks;  /* that the node is known to get, or 0 */
    bool in_memory;        /* a process's records are written only when it ends */
    bool trace_mpi, trace_openmp;
    bool count_calls;         /* the CPU counters are read at MPI calls too */
    bool spawn_helpers;       /* --helpers ranks */
    char run_dir[PATH_MAX];   /* absolute */
    char cpu_counters[16384]; /* what each thread reads; the collector's own text */
};

struct pool_shape {
    uint64_t bytes;        /* of addresses, and of the file */
    uint64_t buffer_bytes; /* of these, what a process with few threads may allocate */
    uint32_t block_bytes;
};

/* Live queries for results, which uncover-results answers. The first three fields are tickets: the
 * count of queries up to some moment. An answer is whole while `writing` equals `answered`. */
struct segment_query {
    _Atomic uint32_t asked;    /* a futex that uncover-results sleeps on */
    _Atomic uint32_t writing;  /* whose answer was begun last */
    _Atomic uint32_t answered; /* a futex that the askers sleep on */
    _Atomic uint64_t offset;   /* of the answer in the file; 0 if uncover-results failed */
    uint64_t capacity;         /* bytes that are set aside there */
};

struct segment {
    uint64_t magic;
    struct segment_settings settings;
    uint64_t pid_namespace; /* the daemon's */
    bool cycles;            /* the argument of clock_ticks */
    uint64_t ticks_per_ms;  /* roughly, for thresholds */
    struct pool_shape application_pool, helper_pool;
    uint64_t file_bytes;

    _Atomic uint64_t held_bytes;     /* of the file, that are allocated */
    _Atomic uint64_t capacity_bytes; /* these and what is free; the daemon measures it */
    _Atomic uint32_t refused;        /* processes that could not join */
    _Atomic int32_t refusal;         /* the errno of the last */
    _Atomic uint32_t daemon;         /* a robust futex that the daemon owns */
    _Atomic bool holding;     /* records stay in the daemon, by the policy or for lack of disk */
    _Atomic uint32_t closed;  /* the daemon has stopped draining */
    _Atomic uint32_t wakeups; /* a futex that the daemon sleeps on */
    _Atomic uint32_t flush_asked, flush_done; /* both count requests */
    _Atomic bool spawn_claimed;               /* a rank has taken on spawning the helpers */
    _Atomic uint32_t process_count;           /* slots that have ever been used */
    _Atomic uint64_t pools_end;               /* where in the file the next pool goes */
    _Atomic uint32_t construct_count;         /* entries that are allocated */
    uint32_t helper_count;
    struct segment_query query;

    struct segment_process processes[SEGMENT_PROCESSES];
    struct segment_construct constructs[SEGMENT_CONSTRUCTS];
    struct segment_helper helpers[SEGMENT_HELPERS];
};

/* For the daemon and the launchers. */

/* Lays a segment out in the open file. The caller is the daemon. NULL on failure. */
struct segment *segment_create(int fd, const struct segment_settings *settings,
                               uint32_t helper_count, struct error *error);

/* Allocates a range of the file, extending it if need be, unless the file would then take more than
 * it leaves free. Never raises SIGXFSZ. Sets errno on failure. */
MUST_CHECK int segment_allocate(int fd, uint64_t offset, uint64_t bytes);

/* False once the process that joined in that slot has exited or replaced itself. */
bool segment_process_is_alive(int fd, uint32_t slot);

/* For any process. All but segment_open may be called from a signal handler. */

/* Maps the segment in that file, and keeps no descriptor. NULL on failure. */
struct segment *segment_open(const char *path, struct error *error);

/* The same, with errno in place of a message: EPERM if the file is no segment of this user's, and
 * EPROTO if it is another version's. */
struct segment *segment_map(const char *path);

void segment_close(struct segment *segment);

/* Opens the file if it is a segment of this user's. Gives -1 and errno on failure. */
int segment_open_checked(const char *path);

/* Keeps errno. */
void segment_close_checked(int fd);

/* Differs between versions of uncover. */
uint64_t segment_magic(void);

/* A number for the calling process's pid namespace, or 0 if /proc does not tell. */
uint64_t segment_pid_namespace(void);

/* The lock that the process in a slot holds on the file. */
static inline struct flock segment_lock_of(uint32_t slot)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = SEGMENT_OFFSET + slot, .l_len = 1};
}

/* The bytes of a buffer at which all buffers together take an eighth of the capacity. */
uint64_t segment_buffer_share(const struct segment *segment);

void segment_wake_daemon(struct segment *segment);

bool segment_has_daemon(const struct segment *segment);

/* Has the daemon take all that is recorded so far, and notice who has died. False if that was not
 * done in time. */
bool segment_flush(struct segment *segment, uint64_t timeout_ns);
