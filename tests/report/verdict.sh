#!/bin/bash
# Whether memory is the limit.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# judge [ARGUMENT]...: reports on t.prv, with a socket of 4 cores, 40 GB/s and 100 ns. One core has 15 GB/s and 32 GFLOP/s.
judge() {
    echo '{"ceilings": [{"cores": 4, "socket_cores": 4, "read_gbs": 40, "peak_gflops": 128,
        "curves": {"100": [[0, 100], [40, 100]]},
        "scaling": [{"cores": 1, "read_gbs": 15, "update_gbs": 15}, {"cores": 4, "read_gbs": 40, "update_gbs": 40}]}]}' >node.json
    report t.prv --machine node.json "$@"
}

# four THREAD: for counter_trace.
four() {
    echo "$1 $1 $1 $1"
}

no_verdict() {
    finding no_verdict "$1"
    holds report.json '[.verdict, .regions[], .functions[] | .bound | values] == []'
    holds report.json 'all(.findings[]; .id != "attained_bandwidth" and .id != "verdict")'
}

test_a_function_at_90_percent_is_bound_and_one_at_10_is_not() {
    cc -O1 -g -D_GNU_SOURCE -I"$SRC" -o paced "$SRC/tests/report/paced.c" "$SRC/tests/fake-imc/hardware.c"
    status 0 fake-imc taskset -c 0 uncover --no-merge -o run ./paced
    flat_curves curves.json 10 100
    report run --curves curves.json
    holds report.json '.functions | map({(.name): .}) | add |
        .heavy.bound == "bandwidth" and (.light.bound | IN("not_bandwidth", null)) and .light.attainable_percent < 50'
    finding bandwidth_bound '^heavy, .* is bound by bandwidth'
    holds report.json '.verdict.bound == "bandwidth_at_times"'
}

test_stated_bytes_give_a_verdict_without_counters() {
    trace 1 1 <<'T'
0 0 (solve run:1000 )solve
1 0 (solve run:1000 )solve
T
    judge
    holds report.json '.stated_traffic == null'

    # 24 MB in 2 ms of thread time are 12 GB/s for each thread.
    judge --bytes solve=16000000,8000000
    holds report.json '.stated_traffic | .bound == "bandwidth" and .thread_gbs == 12 and .socket_threads == 2'
    uncover-report t.prv --machine node.json --bytes solve=24000000 | tr '\n' ' ' >text
    has text 'limit\? By your count of its bytes, .* solve is bound by bandwidth: .* GB/s'
    lacks text 'no readings'

    judge --bytes solve=2M
    holds report.json '.stated_traffic.bound == "not_bandwidth"'
    judge --bytes solve=1K
    holds report.json '.stated_traffic.bound == "neither"'

    # So many bytes cannot have come from memory.
    judge --bytes solve=1G
    holds report.json '.stated_traffic | .bound == null and (.evidence | test("one can draw only 15 GB/s"))'

    # If the socket has little more than one core, two threads at 15 GB/s have taken turns.
    sed 's/40/16/g' node.json >narrow.json
    report t.prv --machine narrow.json --bytes solve=30000000
    holds report.json '.stated_traffic | .bound == "bandwidth" and .socket_threads == 1'

    judge --bytes 'operator=(int, int)=1G'
    holds report.json '.stated_traffic | .name == "operator=(int, int)" and .bound == null and .seconds == null'
    status 0 uncover-report t.prv --bytes solve=1G
    has out '^--bytes gives no verdict on solve: the run has no ceilings'

    local bad
    for bad in solve =1G solve=much 'solve=1G,' solve=0,0; do
        status 2 uncover-report t.prv --bytes "$bad"
        has err '\--bytes: '
    done
    status 2 uncover-report --compare t.prv t.prv --bytes solve=1G
    has err 'is for one run'
}

test_each_region_gets_its_own_verdict_and_roofline() {
    local phases
    phases="20 10 36 0 $(four stream:0.6:0:0.5)
        20 10 2.56 0 $(four chase:0.1:0:0)
        20 10 0.1 0 $(four dense:3:0:8)
        20 10 8 0 $(four mixed:1:0:0)
        20 10 24 0 $(four near:1:0:0)"
    counter_trace <<<"$phases"$'\n'"$phases"
    judge
    region stream '.bound == "bandwidth" and (.attainable_percent - 90 | fabs) < 0.01 and .socket_threads == 4 and
        .latency_ns == 100 and (.advice | test("More cores will not help"))'
    region stream '.thread_gflops == 1 and .roofline_limit == "memory" and (.roofline_percent - 90 | fabs) < 1'
    region chase '.bound == "latency" and .roofline_gflops == null'
    region dense '.bound == "neither" and .roofline_limit == "compute" and .roofline_gflops == 32 and .roofline_percent == 50'
    region mixed '.bound == "not_bandwidth"'
    region near '.bound == null and (.evidence | test("60 % of the attainable"))'
    finding latency_bound '^chase, with 20 %'
    finding verdict 'at times: its socket is saturated for 20 % of the time'

    uncover-report --all t.prv --machine node.json >text
    has text '^ *stream +bandwidth +90'
    has text '^ *near +cannot tell +60'
    has text '^ *dense .* 16 +32 +50.* compute'

    need_modules jsonschema
    $PYTHON -m jsonschema -i report.json "$SRC/schemas/report.schema.json"
}

test_few_cores_are_held_against_what_they_can_draw() {
    counter_trace <<<'20 10 13.5 0 stream:0.6:0:0.5'
    judge
    holds report.json '.verdict | .bound == "bandwidth" and .attainable_gbs == 15 and (.advice | test("use more")) and
        (.roofline_percent - 90 | fabs) < 0.01 and .roofline_limit == "memory"'
    finding attained_bandwidth 'is the limit for the cores in use'

    # One core cannot draw so much, so there are threads that the trace does not have.
    counter_trace <<<'20 10 24 0 stream:0.6:0:0.5'
    judge
    holds report.json '.verdict | .bound == null and .attainable_gbs == 40'
}

test_code_beside_a_stream_is_not_called_bound() {
    local streams='stream:0.6:0:0 stream:0.6:0:0 stream:0.6:0:0' phases
    phases="20 10 36 0 $streams dense:3:0:0
        20 10 0.001 0 $(four dense:3:0:0)"
    counter_trace <<<"$phases"$'\n'"$phases"
    judge
    region stream '.bound == "bandwidth"'
    region dense '.bound == "neither"'
}

test_silent_counters_give_no_verdict() {
    counter_trace <<<"20 10 0 0 $(four work:1:0:0)"
    judge
    no_verdict 'host has only silent memory counters'

    # Two silent channels of six may hide half as much again, and five anything.
    counter_trace <<<"20 10 6 0 $(four work:1:0:0)"
    sed -Ei 's/(:4600000[45]):[0-9]+/\1:0/g' t.prv
    judge
    finding verdict 'below the bandwidth limit: at most 1[56] %'
    finding attained_bandwidth 'is not the limit'
    sed -Ei 's/(:4600000[123]):[0-9]+/\1:0/g' t.prv
    judge
    no_verdict 'more silent channels than busy ones'
}

test_partial_counters_give_no_verdict() {
    counter_trace <<<"20 10 36 0 $(four work:1:0:0)"
    sed -Ei '/:1[0-9]0000000:46/s/:46000005:[0-9]+//; /:200000000:46/s/:46000005:[0-9]+//' t.prv
    judge
    no_verdict 'counted only a part'

    counter_trace <<<"20 10 4 0 $(four work:1:0:0)"
    sed -i 's/:WR:/:OTHER:/' t.pcf
    judge
    no_verdict 'both reads and writes'

    flat_curves curves.json 10 100
    FAKE_IMC_FAULTS=0.5=absent fake-imc uncover --no-merge -o run imc-traffic 0 0 100000 0 50
    report run --curves curves.json
    no_verdict 'lacks some of its memory counters'
}

test_impossible_rates_give_a_warning_and_no_verdict() {
    # One late reading is no evidence of that.
    counter_trace <<<$'20 10 4 0 work:1:0:0\n1 1 600 0 work:1:0:0'
    report t.prv
    holds report.json '.warnings == [] and all(.channels[]; .limit_gbs == 23.5 and .impossible == false)'

    counter_trace <<<$'100 10 4 0 work:1:0:0\n3 10 300 0 work:1:0:0'
    judge
    warning '6 channels counted more than the hardware can move.* 50 GB/s where 23.5 is the most'
    no_verdict 'more than a channel can move'

    counter_trace <<<'20 10 80 0 work:1:0:0'
    judge
    no_verdict 'far more than its curves allow'
}

run_tests
