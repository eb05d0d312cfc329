#!/bin/bash
# What tracing costs an MPI job, beside the least that a tracer can cost, EZTrace and, where
# EXTRAE_HOME is set, Extrae. The profiler is on, as it is by default.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

use_mpi openmpi
command -v eztrace >/dev/null || fail "eztrace is not installed"
workload storm -w
"$MPICC" -O2 -shared -fPIC -fno-plt -I"$SRC" -o floor.so "$SRC/bench/floor.c"
cat >extrae.xml <<XML
<trace enabled="yes" home="${EXTRAE_HOME-}" initial-mode="detail" type="paraver"><mpi enabled="yes"/></trace>
XML

# under TOOL COMMAND...: runs it on 2 ranks or $RANKS, in a folder that holds only what the tool wrote.
under() {
    local -A prefixes=([none]="env" [uncover]="uncover --no-merge -o run" [eztrace]="eztrace -t openmpi"
        [extrae]="env EXTRAE_ON=1 EXTRAE_CONFIG_FILE=../extrae.xml EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE=1
            LD_PRELOAD=${EXTRAE_HOME-}/lib/libmpitrace.so" [merged]="uncover -o run"
        [floor]="env LD_PRELOAD=$PWD/floor.so")
    rm -rf job
    mkdir job
    # shellcheck disable=SC2086 # a prefix is several words
    (cd job && "$MPIRUN" -np "${RANKS:-2}" ${prefixes[$1]} "${@:2}" 2>../log) || fail "$1: $(<log)"
}

# compare MEASURE TOOL...: runs them in turn, and sets least[TOOL], since noise only ever adds.
declare -A least
compare() {
    local tool round value
    for ((round = 0; round < ${ROUNDS:-3}; round++)); do
        for tool in "${@:2}"; do
            value=$($1 "$tool")
            ((round > 0 && $(calc "($value >= ${least[$tool]:-0})"))) || least[$tool]=$value
        done
    done
}

# ns_per_call TOOL ROUNDS [MODE]
ns_per_call() {
    under "$1" ../storm "${@:2}" | awk '$1 == "ns_per_call" { print $2 }'
}

# added_to_a_call ROUNDS [MODE]: sets plain, floor and added to medians in ns. What a message costs
# changes with where the host puts a virtual machine's cores, so only runs in a row are compared.
added_to_a_call() {
    local without with_floor with_uncover
    for _ in {1..11}; do
        with_floor=$(ns_per_call floor "$@")
        without=$(ns_per_call none "$@")
        with_uncover=$(ns_per_call uncover "$@")
        echo "$without $(calc "$with_floor - $without") $(calc "$with_uncover - $without")"
    done >series
    plain=$(median 1 series) floor=$(median 2 series) added=$(median 3 series)
}

# Noise can make the floor seem to cost nothing, and no target is met by that.
times_the_floor() {
    if (($(calc "($floor > 0)"))); then calc "$added / $floor"; else echo unknown; fi
}

# per_call LIMIT ROUNDS [MODE]: the rounds take half a second or more, so that uncover's start is no
# part of the figure. With one rank a core is free, and the daemon's work is no part of it either.
per_call() {
    local name="storm${3:+ $3}" tool
    added_to_a_call "${@:2}"
    figure "$name: a call without a tracer" "$plain" ns
    figure "$name: added by the floor (bench/floor.c)" "$floor" ns
    figure "$name: added by uncover" "$added" ns
    for tool in eztrace ${EXTRAE_HOME:+extrae}; do
        figure "$name: added by $tool" "$(calc "$(ns_per_call "$tool" $(($2 / 10)) "${@:3}") - $plain")" ns
    done
    target "$name: what uncover adds over what the floor adds" "$(times_the_floor)" '<=' "$1"

    RANKS=1 added_to_a_call "${@:2}"
    figure "$name: the same on one rank ($added and $floor ns)" "$(times_the_floor)"
}

per_call 1.2 20000000 self
per_call 1.4 2000000

workload many_requests
loop_of_waits() {
    under "$1" ../many_requests "$call" 15000 | sort -g | head -n 1
}
for call in Waitany Testany Testall; do
    compare loop_of_waits none uncover
    target "MPI_$call on 15,000 requests: time under uncover over time without" \
        "$(calc "${least[uncover]} / ${least[none]}")" '<=' 2
done

bytes_per_call() {
    under "$1" ../storm 300000 >/dev/null
    calc "$(du -sb job | cut -f 1) / (2 * 3 * 300000)"
}
ROUNDS=1 compare bytes_per_call uncover eztrace ${EXTRAE_HOME:+extrae}
for tool in eztrace ${EXTRAE_HOME:+extrae}; do
    figure "bytes a call on disk, $tool" "${least[$tool]}"
done
target "bytes a call on disk, uncover" "${least[uncover]}" '<=' 4

cat >peak.c <<'C'
#include <stdio.h>
__attribute__((destructor)) static void print_status(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    for (int c; (c = getc(status)) != EOF;)
        putchar(c);
}
C
"$MPICC" -w -O2 -o peak peak.c "$SRC/tests/workloads/storm.c"
peak_mib() {
    under "$1" ../peak 300000 | awk '$1 == "VmHWM:" && $2 > most { most = $2 } END { print most / 1024 }'
}
ROUNDS=2 compare peak_mib none uncover eztrace ${EXTRAE_HOME:+extrae}
for tool in eztrace ${EXTRAE_HOME:+extrae}; do
    figure "MiB added to a rank by $tool" "$(calc "${least[$tool]} - ${least[none]}")"
done
target "MiB added to a rank by uncover" "$(calc "${least[uncover]} - ${least[none]}")" '<=' 4

job_seconds() {
    local start=$EPOCHREALTIME
    under "$1" ../storm 1 >/dev/null
    calc "$EPOCHREALTIME - $start"
}
ROUNDS=5 compare job_seconds none merged
target "seconds added to start and end, merge included" "$(calc "${least[merged]} - ${least[none]}")" '<=' 0.1

command -v lmp >/dev/null || skip "LAMMPS is not installed"
sed 's/^run .*/run 400/' "$SRC/tests/workloads/lj.lammps" >long.lammps
loop_seconds() {
    under "$1" lmp -in ../long.lammps -log none | awk '/^Loop time/ { print $4 }'
}
# A machine's speed wanders by more than the target, so runs are paired, in alternating order.
for pair in {1..41}; do
    if ((pair % 2)); then
        plain=$(loop_seconds none) traced=$(loop_seconds uncover)
    else
        traced=$(loop_seconds uncover) plain=$(loop_seconds none)
    fi
    calc "100 * ($traced / $plain - 1)" && echo
done | sort -g >pairs
figure "LAMMPS, 41 pairs of runs: 95 % interval of the median" "$(sed -n '14p; 28p' pairs | xargs printf '%.1f to %.1f')" %
target "LAMMPS, median per cent slower under uncover" "$(sed -n 21p pairs)" '<=' 1
