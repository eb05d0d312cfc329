#!/bin/bash
# What a region costs, with a name of 13 bytes.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

export LD_LIBRARY_PATH=$BUILD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
without=$("$BUILD/bench/pairs")
with=$(uncover --no-merge -o run "$BUILD/bench/pairs" 2>log) || fail "$(<log)"
(($(du -sb run | cut -f 1) > 7 * 500000 * 6)) || fail "the regions were not recorded"
target "ns for a begin and an end, without uncover" "$without" '<=' 10
target "ns for a begin and an end, under uncover" "$with" '<=' 60
