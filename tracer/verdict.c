/* A job on several nodes agrees in a folder raw/mpi-WORLD of the run directory:
 *
 *     ballot-NODE                claimed by a node's leader, and later holds its proposal
 *     ranks-LOWEST-LEADER-COUNT  the traced ranks of a node
 *     verdict                    a hard link to the first ballot that was cast, which binds all
 *
 * A ballot lists the leaders, or is empty to say no. */
#include "tracer/verdict.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/lineage.h"
#include "common/map.h"

#define PATIENCE_NS (2 * NS_PER_S)
/* Once there is a verdict the other nodes may count on us, so a slow file system gets longer. */
#define READING_PATIENCE_NS (60 * NS_PER_S)

struct census {
    int lowest, leader, count;
};

/* Hydra names its job nowhere but on the command line of each node's proxy. */
static uint64_t name_hydra_world(void)
{
    for (pid_t pid = getppid(); pid > 0; pid = lineage_parent(pid)) {
        char *port = lineage_word(pid, "cmdline", "--control-port", 1);
        char *group = port ? lineage_word(pid, "cmdline", "--pgid", 1) : NULL;
        const uint64_t name = group ? hash_text(hash_text(0, port), group) : 0;
        free(port);
        free(group);
        if (name)
            return name;
    }
    return 0;
}

uint64_t verdict_name_world(void)
{
    /* Slurm's comes last: under an mpirun it describes the node's daemon. */
    static const char *const variables[] = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                                            "PALS_APID", "FLUX_JOB_ID", "SLURM_STEP_ID"};
    if (getenv("MPI_LOCALRANKID"))
        return name_hydra_world() | 1;
    /* Open MPI 4's namespace has only 16 bits that differ between jobs; this variable is random. */
    const char *random = getenv("OMPI_MCA_orte_precondition_transports");
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return hash_text(hash_text(0, random ? random : ""), value) | 1;
    }
    return 1;
}

bool verdict_elect(struct pool *pool)
{
    const uint32_t world = (uint32_t)pool->process->facts.world;
    return atomic_exchange(&pool->board->led_world, world) != world;
}

/* Sleeps for an eighth of the time so far, which spares a file system that many nodes poll. */
static bool pause_within(uint64_t start_ns, uint64_t patience_ns)
{
    const uint64_t waited = clock_monotonic_ns() - start_ns;
    if (waited >= patience_ns)
        return false;
    usleep((useconds_t)(waited / NS_PER_US / 8 + 200));
    return true;
}

/* Counts this job's ranks on the board, and gives how many more are still inside MPI_Init. */
static int count_ranks(const struct pool *pool, struct census *census)
{
    const struct board_facts *own = &pool->process->facts;
    int starting = 0;
    *census = (struct census){.lowest = own->rank, .leader = own->rank};
    for (uint32_t i = 0; i < pool->board->process_count; i++) {
        const struct board_process *other = &pool->board->processes[i];
        if (other->state != PROCESS_LIVE || other->facts.world != own->world)
            continue;
        const int rank = other->facts.rank;
        starting += rank < 0;
        census->count += rank >= 0;
        if (rank >= 0 && rank < census->lowest)
            census->lowest = rank;
    }
    return starting;
}

/* Where the launcher says how many ranks the node has, a no needs no waiting. */
static bool lacks_local_ranks(const struct census *census)
{
    const char *size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    size = size ? size : getenv("MPI_LOCALNRANKS");
    return size && census->count < strtol(size, NULL, 10);
}

static int by_lowest_rank(const void *a, const void *b)
{
    return ((const struct census *)a)->lowest - ((const struct census *)b)->lowest;
}

static bool parse_census(const char *name, struct census *census)
{
    int *const fields[] = {&census->lowest, &census->leader, &census->count};
    char *at = strchr(name, '-');
    if (strncmp(name, "ranks-", strlen("ranks-")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (*at != '-')
            return false;
        *fields[i] = (int)strtol(at + 1, &at, 10);
    }
    return !*at;
}

/* Gives the number of nodes and their leaders if they have all `size` ranks, else 0. */
static int propose(int folder, int size, int *leaders)
{
    struct census *nodes = calloc((size_t)size, sizeof *nodes);
    struct dirent **names = NULL;
    const int name_count = nodes ? scandirat(folder, ".", &names, NULL, NULL) : 0;
    int count = 0;
    long ranks = 0;
    for (int i = 0; i < name_count; i++) {
        if (count < size && parse_census(names[i]->d_name, &nodes[count]))
            ranks += nodes[count++].count;
        free(names[i]);
    }
    free(names);
    count = ranks == size ? count : 0;
    if (count)
        qsort(nodes, (size_t)count, sizeof *nodes, by_lowest_rank);
    for (int i = 0; i < count; i++)
        leaders[i] = nodes[i].leader;
    free(nodes);
    return count;
}

/* The number of leaders in the verdict, or -1 if there is none to be read. */
static int read_verdict(int folder, int size, int *leaders)
{
    const int fd = openat(folder, "verdict", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    const ssize_t bytes = read(fd, leaders, (size_t)size * sizeof *leaders);
    close(fd);
    return bytes < 0 ? -1 : (int)((size_t)bytes / sizeof *leaders);
}

/* True if there is a verdict now, ours or another's. */
static bool cast(int folder, const char *ballot, const int *leaders, int count)
{
    const size_t bytes = (size_t)count * sizeof *leaders;
    const int fd = openat(folder, ballot, O_WRONLY | O_CLOEXEC);
    bool whole = fd >= 0 && (!bytes || write(fd, leaders, bytes) == (ssize_t)bytes);
    whole = fd >= 0 && close(fd) == 0 && whole;
    return whole && (linkat(folder, ballot, folder, "verdict", 0) == 0 || errno == EEXIST);
}

static int create_marker(int folder, const char *name)
{
    const int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 ? -1 : close(fd);
}

/* The number of leaders, which is 0 for a no. */
static int vote(int folder, const char *ballot, const struct census *census, int size, int *leaders)
{
    char name[64];
    snprintf(name, sizeof name, "ranks-%d-%d-%d", census->lowest, census->leader, census->count);
    const bool hopeful = !lacks_local_ranks(census) && create_marker(folder, name) == 0;
    const uint64_t start = clock_monotonic_ns();
    int count;
    do {
        if ((count = read_verdict(folder, size, leaders)) >= 0)
            return count;
        count = hopeful ? propose(folder, size, leaders) : 0;
    } while (hopeful && !count && pause_within(start, PATIENCE_NS));
    const bool decided = cast(folder, ballot, leaders, count);
    if (!decided) /* nobody must come to count on a node that will give up */
        unlinkat(folder, name, 0);
    const uint64_t cast_at = clock_monotonic_ns();
    while ((count = read_verdict(folder, size, leaders)) < 0)
        if (!pause_within(cast_at, decided ? READING_PATIENCE_NS : PATIENCE_NS))
            return 0;
    return count;
}

static int agree(struct verdict *verdict, const struct pool *pool, const struct census *census,
                 struct error *error)
{
    const struct board_facts *own = &pool->process->facts;
    char path[PATH_MAX + 64], host[HOST_NAME_MAX + 1] = "", ballot[32];
    gethostname(host, sizeof host - 1);
    snprintf(ballot, sizeof ballot, "ballot-%016lx",
             hash_text(hash_text((uint64_t)pool->board->keeper_pid, host), pool->path));
    snprintf(path, sizeof path, "%s/raw/mpi-%016lx", pool->board->settings.run_dir, own->world);
    mkdir(path, 0777);
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = 0;
    if (folder < 0 || create_marker(folder, ballot)) {
        if (errno != EEXIST)
            result = error_set(error, "cannot write in %s: %m", path);
    } else if (!(verdict->node_count = vote(folder, ballot, census, own->size, verdict->leaders))) {
        result = error_set(error,
                           "not all %d ranks were found to run under uncover with one "
                           "shared run directory",
                           own->size);
    }
    if (folder >= 0)
        close(folder);
    return result;
}

int verdict_reach(struct verdict *verdict, struct pool *pool, struct error *error)
{
    const int size = pool->process->facts.size;
    const uint64_t start = clock_monotonic_ns();
    struct census census;
    *verdict = (struct verdict){.leaders = calloc((size_t)size, sizeof(int))};
    if (!verdict->leaders)
        return error_set(error, "out of memory");
    int starting;
    do
        starting = count_ranks(pool, &census);
    while (starting && census.count + starting != size && pause_within(start, PATIENCE_NS));
    if (census.count + starting == size) {
        verdict->leaders[verdict->node_count++] = census.leader;
        return 0;
    }
    if (agree(verdict, pool, &census, error) == 0)
        return 0;
    free(verdict->leaders);
    return -1;
}
