# shellcheck shell=bash
# What every end-to-end test sources. A test file defines functions named test_*, and ends with
# run_tests. Each runs under `set -e` in an empty folder of its own, with the build on PATH.
#
#   make check TESTS=tests/FOLDER/NAME.sh                       one file
#   make check TESTS=tests/FOLDER/NAME.sh ONLY='test_*signal*'  some of its tests; KEEP=1 keeps their folders
#
# A test fails when it has run for TIME_LIMIT seconds, 300 by default.

: "${SRC:?run the tests through make check}" "${BUILD:?}"
# GCC 12's leak check can crash on a library's thread-local data, whose size it only guesses.
export ASAN_OPTIONS=${ASAN_OPTIONS-}:intercept_tls_get_addr=0
# MPI loads any OpenCL driver through hwloc, and PoCL takes over signals and leaks memory.
export OCL_ICD_VENDORS=/nonexistent
export PATH=$BUILD/bin:$SRC/tests:$SRC/tests/tools:$SRC/tests/fake-imc:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_mpi_yield_when_idle=1
unset EXTRAE_CONFIG_FILE UNCOVER_MACHINES
DATA=${UNCOVER_TEST_DATA:-$SRC/../shared/data}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "$*" >"$SCRATCH/skipped"
    exit 0
}

# need PROGRAM...: skips without them, except in CI, which must have installed them.
need() {
    local program
    for program; do
        command -v "$program" >/dev/null && continue
        [[ -z ${CI-} ]] || fail "$program is not installed"
        skip "$program is not installed"
    done
}

# need_data NAME: skips without that folder of other projects' data, which is then $DATA/NAME.
need_data() {
    [[ -e $DATA/$1 ]] || skip "no outside data: set UNCOVER_TEST_DATA to a folder that holds $1"
}

# same GOT EXPECTED
same() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# has FILE REGEX, lacks FILE REGEX
has() {
    grep -Eq -- "$2" "$1" || fail "$1 lacks /$2/: $(head -c 2000 "$1")"
}

lacks() {
    [[ -e $1 ]] || fail "$1 does not exist"
    ! grep -E -- "$2" "$1" || fail "$1 has /$2/"
}

# status EXPECTED COMMAND...: runs it, with its output in the files out and err.
status() {
    local expected=$1 got=0
    shift
    "$@" >out 2>err || got=$?
    [[ $got == "$expected" ]] || fail "$* returned $got, not $expected: $(head -c 2000 err)"
}

# holds FILE JQ_EXPRESSION
holds() {
    jq -e "$2" "$1" >/dev/null || fail "$1 does not satisfy $2: $(head -c 2000 "$1")"
}

# valid TRACE.prv: checks it strictly, and leaves its summary in check.json.
valid() {
    prvcheck --pedantic --json "$1" >check.json || fail "$1 is not a valid trace"
}

# use_mpi openmpi|mpich: sets MPICC, MPIFC and MPIRUN. The default is the build's first MPI.
use_mpi() {
    local wrapper=MPICC_${1^^}
    [[ -n ${!wrapper} ]] || skip "built without $1"
    name_mpi_tools "${!wrapper}"
}

name_mpi_tools() {
    export MPICC=$1 MPIFC=${1/mpicc/mpif90} MPIRUN=${1/mpicc/mpirun}
}
name_mpi_tools "$MPICC"

is_sanitized() {
    [[ $(readelf -d "$BUILD/libexec/uncover/preload.so") == *libasan* ]]
}

# mpi_leaks: for a test in which one of our own programs is an MPI rank, in a sanitized build.
mpi_leaks() {
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
}

# workload NAME [FLAG]...: compiles tests/workloads/NAME.c to ./NAME.
workload() {
    "$MPICC" -O2 -o "$1" "$SRC/tests/workloads/$1.c" "${@:2}"
}

# descendants PID: that process and all below it.
descendants() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do descendants "$child"; done
}

# The pids of the running test. Those that have left its tree are known by their environment.
pids_of_test() {
    {
        descendants "$(<"$SCRATCH/pid")"
        grep -lsxzF "TEST_SCRATCH=$SCRATCH" /proc/[0-9]*/environ | cut -d/ -f3
    } | sort -un
}

# Lists and ends the test's processes, unless its own input ends within the time limit.
watch_time() {
    local limit=${TIME_LIMIT:-300} pids
    read -r -t "$limit"
    (($? > 128)) || return 0

    mapfile -t pids < <(pids_of_test)
    {
        echo "FAILED: still running after $limit s, with these processes:"
        ps -ww --forest -o pid,stat,time,wchan:20,args -p "${pids[*]}"
    } >"$SCRATCH/overdue"

    # Stopped first, so that the second search also finds what they have started meanwhile.
    kill -STOP "${pids[@]}"
    mapfile -t -O "${#pids[@]}" pids < <(pids_of_test)
    kill -KILL "${pids[@]}"
}

# run_test NAME: leaves its output in $SCRATCH/log.
run_test() {
    local name=$1 watcher watcher_input result
    export XDG_CACHE_HOME=$SCRATCH/cache # without the user's calibrations
    exec {watcher_input}> >(watch_time &>/dev/null)
    watcher=$!

    (
        exec {watcher_input}>&-
        set --
        echo "$BASHPID" >"$SCRATCH/pid"
        export TEST_SCRATCH=$SCRATCH
        set -eE -o pipefail
        trap 'echo "FAILED: line $LINENO: $BASH_COMMAND" >&2' ERR
        cd "$SCRATCH/work"
        "$name"
    ) >"$SCRATCH/log" 2>&1 </dev/null
    result=$?

    exec {watcher_input}>&-
    wait "$watcher"
    [[ -e $SCRATCH/overdue ]] || return "$result"
    cat "$SCRATCH/overdue" >>"$SCRATCH/log"
    return 1
}

# On a busy test cluster, up to 3 in 100 jobs of Open MPI end in MPI_Init with this message, with or
# without uncover: a rank asks Slurm's PMIx for a peer's address before that has given it.
mpi_did_not_start() {
    # The brackets keep a saved copy of this function from matching.
    grep -rqsI -D skip 'PML add procs [f]ailed' "$SCRATCH"
}

run_tests() {
    local name count=0 result try
    for name in $(compgen -A function test_); do
        # shellcheck disable=SC2053 # ONLY is a pattern
        [[ $name == ${ONLY:-*} ]] || continue
        SECONDS=0
        for try in 1 2 3 4; do
            SCRATCH=$(mktemp -d -t uncover-test.XXXXXX)
            mkdir "$SCRATCH/work"
            run_test "$name"
            result=$?
            if ((result == 0 || try == 4)) || ! mpi_did_not_start; then
                break
            fi
            echo "# $name is run again, because Open MPI did not start"
            rm -rf "$SCRATCH"
        done

        count=$((count + 1))
        if ((result != 0)); then
            echo "not ok $count - $name"
            sed 's/^/# /' "$SCRATCH/log"
        elif [[ -e $SCRATCH/skipped ]]; then
            echo "ok $count - $name # SKIP $(<"$SCRATCH/skipped")"
        else
            echo "ok $count - $name ($SECONDS s)"
        fi
        if [[ -n ${KEEP-} ]]; then echo "# kept $SCRATCH"; else rm -rf "$SCRATCH"; fi
    done
    echo "1..$count"
}
