#!/bin/bash
# What a region costs, with a name of 13 bytes, and what a live query costs.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

export LD_LIBRARY_PATH=$BUILD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
without=$("$BUILD/bench/pairs")
with=$(uncover --no-merge -o run "$BUILD/bench/pairs" 2>log) || fail "$(<log)"
same "$(uncover-report run --json | jq '[.regions[] | select(.name == "halo exchange").calls] | add')" $((7 * 500000))
target "ns for a begin and an end, without uncover" "$without" '<=' 10
target "ns for a begin and an end, under uncover" "$with" '<=' 60

times=$(fake-imc uncover --no-merge --period 1ms -o queried "$BUILD/bench/queries" 2>log) || fail "$(<log)"
read -r early late <<<"$times"
figure "a live query after 2 million events, at a period of 1 ms" "$early" ms
target "the same after 20 million events, over that" "$(calc "$late / $early")" '<=' 1.5
