#!/bin/bash
# uncover-merge as a program, on generated runs. What is in the timeline is tested in unit/merger.c.
# shellcheck source=tests/lib.sh
. "$SRC/tests/lib.sh"
PATH=$PATH:$BUILD/bench

test_a_run_becomes_a_valid_trace_with_its_totals() {
    generate run 3 2 500
    status 0 uncover-merge run
    same "$(cat out)" ""
    has err '^uncover: n2 socket 1: mean 5[0-9.]+ GB/s, peak 5[0-9.]+ GB/s$'
    valid run/trace.prv
    holds check.json '.mpi_calls.MPI_Isend == 6000 and .mpi_calls.MPI_Allreduce == 300'
    holds check.json '.messages == {count: 6006, bytes: (6000 * 32768 + 6 * 4)} and .tasks == [6, 36]'
    has run/trace.row '^n1 socket 1 imc5$'
    has run/trace.prv '^# uncover: clocks aligned by round trips, to within 1.5 us$'
    # Extrae's number for that name, and the shape that Mess-Paraver looks for.
    has run/trace.pcf '^7  46096880 skx_unc_imc0::UNC_M_CAS_COUNT:RD:cpu=0 \('
    local mean
    mean=$(jq -r '([.counters.n0 | to_entries[] | select(.key | endswith("cpu=0")).value.total] | add)
        * 64 / .duration' check.json)
    has err "n0 socket 0: mean $(printf %.3f "$mean") GB/s"
    grep socket err >merged
    rm run/trace.*
    status 0 uncover-merge --totals run
    same "$(grep socket err)" "$(cat merged)"
    [[ ! -e run/trace.prv ]]
}

test_the_output_is_the_same_for_any_thread_count() {
    generate run 2 3 3000
    for ending in prv prv.gz; do
        for threads in 1 2 7; do
            uncover-merge run --threads $threads -o "t$threads.$ending"
            cmp "t1.$ending" "t$threads.$ending"
        done
    done
    gunzip <t1.prv.gz | cmp - t1.prv
}

merge_on_ranks() {
    mpi_leaks
    use_mpi "$1"
    generate run 1 2 12000
    generate tiny 1 1 1
    for ending in prv prv.gz; do
        uncover-merge run -o "serial.$ending"
        status 0 timeout 120 "$MPIRUN" -np 3 uncover-merge run -o "ranks.$ending"
        cmp "serial.$ending" "ranks.$ending"
        same "$(grep -c 'socket 0' err)" 1
        lacks err alone
    done
    cmp serial.pcf ranks.pcf
    uncover-merge tiny -o serial.prv
    timeout 120 "$MPIRUN" -np 5 uncover-merge tiny
    cmp serial.prv tiny/trace.prv
    status 1 timeout 120 "$MPIRUN" -np 2 uncover-merge absent
    same "$(grep -c 'absent is not a run directory' err)" 1
}

test_open_mpi_ranks_write_the_same_bytes() {
    merge_on_ranks openmpi
}

test_mpich_ranks_write_the_same_bytes() {
    merge_on_ranks mpich
}

test_ranks_that_see_different_data_write_no_trace() {
    mpi_leaks
    generate run 2 1 2000
    for n in 0 1; do
        mkdir -p node$n/run/raw
        cp run/raw/n$n.stream node$n/run/raw
    done

    status 1 timeout 120 "$MPIRUN" -np 1 env -C node0 uncover-merge run -o t.prv : \
        -np 1 env -C node1 uncover-merge run -o t.prv
    same "$(grep -c 'the ranks read different data' err)" 1
    same "$(find . -name 't.*')" ""
}

test_a_window_between_samples_is_not_blamed_on_the_counters() {
    generate run 1 2 500
    status 0 uncover-merge run --from 21ms --to 22ms
    has err 'n0 socket 0: not measured, as no whole sample lies in the trace$'
}

test_a_merge_in_one_ranks_script_does_not_wait_for_the_others() {
    generate run 1 2 10
    # shellcheck disable=SC2016 # for the ranks' shell
    timeout 60 "$MPIRUN" -np 2 bash -c '((${OMPI_COMM_WORLD_RANK-$PMI_RANK} != 0)) || uncover-merge run; exit'
    valid run/trace.prv
}

test_srun_spreads_a_merge_over_two_nodes() {
    mpi_leaks
    [[ $EUID == 0 || -n ${CI-} ]] || skip "the test cluster needs root"
    need slurmctld munged
    use_mpi openmpi
    generate run 2 2 8000
    uncover-merge run -o serial.prv
    status 0 timeout 120 slurm-cluster 2 salloc -N2 -n3 bash -ec '
        srun --mpi=pmix uncover-merge run -o pmix.prv 2>pmix.err
        srun --mpi=none uncover-merge run -o none.prv 2>none.err'
    cmp serial.prv pmix.prv
    cmp serial.prv none.prv
    lacks pmix.err alone
    has none.err 'the first rank works alone, because srun was given no --mpi'
}

test_node_local_parts_merge_as_one_run() {
    generate run 3 1 100
    uncover-merge run
    for n in 0 1 2; do
        mkdir -p "part $n/raw"
        cp run/raw/n$n.stream "part $n/raw"
    done
    uncover-merge part* -o parts
    cmp run/trace.prv parts.prv
    status 0 uncover-merge run "part 1" -o twice.prv
    has err 'part 1/raw/n1.stream repeats another file'
    cmp <(grep -v '^#' run/trace.prv) <(grep -v '^#' twice.prv)
}

test_a_missing_node_is_named_and_the_rest_is_merged() {
    generate run 3 2 100
    rm run/raw/n1.stream
    : >run/raw/empty.stream
    status 0 uncover-merge run
    has err 'ranks 2, 3 left no data'
    has err 'empty.stream holds no description of its node'
    has err 'wrote run/trace.prv: .*, partial$'
    valid run/trace.prv
    has run/trace.prv '^# uncover: partial$'
    holds check.json '.tasks == [6, 24] and .mpi_calls.MPI_Isend == 800 and .messages.count == 603'
}

test_a_newer_format_is_refused_by_name() {
    mkdir -p run/raw
    python3 -c 'import sys, zlib; h = b"UNCV\3\1" + bytes(38)
sys.stdout.buffer.write(h + zlib.crc32(h).to_bytes(4, "little"))' >run/raw/n.stream
    status 1 uncover-merge run
    has err 'has format 3, and this uncover reads up to 2'
}

test_a_failed_or_interrupted_merge_leaves_all_as_it_was() {
    generate run 1 2 100000
    uncover-merge run --to 1ms
    find run -type f -exec md5sum {} + | sort >before
    status 1 bash -c 'ulimit -f 20000; exec uncover-merge run'
    has err 'cannot write run/trace.prv: File too large'
    find run -type f -exec md5sum {} + | sort | cmp before -
    TMPDIR=$PWD/absent status 1 uncover-merge run
    has err 'cannot use a temporary file in .*absent: .*set TMPDIR'

    uncover-merge run -o run/trace.prv.gz --threads 1 &
    until compgen -G 'run/*.part-*' >/dev/null; do kill -0 $!; done
    kill -TERM $!
    status 143 wait $!
    find run -type f -exec md5sum {} + | sort | cmp before -
}

test_threads_that_have_ended_share_rows_if_there_are_too_many() {
    dimension run ended-threads 66000
    status 0 uncover-merge run
    has err 'threads that ran one after the other share rows'
    has run/trace.row '^THREAD 1.2.2 and 65999 more$'
    has run/trace.prv '^#Paraver .*:2:2\(1:1,2:1\)'
    same "$(grep -c '^3:[0-9]*:1:2:2:.*:1:1:1:' run/trace.prv)" 66000

    # Threads that are alive together cannot.
    dimension alive threads 66000
    status 1 uncover-merge alive
    has err 'would have 66003 rows'
}

test_too_many_rows_for_paraver_have_a_way_out() {
    generate run 300 220 1
    ulimit -n 300
    status 1 uncover-merge run
    has err 'would have 69600 rows, and Paraver takes at most 65535: select fewer with --ranks or --nodes'
    status 0 uncover-merge run --ranks 0-9,65999
    valid run/trace.prv
    holds check.json '.tasks == [11, 24] and .nodes == ["n0", "n299"]'
}

test_a_window_and_coarser_samples_are_valid_traces() {
    generate run 2 2 1000
    uncover-merge run
    valid run/trace.prv
    jq -c '.counters | map_values(map_values(.total))' check.json >fine
    uncover-merge run --period 70ms -o coarse.prv
    valid coarse.prv
    jq -c '.counters | map_values(map_values(.total))' check.json | cmp fine -
    holds check.json '[.counters[][].samples] | unique == [6]'
    lacks coarse.prv :95000003:
    uncover-merge run --from 20.15ms --to 40.15ms --nodes n1 -o part.prv
    valid part.prv
    holds check.json '.duration == 20000000 and .nodes == ["n1"] and .mpi_calls.MPI_Isend == 400'
    status 1 uncover-merge run --from 3s
    has err 'nothing lies between 3 s and 201 ms'
    status 1 uncover-merge run --nodes n7
    has err 'no row is selected'
}

test_a_foreign_trace_needs_a_way_to_align() {
    generate other 1 2 100
    uncover-merge other -o app.prv
    generate run 1 1 100
    status 1 uncover-merge run --with app.prv
    has err 'cannot align app.prv with the run.*--offset'
    for offset in 5 -5; do
        uncover-merge run --with app.prv --offset ${offset}ms
        valid run/trace.prv
        same "$(grep -m1 '^2:[0-9]*:1:1:1:.*:50000003:31' run/trace.prv | cut -d: -f6)" \
            $((offset > 0 ? 5000999 : 999))
    done
    # As in Extrae's traces, only the CPU is known; the run knows its socket.
    sed -i -E 's/:95000007:[0-9]+//' app.prv
    uncover-merge run --with app.prv --offset 0s
    has run/trace.prv '^2:[0-9]+:1:2:1:[0-9]+:40000033:2:95000007:1(:|$)'
    status 1 uncover-merge --with app.prv -o ./app.prv.gz
    has err 'would replace the trace that is being read'
}

test_traffic_that_both_the_trace_and_the_run_have_counts_once() {
    generate run 1 1 100
    status 0 uncover-merge run -o app.prv
    grep socket err >alone
    status 0 uncover-merge run --with app.prv --offset 0s
    same "$(grep socket err)" "$(cat alone)"
    has err "the run's is used"
    valid run/trace.prv
    same "$(grep -c 'imc0::UNC_M_CAS_COUNT:RD:cpu=0 (read' run/trace.pcf)" 1
}

test_a_count_of_all_accesses_is_not_added_to_reads_and_writes() {
    printf '%s\n' '#Paraver (01/01/2025 at 10:00):64_ns:1(1):1:1(1:1)' 2:0:1:1:1:64:1:3:2:1:3:4 >t.prv
    printf '%s\n' EVENT_TYPE '7 '{'1 a_unc_imc0::UNC_M_CAS_COUNT:RD','2 a_unc_imc0::UNC_M_CAS_COUNT:WR'}':cpu=0 (x)' \
        '7 3 a_unc_imc0::UNC_M_CAS_COUNT:ALL:cpu=0 (x)' >t.pcf
    printf '%s\n' 'LEVEL NODE SIZE 1' n >t.row
    status 0 uncover-merge --totals --with t.prv
    has err 'n socket 0: mean 4.000 GB/s, peak 4.000 GB/s$'
}

test_progress_shows_on_a_terminal_only() {
    need script
    generate run 1 2 100
    script -qec 'uncover-merge run' /dev/null >terminal
    has terminal 'merging, +0 %'
    status 0 uncover-merge run
    lacks err merging
}

test_bad_usage_names_its_cause() {
    while IFS='|' read -r words cause; do
        # shellcheck disable=SC2086 # several words
        status 2 uncover-merge $words
        has err "$cause"
    done <<'END'
|name a run directory
run --fast|unknown option --fast
run -o|-o needs a value
run --format csv|--format: 'csv' is none of prv, otf2 and perfetto
run --from soon|--from: 'soon' is not a duration
run --period 0|--period: it must be above 0
run --ranks 3-1|--ranks: '3-1' is not a list
run --threads x|--threads: 'x' is not a number
run --cpu-ghz 2|--cpu-ghz goes with --curves
--with a.prv --with b.prv|only one trace
END
    status 1 uncover-merge --with notes.txt
    has err 'notes.txt is not a trace'
    status 0 uncover-merge --version
    has out '^uncover-merge [0-9]'
}

# Paraver's own kernel, where it is installed.
test_paramedir_gets_the_same_totals_from_the_views() {
    command -v paramedir >/dev/null || skip "paramedir is not on PATH"
    generate run 2 2 1000
    uncover-merge run
    valid run/trace.prv
    # It prints two decimals, so the views are made to show counts a second instead of GB/s.
    sed -i 's/{ 1 64 }/{ 1 1000000000 }/' run/views/gbs_*.cfg
    for view in gbs_channel gbs_socket0 gbs_socket1 mpi_calls mpi_time regions; do
        status 0 timeout 60 paramedir run/trace.prv run/views/$view.cfg $view.csv
        same "$(cat err)" ""
    done
    total() { awk '{ sum += $3 * $4 / 1e9 } END { printf "%.0f", sum }' "$1"; }
    same "$(total gbs_channel.csv)" "$(jq '[.counters[][].total] | add' check.json)"
    same "$(total gbs_socket1.csv)" "$(jq '[.counters[] | to_entries[] | select(.key | endswith("cpu=1")).value.total] | add' check.json)"
    has mpi_calls.csv '^Total.*	8000.00	8000.00	4000.00	400.00'
}

run_tests
