#!/bin/bash
# An OTF2 archive of 2.2 GB with 64 locations converts and reports in 256 MiB. That takes minutes and
# some 7 GB of TMPDIR; OTF2_BENCH_MB=100 tries a smaller one.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench
command -v otf2_generate >/dev/null || skip "built without OTF2"
ulimit -n 1024

once() {
    /usr/bin/time -f '%e %M' -o usage "${@:2}" >out 2>err || fail "$*: $(cat err)"
    read -r seconds kib <usage
    figure "$1" "$seconds" s
    target "its memory, MiB" "$(calc "$kib / 1024")" '<=' 256
}

step_bytes=296
steps=$((${OTF2_BENCH_MB:-2200} * 1000000 / 64 / step_bytes + 1))
otf2_generate in 64 $steps
figure "archive of 64 locations" "$(calc "$(du -sb in | cut -f 1) / 1e9")" GB
once "uncover-report" uncover-report in/traces.otf2 --json
holds out ".regions[] | select(.name == \"MPI_Isend\").calls == 2 * 64 * $steps"
holds out '.warnings | all(test("unmatched|damaged") | not)'
once "converting all of it to .prv.gz" uncover-merge --with in/traces.otf2 -o all.prv.gz
rm all.prv.gz
tenth=$((steps * 20))us
once "converting its first tenth to OTF2" uncover-merge --with in/traces.otf2 --to $tenth -o part.otf2
once "converting its first tenth to Perfetto" \
    uncover-merge --with in/traces.otf2 --to $tenth -o part.pftrace
