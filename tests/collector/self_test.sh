#!/bin/bash
# The self-test passes machines that count right and no others, and says when it cannot tell.
# shellcheck source=tests/collector/lib.sh
. "$SRC/tests/collector/lib.sh"

export FAKE_IMC_STREAMS=100

# self_test STATUS VERDICT MACHINE NODES SETUP [FAKE_IMC_OPTION]...: with that many NUMA nodes to a
# socket, after a shell command that may change the machine. It leaves node.json.
self_test() {
    status "$1" fake-imc --machine "$3" --with "$4" "${@:6}" \
        sh -c "(cd \"\$FAKE_IMC_ROOT\" && $5) && uncover-info --self-test --save node.json"
    has out "^Self-test: $2"
}

# The routes with an awk action applied: $1 is the node, and $4 to $7 the shares.
routes() {
    echo "awk '$1 { print }' routes >new && mv new routes"
}

test_a_healthy_machine_passes_and_its_buffer_is_bound() {
    counters_xml '<uncore enabled="yes">UNC_M_CAS_COUNT:RD</uncore>' # writes are tested even so
    status 0 fake-imc --machine gnr --with numa uncover-info --self-test c.xml
    has out '^Self-test: passed'
    has out 'socket 1: passed; .* 1.00 times as read and 1.00 times as written'
    has out 'never moved.*: imc4 imc5 .* imc11$'
    has err 'send uncover-self-test-.*json'
    holds uncover-self-test-*.json '.self_test.verdict == "passed"'
}

test_milan_passes_although_its_counters_take_turns() {
    self_test 0 passed zen3 numa true --with turns
    has out 'socket 0: passed.*estimated'
    holds node.json 'all(.self_test.sockets[]; .read_ratio > 0.95 and .read_ratio < 1.05)'
}

test_dead_channels_of_another_numa_node_fail_here_and_in_the_replay() {
    # shellcheck disable=SC2016 # for awk
    self_test 1 failed skx snc "$(routes '$1 == 3 { next }')"
    has out 'NUMA node 2 from socket 1: passed'
    has out 'NUMA node 3 from socket 1: failed'
    has out 'never moved.*: imc3 imc4 imc5$'
    has err 'do not trust.*send node.json'
    plan --machine node.json

    local gist='[.self_test.sockets[] | .verdict, .silent_channels], [.survey.counters[].name]'
    status 1 fake-imc --replay node.json uncover-info --self-test --save again.json
    same "$(jq -c "$gist" again.json)" "$(jq -c "$gist" node.json)"
}

test_a_replayed_machine_counts_as_its_original() {
    self_test 0 passed cmn-hns numa 'echo 0 0 0 1 0 0 1 >routes && echo 1 1 0 1 0 0 1 >>routes' --with rapl
    record --replay node.json -- sh -c 'imc-traffic 1 0 1001 0 1 && imc-traffic 0 energy 3 0 20'
    same "$(moved)" '0:energy:package_energy=3 1:mesh0:traffic=64064'
}

test_absent_channels_fail_even_without_traffic() {
    FAKE_IMC_FAULTS=1.5=absent self_test 1 failed skx numa true
    has out 'counters cannot be opened'
}

test_a_counter_that_never_runs_fails() {
    FAKE_IMC_FAULTS=1.5=unscheduled self_test 1 failed skx numa true
    has out 'socket 0: passed'
    has out 'socket 1: failed.*never ran'
}

test_events_that_both_count_every_access_fail() {
    # shellcheck disable=SC2016 # for awk
    self_test 1 failed skx numa "$(routes '{ $5 = $6 = $4 }')"
    has out '1.00 times as read and 1.00 times as written; writes were counted while it only read'
}

test_three_quarters_and_twice_as_much_fail() {
    # shellcheck disable=SC2016 # for awk
    self_test 1 failed zen4 numa "$(routes '{ $4 *= $1 ? 2 : 0.76 }')"
    has out 'socket 0: failed; .* 0.76 times as read'
    has out 'socket 1: failed; .* 2.00 times as read'
}

test_hbm_is_tested_too() {
    # shellcheck disable=SC2016 # for awk
    self_test 1 failed spr-hbm hbm "$(routes '$1 == 3 { $4 /= 2 }')"
    has out 'NUMA node 2 \(HBM\) from socket 0: passed'
    has out 'NUMA node 3 \(HBM\) from socket 1: failed; .* 0.50 times as read'
    self_test 1 'cannot test' spr-hbm numa true
    has out 'no NUMA node leads straight to its HBM'
}

test_a_full_node_is_not_blamed_on_the_counters() {
    FAKE_IMC_FULL_NODE=0 self_test 1 'cannot test' skx numa true
    has out 'socket 0: cannot test; its memory is full'
    has out 'socket 1: passed'
    lacks err 'do not trust'
}

test_a_bursty_neighbour_is_not_blamed_on_the_counters() {
    # A self-test whose measurements all fall between the bursts passes, and shows nothing.
    local result=0 try
    for ((try = 0; try < 5 && result == 0; try++)); do
        # shellcheck disable=SC2016 # for the inner shell
        fake-imc --with numa sh -c 'imc-traffic --bursts 0 4 4000000 1000 70000 10000 &
            uncover-info --self-test; status=$?; kill $!; exit $status' >out 2>err || result=$?
    done
    same $result 1
    has out 'socket 0: cannot test.*other programs keep its memory busy'
    has out 'socket 1: passed'
}

# With caches of 16 MiB, the buffer would be 512 MiB.
test_the_buffer_fits_a_memory_cgroup() {
    local limit='mkdir -p proc/self sys/fs/cgroup/job && echo 0::/job >proc/self/cgroup && echo'
    FAKE_IMC_CACHE=16MiB self_test 0 passed skx numa "$limit $((128 << 20)) >sys/fs/cgroup/job/memory.max"
    holds node.json 'all(.self_test.sockets[].numa_nodes[]; .buffer_bytes == 64 * 1048576)'
    FAKE_IMC_CACHE=16MiB self_test 1 'cannot test' skx numa "$limit $((50 << 20)) >sys/fs/cgroup/job/memory.max"
    has out 'Testing NUMA node 0 from socket 0: cannot test; this job has too little memory'
}

test_a_gauge_in_place_of_denied_counters_is_not_tested() {
    FAKE_IMC_DENY=1 self_test 1 'cannot test' zen3 numa true --with hsmp
    has out 'DDR_BANDWIDTH'
    has out 'socket 0: cannot test; it has no memory counters'
}

test_it_cannot_test_without_counters() {
    status 1 fake-imc --machine vm uncover-info --self-test
    has out '^Self-test: cannot test'
    has out 'virtual machine'
    same "$(ls)" $'err\nout'
    echo '<topology version="2.0"/>' >empty.xml
    HWLOC_XMLFILE=empty.xml status 1 fake-imc uncover-info --self-test --json
    holds out '.self_test.verdict == "cannot test"'
}

run_tests
