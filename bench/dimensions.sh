#!/bin/bash
# Nothing is quadratic: each dimension of a run at a large size and at a tenth of it. Linear work gives
# a ratio of up to 10, and somewhat more once it leaves the caches. Quadratic work gives 100.
#
#   DIMENSIONS='tags ranks' CROWDS=threads make bench BENCHES=bench/dimensions.sh     only those
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench
RATIO_MAX=25

# make_run NAME SIZE
make_run() {
    rm -rf run
    case $1 in
    ranks) generate run 4 $(($2 / 20)) 5 unaligned ;;
    nodes) generate run $(($2 / 40)) 1 5 unaligned ;;
    duration) generate run 2 2 "$2" functions=10 ;;
    functions) generate run 2 2 "$2" functions=$(($2 / 5)) ;;
    *) dimension run "$1" "$2" ;;
    esac
}

# cpu_seconds COMMAND...: at least 20 ms, below which starting a program is most of it.
cpu_seconds() {
    local TIMEFORMAT='%3U + %3S' sum
    sum=$({ time "$@" >measured.out 2>measured.err; } 2>&1) || fail "$*: $(<measured.err)"
    calc "($sum > 0.02 ? $sum : 0.02)"
}

declare -A programs=([prv]='uncover-merge run' [otf2]='uncover-merge run --format otf2'
    [perfetto]='uncover-merge run --format perfetto' [report]='uncover-report run --json'
    [page]='uncover-report run --html page.html' [report of prv]='uncover-report run/trace.prv --json'
    [report of otf2]='uncover-report run/trace.otf2 --json')
order=(prv otf2 perfetto report page 'report of prv' 'report of otf2')

declare -A small
for name in ${DIMENSIONS-ranks nodes duration functions $(dimension)}; do
    # OTF2 has two files for each thread.
    size=40000
    [[ $name != *threads && $name != processes && $name != jobs ]] || size=10000

    # shellcheck disable=SC2086 # a program is several words
    for times in 1 10; do
        make_run "$name" $((size * times / 10))
        for program in "${order[@]}"; do
            seconds=$(cpu_seconds ${programs[$program]})
            ((times == 10)) || small[$program]=$seconds
            ((times == 1)) || target "$name, $program: $seconds s over the time for a tenth" \
                "$(calc "$seconds / ${small[$program]}")" '<=' $RATIO_MAX
        done
    done
done

# The node daemon and the profiler beside a real program. They are no children of the command, so each
# one's time is read from /proc at the end of the job.
cc -O2 -o crowd "$SRC/bench/crowd.c" -I"$BUILD/include" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -luncover -pthread
cat >job <<'SCRIPT'
./crowd "$@" && sleep 0.6
for pid in $(pgrep -x 'uncover-(daemon|profile)'); do
    if readlink /proc/"$pid"/fd/* | grep -qF "$PWD/run/"; then cat /proc/"$pid"/task/*/schedstat; fi
done
SCRIPT

# recording_seconds OPTION NAME SIZE: the buffer is small, so that the memory policy fills it at both sizes.
recording_seconds() {
    rm -rf run
    uncover --no-merge -o run --buffer 128K "$1" sh job "$2" "$3" 2>log >cpu || fail "$(<log)"
    awk '{ ns += $1 } END { print ns / 1e9 }' cpu
}

for name in ${CROWDS-$(./crowd)}; do
    for option in --buffer-policy=stream --buffer-policy=memory --min-duration=1ms; do
        tenth=$(recording_seconds $option "$name" 400)
        seconds=$(recording_seconds $option "$name" 4000)
        target "$name, $option: $seconds s over the time for a tenth" \
            "$(calc "$seconds / $tenth")" '<=' $RATIO_MAX
    done
done
