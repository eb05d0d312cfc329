#!/bin/bash
# The importer of Paraver traces, through uncover-merge and uncover-report.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# keeps_all TRACE PCF: converting it loses no record, communicator or name.
keeps_all() {
    uncover-merge --with "$1" -o again.prv
    prvcheck again.prv
    records "$1" >before
    records again.prv >after
    same "$(comm -23 before after | head)" ''
    # It may mark where a counter starts, and close what was left open, with zeros.
    same "$(comm -13 before after | grep -Ev ':0$|:95000002:5$' | head)" ''
    names() { sed -n '/^EVENT_TYPE/,/^$/s/^[0-9 ]* \+//p' "$1" | sed 's/ *$//' | sort -u; }
    same "$(comm -23 <(names "$2") <(names again.pcf) | head)" ''
}

test_lulesh_is_kept_whole() {
    need_data lulesh
    keeps_all "$DATA/lulesh/lulesh.prv" "$DATA/lulesh/lulesh.pcf"
}

test_epoch_is_kept_whole() {
    need_data epoch
    keeps_all "$DATA/epoch/epoch_2proc.prv.gz" "$DATA/epoch/epoch_2proc.pcf"
}

test_our_own_trace_is_kept_whole() {
    "$BUILD/bench/generate" run 2 2 120
    uncover-merge run
    keeps_all run/trace.prv run/trace.pcf
    cmp before after
}

test_our_own_trace_stays_partial_and_reduced() {
    "$BUILD/bench/generate" run 2 1 120
    rm run/raw/n1.stream
    uncover-merge run --period 20ms
    report run/trace.prv
    holds report.json '.run.partial and .run.reduced'
    warning '^rank 1 left no data'
}

# The curves add labels, which here outgrow their array while the trace is still being read.
test_a_trace_with_tallies_takes_curves() {
    small_trace
    small_curves
    { printf '%s\n' EVENT_TYPE '0 95000004 what' VALUES && seq -f '%g inner' 4074; } >>t.pcf
    echo 2:0:1:1:1:400:95000004:1:95000005:7:95000006:70 >>t.prv
    uncover-merge --with t.prv --curves curves --cpu-ghz 2 -o mess.prv
    has mess.prv ':95000005:7:95000006:70'
    has mess.prv ':94000002:[1-9]'
}

test_mess_values_stand_at_their_time_however_late_a_channel_is_read() {
    small_trace
    small_curves
    awk '/^2:0:2:1:1:400:/ { print "2:0:2:1:1:350:46000001:1"
        for (i = 0; i < 260000; i++) print "2:0:1:1:1:360:7:1" } 1' t.prv >long.prv
    mv long.prv t.prv
    status 0 uncover-merge --with t.prv --curves curves --cpu-ghz 2 -o mess.prv
    has mess.prv '^2:[0-9]+:3:1:1:350000:94000001:'
}

test_files_as_people_save_them() {
    small_trace
    report t.prv
    sed -i '1s/^/\xef\xbb\xbf/; s/$/ \r\n\r/; s/^EVENT_TYPE/Event_Type/; s/^LEVEL NODE/level node/' t.prv t.pcf t.row
    truncate -s -5 t.prv
    uncover-report --json t.prv | cmp - report.json
    gzip t.prv
    uncover-report --json t.prv.gz | cmp - report.json
}

test_a_collective_may_have_its_sizes_on_the_next_line() {
    small_trace
    report t.prv
    sed -i -E 's/^(2:0:1:2:1:200)(:50000002:8)/\1\2\n\1/' t.prv
    uncover-report --json t.prv | cmp - report.json
}

test_a_collective_may_stand_anywhere_on_a_long_line() {
    small_trace
    report t.prv
    local filler
    filler=$(printf ':7:1%.0s' {1..100})
    sed -i -E "s/^(2:0:1:2:1:200)(:50000002:8)/\\1$filler\\2$filler/" t.prv
    has t.prv ':7:1:50000002:8:7:1'
    uncover-report --json t.prv | cmp - report.json
}

test_the_first_interval_of_a_trace_that_was_cut_out_is_no_peak() {
    small_trace
    sed -i -E 's/:46000001:1000:/:46000001:900000:/' t.prv
    report t.prv
    mv report.json whole.json
    sed -i '1a #20220121164408:CUTTER:ORIGINAL:"long.prv":50:50:450' t.prv
    report t.prv
    holds whole.json '.sockets[0].peak_gbs > 500'
    holds report.json ".sockets[0] | .peak_gbs < 10 and .bytes == $(jq '.sockets[0].bytes' whole.json)"
    holds report.json 'all(.channels[], .nodes[]; .peak_gbs < 10)'
}

test_a_table_has_its_warnings_on_standard_error() {
    small_trace
    echo nonsense >>t.prv
    for table in regions samples; do
        status 0 uncover-report --csv "$table" t.prv
        has err '^uncover-report: warning: .*line'
        lacks out warning
    done
}

test_only_an_abbreviated_name_is_made_whole() {
    small_trace
    sed -i 's/^1 solve/1 so..ve [solve]/; s/^2 inner/2 loop 1..n [inner]/' t.pcf
    report t.prv
    region solve '.calls == 2'
    region 'loop 1..n [inner]' '.calls == 1'
}

test_a_cut_trace_gives_the_rest_and_no_cut_number() {
    small_trace
    sed -i '/^2:0:2:1:1:300:/{s/:4000:.*/:40/;q}' t.prv
    truncate -s -1 t.prv
    report t.prv
    warning 't.prv breaks off at line 26'
    holds report.json '.run.partial and .sockets[0].read_bytes == 64 * 3000'
    holds report.json '[.cut_short[].in_call] == [null, "MPI_Barrier", "MPI_Barrier"]'
    region solve '.calls == 2'

    "$BUILD/bench/generate" run 1 2 300
    uncover-merge run -o whole.prv.gz
    truncate -s $(($(stat -c %s whole.prv.gz) / 2)) whole.prv.gz
    report whole.prv.gz
    warning 'breaks off'
    region MPI_Waitall '.calls > 100 and .calls < 600'
}

test_bad_lines_are_left_out_and_named() {
    small_trace
    sed -i '10i 2:0:9:1:1:100:1:1\n2:0:1:1:1:1.5:1:1\nnonsense\n1:0:1:1:1:100' t.prv
    report t.prv
    warning 'left out 4 lines that are not valid records, from line 10 on'
    holds report.json '.run.partial and .sockets[0].read_bytes == 960000'
}

# one_thread RECORD...: a trace of 4 ms. A record is "TIME:TYPE:VALUE...".
one_thread() {
    printf '%s\n' EVENT_TYPE '7 42000050 PAPI_TOT_INS [Instr completed]' '7 42000059 PAPI_TOT_CYC' \
        '7 42000000 PAPI_L1_DCM' '' EVENT_TYPE '0 60000019 User function' VALUES '1 work' >t.pcf
    printf '%s\n' 'LEVEL NODE SIZE 1' host >t.row
    printf '%s\n' '#Paraver (x):4000:1(1):1:1(1:1)' 1:0:1:1:1:0:4000:1 "${@/#/2:0:1:1:1:}" >t.prv
}

# counter NAME JQ_EXPRESSION
counter() {
    holds report.json "[.counters[] | select(.name == \"$1\")] | length == 1 and (.[0] | $2)"
}

test_a_bad_value_costs_only_itself() {
    for bad in 18446744073709551000 99999999999999999999 93000000000000 3000000000 -7 1.5 nan; do
        one_thread 0:42000050:0 1000:60000019:1:42000050:500 "2000:42000050:$bad:60000019:0" \
            4000:42000050:700
        report t.prv
        region work '.seconds == 0.001'
        counter PAPI_TOT_INS '.count == 1200 and .invalid_samples == 1 and .coverage_percent == 75'
        holds report.json '.run.partial | not'
    done

    one_thread 0:7:1.5:x:1:60000019:1 1000:8:18446744073709551615:60000019:0:9
    status 0 uncover-merge --with t.prv -o again.prv
    has err 'left out 3 values that are not valid'
    same "$(grep ^2: again.prv | cut -d : -f 6- | xargs)" '0:60000019:1 1000000:8:-1:60000019:0'
}

test_counter_sets_that_take_turns_are_partial() {
    one_thread 0:41999999:1:42000050:0:42000000:0 1000:42000050:10:42000000:1:41999999:2:42000059:0 \
        2000:42000050:10:42000059:5:41999999:1:42000000:0 \
        3000:42000050:10:42000000:1:41999999:2:42000059:0 4000:42000050:10:42000059:5
    uncover-merge --with t.prv -o again.prv
    for trace in t.prv again.prv; do
        report "$trace"
        counter PAPI_TOT_INS '.status == "measured" and .count == 40'
        counter PAPI_TOT_CYC '.status == "partial" and .coverage_percent == 50 and .count == 10'
        counter PAPI_L1_DCM '.status == "partial" and .coverage_percent == 50 and .count == 2'
    done

    # Without the events of the sets, and with a counter that the labels lack.
    one_thread 0:42000000:0 1000:42000000:1:42001008:0 3000:42001008:9 4000:42001008:1:42000000:0
    uncover-merge --with t.prv -o again.prv
    for trace in t.prv again.prv; do
        report "$trace"
        counter PAPI_L1_DCM '.coverage_percent == 25'
        counter counter_42001008 '.coverage_percent == 75 and .count == 10'
    done
}

test_counters_may_have_lines_and_times_of_their_own() {
    one_thread 0:42000050:0 0:60000019:1 0:42000059:0 4000:42000050:40 4000:60000019:0 4000:42000059:20
    report t.prv
    region work '.ipc == 2'
    holds report.json '[.counters[].coverage_percent] == [100, 100]'

    one_thread 0:42000050:0:42000059:0 1000:42000050:10 2000:42000059:10 4000:42000050:30:42000059:10
    report t.prv
    holds report.json '[.counters[].coverage_percent] == [100, 100]'
}

test_the_labels_of_older_versions() {
    for form in '(PAPI_TOT_INS) Instr completed' 'Instr completed (PAPI_TOT_INS)' \
        'Instructions completed (Instr completed)'; do
        one_thread 0:60000019:1:42000050:0:42000059:0:42000000:0 4000:60000019:0:42000050:4:42000059:2:42000000:1
        sed -i "s/PAPI_TOT_INS .*/$form/; s/PAPI_L1_DCM/Level 1 misses (L1 misses)/" t.pcf
        report t.prv
        region work '.ipc == 2'
        counter Level_1_misses '.count == 1'
    done
}

test_what_paraver_accepts() {
    one_thread
    cat >t.prv <<'PRV'
#Paraver (x):000000000000000000004000.0_ns: 1(1):1:2:(1:1, 1:1),2
c:1:1:2:1:2
c:1:2:1:-1
1:0:1:1:1:000000000000000000000000:-1:1
1:0:1:2:1:0:4000:1:0
2:0:1:1:1:1000:60000019:00000000000000000000001:
4:0:1:1:1:1500:1:8:8:1:0
3:0:1:1:1:1500:1500:0:1:2:1:1500:1600:8:18446744073709551615:0
2:0:1:1:1:2000:60000019:0
d:1:2:0:0
PRV
    report t.prv
    region work '.seconds == 1e-6'
    holds report.json '[.threads[].useful_seconds] == [4e-6, 4e-6] and .messages[0].bytes == 8'
    holds report.json '(.run.partial | not) and .warnings == ["t.prv: left out 2 records that are no states, events or messages"]'
}

test_records_out_of_order_are_said() {
    one_thread 2000:7:1 1000:7:2
    report t.prv
    warning '1 records are filed after later ones of their thread'
}

test_devices_survive_and_are_no_ranks() {
    printf '%s\n' EVENT_TYPE '0 7 kernel' >t.pcf
    printf '%s\n' 'LEVEL THREAD SIZE 4' 'THREAD 1.1.1' OpenCL-GPU-CQ1-host 'THREAD 1.2.1' GPU-D1.S1 >t.row
    printf '%s\n' '#Paraver (x):100_ns:0:1:2(2:0,2:0)' 1:0:1:{1,2}:1:0:100:1 1:0:1:{1,2}:2:10:20:1 \
        2:0:1:2:2:10:7:1 3:0:1:1:1:10:10:0:1:1:2:10:20:64:3333 3:0:1:2:2:10:10:0:1:2:1:10:20:64:3333 >t.prv
    uncover-merge --with t.prv -o again.prv
    same "$(records again.prv)" "$(records t.prv)"
    for trace in t.prv again.prv; do
        report "$trace"
        holds report.json '[.threads[].rank] == [0, 1] and .efficiency.threads == 2'
        holds report.json '.messages == [] and .findings == []'
    done
}

# Each rank is in an OpenCL call for 60 ns, copying and then waiting, and in MPI for 10 ns.
test_a_hosts_wait_for_its_device_is_neither_mpi_nor_openmp() {
    printf '%s\n' EVENT_TYPE '9 50000002 MPI' VALUES '8 MPI_Barrier' >t.pcf
    printf '%s\n' 'LEVEL THREAD SIZE 2' 'THREAD 1.'{1,2}.1 >t.row
    printf '%s\n' '#Paraver (x):100_ns:0:1:2(1:0,1:0)' 1:0:1:{1,2}:1:0:30:1 \
        1:0:1:{1,2}:1:30:70:17 2:0:1:{1,2}:1:30:64000000:18 \
        1:0:1:{1,2}:1:70:90:5 2:0:1:{1,2}:1:70:64000000:0:64000000:25 \
        1:0:1:{1,2}:1:90:100:13 2:0:1:{1,2}:1:90:64000000:0:50000002:8 2:0:1:{1,2}:1:100:50000002:0 >t.prv
    report t.prv
    holds report.json '.efficiency | .mpi_parallel == 90 and .parallel == null and (.unknown_reason | test("accelerator"))'
    holds report.json 'all(.findings[]; .id != "communication" and .id != "openmp_waiting")'

    need otf2-print
    uncover-merge --with t.prv -o t.otf2
    report t.otf2
    holds report.json '.efficiency | .mpi_parallel == 90 and .parallel == null and (.unknown_reason | test("accelerator"))'
}

test_missing_names_are_said() {
    small_trace
    rm t.pcf t.row
    report t.prv
    warning 't.pcf is missing'
    warning 't.row is missing'
    region MPI_Barrier '.calls == 3 and .bytes == null'
    touch t.pcf t.row
    report t.prv
    warning 't.pcf has no labels'
    warning 't.row is empty or cut short'
    small_trace
    report t.prv
    holds report.json '.warnings == []'
    sed -i '$d' t.row
    report t.prv
    warning 't.row is empty or cut short'
}

test_the_same_uncore_event_on_two_ranks_counts_once() {
    printf '%s\n' EVENT_TYPE '7 46000001 skx_unc_imc0::UNC_M_CAS_COUNT:RD:cpu=8 (x)' \
        '7 46000002 skx_unc_imc0::UNC_M_CAS_COUNT:WR:cpu=8 (x)' '7 46000003 skx_unc_imc0::UNC_M_CAS_COUNT:ALL:cpu=8 (x)' \
        '7 46000004 rapl::RAPL_ENERGY_PKG:cpu=0 (x)' >t.pcf
    printf '%s\n' '#Paraver (x):100_ns:0:1:2(1:0,1:0)' 2:0:1:{1,2}:1:100:46000001:3:46000002:1:46000003:4:46000004:8589934592 >t.prv
    report t.prv
    holds report.json '.sockets[0].package_joules == 2 and .sockets[1].bytes == 256 and .sockets[1].peak_gbs == 2.56'
}

test_a_message_filed_beyond_reach_is_kept() {
    printf '%s\n' EVENT_TYPE '0 7 step' >t.pcf
    awk 'BEGIN {
        print "#Paraver (x):400000_ns:1(2):1:2(1:1,1:1)"
        for (t = 1; t <= 300000; t++) print "2:0:1:2:1:" t ":7:" t
        print "3:0:1:1:1:299000:300000:0:1:2:1:5:300001:8:1"
        print "3:0:1:1:1:10:300000:0:1:2:1:5:300002:16:2"
    }' >t.prv
    status 0 uncover-merge --with t.prv -o again.prv
    has err '1 events are filed too far from their time'
    valid again.prv
    holds check.json '.messages == {count: 2, bytes: 24}'
    has again.prv '^3:[0-9]+:1:1:1:299000:300000:'
}

test_refusals() {
    : >t.prv
    status 1 uncover-report t.prv
    has err 'is not a Paraver trace'
    echo '#Paraver (x):9_ns:1(1):1:1(4000000000:1)' >t.prv
    status 1 uncover-report t.prv
    has err 'header is malformed, or has more than 65535 nodes or 1048576 threads'
    echo '#Paraver (x):9_ns:1(1):1:1(1:1)' >t.prv
    status 1 uncover-report t.prv
    has err 'has no valid record'
    head -c 17M /dev/zero | tr '\0' 1 >>t.prv
    status 1 uncover-report t.prv
    has err 't.prv:2: the line is longer than 16 MiB'
}

run_tests
