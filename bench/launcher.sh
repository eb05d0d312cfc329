#!/bin/bash
# What a launcher adds to a rank when it is not its node's first.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

ROUNDS=200
export OMPI_COMM_WORLD_SIZE=$((ROUNDS + 1)) OMPI_COMM_WORLD_LOCAL_SIZE=$((ROUNDS + 1))
export PMIX_NAMESPACE=bench$$ OMPI_COMM_WORLD_RANK=0
program=$(type -P true)

# median_us COMMAND...: runs it as each further rank in turn.
median_us() {
    local start rank
    for ((rank = 1; rank <= ROUNDS; rank++)); do
        start=${EPOCHREALTIME//[.,]/}
        OMPI_COMM_WORLD_RANK=$rank "$@"
        echo $((${EPOCHREALTIME//[.,]/} - start))
    done | sort -n | sed -n "$((ROUNDS / 2))p"
}

mkfifo started finished
uncover -o run sh -c ': >started; : <finished' 2>/dev/null &
: <started
plain=$(median_us "$program")
wrapped=$(median_us uncover -o run "$program")
: >finished
wait
streams=$(find run -name '*.stream' | wc -l)

figure "a rank of true" "$plain" us
figure "the same under a later launcher" "$wrapped" us
target "runs that these ranks made" "$streams" '<=' 1
target "ms that a later launcher adds" "$(calc "($wrapped - $plain) / 1000")" '<=' 3
