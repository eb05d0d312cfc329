#!/bin/bash
# The size of the raw data, and what packing it costs the node daemon and the readers.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

use_mpi openmpi
workload storm -w
rounds=1000000
calls=$((2 * 3 * rounds))

# Once its storm is over and written, rank 0 prints the CPU time of the daemon that has its run open.
cat >job <<'SCRIPT'
./storm "$1" >/dev/null && sleep 0.6
[ "$OMPI_COMM_WORLD_RANK" = 0 ] || exit 0
for pid in $(pgrep -x uncover-daemon); do
    if readlink /proc/"$pid"/fd/* | grep -qF "$PWD/run/"; then cut -d ' ' -f 1 /proc/"$pid"/schedstat; fi
done
SCRIPT
daemon_ns=$("$MPIRUN" -np 2 uncover --no-merge -o run sh job $rounds 2>log) || fail "$(<log)"

target "storm: bytes of raw data a call" "$(calc "$(du -sb run | cut -f 1) / $calls")" '<=' 4
figure "storm: all of the daemon's CPU time, a call" "$(calc "$daemon_ns / $calls")" ns

read -r plain_ns packed_ns unpacking_ns < <("$BUILD/bench/repack" run/raw/*.stream copy)
figure "storm: checksum and write without packing, a call" "$(calc "$plain_ns / $calls")" ns
target "storm: ns that packing adds to that" "$(calc "($packed_ns - $plain_ns) / $calls")" '<=' 15
figure "storm: unpacking, a call" "$(calc "$unpacking_ns / $calls")" ns
