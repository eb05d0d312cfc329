#include "common/job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/hostlist.h"
#include "common/lineage.h"
#include "common/map.h"
#include "common/srun_wait.h"

#define SET(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static const char *text_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* A variable's value as a number from 0 to INT32_MAX, else `otherwise`. */
static int32_t number_of(const char *name, int32_t otherwise)
{
    const char *text = text_of(name);
    char *end;
    const long value = strtol(text, &end, 10);

    const bool is_number = end != text && *end == '\0';
    return is_number && value >= 0 && value <= INT32_MAX ? (int32_t)value : otherwise;
}

static uint32_t count_of(const char *name)
{
    return (uint32_t)number_of(name, 0);
}

struct host_name job_host_name(void)
{
    struct host_name host = {0};
    gethostname(host.text, sizeof host.text - 1);
    return host;
}

/* Whether that process was started with the value that the variable has here. */
static bool shares_variable(pid_t pid, const char *name)
{
    char prefix[64];
    SET(prefix, "%s=", name);

    char *entry = lineage_word(pid, "environ", prefix, 0);
    const bool same = entry && !strcmp(entry + strlen(prefix), text_of(name));
    free(entry);
    return same;
}

/* The MPI launcher's process that started the node's ranks: the nearest ancestor that lacks this
 * rank's variable. Wrapper scripts lie in between. */
static pid_t find_rank_starter(const char *variable)
{
    pid_t pid = getppid();
    while (pid > 1 && shares_variable(pid, variable))
        pid = lineage_parent(pid);
    return pid;
}

static void key_by_process(struct job *job, pid_t pid)
{
    const uint64_t start_ticks = lineage_stat(pid, LINEAGE_START_TICKS);
    SET(job->key, "process %s %d %" PRIu64, job_host_name().text, pid, start_ticks);
    job->node_key = true;
}

/* A batch script has no step, and the step of salloc's shell has a number beyond INT32_MAX. */
static bool key_by_step(struct job *job)
{
    const int32_t step = number_of("SLURM_STEP_ID", -1);
    if (step < 0)
        return false;

    SET(job->key, "slurm %s %u %d", text_of("SLURM_JOB_ID"), count_of("SLURM_RESTART_COUNT"), step);
    SET(job->name, "%d.%d", number_of("SLURM_JOB_ID", 0), step);
    return true;
}

static bool key_by_namespace(struct job *job)
{
    if (!getenv("PMIX_NAMESPACE"))
        return false;

    /* Open MPI 4's namespace has only 16 bits that differ between jobs; this variable is random. */
    SET(job->key, "pmix %s %u %s %s", text_of("SLURM_JOB_ID"), count_of("SLURM_RESTART_COUNT"),
        text_of("PMIX_NAMESPACE"), text_of("OMPI_MCA_orte_precondition_transports"));
    return true;
}

/* MPICH tells every node's proxy the same address of mpiexec. Intel's has a variable instead. */
static bool key_by_mpiexec(struct job *job, pid_t proxy)
{
    char *address = lineage_word(proxy, "cmdline", "--control-port", 1);
    const char *name = address ? address : getenv("I_MPI_HYDRA_UUID");
    const bool found = name;

    if (found)
        SET(job->key, "hydra %s %s", text_of("SLURM_JOB_ID"), name);
    free(address);
    return found;
}

static void from_open_mpi(struct job *job)
{
    job->rank = number_of("OMPI_COMM_WORLD_RANK", -1);
    job->size = count_of("OMPI_COMM_WORLD_SIZE");
    job->local_rank = number_of("OMPI_COMM_WORLD_LOCAL_RANK", -1);
    job->local_size = count_of("OMPI_COMM_WORLD_LOCAL_SIZE");
    job->nodes = count_of("OMPI_MCA_orte_num_nodes");

    if (!key_by_namespace(job))
        key_by_process(job, getppid());
}

static void from_hydra(struct job *job)
{
    job->rank = number_of("PMI_RANK", number_of("PMI_ID", -1));
    job->size = count_of("PMI_SIZE");
    job->local_rank = number_of("MPI_LOCALRANKID", -1);
    job->local_size = count_of("MPI_LOCALNRANKS");

    const pid_t proxy = find_rank_starter("MPI_LOCALRANKID");
    if (key_by_mpiexec(job, proxy))
        return;

    /* ParaStation sets these variables under srun. */
    if (job->local_size == job->size || !key_by_step(job))
        key_by_process(job, proxy);
}

static void from_flux(struct job *job)
{
    job->rank = number_of("FLUX_TASK_RANK", -1);
    job->size = count_of("FLUX_JOB_SIZE");
    job->local_rank = number_of("FLUX_TASK_LOCAL_ID", -1);
    job->nodes = count_of("FLUX_JOB_NNODES");
    if (job->nodes == 1)
        job->local_size = job->size;
    else if (job->nodes == job->size)
        job->local_size = 1;

    /* An id is unique only in its Flux instance, and each batch job has an instance of its own. */
    SET(job->key, "flux %s %s %s", text_of("FLUX_JOB_ID"), text_of("FLUX_ENCLOSING_ID"),
        text_of("FLUX_JOB_ID_PATH"));
}

static void from_srun(struct job *job)
{
    job->rank = number_of("SLURM_PROCID", -1);
    job->size = count_of("SLURM_STEP_NUM_TASKS");
    job->local_rank = number_of("SLURM_LOCALID", -1);
    job->nodes = count_of("SLURM_STEP_NUM_NODES");

    /* This lists the node's ranks, with commas between them. */
    for (const char *at = getenv("SLURM_GTIDS"); at; at = strchr(at + 1, ','))
        job->local_size++;

    key_by_step(job);
}

static void from_pals(struct job *job)
{
    job->rank = number_of("PALS_RANKID", -1);
    job->size = count_of("PMI_SIZE");
    job->local_rank = number_of("PALS_LOCAL_RANKID", -1);
    job->local_size = count_of("PALS_LOCAL_SIZE");

    if (getenv("PALS_APID"))
        SET(job->key, "pals %s", text_of("PALS_APID"));
    else if (!key_by_namespace(job))
        key_by_process(job, find_rank_starter("PALS_RANKID"));
}

static void from_pmi(struct job *job)
{
    job->rank = number_of("PMIX_RANK", number_of("PMI_RANK", -1));
    job->size = count_of("PMI_SIZE");

    if (!key_by_namespace(job))
        key_by_process(job, find_rank_starter("PMI_RANK"));
}

static void from_nothing(struct job *job)
{
    char date[32] = "";
    const uint64_t now_ns = clock_real_ns();
    const time_t now = (time_t)(now_ns / NS_PER_S);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));

    SET(job->key, "alone %d %" PRIu64, getpid(), now_ns);
    SET(job->name, "%s-%d", date, getpid());
    job->size = job->local_size = 1;
}

struct launcher {
    const char *variable; /* a number that it gives its ranks */
    void (*describe)(struct job *job);
};

/* Ranks inherit the variables of whatever started their launcher's daemons, so a launcher comes
 * before those that it can run in. Flux and srun imitate PALS for Cray MPICH. */
static const struct launcher launchers[] = {{"OMPI_COMM_WORLD_RANK", from_open_mpi},
                                            {"MPI_LOCALRANKID", from_hydra},
                                            {"FLUX_TASK_RANK", from_flux},
                                            {"SLURM_STEP_ID", from_srun},
                                            {"PALS_RANKID", from_pals},
                                            {"PMIX_RANK", from_pmi},
                                            {"PMI_RANK", from_pmi}};

/* An interactive shell ignores the signals by which a terminal stops its jobs. */
static bool is_interactive_shell(pid_t pid)
{
    const uint64_t stops = 1U << (SIGTSTP - 1) | 1U << (SIGTTOU - 1);
    return (lineage_stat(pid, LINEAGE_IGNORED_SIGNALS) & stops) == stops;
}

/* Whether this command was typed into the shell of `srun --pty bash`, where the step's other tasks
 * do not run it. The variable alone does not tell: `srun --pty ./app` has it too, and so has each
 * step that is started from that shell. */
static bool is_typed_into_step(void)
{
    if (!getenv("SLURM_PTY_PORT"))
        return false;

    for (pid_t pid = getppid(); shares_variable(pid, "SLURM_STEP_ID"); pid = lineage_parent(pid))
        if (is_interactive_shell(pid))
            return true;
    return false;
}

/* NULL if this process is no rank. */
static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (number_of(launchers[i].variable, -1) < 0)
            continue;
        if (launchers[i].describe == from_srun && is_typed_into_step())
            return NULL;
        return &launchers[i];
    }
    return NULL;
}

/* False, and all is unknown, if this process is no rank. */
static bool ask_launcher(struct job *job)
{
    *job = (struct job){.rank = -1, .local_rank = -1};

    const struct launcher *launcher = find_launcher();
    if (launcher)
        launcher->describe(job);
    return launcher;
}

static void complete_counts(struct job *job)
{
    job->size_known = job->size > 0;
    if (job->size_known) {
        if (job->local_size == job->size)
            job->nodes = 1;
        return;
    }

    const uint32_t up_to_here = job->rank < 0 ? 1 : (uint32_t)job->rank + 1;
    job->size = job->local_size > up_to_here ? job->local_size : up_to_here;
}

static void key_by_run_id(struct job *job, const char *run_id)
{
    SET(job->key, "id %016" PRIx64 " %.200s", hash_text(0, run_id), run_id);
    job->name[0] = '\0';
    job->node_key = false;

    /* Commands without a launcher may share the id on any number of nodes. */
    if (job->rank < 0)
        job->nodes = 0;
}

void job_identify(struct job *job, const char *run_id)
{
    if (!ask_launcher(job))
        from_nothing(job);
    complete_counts(job);
    if (run_id)
        key_by_run_id(job, run_id);

    if (job->name[0])
        return;

    const uint32_t hash = (uint32_t)hash_text(0, job->key);
    const int32_t allocation = number_of("SLURM_JOB_ID", -1);
    if (allocation >= 0 && !run_id)
        SET(job->name, "%d.%08x", allocation, hash);
    else
        SET(job->name, "%08x", hash);
}

uint64_t job_world(void)
{
    struct job job;
    if (!ask_launcher(&job) || job.node_key)
        return 1;

    uint64_t world = hash_text(0, job.key);

    /* The jobs that MPICH spawns share their mpiexec, which numbers them. */
    if (getenv("MPI_LOCALRANKID")) {
        char *group = lineage_word(find_rank_starter("MPI_LOCALRANKID"), "cmdline", "--pgid", 1);
        world = hash_text(world, group ? group : "");
        free(group);
    }
    return world | 1; /* never 0 */
}

uint32_t job_exit_timeout_s(void)
{
    enum { FLUX_DEFAULT_S = 30 }; /* of its exit-timeout, which a task cannot read */
    const struct launcher *launcher = find_launcher();
    if (launcher && launcher->describe == from_flux)
        return FLUX_DEFAULT_S;
    if (!launcher || launcher->describe != from_srun)
        return 0;

    const uint32_t given_s = srun_wait_on_this_host_s("SLURM_JOB_ID");
    if (given_s)
        return given_s;
    if (getenv("SLURM_WAIT"))
        return count_of("SLURM_WAIT");
    return srun_wait_of_site_s(text_of("SLURM_CONF"));
}

int32_t job_local_rank(void)
{
    struct job job;
    ask_launcher(&job);
    return job.local_rank;
}

enum job_protocol job_protocol(void)
{
    if (getenv("OMPI_COMM_WORLD_RANK"))
        return JOB_PROTOCOL_PMIX;
    if (getenv("PMI_RANK"))
        return JOB_PROTOCOL_PMI;
    return getenv("PMIX_RANK") ? JOB_PROTOCOL_PMIX : JOB_PROTOCOL_NONE;
}

bool job_parent_has_same_rank(void)
{
    const struct launcher *launcher = find_launcher();
    return launcher && shares_variable(getppid(), launcher->variable);
}

bool job_is_under_mpirun(pid_t pid, enum job_protocol protocol)
{
    if (protocol == JOB_PROTOCOL_PMIX)
        return lineage_has_variable(pid, "OMPI_COMM_WORLD_LOCAL_SIZE=");
    return lineage_has_variable(pid, "MPI_LOCALNRANKS=");
}

/* A suffix does not count, as in mpiexec.hydra. */
static bool is_program(const char *path, const char *name)
{
    const char *file = basename(path);
    return strcspn(file, ".") == strlen(name) && !strncmp(file, name, strlen(name));
}

bool job_command_is_launcher(char *const *command)
{
    return is_program(command[0], "srun") || is_program(command[0], "mpirun") ||
           is_program(command[0], "mpiexec");
}

static bool names_hosts(const char *word)
{
    static const char *const options[] = {"H", "host", "hosts", "hostfile", "machinefile"};
    const char *name = word + strspn(word, "-");
    const size_t length = strcspn(name, "=");

    for (size_t i = 0; name > word && i < COUNT_OF(options); i++)
        if (length == strlen(options[i]) && !strncmp(name, options[i], length))
            return true;
    return false;
}

bool job_command_leaves_host(char *const *command)
{
    if (!job_command_is_launcher(command))
        return false;

    /* The shell of salloc may be on a login node, where slurmd has set nothing. */
    if (job_allocated_nodes() || is_program(command[0], "srun"))
        return job_allocated_nodes() != 1 || !getenv("SLURMD_NODENAME");

    for (char *const *word = command + 1; *word; word++)
        if (names_hosts(*word))
            return true;
    return false;
}

uint32_t job_components(void)
{
    /* A job that was submitted from a heterogeneous one inherits that one's variables. */
    const bool ours = !strcmp(text_of("SLURM_JOB_ID_HET_GROUP_0"), text_of("SLURM_JOB_ID"));
    const uint32_t count = count_of("SLURM_HET_SIZE");
    return ours && count > 1 && count <= JOB_COMPONENTS_MAX ? count : 1;
}

uint32_t job_component_nodes(uint32_t component)
{
    if (job_components() == 1)
        return count_of("SLURM_JOB_NUM_NODES");

    char name[64];
    SET(name, "SLURM_JOB_NUM_NODES_HET_GROUP_%u", component);
    return count_of(name);
}

uint32_t job_allocated_nodes(void)
{
    uint32_t nodes = 0;
    for (uint32_t i = 0; i < job_components(); i++)
        nodes += job_component_nodes(i);
    return nodes;
}

uint64_t job_spare_ns(void)
{
    /* Older versions of Slurm do not set it. It lies in the past if the limit was raised. */
    const uint64_t end_s = strtoull(text_of("SLURM_JOB_END_TIME"), NULL, 10);
    const uint64_t now_s = clock_real_ns() / NS_PER_S;
    if (end_s < now_s || end_s >= UINT64_MAX / NS_PER_S)
        return UINT64_MAX;
    return (end_s - now_s) * NS_PER_S / 4;
}

uint32_t job_allocated_cpus(void)
{
    struct host_name host = job_host_name();
    *strchrnul(host.text, '.') = '\0';

    /* A step of a heterogeneous job lists its own nodes, and the CPUs of whole components. */
    const char *nodes = job_components() == 1 ? text_of("SLURM_JOB_NODELIST") : "";

    /* A site may give Slurm other names than the hosts'. */
    int32_t place = hostlist_find(nodes, host.text);
    if (place < 0)
        place = hostlist_find(nodes, text_of("SLURMD_NODENAME"));

    return hostlist_count_at(text_of("SLURM_JOB_CPUS_PER_NODE"), place);
}

/* The variables of srun's options (src/srun/opt.c in Slurm) that would place our tasks, divert
 * their streams, or act on the job a second time. Each is a prefix, which also covers its forms for
 * the components of a heterogeneous job. */
static const char *const srun_defaults[] = {
    /* Tasks and their resources */
    "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_TASK", "SLURM_TRES_",
    "SLURM_GPU", "SLURM_GRES", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_RESV_PORTS",
    "SLURM_NCORES_PER_SOCKET", "SLURM_NSOCKETS_PER_NODE", "SLURM_THREADS",
    /* Their places */
    "SLURM_HINT", "SLURM_HOSTFILE", "SLURM_DIST", "SLURM_CPU_BIND", "SLURM_MEM_BIND",
    /* Their streams */
    "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR", "SLURM_STDINMODE", "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_DEBUG", "SLURMD_DEBUG",
    /* The program, and where it runs */
    "SLURM_BCAST", "SLURM_SEND_LIBS", "SLURM_SRUN_MULTI", "SLURM_EXTERNAL_LAUNCHER",
    "SRUN_CONTAINER", "SLURM_REMOTE_CWD", "SLURM_WORKING_DIR",
    /* What else a step does */
    "SLURM_PROLOG", "SLURM_EPILOG", "SLURM_TASK_PROLOG", "SLURM_TASK_EPILOG", "SLURM_CPU_FREQ_REQ",
    "SLURM_TIMELIMIT", "SLURM_SIGNAL", "SLURM_PROFILE"};

static bool is_srun_default(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(srun_defaults); i++)
        if (!strncmp(entry, srun_defaults[i], strlen(srun_defaults[i])))
            return true;
    return false;
}

void job_forget_srun_defaults(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!is_srun_default(*entry))
            *kept++ = *entry;
    *kept = NULL;
}
