#!/bin/bash
# Jobs under a real Slurm.
# shellcheck disable=SC2016 # the commands under test expand their own variables
# shellcheck source=tests/launcher/cluster-lib.sh
. "$SRC/tests/launcher/cluster-lib.sh"

on_launchers_of_open_mpi() {
    status 0 srun -n2 --ntasks-per-node=1 fake-imc --node uncover -o srun ./phases
    exact_burst srun/trace.prv n2
    holds check.json '.messages.count == 100'
    same "$(lines err 'n1.*GB/s')" 2
    "$MPIRUN" -np 4 --map-by ppr:2:node fake-imc --node uncover -o mpirun ./phases
    exact_burst mpirun/trace.prv n2
    ranks_by_node mpirun '{"n1":[0,1],"n2":[2,3]}'
    nodes_are_clean
}

test_srun_and_mpirun_with_open_mpi() {
    use_mpi openmpi
    workload phases
    allocation on_launchers_of_open_mpi
}

on_launchers_of_mpich() {
    srun --mpi=pmi2 -n2 --ntasks-per-node=1 fake-imc --node uncover -o srun ./phases
    exact_burst srun/trace.prv n2
    "$MPIRUN" -np 4 -ppn 2 fake-imc --node uncover -o hydra ./phases
    exact_burst hydra/trace.prv n2
    ranks_by_node hydra '{"n1":[0,1],"n2":[2,3]}'
    nodes_are_clean
}

test_srun_and_hydra_with_mpich() {
    use_mpi mpich
    workload phases
    allocation on_launchers_of_mpich
}

on_steps_without_mpi() {
    status 0 srun --mpi=none -n5 --distribution=plane=4 uncover true
    ranks_by_node "uncover-$SLURM_JOB_ID.0" '{"n1":[0,1,2,3],"n2":[4]}'
    same "$(sort err | uniq -d)" ''
    srun --mpi=none -n3 --distribution=cyclic uncover -o run true
    ranks_by_node run '{"n1":[0,2],"n2":[1]}'
    status 0 srun --mpi=none -n2 sh -c 'uncover -o run true; uncover -o run true'
    ranks_by_node "run/uncover-$SLURM_JOB_ID.1" '{"n1":[0,2],"n2":[1]}'
    ranks_by_node "run/uncover-$SLURM_JOB_ID.2" '{"n1":[0],"n2":[1]}'
    ranks_by_node run '{"n1":[0],"n2":[1]}'
    same "$(lines err 'held an earlier run')" 2
    nodes_are_clean
}

test_several_steps_uneven_ranks_and_no_mpi() {
    allocation on_steps_without_mpi
}

on_mpmd() {
    cp storm other
    printf '0 uncover -o all ./storm 10\n1-2 uncover -o all ./other 10\n' >all.conf
    srun -n3 --multi-prog all.conf
    ranks_by_node all '{"n1":[0,1],"n2":[2]}'
    holds check.json '.messages.count == 30'
    printf '0 uncover -o some ./storm 10\n1 ./other 10\n' >some.conf
    status 0 srun -n2 --multi-prog some.conf
    has err "some holds the nodes of 1 of the job's 2 ranks"
    ranks_by_node some '{"n1":[0]}'
    nodes_are_clean
}

test_mpmd_and_unwrapped_nodes() {
    use_mpi openmpi
    workload storm
    allocation on_mpmd
}

on_two_jobs() {
    local meet='touch here.$SLURM_JOB_ID; until [ -e here.1 ] && [ -e here.2 ]; do sleep 0.02; done'
    srun --mpi=none -N2 -n2 uncover -o run sh -c "$meet" &
    srun --mpi=none -N2 -n2 uncover -o run sh -c "$meet"
    wait $!
    ranks_by_node run '{"n1":[0],"n2":[1]}'
    ranks_by_node run/uncover-* '{"n1":[0],"n2":[1]}'
}

test_two_jobs_in_one_folder() {
    cluster on_two_jobs
}

on_scancel_signal() {
    srun --mpi=none -n2 uncover -o run ./signals &
    eventually test -s ready.0 -a -s ready.1
    local rt_min rt_max
    rt_min=$(kill -l RTMIN) rt_max=$(kill -l RTMAX)
    scancel --signal=USR1 "$SLURM_JOB_ID.0"
    scancel --signal="$rt_min" "$SLURM_JOB_ID.0"
    eventually grep -qx "$rt_min" signals.1
    eventually grep -qx "$rt_min" signals.0
    # Through the launchers, so that it comes after any duplicate.
    kill -"$rt_max" "$(cut -d' ' -f2 ready.0)" "$(cut -d' ' -f2 ready.1)"
    wait $!
    same "$(cat signals.0 signals.1 | xargs)" "$(kill -l USR1 RTMIN USR1 RTMIN | xargs)"
}

test_scancel_delivers_a_signal_once() {
    workload signals
    allocation on_scancel_signal
    rm ready.*
    SC_CONF=ProctrackType=proctrack/linuxproc allocation on_scancel_signal
}

partial_with_all_barriers() {
    status 0 uncover-merge "$1"
    has err '[Pp]artial'
    valid "$1/trace.prv"
    holds check.json '.mpi_calls.MPI_Barrier == 200 and (.nodes | length) == 2'
}

on_bad_endings() {
    local signal
    # Into a file for each task: srun -K may end before it has forwarded their last lines.
    if srun -K -n2 -e err.%t uncover -o crash ./endings segv; then fail "the crash was hidden"; fi
    cat err.[01] >err
    same "$(lines err 'rank 1 ended by signal 11.*uncover-merge')" 1
    nodes_are_clean
    partial_with_all_barriers crash
    # The time limit ends a job the way that scancel does: SIGTERM, and later SIGKILL.
    for signal in TERM KILL; do
        rm -f ready
        srun -n2 uncover -o $signal ./endings hang &
        eventually test -e ready
        scancel --signal=$signal "$(squeue -hs -o %i)"
        if wait $!; then fail "the cancellation was hidden"; fi
        nodes_are_clean
        partial_with_all_barriers $signal
    done
    rm KILL/raw/n2.stream
    status 0 uncover-merge KILL
    has err '1 of (the )?2 nodes|missing'
}

test_crash_scancel_and_a_lost_node() {
    use_mpi openmpi
    workload endings
    allocation on_bad_endings
}

on_killed_launcher() {
    local rank='if [ $SLURM_PROCID = 1 ]; then kill -KILL $PPID; fi
        until [ -e run/raw/1+*@n2.done ]; do sleep 0.02; done'
    status 137 srun --mpi=none -n2 uncover -o run sh -c "$rank"
    same "$(lines err 'a part of the job was killed; to merge, run')" 1
    nodes_are_clean
}

test_the_surviving_node_tells_how_to_merge() {
    allocation on_killed_launcher
}

on_helper_step() {
    if uncover --helpers step -o crash srun -K -n2 ./endings segv 2>err; then
        fail "the crash was hidden"
    fi
    same "$(lines err 'to merge, run')" 1
    same "$(lines err 'no profile with --helpers step')" 1
    partial_with_all_barriers crash
    facts crash
    holds facts.json 'map(select(.fact == "end")) | length == 2'
    status 0 env -C /proc uncover --helpers step -o /proc/run sh -c 'echo "$0"' :
    has out '^:$'
    same "$(lines err .)" 1
    has err 'on 2 of 2 nodes, such as n1: cannot create the folder /proc/run.*runs unmeasured'
    status 125 uncover --helpers step --strict -o /proc/run touch ran
    status 125 uncover --helpers step --period 0 touch ran
    [[ ! -e ran ]]
    nodes_are_clean
}

test_the_helper_step_outlives_a_crash_and_joins_its_errors() {
    need_pmi2
    use_mpi openmpi
    workload endings
    allocation on_helper_step
}

# This srun is a stand-in that prints as a prolog may, and hangs. The library shortens the wait.
test_a_helper_step_that_never_starts_is_given_up() {
    need_pmi2
    printf '#!/bin/sh\necho welcome\nexec sleep 100\n' >srun
    chmod +x srun
    cc -shared -fPIC -o hurry.so -x c - <<'C'
#define _GNU_SOURCE
#include <poll.h>
int poll(struct pollfd *fds, nfds_t count, int ms)
{
    return ppoll(fds, count, &(struct timespec){ms > 0}, 0);
}
C
    status 7 timeout -s KILL 60 env PATH="$PWD:$PATH" SLURM_JOB_NUM_NODES=1 LD_PRELOAD="$PWD/hurry.so" \
        ASAN_OPTIONS="verify_asan_link_order=0:${ASAN_OPTIONS-}" uncover --helpers step sh -c 'exit 7'
    has err "could not start the helpers' step; the command runs unmeasured"
}

# Submits an example for phases.c on emulated nodes, and waits for it.
on_submit() {
    srun --mpi=none -N2 -n2 fake-imc --node true
    fake-imc --node sbatch --quiet --output=log "$SRC/examples/$EXAMPLE.sbatch" ./phases
    until [[ -z $(squeue -h) ]]; do sleep 0.1; done
    cat log
    scontrol show job 2 | grep -q ExitCode=0:0
}

submit() {
    use_mpi openmpi
    workload phases
    EXAMPLE=$1 cluster on_submit
}

helpers_were() {
    facts run-2
    holds facts.json "[.[] | select(.fact == \"process\" and .helper >= 0 and .ended > 0 and
                                    (.name | test(\"$1\")))] | unique_by(.pid) | length == 4"
}

test_batch_script_for_sidecars() {
    submit sidecar
    exact_burst run-2/trace.prv n2
    helpers_were '^uncover-helper$'
}

test_batch_script_for_helper_ranks() {
    mpi_leaks
    submit ranks
    exact_burst run-2/trace.prv n2
    helpers_were helper-rank
}

test_batch_script_for_a_helper_step() {
    need_pmi2
    submit step
    exact_burst run-2/trace.prv n2
    holds check.json '.messages.count == 200'
    helpers_were uncover-step
}

test_batch_script_for_extrae() {
    use_mpi openmpi
    use_extrae
    extrae_xml ''
    submit extrae
    exact_burst uncover-2.0/trace.prv n2
}

test_batch_script_for_node_local_folders() {
    LOCAL_DIR=/dev/shm submit node-local
    exact_burst run-2/trace.prv n2
    holds check.json '.messages.count == 200'
}

run_tests
