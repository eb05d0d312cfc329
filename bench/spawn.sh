#!/bin/bash
# What a helper rank costs while the application sleeps. One that waited in MPI would take a core.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

use_mpi openmpi
cat >sleeper.c <<'C'
#include <mpi.h>
#include <unistd.h>
int main(void)
{
    MPI_Init(NULL, NULL);
    write(1, "started\n", 8);
    sleep(4);
    return MPI_Finalize();
}
C
"$MPICC" -w -o sleeper sleeper.c
mkfifo output
"$MPIRUN" -np 1 uncover --helpers ranks --period 10ms --no-merge -o run ./sleeper >output 2>log &
exec 3<output
read -r _ <&3 || fail "$(<log)"
sleep 1
helper=$(pgrep -n -P $! uncover-helper) || fail "no helper rank runs: $(<log)"

cpu_ns() {
    cat /proc/"$helper"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'
}
before=$(cpu_ns) start=$EPOCHREALTIME
sleep 2
share=$(calc "($(cpu_ns) - $before) / 1e7 / ($EPOCHREALTIME - $start)")
figure "memory of a helper rank" "$(awk '$1 == "VmRSS:" { print $2 / 1024 }' /proc/"$helper"/status)" MiB
wait $!
target "per cent of a core for a helper rank at 10 ms" "$share" '<=' 2
