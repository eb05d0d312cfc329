#include "stream/drain/footprint_probe.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/lineage.h"
#include "stream/drain/numa.h"

#define SYSTEM_FOLDER "/sys/devices/system"

/* The time between looks is a share of the process's age, within these limits. */
#define INTERVAL_MIN_NS (100 * NS_PER_MS)
#define INTERVAL_MAX_NS (10 * NS_PER_S)
#define FIRST_FACT_NS (400 * NS_PER_MS)

/* A look takes about a fiftieth of this for each thread, so the interval is no shorter. */
#define INTERVAL_A_THREAD_NS (2 * NS_PER_MS)

/* To list a process's pages the kernel walks its page tables, and meanwhile holds up its mmap calls
 * and the daemon. So that is not done for a huge process, nor for more than 1 % of the time. */
#define NUMA_RSS_MAX_BYTES (UINT64_C(16) << 30)

enum { LOOKS_PER_AGE = 8, NUMA_PAUSE_FACTOR = 100, BYTES_PER_KIB = 1024 };

struct footprint_probe {
    pid_t pid;
    uint64_t begin_ns; /* 0 if unknown */
    uint64_t next_look_ns, next_numa_ns, next_fact_ns;
    uint64_t thread_count; /* at the last look */

    struct usage usage;
    bool complete; /* the usage is that of its end */
    char *cpus;    /* that any of its threads may run on, or NULL */
    struct numa_bytes numa;

    /* The kernel forgets the times of a thread that ends, so this is the highest sum so far. */
    struct demand {
        uint64_t at_ns, running_ns, waiting_ns;
    } demand;
};

/* What one look finds, over the threads that are alive. */
struct thread_sums {
    struct cpus allowed;
    struct cpus last_used; /* by threads that have run for a good part of the process's age */
    struct demand demand;
    uint64_t involuntary_switches;
    uint64_t count;
};

static uint64_t ns_of_clock_ticks(uint64_t ticks)
{
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t read_begin_ns(pid_t pid)
{
    const uint64_t since_boot_ns = ns_of_clock_ticks(lineage_stat(pid, LINEAGE_START_TICKS));
    struct timespec uptime;
    if (!since_boot_ns || clock_gettime(CLOCK_BOOTTIME, &uptime))
        return 0;

    const uint64_t uptime_ns = (uint64_t)uptime.tv_sec * NS_PER_S + (uint64_t)uptime.tv_nsec;
    return clock_monotonic_ns() - (uptime_ns - since_boot_ns);
}

struct footprint_probe *footprint_probe_create(pid_t pid, uint64_t begin_ns)
{
    struct footprint_probe *probe = xcalloc(1, sizeof *probe);
    probe->pid = pid;
    probe->begin_ns = begin_ns || !pid ? begin_ns : read_begin_ns(pid);
    probe->next_fact_ns = probe->begin_ns + FIRST_FACT_NS;
    return probe;
}

void footprint_probe_destroy(struct footprint_probe *probe)
{
    if (probe)
        free(probe->cpus);
    free(probe);
}

/* Zeros if the kernel keeps no such figures. */
static struct demand read_demand(pid_t pid, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pid, tid);
    struct demand demand = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return demand;

    char text[96];
    if (fgets(text, sizeof text, file)) {
        char *rest;
        demand.running_ns = strtoull(text, &rest, 10);
        demand.waiting_ns = strtoull(rest, NULL, 10);
    }
    fclose(file);
    return demand;
}

static void add_thread(struct thread_sums *sums, const struct footprint_probe *probe, pid_t tid,
                       bool wants_last_cpu)
{
    struct cpus allowed = {0};
    if (cpus_of_thread(&allowed, tid))
        return;
    for (size_t i = 0; i < COUNT_OF(allowed.words); i++)
        sums->allowed.words[i] |= allowed.words[i];

    const struct demand demand = read_demand(probe->pid, tid);
    sums->count++;
    sums->demand.running_ns += demand.running_ns;
    sums->demand.waiting_ns += demand.waiting_ns;
    sums->involuntary_switches += lineage_status(tid, "nonvoluntary_ctxt_switches:");

    const uint64_t age_ns = sums->demand.at_ns - probe->begin_ns;
    const bool is_busy = demand.running_ns + demand.waiting_ns > age_ns / LOOKS_PER_AGE;
    if (wants_last_cpu && (is_busy || tid == probe->pid))
        cpus_add(&sums->last_used, (uint32_t)(lineage_stat(tid, LINEAGE_CPU) % CPUS_MAX));
}

static void add_threads(struct thread_sums *sums, const struct footprint_probe *probe,
                        bool wants_last_cpus)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", probe->pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;

    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0)
            add_thread(sums, probe, tid, wants_last_cpus);
    }
    closedir(folder);
}

/* False if the process has let go of its memory, as it does when it ends. */
static bool look_at_usage(struct footprint_probe *probe, const struct thread_sums *sums)
{
    const uint64_t peak_bytes = lineage_status(probe->pid, "VmHWM:") * BYTES_PER_KIB;
    clockid_t clock;
    struct timespec used;
    if (!peak_bytes || clock_getcpuclockid(probe->pid, &clock) || clock_gettime(clock, &used))
        return false;

    struct usage *usage = &probe->usage;
    usage->at_ns = sums->demand.at_ns;
    usage->cpu_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    usage->peak_rss_bytes = MAX(usage->peak_rss_bytes, peak_bytes);
    usage->involuntary_switches = MAX(usage->involuntary_switches, sums->involuntary_switches);

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/io", probe->pid);
    const struct usage_io io = usage_read_io(path);
    if (io.known)
        usage->io = io;
    return true;
}

/* Keeps the look with the most memory, since a program frees it towards its end. */
static void look_at_memory(struct footprint_probe *probe, const struct cpus *cpus,
                           struct probe_budget *budget)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/numa_maps", probe->pid);
    const uint64_t start_ns = clock_monotonic_ns();
    const struct numa_bytes found = numa_read(SYSTEM_FOLDER, path, cpus);
    if (found.known && found.local + found.remote >= probe->numa.local + probe->numa.remote)
        probe->numa = found;

    const uint64_t end_ns = clock_monotonic_ns();
    budget->next_numa_ns = end_ns + NUMA_PAUSE_FACTOR * (end_ns - start_ns);
    probe->next_numa_ns = end_ns + (end_ns - probe->begin_ns);
}

static void look(struct footprint_probe *probe, struct probe_budget *budget, uint64_t now_ns)
{
    const bool has_numa = numa_has_several_nodes(SYSTEM_FOLDER);
    const bool numa_is_due = has_numa && now_ns >= MAX(probe->next_numa_ns, budget->next_numa_ns);

    struct thread_sums sums = {.demand.at_ns = now_ns};
    add_threads(&sums, probe, numa_is_due);
    probe->thread_count = sums.count;
    if (cpus_first(&sums.allowed) < 0 || !look_at_usage(probe, &sums))
        return;

    /* A process whose threads have ended may be left with its main thread's narrow mask. */
    const struct demand *before = &probe->demand;
    if (sums.demand.running_ns + sums.demand.waiting_ns >=
        before->running_ns + before->waiting_ns) {
        probe->demand = sums.demand;
        free(probe->cpus);
        probe->cpus = cpus_text(&sums.allowed);
    }

    if (!has_numa)
        probe->numa = (struct numa_bytes){.known = true, .local = probe->usage.peak_rss_bytes};
    else if (numa_is_due && probe->usage.peak_rss_bytes <= NUMA_RSS_MAX_BYTES)
        look_at_memory(probe, &sums.last_used, budget);
}

bool footprint_probe_step(struct footprint_probe *probe, struct probe_budget *budget)
{
    const uint64_t now_ns = clock_monotonic_ns();
    if (!probe->begin_ns || probe->complete || now_ns < probe->next_look_ns)
        return false;

    look(probe, budget, now_ns);
    const uint64_t age_ns = now_ns - probe->begin_ns;
    const uint64_t least_ns = MAX(INTERVAL_MIN_NS, probe->thread_count * INTERVAL_A_THREAD_NS);
    probe->next_look_ns = now_ns + MIN(MAX(age_ns / LOOKS_PER_AGE, least_ns), INTERVAL_MAX_NS);
    if (now_ns < probe->next_fact_ns)
        return false;

    probe->next_fact_ns = now_ns + age_ns;
    return true;
}

void footprint_probe_finish(struct footprint_probe *probe, const struct usage *usage,
                            const char *cpus)
{
    if (!probe->cpus && *cpus)
        probe->cpus = xstrdup(cpus);
    if (!usage->at_ns)
        return;

    probe->usage = *usage;
    probe->complete = true;
}

static void set_number(json_t *fact, const char *key, uint64_t number)
{
    json_object_set_new(fact, key, json_integer((json_int_t)(number & INT64_MAX)));
}

json_t *footprint_probe_fact(const struct footprint_probe *probe, const char *key, int64_t value)
{
    json_t *fact = json_pack("{ss sI si sb ss*}", "fact", "footprint", key, (json_int_t)value,
                             "pid", probe->pid, "complete", probe->complete, "cpus", probe->cpus);
    const struct usage *usage = &probe->usage;

    if (probe->begin_ns)
        set_number(fact, "begin_ns", probe->begin_ns);
    if (usage->at_ns) {
        set_number(fact, "end_ns", usage->at_ns);
        set_number(fact, "cpu_ns", usage->cpu_ns);
        set_number(fact, "peak_rss", usage->peak_rss_bytes);
        set_number(fact, "switches", usage->involuntary_switches);
    }
    if (usage->io.known) {
        set_number(fact, "read", usage->io.read_bytes);
        set_number(fact, "written", usage->io.write_bytes);
    }
    if (probe->demand.running_ns) {
        set_number(fact, "looked_ns", probe->demand.at_ns);
        set_number(fact, "ran_ns", probe->demand.running_ns);
        set_number(fact, "queued_ns", probe->demand.waiting_ns);
    }
    if (probe->numa.known) {
        set_number(fact, "local", probe->numa.local);
        set_number(fact, "remote", probe->numa.remote);
    }
    return fact;
}
