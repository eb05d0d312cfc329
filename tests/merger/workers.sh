#!/bin/bash
# A merge that threads or MPI ranks share by nodes gives what one worker gives.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"
PATH=$PATH:$BUILD/bench

# merge_in FOLDER COMMAND...: runs it there, and keeps its summary with the files.
merge_in() {
    rm -rf "$1"
    mkdir "$1"
    (cd "$1" && timeout 120 "${@:2}" 2>summary) || fail "${*:2}: $(cat "$1/summary")"
}

test_threads_write_the_same_with_every_filter() {
    generate run 5 2 700 functions=20
    small_curves
    while read -ra options; do
        merge_in one uncover-merge ../run --threads 1 "${options[@]}"
        for threads in 2 4 5; do
            merge_in many uncover-merge ../run --threads $threads "${options[@]}"
            diff -r one many
        done
        has one/summary ' socket 1: mean [1-9]'
    done <<'END'
-o t.prv
-o t.prv.gz
-o t.prv.gz --ranks 1-2,9 --from 20.15ms --to 110ms --period 30ms --curves ../curves --cpu-ghz 2
-o t.prv --nodes n3 --no-samples
-o t.pftrace
--totals
END
}

# Three tasks, on the nodes 3, 2 and 1, have two events each at every instant. One instant is longer
# than a slice.
trace_with_ties() {
    printf '%s\n' EVENT_TYPE '0 7 first' '0 8 second' >t.pcf
    awk 'BEGIN {
        print "#Paraver (x):9000_ns:3(1,1,1):1:3(1:3,1:2,1:1)"
        for (t = 1; t <= 9000; t++)
            for (i = 0; i < (t == 5000 ? 70000 : 1); i++)
                for (type = 7; type <= 8; type++)
                    for (task = 1; task <= (i ? 1 : 3); task++)
                        print "2:0:1:" task ":1:" t ":" type ":" i + 1
    }' >t.prv
}

test_the_events_of_an_instant_are_in_the_order_of_their_nodes() {
    trace_with_ties
    uncover-merge --with t.prv -o one.prv
    same "$(grep ':1:77:' one.prv)" "$(printf '%s:1:77:7:1:8:1\n' 2:1:1:3 2:2:1:2 2:3:1:1)"
    same "$(grep -c '^2:' one.prv)" 27000
}

test_ranks_write_the_same_for_a_run_and_for_a_trace() {
    mpi_leaks
    generate run 4 2 6000 functions=20
    trace_with_ties
    for arguments in '../run -o t.prv.gz' '--with ../t.prv -o t.prv.gz' '../run --to 20ms -o t.pftrace'; do
        read -ra options <<<"$arguments"
        merge_in one uncover-merge --threads 1 "${options[@]}"
        merge_in many "$MPIRUN" -np 3 uncover-merge "${options[@]}"
        diff -r -x summary one many
        diff one/summary <(grep '^uncover' many/summary)
    done
}

test_a_worker_that_cannot_write_ends_all_with_one_message() {
    mpi_leaks
    generate run 4 2 3000
    mkdir traces
    uncover-merge run --to 1ms -o traces/t.prv
    cp -r traces before

    status 1 bash -c 'ulimit -f 9000; exec uncover-merge run --threads 4 -o traces/t.prv'
    same "$(cat err)" 'uncover-merge: cannot write traces/t.prv: File too large'
    diff -r before traces

    # Only the second rank has the limit.
    status 1 timeout 120 "$MPIRUN" -np 1 uncover-merge run -o traces/t.prv : \
        -np 1 prlimit --fsize=9000000 uncover-merge run -o traces/t.prv
    same "$(grep '^uncover' err)" 'uncover-merge: cannot write traces/t.prv: File too large'
    diff -r before traces
}

test_ranks_with_different_arguments_are_refused() {
    mpi_leaks
    generate run 2 1 10
    status 2 timeout 120 "$MPIRUN" -np 1 uncover-merge run : -np 1 uncover-merge run --to never
    same "$(grep '^uncover' err)" 'uncover-merge: all ranks must be given the same arguments'
}

# The next filter, which makes threads share rows, is collective.
test_curves_that_one_rank_lacks_end_all_with_one_message() {
    mpi_leaks
    dimension run ended-threads 66000
    small_curves
    mkdir elsewhere

    local merge=(uncover-merge "$PWD/run" --curves curves --cpu-ghz 2)
    status 1 timeout 120 "$MPIRUN" -np 1 "${merge[@]}" : -np 1 env -C elsewhere "${merge[@]}"
    same "$(grep -c '^uncover' err)" 1
    has err '^uncover-merge: .*curves'
}

run_tests
