#!/bin/bash
# What a helper with twelve counters costs, beside a bare sleep-and-read loop on the same CPU.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

# As root the counters are the kernel's own and CPU-wide, as an uncore's are.
emulator=(fake-imc)
((EUID != 0)) || emulator+=(--cpu-wide)

# The job: it prints the CPU nanoseconds of helper 0 and of the bare loop over the same five
# seconds, and the helper's peak memory in KiB.
cat >job <<'SH'
for process in /proc/[0-9]*; do
    if tr '\0' ' ' <$process/cmdline | grep -q "^[^ ]*uncover-helper $UNCOVER_BOARD 0 "; then
        helper=$process
    fi
done 2>/dev/null
taskset -c 0 "$BUILD/bench/bare-sampler" 6 &
sleep 0.5
read -r helper_before _ <$helper/schedstat
read -r bare_before _ </proc/$!/schedstat
sleep 5
read -r helper_after _ <$helper/schedstat
read -r bare_after _ </proc/$!/schedstat
echo $((helper_after - helper_before)) $((bare_after - bare_before)) \
    "$(awk '/^VmHWM/ { print $2 }' $helper/status)"
wait
SH

measure() {
    "${emulator[@]}" uncover -o "$1" --source "$1" --tracer none --no-merge sh job >figures 2>log
    read -r helper_ns bare_ns kib <figures
    ((helper_ns > 0 && bare_ns > 0)) || fail "nothing was measured: $(<log)"
    samples "$1" >samples.json
    holds samples.json '[.counters[] | select(.helper == 0 and .scale == 64)] | length == 12'
}

measure perf
figure "a bare loop, 12 counters at 10 ms" "$(calc "$bare_ns / 5e7")" "% of a core"
figure "a helper" "$(calc "$helper_ns / 5e7")" "% of a core"
target "a helper's CPU time over the bare loop's" "$(calc "$helper_ns / $bare_ns")" '<=' 1.5
target "a helper's peak memory, MiB" "$(calc "$kib / 1024")" '<=' 4

if grep -q 'define HAVE_PAPI' "$BUILD/config.h"; then
    measure papi
    figure "through PAPI: CPU time over the bare loop's" "$(calc "$helper_ns / $bare_ns")"
    target "through PAPI: peak memory, MiB" "$(calc "$kib / 1024")" '<=' 8
fi

"${emulator[@]}" uncover -o fast --period 100us --tracer none --no-merge sleep 3 2>log
samples fast >samples.json
figure "at a period of 100 us: median interval" "$(jq '.counters[0].median_ns / 100 | round / 10' samples.json)" us
figure "at a period of 100 us: deadlines missed, as recorded" \
    "$(jq '.counters[0] | .missed / (.missed + .statuses.good) * 1e4 | round / 100' samples.json)" %
