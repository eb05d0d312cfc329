#!/bin/bash
# 16,384 ranks on 128 nodes against 2 ranks with as many events, the merge and the report on MPI
# ranks, and a report of 100,000 ranks.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"
PATH=$PATH:$BUILD/bench
ulimit -n 1024

steps=50
generate wide 128 128 $steps unaligned
generate long 1 2 $((steps * 8192))
figure "files of 16,384 ranks on 128 nodes" "$(find wide -type f | wc -l)"
PREPARE='rm -f ./*/trace.prv*'
for program in uncover-merge uncover-report; do
    measure $program long
    two=$seconds
    figure "$program, 2 ranks, $((steps * 16384 * 51 / 10000)) thousand calls" "$two" s
    measure $program wide
    figure "$program, 16,384 ranks, as many calls" "$seconds" s
    target "16,384 ranks / 2 ranks" "$(calc "$seconds / $two")" '<=' 10
    target "memory for 16,384 ranks, MiB" "$mib" '<=' 256
done

# MPI's own start and end are not part of the work that is shared.
measure "$MPIRUN" -np 2 uncover-report --version
start=$seconds
figure "starting and ending 2 MPI ranks" "$start" s
for ending in prv prv.gz; do
    measure uncover-merge wide --threads 1 -o wide/trace.$ending
    one=$seconds
    measure "$MPIRUN" -np 2 uncover-merge wide -o wide/trace.$ending
    figure ".$ending on one thread" "$one" s
    figure ".$ending on 2 MPI ranks, with their start and end" "$seconds" s
    target "speed-up without their start and end" "$(calc "$one / ($seconds - $start)")" '>=' 1.1
done
rm wide/trace.*

measure uncover-report wide --threads 1 --json
one=$seconds
mv measured.out one.json
measure "$MPIRUN" -np 2 uncover-report wide --json
cmp one.json measured.out
figure "JSON of 128 nodes on one thread" "$one" s
figure "the same on 2 MPI ranks, with their start and end" "$seconds" s
target "speed-up without their start and end" "$(calc "$one / ($seconds - $start)")" '>=' 1.7

# What the first of 16 workers does beyond a 16th of the whole is serial: the join, the tables and
# the printing, and also whatever all workers repeat.
report_phases wide 1 >phases.1 2>/dev/null
report_phases wide 16 >phases.16 2>/dev/null
for workers in 1 16; do
    read -r opening events tables text json <phases.$workers
    figure "CPU time of the first of $workers workers: opening" "$opening" s
    figure "    events and joining" "$events" s
    figure "    tables" "$tables" s
    figure "    text and JSON" "$(calc "$text + $json")" s
    first=$(calc "$opening + $events + $tables + $text + $json")
    whole=${whole-$first}
done
other=$(awk 'NR > 1 { sum += $1 + $2 } END { print sum / (NR - 1) }' phases.16)
target "what only the first worker does, % of the whole" "$(calc "100 * ($first - $other) / $whole")" '<=' 5
target "with what all workers repeat, by Amdahl's law" "$(calc "100 * (16 * $first / $whole - 1) / 15")" '<=' 5

# most_read COMMAND...: the most bytes that one of its threads reads from the run's files.
most_read() {
    rm -f calls.*
    strace -ff --seccomp-bpf -y -s 0 -e trace=read,pread64,readv,preadv -o calls "$@" >read.json
    awk '/\/wide\/raw\// { sum[FILENAME] += $NF }
        END { for (file in sum) if (sum[file] > most) most = sum[file]; printf "%.0f\n", most }' calls.*
}

if command -v strace >/dev/null; then
    alone=$(most_read uncover-report wide --threads 1 --json)
    shared=$(OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
        most_read "$MPIRUN" -np 16 uncover-report wide --json)
    cmp one.json read.json
    figure "bytes that one rank reads / the size of the run" "$(calc "$alone / $(cat wide/raw/* | wc -c)")"
    target "the most that one of 16 ranks reads / what one rank reads" "$(calc "$shared / $alone")" '<=' 0.125
    figure "that / the size of the run" "$(calc "$shared / $(cat wide/raw/* | wc -c)")"
else
    figure "the bytes that each of 16 ranks reads" unknown "(needs strace)"
fi

# The limit is on the address space, which is more than the resident memory.
generate huge 800 125 10 unaligned
(
    ulimit -v $((1 << 20))
    /usr/bin/time -f '%e %M' -o usage uncover-report huge --json >huge.json
) || fail "100,000 ranks were not reported within 1 GiB"
read -r seconds kib <usage
same "$(grep -c '"useful_seconds"' huge.json)" 100000
figure "JSON of 100,000 ranks on 800 nodes, under a limit of 1 GiB" "$seconds" s
target "its memory, MiB" "$((kib / 1024))" '<=' 1024
rm -r huge huge.json
