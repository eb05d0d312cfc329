#!/bin/bash
# The profiler on real programs: names, stacks, threads, and what happens when things go wrong.
# shellcheck disable=SC2016 # awk's and the commands' own variables
# shellcheck source=tests/launcher/lib.sh
. "$SRC/tests/launcher/lib.sh"

PROGRAMS=$SRC/tests/profiler/programs

# compile NAME OUTPUT [FLAG]...
compile() {
    gcc -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -pthread -o "$2" \
        "$PROGRAMS/$1.c" "${@:3}" -ldl
}

# plugin FUNCTION OUTPUT [FLAG]...
plugin() {
    compile plugin "$2" -shared -fPIC -DNAME="$1" "${@:3}"
}

# Lists the samples of ./run in the file `list`, as samples.c describes.
list() {
    "$BUILD/tests/profiler/samples" run >list
}

# profile ARGUMENT...: runs uncover, and lists the samples.
profile() {
    status 0 uncover -o run --no-merge "$@"
    ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
    list
}

# milliseconds KIND CONDITION: the time of the samples for which awk's condition holds.
milliseconds() {
    awk -F'\t' -v kind="$1" '
        { program = $3; rank = $4; row = $5; code = $9; object = $10; line = $11; named = $12 == "named" }
        $1 == kind && ('"$2"') { ns += $8 }
        END { printf "%d\n", ns / 1e6 }' list
}

# takes MS KIND CONDITION: those samples stand for about that time. A virtual machine that is short
# of CPUs delivers its timers late.
takes() {
    local got
    got=$(milliseconds "$2" "$3")
    ((got >= $1 / 3 && got <= $1 * 2)) ||
        fail "$got ms, not $1, of $2 with $3: $(cut -f 1,3-5,9- list | sort | uniq -c | sort -rn | head -n 20)"
}

test_functions_lines_and_stacks_of_threads_and_children_need_no_binary() {
    compile calls calls -fPIE -pie
    status 0 uncover -o run --no-merge --stacks 200 sh -c './calls; rm calls'
    ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
    list
    lacks err 'no profile|the profile|profiled'
    lacks list '^warning.*the profile'

    local hot
    hot=$(grep -n 'the hot line' "$PROGRAMS/calls.c" | cut -d: -f1)
    takes 150 address 'code == "leaf>inlined" && object ~ /\/calls$/ && line ~ /^\/.*\/calls.c:'"$hot"'$/'
    takes 50 address 'code == "in_thread" && program == "calls" && row == -1'
    takes 50 address 'code == "in_child"'

    takes 150 stack 'code ~ /^_start;.*;main;middle;leaf>inlined$/'
    takes 50 stack 'code ~ /^[^.].*;in_thread$/'
    takes 50 stack 'code ~ /^_start;.*;main;.*;in_handler$/'
    takes 50 stack 'code ~ /^\.\.\.;deep;deep(;deep)*$/'
}

test_an_unprivileged_user_with_no_locked_memory_gets_a_profile() {
    ((EUID == 0)) || skip "the other tests run without privileges"
    (($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "perf_event is denied to users here"
    compile calls calls -static -no-pie
    mkdir -p own/libexec/uncover own/bin
    cp "$BUILD"/bin/uncover* own/bin
    cp "$BUILD"/libexec/uncover/* own/libexec/uncover
    chmod -R a+rwX "$SCRATCH"

    (ulimit -l 0 && status 0 setpriv --reuid 65534 --regid 65534 --clear-groups \
        own/bin/uncover -o run --no-merge --stacks 200 ./calls)
    list
    takes 150 address 'code == "leaf>inlined"'
    takes 150 stack 'code ~ /main;middle;leaf>inlined$/'
}

test_libraries_at_one_address_keep_their_own_names() {
    compile host host
    plugin in_first first.so
    plugin in_other other.so
    profile ./host ./first.so ./other.so ./first.so

    same "$(sort -u out | wc -l)" 1
    takes 240 address 'code == "in_first" && object ~ /first.so$/'
    takes 120 address 'code == "in_other" && object ~ /other.so$/'
    same "$(grep ^address list | cut -f 9 | grep ^in_ | uniq | xargs)" 'in_first in_other in_first in_host'
}

test_a_stripped_library_has_offsets_until_its_debug_file_is_found() {
    compile host host
    plugin hidden plugin.so -Wl,--build-id=0xabcdef01
    local start
    start=$(nm plugin.so | sed -n 's/^0*\(.*\) t hidden$/\1/p')
    mkdir -p debug/.build-id/ab
    objcopy --only-keep-debug --compress-debug-sections plugin.so debug/.build-id/ab/cdef01.debug
    strip plugin.so

    profile --stacks 200 ./host ./plugin.so
    takes 120 address 'code == "plugin.so+0x'"$start"'" && !named'
    takes 120 stack 'code ~ /;main;run;plugin.so\+0x'"$start"'$/'

    UNCOVER_DEBUG_PATH=/nowhere:$PWD/debug profile ./host ./plugin.so
    takes 120 address 'code == "hidden" && named && line ~ /plugin.c:6$/'
}

test_the_lines_of_the_c_library_are_not_read() {
    compile host host
    plugin in_system libm.so.99
    mkdir ld-linux-study
    plugin in_own ld-linux-study/libmine.so.1

    profile ./host ./libm.so.99 ./ld-linux-study/libmine.so.1
    takes 120 address 'code == "in_system" && named && line !~ /plugin.c/'
    takes 120 address 'code == "in_own" && line ~ /plugin.c:6$/'
}

test_a_library_that_is_replaced_or_broken_costs_only_its_names() {
    compile host host
    plugin in_old replaced.so
    plugin in_new new.so
    # The loader reads no section headers, so this one runs with their offset beyond its end.
    plugin in_broken broken.so
    printf '\377\377\377\177' | dd of=broken.so bs=1 seek=40 conv=notrunc status=none

    # The profiler is held up, so that it finds the library replaced whatever the machine's load.
    uncover -o run --no-merge sh -c 'touch started; until [ -e go ]; do sleep 0.01; done
        exec ./host "!mv new.so replaced.so; touch moved" ./replaced.so ./broken.so ./replaced.so' >out 2>err &
    eventually test -e started
    local profiler
    profiler=$(processes uncover-profile)
    [[ -n $profiler ]] || { touch go && wait && skip "perf_event is denied here"; }
    kill -STOP "$profiler"
    touch go
    eventually test -e moved
    kill -CONT "$profiler"
    wait $!

    list
    has list '^warning.*lacks names from .*/replaced.so: it was deleted or replaced'
    takes 120 address 'code ~ /^replaced.so\+0x/ && !named'
    takes 120 address 'code ~ /^broken.so\+0x/ && !named'
    takes 120 address 'code == "in_new"'
    takes 30 address 'code == "in_host"'
}

test_fortran_module_procedures_are_named() {
    need gfortran
    gfortran -O2 -g -fno-inline -o solver "$PROGRAMS/solver.f90"
    profile ./solver
    takes 50 address 'code == "solver::relax" && line ~ /solver.f90:1[123]$/'
}

test_samples_are_on_their_threads_rows_and_add_no_rows() {
    "$MPICC" -O2 -g -fopenmp -pthread -o ranks "$PROGRAMS/ranks.c"
    status 0 "$MPIRUN" -np 2 uncover -o run ./ranks
    ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
    list

    same "$(lines run/trace.row '^THREAD 1\.')" 4
    local row
    for row in 0 1 2 3; do
        takes 40 address "code == \"in_region\" && row == $row && rank == $((row / 2))"
    done
    takes 40 address 'code == "unseen" && row == -1 && rank == 0 && $7 >= 0'
    takes 40 address 'code == "unseen" && row == -1 && rank == 1'
}

test_a_command_in_its_own_pid_namespace_is_sampled_on_its_rows() {
    unshare "${UNSHARE[@]}" --pid --fork true || skip "no pid namespaces here"
    "$MPICC" -O2 -g -fopenmp -pthread -o ranks "$PROGRAMS/ranks.c"
    mpi_leaks
    profile unshare "${UNSHARE[@]}" --pid --fork --mount-proc ./ranks

    takes 40 address 'code == "in_region" && row == 0'
    takes 40 address 'code == "in_region" && row == 1'
}

test_a_time_namespace_costs_no_samples_and_no_names() {
    unshare "${UNSHARE[@]}" --time --fork true || skip "no time namespaces here"
    compile host host
    plugin in_plugin plugin.so

    local offset_s
    for offset_s in 1000 -10; do
        status 0 unshare "${UNSHARE[@]}" --time --fork --monotonic "$offset_s" \
            uncover -o run --no-merge ./host ./plugin.so
        ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
        list
        takes 120 address 'code == "in_plugin" && named'
    done
}

test_our_own_programs_are_not_sampled() {
    profile --profile 10000 --stacks off sh -c 'for i in 1 2 3; do uncover --dry-run; done'
    has out '^Profile: 997 addresses and 19 stacks a second'
    lacks list 'uncover-daemon|libhwloc|^stack'
    has list ^profiled
}

has_process() {
    ! no_processes "$1"
}

has_samples_of() {
    "$BUILD/tests/profiler/samples" run 2>/dev/null | grep "$1" >/dev/null
}

# Starts ./calls in its endless loop, and sets $launcher and $profiler.
start_endless() {
    compile calls calls
    uncover -o run --no-merge "$@" sh -c 'touch started; exec ./calls forever' 2>err &
    launcher=$!
    eventually test -e started
    profiler=$(processes uncover-profile)
    [[ -n $profiler ]] || { kill "$launcher" && skip "perf_event is denied here"; }
}

test_a_job_that_hangs_or_is_killed_has_its_profile() {
    start_endless
    eventually has_samples_of forever

    kill -KILL "$profiler" "$(processes uncover-daemon)" "$launcher"
    eventually no_processes
    list
    has list '^address.*forever'
    has list '^warning.*the profile of .* has no end'
}

test_the_job_outlives_its_profiler() {
    start_endless
    kill -KILL "$profiler"
    eventually grep -aq 'profiler got signal 9' run/raw/*.stream

    local status=0
    kill -TERM "$(processes calls)"
    wait "$launcher" || status=$?
    same "$status" 143
    same "$(lines err 'the profile')" 1
    has err 'the profile ends early: the profiler got signal 9'
}

test_samples_that_find_no_room_are_counted() {
    start_endless --stacks 1000
    kill -STOP "$profiler"
    local command ticks
    eventually has_process calls
    command=$(processes calls)
    ticks=$(cut -d' ' -f 14 "/proc/$command/stat")
    eventually awk -v ticks="$ticks" '{ exit $14 < ticks + 10 }' "/proc/$command/stat"
    kill -CONT "$profiler"

    eventually has_samples_of 'lost at least [1-9]'
    eventually has_samples_of '^address.*forever'
    kill "$launcher"
    wait "$launcher" || :
}

test_where_it_is_denied_one_message_says_why() {
    compile denied denied
    ./denied true || skip "no seccomp here"

    as_rank 0 2 ./denied uncover -o run sh -c 'echo ran' >out0 2>err0 &
    as_rank 1 2 ./denied uncover -o run sh -c 'echo ran' >out1 2>err1
    wait $!
    same "$(cat out0 out1 | grep -c '^ran$')" 2
    same "$(cat err0 err1 | grep -c 'no profile: perf_event is denied .*paranoid')" 1
    list
    has list '^warning.there is no profile: perf_event is denied'
    same "$(find run -name '*.profile')" ''
}

test_with_few_descriptors_a_rank_is_sampled_where_it_is_bound() {
    local first second
    read -r first second < <(/usr/bin/python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
    [[ -n $second ]] || skip "one CPU"
    compile host host
    plugin moved moved.so

    # A rank of so many on a node that events on all CPUs would be too many.
    OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4000 OMPI_COMM_WORLD_LOCAL_RANK=0 \
        OMPI_COMM_WORLD_LOCAL_SIZE=4000 PMIX_NAMESPACE=$SCRATCH \
        status 0 prlimit --nofile=1024 taskset -c "$first" uncover -o run --no-merge \
        sh -c "./host; taskset -c $second ./host ./moved.so"
    ! grep -q 'perf_event is denied' err || skip "perf_event is denied here"
    list
    takes 30 address 'code == "in_host" && rank == 0'
    has list '^warning.*the profile lacks [5-9][0-9] % of a node.s CPU time'
}

test_rates_are_checked_and_off_leaves_no_file() {
    status 125 uncover --profile 10001 true
    has err "^uncover: --profile: '10001' is not a whole number from 1 to 10000: give the samples a second, or off"
    status 125 uncover --stacks 0 true
    has err '^uncover: --stacks: '

    echo '<trace enabled="yes"><uncover enabled="yes" profile="499" stacks="OFF"/></trace>' >rates.xml
    uncover --dry-run --json rates.xml >plan.json
    holds plan.json '.profile_hz == 499 and .stack_hz == 0'

    status 0 uncover -o run --profile off rates.xml true
    same "$(find run -name '*.profile')" ''
    status 0 uncover --dry-run --profile off
    has out '^Profile: off$'
}

run_tests
