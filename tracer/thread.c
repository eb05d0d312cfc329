#include "tracer/thread.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/lineage.h"

THREAD_LOCAL struct thread this_thread;

enum membership { UNDECIDED, ONLY_AS_MPI, JOINED, NEVER };

static struct {
    _Atomic enum membership membership;
    char path[PATH_MAX];
    struct board *board;
    struct error failure; /* why there is no board */
    struct pool pool;
    pthread_key_t thread_end;
    pthread_mutex_t lock;
} process;

static void after_fork_in_child(void)
{
    pthread_mutex_init(&process.lock, NULL);
    if (process.membership == JOINED) {
        process.membership = NEVER;
        this_thread.state = THREAD_CLOSED;
    } else if (process.membership == UNDECIDED) {
        process.membership = ONLY_AS_MPI;
    }
}

/* Other libraries' constructors may come here before ours has run. The variable is read early,
 * because the application may clear its environment. */
static void start(void)
{
    const char *path = getenv(BOARD_VARIABLE);
    pthread_mutex_init(&process.lock, NULL);
    if (path && *path && pthread_atfork(NULL, NULL, after_fork_in_child) == 0)
        snprintf(process.path, sizeof process.path, "%s", path);
    else
        process.membership = NEVER;
}

__attribute__((constructor)) static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

/* The pen stays open, for exit handlers that call MPI_Finalize after this. */
__attribute__((destructor)) static void end(void)
{
    if (process.membership == JOINED && process.pool.process->facts.pid == getpid())
        pool_end(&process.pool);
}

static void open_board(void)
{
    const int saved = errno;
    if (process.path[0])
        process.board = board_open(process.path, &process.failure);
    errno = saved;
}

struct board *process_board(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    start_once();
    pthread_once(&once, open_board);
    return process.board;
}

static enum membership judge_ancestors(const struct board *board)
{
    enum membership membership = UNDECIDED;
    for (pid_t pid = getppid(); pid > 0; pid = lineage_parent(pid))
        for (uint32_t i = 0; i < board->process_count; i++) {
            const struct board_process *other = &board->processes[i];
            if (other->state != PROCESS_LIVE || other->facts.pid != pid)
                continue;
            if (other->facts.world)
                return NEVER;
            membership = ONLY_AS_MPI;
        }
    return membership;
}

static void close_thread(void *thread)
{
    (void)thread;
    if (this_thread.state != THREAD_CLOSED)
        pen_close(&this_thread.pen);
    this_thread.state = THREAD_CLOSED;
}

/* Without a place on the board a failure can only go to stderr: one rank a node says it. */
static void complain(void)
{
    static const char *const local_ranks[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                              "SLURM_LOCALID"};
    const char *rank = NULL;
    for (size_t i = 0; !rank && i < COUNT_OF(local_ranks); i++)
        rank = getenv(local_ranks[i]);
    if (!rank || !strcmp(rank, "0"))
        fprintf(stderr, "uncover: %s is not traced: %s\n", program_invocation_short_name,
                process.failure.text);
}

static enum membership decide(struct board *board, bool as_mpi)
{
    if (board) {
        const enum membership inherited = judge_ancestors(board);
        if (inherited == NEVER || (inherited == ONLY_AS_MPI && !as_mpi))
            return inherited;
        if ((errno = pthread_key_create(&process.thread_end, close_thread)))
            error_format(&process.failure, "cannot watch its threads: %m");
        else if (pool_join(&process.pool, board, process.path, -1, &process.failure) == 0)
            return JOINED;
    }
    complain();
    return NEVER;
}

static bool may_join(bool as_mpi)
{
    return process.membership == UNDECIDED || (process.membership == ONLY_AS_MPI && as_mpi);
}

struct pool *process_join(bool as_mpi)
{
    struct board *board = process_board();
    if (may_join(as_mpi)) {
        const int saved = errno;
        int cancel;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
        pthread_mutex_lock(&process.lock);
        if (may_join(as_mpi))
            process.membership = decide(board, as_mpi);
        pthread_mutex_unlock(&process.lock);
        pthread_setcancelstate(cancel, &cancel);
        errno = saved;
    }
    return process.membership == JOINED ? &process.pool : NULL;
}

void process_warn(const char *format, ...)
{
    const int saved = errno;
    struct board_facts *facts = &process.pool.process->facts;
    char text[sizeof facts->warning];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&process.lock);
    const size_t used = strlen(facts->warning);
    if (!strstr(facts->warning, text))
        snprintf(facts->warning + used, sizeof facts->warning - used, "%s%s", used ? "; " : "",
                 text);
    pool_publish(&process.pool);
    pthread_mutex_unlock(&process.lock);
    errno = saved;
}

bool thread_open(enum thread_role role)
{
    struct pool *pool = this_thread.state == THREAD_UNOPENED ? process_join(false) : NULL;
    if (!pool || pthread_setspecific(process.thread_end, &this_thread))
        return false;
    pen_open(&this_thread.pen, pool, role, clock_ticks(pool->board->cycles));
    this_thread.state = THREAD_READY;
    return true;
}
