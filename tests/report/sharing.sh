#!/bin/bash
# uncover-report on several threads and on the ranks of a job. workers_unit.c covers every pass.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"
PATH=$PATH:$BUILD/bench

# same_on_threads ARGUMENT...
same_on_threads() {
    uncover-report --threads 1 "$@" >one 2>one.err
    [[ -s one ]]
    local threads
    for threads in 2 3; do
        uncover-report --threads $threads "$@" 2>err | cmp - one
        cmp err one.err
    done
}

test_every_format_is_the_same_on_any_number_of_threads() {
    small_curves
    generate run 5 3 400 functions=20
    same_on_threads run --json --curves curves --cpu-ghz 2
    holds one '(.functions | length) > 20 and (.waits | length) > 0 and .efficiency.transfer > 0'
    same_on_threads run --html /dev/stdout --curves curves --cpu-ghz 2
    same_on_threads run --all
    same_on_threads run --csv messages
    same_on_threads run --csv samples
    same_on_threads run --folded
}

test_parts_and_comparisons_are_the_same_on_any_number_of_threads() {
    generate run 4 2 300 unaligned
    generate small 2 2 200 functions=4
    same_on_threads run --json --from 11ms --to 47ms
    same_on_threads run --json --region MPI_Allreduce
    same_on_threads run --json --region stencil --from 5ms
    same_on_threads --compare small run --json
}

test_threads_that_fail_give_one_message() {
    generate run 3 1 50
    status 1 uncover-report --threads 3 run --region absent
    same "$(cat err)" "uncover-report: run: there is no region 'absent'; --csv regions lists them"
    status 1 uncover-report --threads 3 run --from 1000s
    same "$(wc -l <err)" 1

    status 2 uncover-report --threads 0 run
    has err "threads: '0' is not a number from 1 to"
}

report_on_ranks() {
    mpi_leaks
    use_mpi "$1"
    generate run 3 2 300 functions=4
    uncover-report --threads 1 run --json >one
    status 0 timeout 120 "$MPIRUN" -np "$2" uncover-report run --json
    cmp out one
    lacks err alone
}

test_more_open_mpi_ranks_than_nodes_print_one_report() {
    report_on_ranks openmpi 4
}

test_mpich_ranks_print_one_report() {
    report_on_ranks mpich 2
}

test_the_first_rank_alone_reads_a_trace() {
    mpi_leaks
    small_trace
    uncover-report t.prv --json >one
    timeout 120 "$MPIRUN" -np 2 uncover-report t.prv --json | cmp - one
}

test_a_rank_that_fails_gives_one_message_and_leaves_the_earlier_page() {
    mpi_leaks
    generate run 2 1 50
    echo earlier >page.html
    mkdir elsewhere
    status 1 timeout 120 "$MPIRUN" -np 1 uncover-report run --html page.html : \
        -np 1 env -C elsewhere uncover-report run --html page.html
    same "$(grep -c '^uncover-report:' err)" 1
    has err 'run is not a run directory'
    same "$(cat page.html*)" earlier
}

test_srun_spreads_a_report_over_two_nodes() {
    mpi_leaks
    [[ $EUID == 0 || -n ${CI-} ]] || skip "the test cluster needs root"
    need slurmctld munged
    use_mpi openmpi
    generate run 4 2 200
    uncover-report --threads 1 run --json >one
    status 0 timeout 120 slurm-cluster 2 salloc -N2 -n3 bash -c \
        'srun --mpi=pmix uncover-report run --json >ranks 2>ranks.err'
    cmp one ranks
    lacks ranks.err alone
}

run_tests
