#!/bin/bash
# Reading other tools' OTF2 archives. otf2_script writes the ones that no tool here makes.
# shellcheck source=tests/lib.sh
. "$SRC/tests/lib.sh"
PATH=$PATH:$BUILD/bench:$BUILD/tests/tools
if [[ ! -x $BUILD/tests/tools/otf2_script ]]; then
    echo "1..0 # SKIP built without OTF2"
    exit
fi

# The library does not free what it holds when it meets a damaged file.
export LSAN_OPTIONS=print_suppressions=0:suppressions=$SRC/tests/formats/otf2.supp

# convert ARCHIVE [ARGUMENT]...: to a valid t.prv, with its content in the file list.
convert() {
    status 0 uncover-merge --with "$@" -o t.prv
    lacks err '^\[?OTF2'
    valid t.prv
    tracelist t.prv >list
}

# The MPI calls of t.prv are those that otf2-print shows.
same_calls_as() {
    same "$(jq -r '.mpi_calls | to_entries[] | "\(.value) \(.key)"' check.json | sort)" \
        "$(otf2-print "$1" 2>/dev/null | grep -oP '^ENTER .*Region: "\KMPI_\w+' | sort | uniq -c |
            sed 's/^ *//' | sort)"
}

# two_ranks [CLOCK]: locations 900 and 5 are ranks 0 and 1; communicator 1 has them the other way.
two_ranks() {
    cat <<SCRIPT
clock ${1-1000000000 1000 1000 -1}
place 7 n0 node -1
process 0 second 7
process 1 first 7
location 5 main 1 0
location 900 main 1 1
group 0 4 900 5
group 1 5 0 1
group 2 5 1 0
comm 0 1
comm 1 2
region 0 MPI_Send 4 0
region 1 MPI_Recv 4 0
region 2 MPI_Irecv 4 0
region 3 MPI_Wait 4 0
region 4 MPI_Barrier 4 0
region 5 MPI_Bcast 4 0
SCRIPT
}

# call LOCATION BEGIN END REGION [EVENT FIELD...]
call() {
    echo "enter $1 $2 $4"
    (($# == 4)) || echo "$5 $1 $((($2 + $3) / 2)) ${*:6}"
    echo "leave $1 $3 $4"
}

test_score_p() {
    need_data score-p
    need otf2-print
    convert "$DATA/score-p/traces.otf2"
    same_calls_as "$DATA/score-p/traces.otf2"
    holds check.json '.mpi_calls.MPI_Send == 16 and .messages.count == 16 and .nodes == ["quartz10"]'
    holds check.json '.duration == (418210708 / 2095197216 * 1e9 | round)'
    lacks err warning
    has t.pcf 'int main\(int, char\*\*\)'
    uncover-report "$DATA/score-p/traces.otf2" --json >report.json
    holds report.json '.regions[] | select(.name == "MPI_Recv").calls == 16'
}

test_eztrace_on_lammps() {
    need eztrace lmp otf2-print
    use_mpi openmpi
    timeout 120 "$MPIRUN" -np 2 eztrace -t openmpi lmp -in "$SRC/tests/workloads/lj.lammps" -log none
    convert lmp_trace/eztrace_log.otf2
    same_calls_as lmp_trace/eztrace_log.otf2
    holds check.json '.mpi_calls.MPI_Allreduce > 0 and .mpi_calls.MPI_Send == .mpi_calls.MPI_Irecv'
    holds check.json '.tasks == [2]'
    lacks t.prv 'partial'
}

test_one_thread_and_no_messages() {
    otf2_script a <<'SCRIPT'
clock 1000 0 9 -1
location 18446744073709551000 solo 1 -1
region 4000000000 <b>%s~"work" 1 0
enter 18446744073709551000 2 4000000000
leave 18446744073709551000 9 4000000000
SCRIPT
    convert a/traces.otf2
    same "$(cat list)" 'call 0 2000000 9000000 <b>%s "work"'
    same "$(grep '^1:' t.prv | cut -d : -f 6- | xargs)" "0:2000000:2 2000000:9000000:1"
    uncover-report a/traces.otf2 --json >report.json
    holds report.json '.regions[] | select(.name | startswith("<b>")).seconds == 0.007'
}

test_messages_pair_by_communicator_and_by_the_order_of_posting() {
    {
        two_ranks
        call 5 1010 1020 2 post 77
        call 5 1020 1030 2 post 78
        call 5 1030 1040 2 post 79
        call 900 1100 1110 0 send 0 1 3 10
        call 900 1120 1130 0 send 1 0 3 20
        call 900 1140 1150 0 send 1 0 3 30
        call 900 1160 1170 0 send 1 0 4 40
        call 5 1200 1210 3 cancel 77
        call 5 1210 1220 3 "done" 0 0 3 30 79
        call 5 1220 1230 3 "done" 0 0 3 20 78
        call 5 1230 1240 1 recv 1 1 3 10
        call 900 1300 1310 5 coll 1 1 0 0 8
        call 5 1300 1310 5 coll 1 1 0 8 0
        call 5 1400 1410 1 recv 0 0 5 1
        call 900 1500 1510 0 send 1 0 5 1
    } | otf2_script a
    convert a/traces.otf2
    same "$(grep '^3:' t.prv | cut -d : -f 4,6,7,10,12-)" "1:100:110:2:230:240:10:3
1:120:130:2:20:230:20:3
1:140:150:2:30:220:30:3
1:500:510:2:400:500:1:5"
    has err '1 sends and 0 receives are unmatched'
    has err '1 messages seem to arrive up to 90 ns before they are sent'
    same "$(prvlist t.prv | grep ^data)" $'data 0 MPI_Bcast 0 8 0 1,0\ndata 1 MPI_Bcast 8 0 1 1,0'
    has t.prv '^1:2:1:2:1:230:240:3$'
    same "$(tail -n 2 t.row | xargs)" "first, main second, main"
}

test_an_intercommunicator_names_the_other_group() {
    {
        two_ranks
        printf '%s\n' 'group 3 5 0' 'group 4 5 1' 'comm 2 3 4'
        call 900 1100 1110 0 send 0 2 3 10
        call 5 1100 1120 1 recv 0 2 3 10
    } | otf2_script a
    convert a/traces.otf2
    has list '^message 0 1 100 120 3 10$'
}

# As EZTrace 2.0 writes: each rank has its own time 0, and a nonblocking receive never completes.
test_unrecorded_receives_pair_nothing_wrongly() {
    {
        two_ranks '1000000000 0 2000 -1'
        call 900 1000 1010 4 coll 0 0 -1 0 0
        call 5 100 120 4 coll 0 0 -1 0 0
        call 5 130 140 2 post 1
        call 900 1100 1110 0 send 1 0 3 10
        call 900 1120 1130 0 send 1 0 3 20
        call 900 1140 1150 0 send 1 0 4 30
        call 5 300 310 1 recv 0 0 3 20
        call 5 320 330 1 recv 0 0 4 30
    } | otf2_script a
    convert a/traces.otf2
    same "$(grep ^message list)" "message 0 1 1140 1220 4 30"
    has err 'ranks are moved later by up to 890 ns'
    has err '2 sends and 1 receives are unmatched.*does not record what nonblocking receives took'
}

# align_by NAME OPERATION BYTES: rank 1 seems to leave that collective before rank 0 enters it.
align_by() {
    rm -rf a
    {
        two_ranks '1000000000 0 2000 -1'
        echo "region 6 $1 4 0"
        call 900 1000 1010 6 coll "$2" 0 -1 "$3" "$3"
        call 5 100 120 6 coll "$2" 0 -1 "$3" "$3"
    } | otf2_script a
    convert a/traces.otf2
}

test_only_a_collective_that_holds_back_all_ranks_aligns_them() {
    local barrier=0 broadcast=1 allreduce=11
    align_by MPI_Allreduce_c $allreduce 8
    has err 'moved later by up to 890 ns'

    align_by MPI_Allreduce $allreduce 0
    lacks err 'moved later'
    align_by MPI_Ibarrier $barrier 0
    lacks err 'moved later'
    align_by MPI_Bcast $broadcast 8
    lacks err 'moved later'
}

# As TAU writes: microseconds, a "node" for each rank, and in some versions a broken list of ranks.
test_ranks_without_hosts_or_a_good_list() {
    {
        printf '%s\n' 'clock 1000000 1000 1000 -1' 'group 0 4 0 0' 'group 1 5 0 1' 'comm 0 1' \
            'region 0 MPI_Send()~ 4 1' 'region 1 MPI_Recv()~ 4 1' 'region 2 compile 4 1'
        for rank in 0 1; do
            printf '%s\n' "place $rank node~$rank node -1" "process $rank group $rank" \
                "location $rank main 1 $rank"
        done
        call 0 1100 1100 0 send 1 0 3 10
        call 1 1100 1120 1 recv 0 0 3 10
        call 1 1200 1300 2
    } | otf2_script a
    convert a/traces.otf2
    has list '^message 0 1 100000 120000 3 10$'
    holds check.json '.nodes == ["unnamed"] and .mpi_calls == {MPI_Send: 1, MPI_Recv: 1}'
}

test_spellings_threads_and_regions_that_do_not_nest() {
    {
        two_ranks
        printf '%s\n' 'region 10 MPI_Allreduce()~~ 1 0' 'region 11 mpi_comm_rank_ 1 0' \
            'region 12 MPI_Future 4 0' 'region 13 outer 1 0' 'region 14 inner 1 0' \
            'region 15 parallel 3 5' 'region 16 barrier 3 16' 'location 2 worker 1 1' \
            'leave 5 1001 14' 'enter 5 1002 13' 'enter 5 1003 14' 'leave 5 1004 13' 'leave 5 1005 14' \
            'enter 2 1100 15' 'enter 2 1150 16' 'leave 2 1160 16' 'leave 2 1170 15' 'enter 2 1200 15' \
            'leave 2 1210 15'
        call 900 1010 1020 10
        call 900 1020 1030 11
        call 900 1030 1040 12
    } | otf2_script a
    convert a/traces.otf2
    holds check.json '.mpi_calls == {MPI_Allreduce: 1, MPI_Comm_rank: 1, MPI_Future: 1}'
    same "$(grep '^call 2' list)" $'call 2 2 4 outer\ncall 2 3 4 inner'
    same "$(grep '^1:2:1:1:2:' t.prv | cut -d : -f 8 | xargs)" "2 1 5 1 0 1"
}

test_an_exit_that_names_another_region() {
    {
        two_ranks
        printf '%s\n' 'region 10 main 1 0' 'region 11 task 1 0' 'region 12 other 1 0' 'enter 5 1000 10' \
            'enter 5 1010 11' 'leave 5 1020 12' 'enter 5 1030 11' 'leave 5 1040 -1' \
            'enter 5 1050 11' 'enter 5 1060 12' 'leave 5 1070 11' 'leave 5 1080 12' 'leave 5 1100 10'
    } | otf2_script a
    convert a/traces.otf2
    same "$(grep '^call' list | cut -d ' ' -f 3- | sort -n | xargs)" \
        '0 100 main 10 20 task 30 40 task 50 70 task 60 70 other'
    has err '4 exits do not name the innermost open region'
}

test_line_ends_after_a_file_are_no_damage() {
    { two_ranks && call 900 1010 1020 4 && call 5 1010 1030 4; } | otf2_script a
    uncover-report --json a/traces.otf2 >report.json
    for end in '\n' '\r\n'; do
        printf %b "$end" | tee -a a/traces.* a/traces/*
        uncover-report --json a/traces.otf2 | cmp - report.json
    done
}

test_devices_survive_and_are_no_ranks() {
    {
        two_ranks
        printf '%s\n' 'region 10 main 1 0' 'region 11 kernel 5 0' 'place 8 gpu device 7' \
            'process 2 context 8 0' 'location 1 stream 2 2' 'location 2 old~stream 2 1'
        call 900 1000 2000 10
        call 5 1000 2000 10
        call 1 1100 1200 11
        call 2 1100 1300 11
    } | otf2_script a
    convert a/traces.otf2
    same "$(tail -n 4 t.row | paste -sd '|')" \
        'first, main|Device: first, old stream|second, main|Device: context, stream'
    uncover-merge --with a/traces.otf2 -o again.otf2
    for trace in a/traces.otf2 t.prv again.otf2; do
        uncover-report --json "$trace" >report.json
        holds report.json '[.threads[].rank] == [0, 1] and .efficiency.threads == 2 and .findings == []'
        holds report.json '[.regions[] | select(.name == "kernel") | .calls, .seconds, .exclusive_seconds] == [2, 3e-7, 3e-7]'
    done
}

# Communicator 0 with tag 3 and communicator 2 with tag 1 once had the same key.
test_a_message_pairs_only_with_its_own_envelope() {
    {
        two_ranks
        echo 'comm 2 1'
        call 900 1001 1005 0 isend 1 0 3 10 77
        call 900 1006 1008 3 cancel 77
        call 900 1010 1020 0 send 1 0 3 100
        call 900 1030 1040 0 send 1 2 1 200
        call 5 1100 1110 1 recv 0 2 1 200
        call 5 1120 1130 1 recv 0 0 3 100
    } | otf2_script a
    convert a/traces.otf2
    lacks err unmatched
    same "$(grep ^3: t.prv | cut -d : -f 6,13- | xargs)" '10:130:100:3 30:110:200:1'
}

test_each_metric_location_keeps_its_counter() {
    {
        two_ranks
        printf '%s\n' 'place 8 s0 socket 7' 'process 2 meters 7'
        for i in {10..21}; do
            printf '%s\n' "location $i ~ 3 2" "metric $i imc$i::UNC_M_CAS_COUNT:RD # 0 4 0" \
                "instance 1$i $i $i 8" "int $i 1000 1$i 0" "int $i 2000 1$i $i"
        done

        # Each rank defines its own PAPI_TOT_INS.
        printf '%s\n' 'metric '{0,1}' PAPI_TOT_INS # 0 4 0' 'int 5 1000 0 0' 'int 5 2000 0 30' \
            'int 900 1000 1 0' 'int 900 2000 1 12'
    } | otf2_script a
    uncover-report --json a/traces.otf2 >report.json
    holds report.json '(.counters | length) == 13 and .sockets[0].bytes == 64 * 186'
    holds report.json '[.counters[] | select(.kind == "thread") | .count] == [42]'
}

test_metrics_become_counters_and_values() {
    {
        two_ranks
        cat <<'SCRIPT'
place 8 s0 socket 7
place 9 s1 socket 7
process 2 meters 7
location 6 meters 3 2
metric 0 PAPI_TOT_INS # 0 4 0
metric 1 skx_unc_imc0::UNC_M_CAS_COUNT:RD # 0 4 0
metric 2 blade~energy J 32 10 0
metric 3 temperature C 17 10 0
instance 4 1 6 9
int 5 1000 0 500
int 5 1100 0 700
int 5 1100 0 700
int 5 1200 0 100
int 5 1300 0 150
int 6 1000 4 9000
real 6 1000 2 0
real 6 1500 2 1.25
real 6 1600 3 -40.5
int 6 2000 4 9100
SCRIPT
    } | otf2_script a
    convert a/traces.otf2
    same "$(grep ^total list)" "total 1 PAPI_TOT_INS 250
total 2 blade_energy 1250000
total 2 skx_unc_imc0::UNC_M_CAS_COUNT:RD 100"
    has t.prv '^2:2:1:2:1:200:95000002:4:'
    has t.prv ':600:95100000:-40500000$'
    has t.pcf '95100000 temperature \[C\]'
    has err 'n0 socket 1: mean 6.400 GB/s'
    uncover-report a/traces.otf2 --json >report.json
    holds report.json '[.sockets[].read_bytes] == [null, 6400]'
    has report.json blade_energy
    has report.json PAPI_TOT_INS
}

# meter NUMBER NAME UNIT MODE PLACE VALUE...: a location with a value each second.
meter() {
    printf '%s\n' "location $1 ~ 3 2" "metric $1 $2 $3 $4 10 0" "instance 1$1 $1 $1 $5"
    local value second=0
    for value in "${@:6}"; do
        echo "real $1 $((1000 + second++)) 1$1 $value"
    done
}

test_watts_become_joules_by_region() {
    {
        two_ranks '1 1000 4 -1'
        printf '%s\n' 'place 8 s0 socket 7' 'process 2 meters 7' 'region 10 main 1 0' \
            'region 11 hot 1 0' 'region 12 cool 1 0' 'enter 5 1000 10'
        call 5 1000 1002 11
        call 5 1002 1004 12
        echo 'leave 5 1004 10'

        # Modes 17, 33 and 49 are at a point, since the last value and until the next one.
        meter 10 x86_energy/package0/P W 33 8 0 100 100 40 40
        meter 11 x86_energy/package0/E mJ 0 8 0 100000 200000 240000 280000
        meter 12 x86_energy/dram0/P mW 49 8 20000 20000 5000 5000 0
        meter 13 BLADE W 17 7 200 200 200 100 100
        meter 14 temperature C 17 7 -10 20 50
    } | otf2_script a
    convert a/traces.otf2
    uncover-merge --with a/traces.otf2 -o again.otf2

    for trace in a/traces.otf2 t.prv again.otf2; do
        uncover-report --json "$trace" >report.json
        holds report.json '.sockets[0] | .package_joules == 280 and .dram_joules == 50'
        holds report.json '[.regions[] | select(.name == "hot" or .name == "cool") | .package_joules]
            | max > 150 and max <= 200 and min <= 80'
        holds report.json '[.region_energy[] | select(.counter == "BLADE") | [.region, .joules]] | sort
            == [["cool", 250], ["hot", 400], ["main", 650]]'
        holds report.json '.levels[] | select(.name == "temperature [C]") | [.min, .mean, .max] == [-10, 20, 50]'
    done
}

# The generated run starts 1,800,000,000 s after the epoch.
test_a_run_takes_an_archive_by_real_time_or_by_offset() {
    generate run 1 1 100
    with_clock() {
        rm -rf a
        { two_ranks "$1" && call 900 "$2" $(($2 + 1000)) 5; } | otf2_script a
    }
    with_clock '1000000 50 2000 1800000000003000000' 1050
    convert a/traces.otf2 run
    has list '^call 0 4000000 5000000 MPI_Bcast$'
    has err 'aligned by real time, assumed to agree within 10 ms'
    uncover-merge run --with a/traces.otf2 -o both.otf2
    status 0 uncover-report --all both.otf2
    has out 'Clocks are assumed to agree to within 10 ms'
    holds check.json '.nodes == ["n0"] and .tasks == [2, 12, 1] and (.counters.n0 | length) == 24'
    with_clock '1000000 1800000000007000 2000 -1' 1800000000008000
    convert a/traces.otf2 run
    has list '^call 0 (8000000 9000000|7999999 8999999) MPI_Bcast$'
    with_clock '1000000 50 2000 -1' 1050
    status 1 uncover-merge run --with a/traces.otf2
    has err 'cannot align .* --offset'
    convert a/traces.otf2 run --offset 2ms
    has list '^call 0 3000000 4000000 MPI_Bcast$'
    has err 'aligned by the offset given'
}

# A chunk has 262,144 bytes, and a call here 24.
test_a_cut_location_keeps_its_whole_chunks() {
    {
        two_ranks
        call 900 1010 1020 0
        awk 'BEGIN { for (t = 1000; t < 49000; t += 2) print "enter 5", t, 1 "\nleave 5", t + 1, 1 }'
    } | otf2_script a
    for bytes in 300000 262144 100000 3 0; do
        truncate -s $bytes a/traces/5.evt
        status 0 uncover-merge --with a/traces.otf2 -o t.prv
        has err 'a/traces.otf2, location 5 \(second, main\): its events are cut short'
        has err 'wrote t.prv: .*, partial'
        has t.prv '^2:1:1:1:1:10:50000001:1$'
        kept+=("$(grep -c ':50000001:2$' t.prv || true)")
    done
    ((kept[0] > 10900 && kept[0] <= 262144 / 24 && kept[1] == kept[0] && kept[2] == 0))
    rm a/traces/5.evt
    convert a/traces.otf2
    has err 'location 5 .*cannot be opened'
}

test_damage_gives_a_clear_error() {
    { two_ranks && call 900 1010 1020 0; } | otf2_script good
    refused() {
        status 1 uncover-merge --with a/traces.otf2
        has err "$1"
        same "$(wc -l <err)" 1
        rm -rf a && cp -r good a
    }
    refused 'cannot read a/traces.otf2: No such file'
    echo 'not an archive, whatever its name' >a/traces.otf2
    refused 'not the anchor file of an OTF2 archive'
    : >a/traces.otf2
    refused 'not the anchor file of an OTF2 archive'
    truncate -s 30 a/traces.otf2
    refused 'is damaged'
    rm a/traces.def
    refused "cannot read the archive's definitions, a/traces.def"
    truncate -s -9 a/traces.def
    refused 'a/traces.def is cut short'
    rm -r a/traces
    refused 'no events can be read'
    rm -r a && otf2_script a <<<'location 0 main 1 0'
    refused "does not give the clock's resolution"
    rm -r a && otf2_script a <<<'clock 1000 0 1 -1'
    refused 'has no locations'
}

test_any_one_damaged_byte_is_survived() {
    odd_run run
    uncover-merge run -o a.otf2
    /usr/bin/python3 - <<'PYTHON'
import random, subprocess
random.seed(1)
for path in ["a.otf2", "a.def", "a/0.evt", "a/1.evt", "a/4.evt", "a/1.def"] * 12:
    good = open(path, "rb").read()
    at, byte = random.randrange(len(good)), random.choice([0, 1, 255, random.randrange(256)])
    open(path, "wb").write(good[:at] + bytes([byte]) + good[at + 1:])
    done = subprocess.run(["uncover-merge", "--with", "a.otf2", "-o", "t.pftrace"], timeout=60,
                          stderr=subprocess.PIPE)
    assert done.returncode in (0, 1), (path, at, byte, done)
    assert all(line.startswith(b"uncover") for line in done.stderr.splitlines()), (path, at, byte, done)
    open(path, "wb").write(good)
PYTHON
}

run_tests
