#!/bin/bash
# The efficiencies' arithmetic, on traces made by hand.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# has_factors JQ_PATH KEY=VALUE...
has_factors() {
    local path=$1 pair
    shift
    for pair; do
        holds report.json "($path.${pair%=*} - ${pair#*=} | fabs) < 1e-6"
    done
}

finds_only() {
    same "$(jq -r '.findings[].id' report.json | grep -E '^(load_imb|communic|file_io|serial_part|lock_|openmp_)' | xargs)" "$*"
}

test_start_up_is_a_share_of_its_own() {
    trace 1 1 <<'T'
0 0 (solve run:100 init:400 run:800 finalize:900 run:1000 )solve
1 0 (solve init:400 run:600 mpi:800 finalize:1000 )solve
T
    has_factors .efficiency parallel=75 load_balance=75 communication=100 seconds=0.0004 start_up=60 \
        hidden=0 mpi_parallel=75 openmp_parallel=100
    has_factors '.region_efficiency[0]' parallel=75 seconds=0.0004
    holds report.json '.threads[0].useful_seconds == 0.0006'
    finds_only load_imbalance
}

test_hidden_time_is_left_out_for_all_of_a_ranks_threads() {
    trace 2 1 1 <<'T'
0 0 hidden:500 (team run:900 )team mpi:1000
0 1 idle:100 (team run:400 )team idle:500 (team run:700 sync:900 )team idle:1000
1 0 hidden:600 run:920 mpi:1000
2 0 hidden:990 run:1000
T
    has_factors .efficiency threads=3 seconds=0.0005 communication=80 parallel=200/3 hidden=209/3
}

test_files_are_not_communication() {
    trace 1 1 <<'T'
0 0 run:400 file:1000
1 0 run:400 file:800 mpi:1000
T
    has_factors .efficiency communication=100 load_balance=90 io=50
    finds_only file_io
}

test_jobs_are_rated_each_by_itself() {
    trace 1 1 1 <<'T'
0 0 run:400
1 0 run:200 mpi:400
2 0 unborn:600 run:700 mpi:800
T
    has_factors .efficiency parallel=70 communication=90 seconds=0.0006

    # Their communicators tell apart jobs that overlap.
    trace 1 1 1 <<'T'
c:1:1:2:1:2
c:1:2:1:3
0 0 run:400
1 0 run:200 mpi:400
2 0 unborn:300 run:400 mpi:500
T
    has_factors .efficiency parallel=70 communication=90
}

test_mpi_and_openmp_have_their_shares() {
    trace 2 2 <<'T'
0 1 idle:400 (team run:800 )team idle:1000
0 0 run:400 (solve (team run:800 )team )solve mpi:1000
1 1 idle:400 (team run:600 lock:700 run:800 )team idle:1000
1 0 run:400 (solve (team run:600 )team join:800 )solve mpi:1000
T
    has_factors .efficiency parallel=52.5 mpi_parallel=80 openmp_parallel=65.625 \
        mpi_load_balance=100 serial=20 openmp_locks=2.5
    has_factors '.region_efficiency[0]' threads=4 seconds=0.0004 parallel=81.25 mpi_parallel=100 serial=0
    holds report.json '[.threads[].openmp_wait_seconds] == [0, 0, 0.0002, 0.0001]'
    finds_only communication serial_part
}

test_imbalance_between_threads_blames_no_rank() {
    trace 2 <<'T'
0 0 (team (solve run:1000 )solve )team
0 1 idle:1 (team (solve run:201 )solve sync:1000 )team
T
    has_factors '.region_efficiency[0]' threads=2 parallel=60 load_balance=60
    finds_only load_imbalance
    finding load_imbalance '^Load balance between threads is 60 %'

    trace 2 <<'T'
0 0 (team run:500 sync:1000 )team
0 1 idle:1 (team sync:500 run:1000 )team
T
    finds_only openmp_waiting
}

test_threads_that_replace_each_other_count_once() {
    trace 3 <<'T'
0 0 (team run:999 )team join:1000
0 1 (team run:500 )team idle:510
0 2 unborn:500 (team run:999 )team idle:1000
T
    has_factors .efficiency threads=2 load_balance=100
}

test_nothing_is_claimed_where_waits_are_not_seen() {
    trace 2 <<'T'
0 0 run:900 mpi:1000
0 1 run:1000
T
    holds report.json '.efficiency | .parallel == null and .openmp_parallel == null and .mpi_parallel == 90'
    uncover-report t.prv >text
    has text 'other is given'

    trace 1 1 <<'T'
0 0 run:1000
1 0 run:500
T
    holds report.json '.efficiency | .parallel == null and (.unknown_reason | test("neither MPI"))'
    finds_only

    # A team of one is where a scaling series starts.
    trace 1 <<<'0 0 run:500 (team run:1000 )team'
    has_factors .efficiency parallel=100
}

test_threads_count_once_only_if_one_takes_over_from_another() {
    local expected
    for expected in threads=302 ended-threads=3 jobs=302; do
        "$BUILD/bench/dimension" "${expected%=*}" "${expected%=*}" 300
        uncover-report "${expected%=*}" --json >report.json
        holds report.json ".efficiency.threads == ${expected#*=}"
    done
}

run_tests
