#!/bin/bash
# What we share with the job, and processes that the daemon could lose sight of.
# shellcheck disable=SC2016 # the commands under test expand their own variables
# shellcheck source=tests/launcher/lib.sh
. "$SRC/tests/launcher/lib.sh"

API=(-I"$BUILD/include" -L"$BUILD/lib" "-Wl,-rpath,$BUILD/lib" -luncover -pthread)

pressure() {
    cc -O2 -o pressure "$SRC/tests/workloads/pressure.c" "${API[@]}" "$@"
}

# calls REGION COUNT: the run is whole, and has counted that many.
calls() {
    uncover-report run --json >report.json
    holds report.json "[.regions[] | select(.name == \"$1\").calls] == [$2]"
    holds report.json '.run.partial == false'
}

need_no_sanitizer() {
    ! is_sanitized || skip "not in a sanitized build"
}

# In a sanitized build, unshare cannot check for leaks once the namespace of its children is gone.
allow_pid_namespaces() {
    export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
}

test_buffers_leave_most_of_the_shared_memory_free() {
    need_mounts
    pressure
    status 0 with_mount size=4m /dev/shm uncover -o run --no-merge sh -c '
        for _ in 1 2 3 4; do ./pressure pause 200000 & done
        for _ in 1 2 3 4 5 6; do sleep 0.1; du -k "$UNCOVER_BOARD"; done
        wait'
    (($(sort -n out | tail -n 1 | cut -f 1) < 1024))
    calls work 1600000
}

test_a_program_that_locks_its_memory_allocates_no_unused_buffer() {
    need_no_sanitizer
    pressure
    ((EUID == 0)) || skip "only root may lock that much"
    status 0 uncover -o run --no-merge --buffer 64M ./pressure locked 10
    (($(<out) < 32000))
}

# The limit is on an ancestor of the daemon's group, in both versions of the controller.
test_the_memory_policy_stays_within_the_control_group() {
    need_mounts
    pressure
    cat >limited <<'SCRIPT'
mkdir /sys/fs/cgroup/memory
echo 1000000000 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes
echo 996000000 | tee /sys/fs/cgroup/memory.current >/sys/fs/cgroup/memory/memory.usage_in_bytes
printf 'inactive_file %d\ntotal_inactive_file %d\n' "$1" "$1" |
    tee /sys/fs/cgroup/memory.stat >/sys/fs/cgroup/memory/memory.stat
exec uncover -o run --buffer-policy memory ./pressure calls 500000
SCRIPT
    status 0 with_mount size=1m /sys/fs/cgroup sh limited 0
    has err 'too little memory left for a merge'
    (($(stat -c %s run/raw/*.stream) < 1100000))
    calls work 500000
    has report.json 'detail was given up because memory ran short'

    # Cached files are no shortage.
    rm -r run
    status 0 with_mount size=1m /sys/fs/cgroup sh limited 900000000
    lacks err 'reduced|too little'
}

test_the_daemon_stays_within_its_address_space() {
    need_no_sanitizer
    pressure
    status 0 prlimit --as=100000000 uncover -o run --no-merge --buffer 128M --buffer-policy memory \
        ./pressure calls 12000000
    calls work 12000000
    has report.json 'detail was given up because memory ran short'
}

test_half_of_the_disk_stays_free_and_the_totals_are_exact() {
    need_mounts
    workload storm
    status 0 with_mount size=1m disk sh -c '
        fake-imc "$MPIRUN" -np 2 uncover -o disk/run \
            sh -c "./storm 30000 && imc-traffic 1 2 2000 1000" &&
        head -c 450000 /dev/zero >disk/results && cp -r disk/run .'
    has err "the trace might take over half of the disk's free space; to merge, run"
    [[ ! -e run/trace.prv ]]

    status 0 uncover-merge run
    has err 'the disk .* was nearly used up'
    has err 'reduced: '
    valid run/trace.prv
    holds check.json '[.counters[][].total | select(. > 0)] | sort == [2000, 4000]'
    calls MPI_Waitall 60000
}

test_writing_resumes_when_the_disk_has_room_again() {
    need_mounts
    pressure
    cat >job <<'SCRIPT'
cat /dev/zero >disk/filler
sleep 0.6
./pressure pause 200 &
sleep 0.3
rm disk/filler
wait
sleep 0.6
./pressure calls 100000
SCRIPT
    status 0 with_mount size=8m disk sh -c \
        'uncover -o disk/run --no-merge sh job && cp -r disk/run .'
    has err 'nearly used up'
    lacks err reduced
    calls work 100400
}

test_a_low_limit_on_file_size_in_the_command_costs_nothing() {
    pressure
    status 0 uncover -o run --no-merge prlimit --fsize=1 ./pressure calls 500000
    calls work 500000
}

test_a_limit_on_file_size_shrinks_buffers_and_data() {
    pressure
    status 0 prlimit --fsize=6000000 uncover -o run sh -c '
        for _ in 1 2 3; do ./pressure calls 600000 & done; wait'
    has err 'might exceed the limit on file size'
    calls work 1800000
}

# 32 times the file is under the limit, and 32 times its records is not.
test_the_estimate_of_the_trace_counts_records_as_unpacked() {
    workload storm
    status 0 "$MPIRUN" -np 1 prlimit --fsize=16000000 uncover -o run ./storm 25000
    (($(stat -c %s run/raw/*.stream) < 450000)) || skip "the daemon was too far behind to pack"
    has err 'might exceed the limit on file size'
}

test_ranks_without_a_buffer_are_named() {
    workload storm
    local header=16384 step
    # Finds the KiB that the shared file needs. It then ends after the one buffer that its first user gets.
    for ((step = 8192; step >= 32; step /= 2)); do
        prlimit --fsize=$(((header - step) * 1024)) uncover -o run --no-merge true 2>err
        grep -q unmeasured err || header=$((header - step))
        rm -rf run
    done
    status 0 "$MPIRUN" -np 4 sh -c "ulimit -S -f $(((header + 128) * 2))"'
        exec uncover -o run --no-merge sh -c "ulimit -S -f unlimited; exec ./storm 10"'
    status 0 uncover-merge run
    has err 'ulimit -f.* left some processes no trace buffer'
    has err 'ranks? [0-3, ]+ lost records'
    lacks err 'left no data'
}

# The small buffer makes it wait for a daemon whose pid means nothing to it.
test_a_pid_namespace_loses_nothing() {
    need_mounts
    allow_pid_namespaces
    pressure
    status 0 uncover -o run --no-merge --buffer 64K \
        unshare "${UNSHARE[@]}" --pid --fork --mount-proc ./pressure pause 300000
    calls work 600000
}

# has_thread_ids [PREFIX...]: the run has each thread's ids as they are outside of the prefix.
has_thread_ids() {
    cc -o thread_ids "$SRC/tests/workloads/thread_ids.c" "${API[@]}"
    status 0 uncover -o run --no-merge sh -c 'exec "$@" 3</proc' - "$@" ./thread_ids
    facts run
    jq '(map(select(.fact == "process" and .name == "thread_ids"))[0].process) as $process |
        map(select(.fact == "thread" and .process == $process))' facts.json >threads.json
    holds threads.json '(map(.thread) | sort) == [0, 1, 2] and all((.thread == 0) == (.tid == .pid))'
    same "$(jq -r '.[] | "\(.pid)/task/\(.tid)"' threads.json | sort)" "$(sort out)"
}

test_threads_have_the_kernels_ids() {
    has_thread_ids
}

test_threads_in_a_pid_namespace_have_the_ids_that_the_daemon_sees() {
    need_mounts
    allow_pid_namespaces
    has_thread_ids unshare "${UNSHARE[@]}" --pid --fork --mount-proc
    holds facts.json 'any(.fact == "process" and .name == "thread_ids" and .pid == 1)'
}

test_a_private_shared_memory_is_passed_or_named() {
    ((EUID == 0)) || skip "a user namespace hides the daemon's descriptors"
    need_mounts
    allow_pid_namespaces
    pressure
    local hide='mount -t tmpfs tmpfs /dev/shm && ./pressure calls 1000'
    status 0 uncover -o run unshare --mount sh -c "$hide"
    calls work 1000

    status 0 uncover -o hidden unshare --mount --pid --fork --mount-proc sh -c "$hide"
    has err "pressure is not traced: .* in a container, bind the host's /dev/shm"

    # That message must not raise SIGXFSZ.
    status 0 uncover -o limited unshare --mount --pid --fork --mount-proc \
        sh -c 'mount -t tmpfs tmpfs /dev/shm && ulimit -f 0 && ./pressure calls 1'
}

test_exec_and_exit_end_their_rows() {
    pressure
    status 0 uncover -o run ./pressure vanish 1900
    valid run/trace.prv
    calls before_exit 1
    holds report.json '.cut_short == []'
    holds report.json '.run.seconds as $run |
        [.regions[] | select(.name | startswith("before_")) | .seconds < $run - 0.5] == [true, true]'
}

test_more_threads_than_the_buffer_has_blocks() {
    pressure
    status 0 uncover -o run --no-merge --buffer 64K ./pressure threads 300
    calls work 30000
}

test_threads_that_have_ended_are_written_and_forgotten() {
    pressure
    for policy in stream memory; do
        rm -rf run
        status 0 uncover -o run --no-merge --buffer 64K --buffer-policy $policy --min-duration 1s \
            ./pressure churn 200
        calls work 40000
    done
}

test_names_beyond_the_buffer_are_kept() {
    pressure
    status 0 uncover -o run --no-merge --buffer 64K --buffer-policy memory ./pressure names 300
    uncover-report run --csv regions >regions.csv
    same "$(lines regions.csv '^"0x[0-9a-f]+ [0-9]{150}",[^,]*,1,')" 1200
}

test_thread_sanitizer_sees_no_race_in_blocks() {
    need_no_sanitizer
    pressure -fsanitize=thread || skip "no ThreadSanitizer"
    ./pressure names 1 || skip "ThreadSanitizer does not run here"
    status 0 uncover -o run --no-merge --buffer 64K ./pressure names 2000
}

test_definitions_survive_a_gap() {
    local daemon
    workload gap -fopenmp "${API[@]}"
    OMP_WAIT_POLICY=passive "$MPIRUN" -np 1 uncover -o run --buffer 64K ./gap 2>said &
    eventually test -e ready
    daemon=$(processes uncover-daemon)
    kill -STOP "$daemon"
    touch stopped
    eventually test -e filled
    stat -c %s run/raw/*.stream >size
    kill -CONT "$daemon"
    eventually sh -c '[ "$(stat -c %s run/raw/*.stream)" -gt $(($(cat size) + 30000)) ]'
    touch resumed
    wait $!

    has said 'rank 0 lost records'
    valid run/trace.prv
    uncover-report run --json >report.json
    holds report.json '[.regions[] | select(.name == "solve").calls] == [10]'
    # Each collective names a communicator, and the worker idles between regions.
    same "$(lines run/trace.prv ':50000002:10:.*:50100004:[1-9]')" 10
    has run/trace.prv '^1:[0-9]+:1:1:2:[0-9]+:[0-9]+:0$'
}

run_tests
