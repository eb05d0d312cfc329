/* This process's place in its job. This is the only file that reads what launchers (srun, mpirun
 * and their like) put into the environment. It sends no message, needs only libc, and may be used
 * inside the application. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How an MPI library would reach the launcher. */
enum job_protocol {
    JOB_PROTOCOL_NONE,
    JOB_PROTOCOL_PMI, /* as MPICH does */
    JOB_PROTOCOL_PMIX /* as Open MPI does */
};

struct job {
    char key[256];       /* equal on all ranks of the job, and on no others */
    char name[64];       /* for a run directory; equal wherever the key is */
    int32_t rank;        /* -1 outside a parallel job */
    int32_t local_rank;  /* on this node; -1 if unknown */
    uint32_t size;       /* at least 1; a lower bound unless `size_known` */
    uint32_t local_size; /* ranks on this node; 0 if unknown */
    uint32_t nodes;      /* 0 if unknown */
    bool size_known;
    bool node_key; /* the key holds on this node only */
};

struct host_name {
    char text[65];
};

struct host_name job_host_name(void);

/* `run_id` is the user's own key, or NULL. */
void job_identify(struct job *job, const char *run_id);

/* Names this process's MPI_COMM_WORLD: equal on all its ranks, and different for each other MPI job
 * of the run, as far as the launcher tells them apart. Never 0. */
uint64_t job_world(void);

/* This process's place among the job's ranks on its node; -1 if unknown. */
int32_t job_local_rank(void);

enum job_protocol job_protocol(void);

/* Whether the parent has this process's rank too, as a rank's wrapper script does. */
bool job_parent_has_same_rank(void);

/* Whether the process is a rank of Open MPI's mpirun (PMIx) or of hydra (PMI), or descends from
 * one. */
bool job_is_under_mpirun(pid_t pid, enum job_protocol protocol);

/* Whether the command is srun, mpirun or their like. */
bool job_command_is_launcher(char *const *command);

/* Whether it is one that may start ranks on other hosts, by its allocation or its options. */
bool job_command_leaves_host(char *const *command);

/* So long after the job's first task has ended, its launcher kills the others and fails the job.
 * 0 if it does not, as far as can be seen from this host. It may read all of /proc. */
uint32_t job_exit_timeout_s(void);

/* How long the job may be held up without nearing its time limit, which its script may still need:
 * a quarter of the time that is left. UINT64_MAX if that is unknown. */
uint64_t job_spare_ns(void);

enum { JOB_COMPONENTS_MAX = 128 }; /* Slurm's own limit */

/* The components of the Slurm allocation: 1 unless it is heterogeneous. */
uint32_t job_components(void);
uint32_t job_component_nodes(uint32_t component);

/* The nodes of all components; 0 outside an allocation. */
uint32_t job_allocated_nodes(void);

/* The CPUs that the Slurm allocation has on this node, or if that is unknown the most on any node;
 * 0 outside an allocation. */
uint32_t job_allocated_cpus(void);

/* Takes from the environment what the batch script asks of its own steps, which srun would
 * otherwise apply to a step of ours. */
void job_forget_srun_defaults(void);
