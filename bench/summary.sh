#!/bin/bash
# The summary of 100,000 ranks.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench:$BUILD/libexec/uncover

generate wide 800 125 10 functions=100
measure uncover-report --summary --json wide
figure "summary of 100,000 ranks on 800 nodes that left none" "$seconds" s

uncover-reduce wide/raw/*.stream
figure "a node's summary" "$(stat -c %s wide/raw/n0.summary)" B
measure uncover-report --summary --json wide
holds measured.out '.run.ranks == 100000 and .efficiency.threads == 100000'
target "summary of 100,000 ranks from the nodes' files, s" "$seconds" '<=' 5
target "its memory, MiB" "$mib" '<=' 256
rm -r wide

generate long 1 2 400000
measure uncover-report long
report=$seconds
measure uncover-reduce long/raw/n0.stream
figure "reducing a node of 4 million calls" "$seconds" s
target "that / its full report" "$(calc "$seconds / $report")" '<=' 1
