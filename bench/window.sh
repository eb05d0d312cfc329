#!/bin/bash
# A window of 1 % of a long run, against the whole.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench:$BUILD/libexec/uncover

# judge WHAT RUN: the window lies after two thirds of the run.
judge() {
    local whole length_us window
    length_us=$(uncover-report --summary --json "$2" | jq '.run.seconds * 1e6 | floor')
    window=(--from $((length_us * 66 / 100))us --to $((length_us * 67 / 100))us)
    figure "$1: its indexes / its streams" "$(calc "$(cat "$2"/raw/*.index | wc -c) / $(cat "$2"/raw/*.stream | wc -c)")"

    PREPARE="rm -f $2/trace.prv"
    for program in uncover-merge uncover-report; do
        measure $program "$2"
        whole=$seconds
        figure "$program, all of it" "$whole" s
        measure $program "$2" "${window[@]}"
        target "1 % of it / all" "$(calc "$seconds / $whole")" '<=' 0.05
    done
    rm -r "$2"
}

workload storm
"$MPIRUN" -np 2 uncover -o real --no-merge ./storm 2000000 >out 2>err
judge "storm, 12 million calls" real

generate nodes 4 4 150000 unaligned
uncover-reduce nodes/raw/*.stream
judge "30 s of 16 ranks on 4 nodes" nodes

generate profiled 1 8 300000 functions=100
uncover-reduce profiled/raw/*.stream
judge "60 s of 8 ranks with a profile" profiled
