#!/bin/bash
# uncover-report --predict.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# predict GBS NS [ARGUMENT]...: from memory of 100 GB/s and 100 ns to that.
predict() {
    flat_curves ours.json 100 100
    flat_curves other.json "$1" "$2"
    report t.prv --curves ours.json --predict other.json "${@:3}"
}

# near KEY VALUE: an expression for jq.
near() {
    echo "(.$1 - ($2) | fabs < 0.01)"
}

test_profets_four_results() {
    need_data profet
    local result
    for result in lbm=69.138 GemsFDTD=15.445 cactusADM=-0.974 mcf=-11.334; do
        $PYTHON "$SRC/tests/report/counter_trace.py" "$DATA/profet/${result%=*}"
        report t.prv --curves "$DATA/profet/ddr4.json" --predict "$DATA/profet/mcdram.json" \
            --cpu-ghz 1.3 --core rob=72,ipc=2,llc=17,mshr=12
        holds report.json ".prediction | (.ipc_change_percent - (${result#*=}) | fabs) < 0.1 and
            .ipc_change_percent_low < .ipc_change_percent and .ipc_change_percent < .ipc_change_percent_high"
    done
}

# With one miss at a time, 100 cycles less for one instruction in 100 take a CPI of 4 to 3.
test_each_region_gains_by_its_own_misses() {
    counter_trace <<<'10 10 1 0 chase:0.25:0.01:0 compute:2:0:0'
    predict 100 50 --core mshr=1
    region chase "$(near ipc_change_percent 100/3) and $(near time_change_percent -25)"
    region compute '.ipc_change_percent == 0 and .time_change_percent_high == 0'
    holds report.json ".prediction | $(near ipc_change_percent 100/7) and $(near time_change_percent -12.5) and
        $(near cpu_ghz 2) and .covered_percent == 100 and .processor == \"Skylake-SP\" and .rob == 224 and .mshr == 1"

    predict 100 50 --core mshr=1 --cpu-ghz 4
    region chase "$(near ipc_change_percent 100)"
    uncover-report --all t.prv --curves ours.json --predict other.json --core mshr=1 >text
    has text '^Predicted change.* IPC \+14\.3 \(\+14\.3 to \+14\.3\)'
    has text '^ *chase +\+33\.3 .* -25\.0 '
}

test_the_same_memory_changes_nothing_and_a_slow_one_limits() {
    counter_trace <<<'10 10 60 20 stream:0.5:0.02:0'
    predict 100 100
    holds report.json ".prediction | $(near ipc_change_percent_low 0) and $(near ipc_change_percent_high 0)"
    predict 20 100
    holds report.json ".prediction | $(near ipc_change_percent -75) and $(near time_change_percent 300)"
    region stream "$(near time_change_percent 300)"
}

test_a_long_run_keeps_its_phases() {
    counter_trace <<<$'5000 1 80 0 stream:0.5:0.02:0\n5000 1 0.01 0 compute:2:0:0'
    predict 40 100
    holds report.json '.prediction.time_change_percent - 50 | fabs < 0.1'
    region compute '.ipc_change_percent == 0'
}

test_silent_counters_and_foreign_curves_predict_nothing() {
    local gbs
    for gbs in 0 160; do
        counter_trace <<<"10 10 $gbs 0 chase:0.25:0.01:0"
        predict 100 50
        holds report.json '.prediction | .ipc_change_percent == null and .covered_percent == 0'
        region chase '.ipc_change_percent == null'
        warning 'there is no prediction'
    done

    counter_trace <<<$'8 10 1 0 chase:0.25:0.01:0\n2 10 160 0 chase:0.25:0.01:0'
    predict 100 50
    warning 'the prediction covers only 80 %'
}

test_what_is_missing_is_named() {
    counter_trace <<<'2 10 1 0 chase:0.25:0.01:0'
    flat_curves other.json 100 50
    sed -i 's/PAPI_TOT_CYC/perf::cycles/; s/PAPI_L3_TCM/cache-misses/' t.pcf
    predict 100 50
    holds report.json '.prediction.ipc_change_percent > 0'

    sed -i 's/cache-misses/PAPI_L1_DCM/; s/skx_unc/new_unc/' t.pcf
    status 1 uncover-report t.prv --predict other.json
    has err "needs the threads' PAPI_L3_TCM, .*; the curves of .*; --core rob=N,ipc=F,llc=CYCLES,mshr=N,"
    sed -i 's/new_unc/icx_unc/' t.pcf
    status 1 uncover-report t.prv --predict other.json
    has err '; --core mshr=N, which uncover does not know'
    sed -i 's/:WR:/:OTHER:/' t.pcf
    status 1 uncover-report t.prv --predict other.json
    has err "a socket's reads and its writes"
    status 1 uncover-report t.prv --predict absent.json
    has err 'absent.json'

    status 2 uncover-report t.prv --core rob=1
    has err 'goes with --predict'
    status 2 uncover-report t.prv --predict other.json --core rob=1,width=4
    has err "'width=4' is none of"
    status 2 uncover-report t.prv --predict other.json --core ipc=0
    has err "'ipc=0' needs a number"
    status 2 uncover-report --compare t.prv t.prv --predict other.json
    has err 'is for one run'
}

test_a_trace_of_extrae_uncore_is_predicted_and_follows_the_schema() {
    need_data lulesh
    need_data curves
    need_modules jsonschema
    flat_curves other.json 200 300
    report "$DATA/lulesh/lulesh.prv" --curves "$DATA/curves" --cpu-ghz 2.3 --predict other.json
    holds report.json '.prediction | .covered_percent > 95 and .ipc_change_percent_high < 0'
    $PYTHON -m jsonschema -i report.json "$SRC/schemas/report.schema.json"
}

run_tests
