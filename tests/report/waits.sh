#!/bin/bash
# Waits, their causes, the ideal network and payloads: on simulated traces whose answers are known,
# on other projects' traces, and on real runs.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# simulated PATTERN [SEED]: leaves the report in report.json, and what is known in known.json.
simulated() {
    need $PYTHON
    $PYTHON "$SRC/tests/report/simulate.py" "$@" >known.json
    uncover-report --json t.prv >report.json
}

# first_delay RANK NAME: it has at least 90 % of the waiting.
first_delay() {
    holds report.json "([.waits[].seconds] | add) as \$all | .delays[0] |
        .rank == $1 and .name == \"$2\" and .caused_seconds >= 0.9 * \$all"
}

has_the_known_ideal_time() {
    holds report.json ".efficiency.ideal_seconds == $(jq .ideal_seconds known.json)"
}

# not_replayed REASON
not_replayed() {
    holds report.json ".efficiency | .serialisation == null and .transfer == null and
        (.no_replay_reason | test(\"$1\"))"
    warning "^serialisation and transfer are unknown.*$1"
}

test_each_kind_of_wait_has_its_ranks_call_and_time() {
    simulated kinds
    holds report.json '[.waits[] | select(.rank == 0 and .for_rank == 1 and .seconds > 0.0005) |
        [.kind, .call, (.seconds * 1000 | round)]] | reverse == [
        ["late_sender", "MPI_Recv", 1], ["late_receiver", "MPI_Ssend", 2],
        ["collective", "MPI_Allreduce", 4], ["late_broadcast", "MPI_Bcast", 8],
        ["early_reduce", "MPI_Reduce", 16], ["late_sender", "MPI_Probe", 32],
        ["late_sender", "MPI_Test", 64], ["late_receiver", "MPI_Wait", 128],
        ["collective", "MPI_Waitall", 256], ["late_receiver", "MPI_Test", 512]]'
    first_delay 1 solve
    has_the_known_ideal_time
    finding late_receiver 'rank 0 in MPI_Test'
}

test_a_chain_blames_the_slow_function_and_not_those_that_pass_the_wait_on() {
    simulated chain
    first_delay 1 solve
    holds report.json '.delays[0] | .direct_seconds < 0.4 * .caused_seconds'
    holds report.json 'any(.waits[]; .rank == 3 and .for_rank == 2 and .seconds > 0.04)'
    holds report.json '([.waits[].seconds] | add) - ([.delays[].caused_seconds] | add) | fabs < 1e-9'
    holds report.json '.critical_path[0] | .name == "solve" and .seconds == 0.0503 and
        .mean_seconds == 0.01625 and .imbalance_seconds == 0.03405'
    finding delay 'begins in solve on rank 1; other ranks only pass'
}

test_random_patterns_give_the_planted_delay_and_the_ideal_time() {
    local seed
    for seed in $(seq "${SEEDS:-10}"); do
        simulated planted "$seed"
        echo "seed $seed: $(<known.json)"
        first_delay "$(jq .rank known.json)" "$(jq -r .name known.json)"
        holds report.json "(.efficiency.ideal_seconds / $(jq .ideal_seconds known.json) - 1 | fabs < 1e-4)
            and (([.critical_path[].seconds] | add) - $(jq .seconds known.json) | fabs < 1e-9)"
    done
}

# shared_waits WORKERS SLICE_EVENTS: what the waits give for t.prv.
shared_waits() {
    SLICE_EVENTS=$2 "$BUILD/tests/report/in_parts" t.prv "$1" curves | jq -cs ".[0] | $OF_WAITS"
}

test_random_programs_give_the_same_for_any_workers_and_slices() {
    local OF_WAITS='.waits, .delays, .critical_path, .efficiency, .threads' seed pattern sharing
    small_curves
    for seed in $(seq "${SEEDS:-3}"); do
        for pattern in anything damaged; do
            simulated $pattern "$seed"
            holds report.json '(.waits | length) > 10 and
                (([.waits[].seconds] | add) - ([.delays[].caused_seconds] | add) | fabs < 1e-9)'

            jq -c "$OF_WAITS" report.json >expected
            for sharing in '1 1' '2 0' '3 100' '7 20'; do
                echo "$pattern $seed on $sharing"
                # shellcheck disable=SC2086
                shared_waits $sharing | diff expected -
            done
        done
    done
}

test_a_cause_that_moves_is_blamed_for_its_own_phase() {
    simulated phases
    holds report.json '[.delays[:2][] | [.rank, .name, .percent > 47]] | sort ==
        [[0, "solve", true], [2, "solve", true]]'
}

test_the_cause_is_found_among_more_functions_than_are_kept() {
    simulated many_functions
    first_delay 3 kernel200
    holds report.json "(.critical_path | length <= 256 and .[0].name == \"kernel200\") and
        (([.critical_path[].seconds] | add) - $(jq .seconds known.json) | fabs < 1e-9)"
}

test_ranks_that_take_turns_lose_to_serialisation() {
    simulated turns
    has_the_known_ideal_time
    holds report.json '.efficiency | .serialisation == 25 and (.transfer * 100 | round) == 9963'
    finding serialisation 'is 25 %.* 4 ms in solve'
}

test_a_rank_that_leaves_a_collective_early_has_waited_for_the_last_before_that() {
    simulated scan
    holds report.json '[.waits[] | select(.call == "MPI_Scan") | [.kind, .rank, .for_rank, .seconds]] ==
        [["collective", 2, 1, 0.001]]'
    has_the_known_ideal_time
}

# With a history for each, the report takes over 250 MiB.
test_messages_and_rounds_that_pile_up_keep_no_histories() {
    need $PYTHON /usr/bin/time
    ! is_sanitized || skip "a sanitizer holds freed memory back"
    $PYTHON "$SRC/tests/report/simulate.py" backlog >known.json
    /usr/bin/time -f %M -o kib uncover-report --json t.prv >report.json
    first_delay 1 solve
    [ "$(<kib)" -lt 70000 ] || fail "the report took $(<kib) KiB"
}

test_a_part_is_replayed_unless_its_edges_cut_many_waits() {
    simulated chain
    report t.prv --from 10ms --to 30ms
    first_delay 1 solve
    holds report.json '.efficiency.transfer > 99'

    report t.prv --from 10ms --to 10.5ms
    not_replayed 'outside the chosen part'
    report t.prv --region solve
    not_replayed 'outside the chosen part'
}

# Ranks 2 and 3 are a job of their own, which starts long after ranks 0 and 1 have ended.
test_the_times_of_jobs_in_turn_add_up() {
    simulated two_jobs
    holds report.json '.efficiency | .ideal_seconds == 0.003 and .serialisation == 100'
    holds report.json '.critical_path[0] | .name == "solve" and .seconds == 0.003 and .imbalance_seconds == 0'
}

test_a_wait_outlasts_clocks_that_disagree() {
    small_trace
    printf '%s\n' '' EVENT_TYPE '9 50000001 MPI' VALUES '1 MPI_Send' '2 MPI_Recv' >>t.pcf
    cat >t.prv <<'PRV'
#Paraver (01/01/2025 at 10:00):400_us:1(2):1:2(1:1,1:1),0
1:0:1:1:1:0:302:1
1:0:1:2:1:0:300:3
2:0:1:2:1:0:50000001:2
1:0:1:2:1:300:400:1
2:0:1:2:1:300:50000001:0
1:0:1:1:1:302:400:4
2:0:1:1:1:302:50000001:1
3:0:1:1:1:302:302:0:1:2:1:0:300:8:0
2:0:1:1:1:400:50000001:0
PRV
    report t.prv
    holds report.json '[.waits[] | [.kind, .rank, .seconds]] == [["late_sender", 1, 0.0003]]'
}

test_what_a_trace_lacks_makes_the_factors_unknown() {
    simulated fences
    not_replayed 'partners the trace does not name'

    simulated chain
    sed -i '/^3:/d' t.prv
    report t.prv
    not_replayed 'no messages'

    simulated turns
    sed -i '/^1:0:1:2:1:/s/:1$/:14/' t.prv
    report t.prv
    not_replayed 'not traced for a time'

    simulated turns
    sed -i '1s/4(1:1,1:1,1:1,1:1)/3(1:1,1:1,2:1)/; s/^c:1:1:4:1:2:3:4/c:1:1:3:1:2:3/; s/:0:1:4:1:/:0:1:3:2:/' t.prv
    report t.prv
    not_replayed 'several threads of a rank'

    # The later barriers still match when rank 2 lacks its first.
    simulated kinds
    sed -i '0,/^2:0:1:3:1:[0-9]*:50000002:8/{/^2:0:1:3:1:[0-9]*:50000002:8/d}' t.prv
    report t.prv
    not_replayed 'collectives could not be matched'
    holds report.json '[.threads[].late_arrivals] | add == 13'

    "$BUILD/bench/generate" run 2 2 20
    rm run/raw/n1.stream
    report run
    not_replayed 'data is missing'
    holds report.json '.payload.complete == false'
}

test_epoch_has_the_serialisation_and_transfer_of_dimemas() {
    need_data epoch
    report "$DATA/epoch/epoch_2proc.prv.gz"
    holds report.json '.efficiency | (.serialisation - 99.842 | fabs) < 0.05 and (.transfer - 99.774 | fabs) < 0.05'
}

test_a_cut_trace_has_its_messages_and_no_factors() {
    need_data lulesh
    report "$DATA/lulesh/lulesh.prv"
    not_replayed 'cut from a longer one'
    holds report.json '([.messages[].count] | add) == 484 and any(.waits[]; .kind == "late_sender")'
}

test_an_otf2_trace_has_messages_and_waits() {
    need_data score-p
    uncover-report --json "$DATA/score-p/traces.otf2" >report.json 2>err ||
        { has err 'without OTF2' && skip "built without OTF2"; }
    holds report.json '[.messages[] | [.from, .to, .count]] == [[0, 1, 8], [1, 0, 8]] and
        any(.waits[]; .kind == "late_sender" and .call == "MPI_Recv") and .efficiency.transfer < 100'
}

test_payloads_by_pair_function_and_size() {
    "$BUILD/bench/generate" run 2 2 20
    report run
    holds report.json '.payload | .messages == 164 and .message_bytes == 5242896 and
        .off_node_messages == 82 and .off_node_percent == 50 and .file_write_bytes == 0 and .complete'
    holds report.json '[.messages[] | select(.from == 1) | [.to, .count, .bytes, .off_node]] ==
        [[0, 20, 655360, false], [2, 21, 655364, true]]'
    holds report.json '[.call_payloads[] | [.call, .kind, .count, .bytes]] | sort == [
        ["MPI_Allreduce", "received", 8, 64], ["MPI_Allreduce", "sent", 8, 64],
        ["MPI_Isend", "sent", 160, 5242880], ["MPI_Recv", "received", 4, 16],
        ["MPI_Send", "sent", 4, 16], ["MPI_Waitall", "received", 160, 5242880]]'
    holds report.json '[.message_sizes[] | select(.call == "MPI_Isend") | [.min_bytes, .max_bytes, .count]] ==
        [[32768, 65535, 160]]'
}

test_a_real_chain_has_its_cause_and_its_file_access() {
    workload chain -I"$BUILD/include" -L"$BUILD/lib" -luncover -Wl,-rpath,"$BUILD/lib"
    uncover --no-merge -o run "$MPIRUN" -np 4 ./chain regions
    report run
    holds report.json '.delays[0] | .rank == 0 and .name == "slow" and .caused_seconds > 1.5'
    holds report.json 'any(.waits[]; .kind == "late_sender" and .rank == 3 and .for_rank == 2 and .seconds > 0.4)'
    holds report.json '.efficiency.transfer > 0 and (.payload | .file_write_bytes == 1000000 and
        .file_read_bytes == 500000 and .file_write_gbs > 0)'

    uncover --no-merge --min-duration 1ms -o filtered "$MPIRUN" -np 2 ./chain regions
    report filtered
    not_replayed 'filtered out'
}

test_the_profile_names_the_cause_in_a_program_without_regions() {
    workload chain -I"$BUILD/include" -L"$BUILD/lib" -luncover -Wl,-rpath,"$BUILD/lib"
    status 0 uncover --no-merge -o run "$MPIRUN" -np 4 ./chain
    ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
    compgen -G 'run/raw/*.profile' >/dev/null || skip "built without the profiler"
    report run
    holds report.json '.delays[0] | .rank == 0 and .name == "slow_function" and .kind == "function"'
    holds report.json '.critical_path[0].name == "slow_function" and
        all(.delays[]; .name != "slow_function" or .rank == 0)'
}

run_tests
