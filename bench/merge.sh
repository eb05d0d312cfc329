#!/bin/bash
# The merge of `storm 500000` on 2 ranks, against a sprintf loop and Extrae's mpi2prv.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench

workload storm
"$MPIRUN" -np 2 uncover --no-merge -o run ./storm 500000 >/dev/null 2>&1
PREPARE='rm -f run/trace.prv*'
measure uncover-merge run --threads 1
figure "merge on one thread" "$seconds" s
measure uncover-merge run -o run/trace.prv.gz
figure "merge to .prv.gz ($(($(stat -c %s run/trace.prv.gz) / 1000000)) MB)" "$seconds" s
measure uncover-merge run
merge=$seconds
figure "merge ($(($(stat -c %s run/trace.prv) / 1000000)) MB, $(nproc) CPUs)" "$merge" s
target "its memory, MiB" "$mib" '<=' 32

loop=$(for _ in 1 2 3; do rm -f loop.prv && sprintf run/trace.prv loop.prv; done | sort -n | head -n 1)
figure "sprintf loop that writes the same lines" "$loop" s
target "merge / sprintf loop" "$(calc "$merge / $loop")" '<=' 0.333
rm -r run loop.prv

if [[ -n ${EXTRAE_HOME-} ]]; then
    echo '<trace enabled="yes" initial-mode="detail" type="paraver"><mpi enabled="yes"/>
        <buffer enabled="yes"><size enabled="yes">5000000</size></buffer></trace>' >extrae.xml
    "$MPIRUN" -np 2 env EXTRAE_ON=1 EXTRAE_CONFIG_FILE=extrae.xml EXTRAE_SKIP_AUTO_LIBRARY_INITIALIZE=1 \
        LD_PRELOAD="$EXTRAE_HOME/lib/libmpitrace.so" ./storm 500000 >/dev/null 2>&1
    PREPARE='rm -f extrae.prv'
    measure "$EXTRAE_HOME/bin/mpi2prv" -f TRACE.mpits -o extrae.prv
    figure "mpi2prv ($(($(stat -c %s extrae.prv) / 1000000)) MB, $mib MiB)" "$seconds" s
    figure "mpi2prv / merge (15 would also meet the target)" "$(calc "$seconds / $merge")"
    rm -r extrae.prv set-*
fi

# Each generated run has a message that is received at its very end.
for steps in 60000 600000; do
    generate run 1 2 $steps
    PREPARE='rm -f run/trace.prv'
    measure uncover-merge run
    target "memory for $((steps / 98)) thousand calls and a $((steps / 5000)) s message, MiB" "$mib" '<=' 32
done
