#!/bin/bash
# The merge of `storm 500000` on 2 ranks, and the reading of its trace, against plain loops, zlib and
# Extrae's mpi2prv.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench

# zlib_pass FILE: prints the seconds that zlib's quickest level takes on it, in pieces like a merge's.
zlib_pass() {
    python3 - "$1" <<'END'
import sys, time, zlib
seconds = 0
with open(sys.argv[1], "rb") as text:
    for piece in iter(lambda: text.read(150000), b""):
        start = time.perf_counter()
        zlib.compress(piece, 1)
        seconds += time.perf_counter() - start
print(f"{seconds:.3f}")
END
}

workload storm
"$MPIRUN" -np 2 uncover --no-merge -o run ./storm 500000 >/dev/null 2>&1
PREPARE='rm -f run/trace.prv*'
measure uncover-merge run --threads 1
serial=$seconds
figure "merge on one thread" "$serial" s
measure uncover-merge run --threads 2 -o run/trace.prv.gz
compressed=$seconds
figure "merge to .prv.gz on 2 threads ($(($(stat -c %s run/trace.prv.gz) / 1000000)) MB)" "$compressed" s
measure uncover-merge run
merge=$seconds
figure "merge ($(($(stat -c %s run/trace.prv) / 1000000)) MB, $(nproc) CPUs)" "$merge" s
target "its memory, MiB" "$mib" '<=' 32

# mpi2prv takes 3.2 times as long as this loop, so the target is a 25th of its time.
for _ in 1 2 3; do rm -f loop.prv && sprintf run/trace.prv loop.prv; done >loops
loop=$(cut -d ' ' -f 1 loops | sort -n | head -n 1)
figure "sprintf loop that writes the same lines" "$loop" s
target "merge / sprintf loop" "$(calc "$merge / $loop")" '<=' 0.128

# Release 1.0 shared a merge and such a pass between its threads.
zlib=$(zlib_pass run/trace.prv)
figure "zlib at level 1 on the same text" "$zlib" s
target ".prv.gz / a merge and zlib shared by 2 threads" "$(calc "$compressed / (($serial + $zlib) / 2)")" '<=' 0.5

# Release 1.0's report took as long as its two readings of the trace, which was 1.3 times as long as
# this loop. --totals does those readings and no analysis.
loop=$(cut -d ' ' -f 2 loops | sort -n | head -n 1)
figure "fgets and strtoul loop that reads the same lines once" "$loop" s
PREPARE=
measure uncover-merge --totals --with run/trace.prv
figure "reading the .prv twice, as a report does" "$seconds" s
target "that / strtoul loop" "$(calc "$seconds / $loop")" '<=' 0.65
measure uncover-report run/trace.prv
figure "report on the .prv, with all of today's tables" "$seconds" s
rm -r run loop.prv

if [[ -n ${EXTRAE_HOME-} ]]; then
    echo '<trace enabled="yes" initial-mode="detail" type="paraver"><mpi enabled="yes"/>
        <buffer enabled="yes"><size enabled="yes">5000000</size></buffer></trace>' >extrae.xml
    "$MPIRUN" -np 2 env EXTRAE_ON=1 EXTRAE_CONFIG_FILE=extrae.xml EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE=1 \
        LD_PRELOAD="$EXTRAE_HOME/lib/libmpitrace.so" ./storm 500000 >/dev/null 2>&1
    PREPARE='rm -f extrae.prv'
    measure "$EXTRAE_HOME/bin/mpi2prv" -f TRACE.mpits -o extrae.prv
    figure "mpi2prv ($(($(stat -c %s extrae.prv) / 1000000)) MB, $mib MiB)" "$seconds" s
    target "mpi2prv / merge" "$(calc "$seconds / $merge")" '>=' 25
    rm -r extrae.prv set-*
fi

# Each generated run has a message that is received at its very end.
for steps in 60000 600000; do
    generate run 1 2 $steps
    PREPARE='rm -f run/trace.prv'
    measure uncover-merge run
    target "memory for $((steps / 98)) thousand calls and a $((steps / 5000)) s message, MiB" "$mib" '<=' 32
done
