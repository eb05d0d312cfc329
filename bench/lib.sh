# shellcheck shell=bash
# What every benchmark sources. It runs in a scratch folder, with the build on PATH, and fails at its
# end if a target was missed.
#
#   make bench                         all of them
#   make bench BENCHES=bench/merge.sh  one

# shellcheck source=tests/lib.sh
. "${SRC:?run the benchmarks through make bench}/tests/lib.sh"
unset OMPI_MCA_mpi_yield_when_idle OMPI_MCA_rmaps_base_oversubscribe PRTE_MCA_rmaps_default_mapping_policy
set -eu -o pipefail
SCRATCH=$(mktemp -d -t uncover-bench.XXXXXX)
trap 'result=$?; [[ ! -e $SCRATCH/missed ]] || result=1; rm -rf "$SCRATCH"; exit $result' EXIT
cd "$SCRATCH"

skip() {
    echo "  skipped: $*"
    exit 0
}

# calc EXPRESSION
calc() {
    awk "BEGIN { printf \"%.6g\", $1 }"
}

# median COLUMN FILE: of an odd number of lines.
median() {
    cut -d ' ' -f "$1" "$2" | sort -g | awk '{ values[NR] = $1 } END { print values[(NR + 1) / 2] }'
}

# figure WHAT VALUE [UNIT]
figure() {
    printf '  %-68s %10s %s\n' "$1" "$2" "${3-}"
}

# target WHAT VALUE '<='|'>=' LIMIT
target() {
    local verdict=met
    if [[ ! $2 =~ ^-?[0-9] || $(calc "($2 $3 $4)") != 1 ]]; then
        verdict=MISSED
        : >"$SCRATCH/missed"
    fi
    figure "$1" "$2" "(target $3 $4: $verdict)"
}

# measure COMMAND...: sets seconds and mib to the best time and the highest memory of three runs, each
# after $PREPARE.
measure() {
    local time kib
    seconds=1e9 mib=0
    for _ in 1 2 3; do
        eval "${PREPARE-}"
        time=$EPOCHREALTIME
        /usr/bin/time -f %M -o usage "$@" >measured.out 2>measured.err || fail "$*: $(cat measured.err)"
        time=$(calc "$EPOCHREALTIME - $time") kib=$(tail -n 1 usage)
        seconds=$(calc "($time < $seconds ? $time : $seconds)")
        mib=$(calc "($kib / 1024 > $mib ? $kib / 1024 : $mib)")
    done
}
