#!/bin/bash
# OpenMP under both runtimes: waits, tasks and nested teams, and what a construct is known by.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

export OMP_WAIT_POLICY=passive

# build_waits COMPILER [LINKER]
build_waits() {
    need "$@"
    "$1" -O2 -fopenmp -I"$SRC/api" -c "$SRC/tests/workloads/openmp_waits.c"
    "${2:-$1}" -fopenmp -o waits openmp_waits.o -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -luncover
}

measured() {
    rm -rf run
    status 0 timeout 60 uncover --no-merge -o run "$@"
    uncover-report --json run >report.json
}

# A busy machine makes sleeps and waits longer, and never shorter.
waits_are_seen() {
    local useful='([.threads[].useful_seconds] | add)'

    measured ./waits barriers
    holds report.json "$useful >= 0.5 and (.efficiency | .threads == 4 and .parallel < 40)"

    measured ./waits locks
    holds report.json '.efficiency | .parallel < 65 and .openmp_locks > 15 and .mpi_parallel > 99'
    finding lock_contention 'locks and critical'

    measured ./waits tasks
    same "$(<out)" 6
    holds report.json "$useful >= 0.8"
    holds report.json '[.regions[] | select(.kind == "openmp")] | length == 1 and
        .[0].seconds >= 0.8 and .[0].calls == 2'

    measured ./waits nested
    holds report.json '.efficiency | .threads == 4 and .parallel > 70'

    measured ./waits serial
    holds report.json '.efficiency | .parallel > 40 and .parallel < 68 and .serial > 30'
    holds report.json '.region_efficiency[0] | .name == "solve" and .threads == 4 and .parallel > 75'
    finding serial_part 'outside parallel regions'
}

test_waits_under_gcc() {
    build_waits gcc
    waits_are_seen

    measured ./waits own_threads
    holds report.json '.efficiency | .parallel == null and (.unknown_reason | test("of its own"))'
    holds report.json 'all(.region_efficiency[]; .parallel == null)'
}

test_busy_threads_without_a_row_leave_no_efficiency() {
    build_waits gcc
    measured ./waits unseen_thread
    ! grep -q 'there is no profile' err || skip "perf events are denied"

    holds report.json '.efficiency | .threads == 1 and (.unknown_reason | test("of its own"))'
}

test_waits_under_llvm() {
    build_waits clang
    waits_are_seen
}

test_waits_of_gccs_code_on_llvms_runtime() {
    build_waits gcc clang
    measured ./waits barriers
    holds report.json '.efficiency | .threads == 4 and .parallel < 40'
}

test_waits_outlast_merging_and_filters() {
    build_waits gcc
    # Threads that spin have samples inside their waits.
    OMP_WAIT_POLICY=active measured ./waits locks
    jq .efficiency report.json >of-run

    uncover-merge run
    valid run/trace.prv
    uncover-report --json run/trace.prv | jq .efficiency | diff of-run -
    if uncover-merge run -o trace.otf2; then
        uncover-report --json trace.otf2 | jq .efficiency | diff of-run -
    fi

    # The filter may show some of the waits and count the rest. Either way their time is there.
    measured --min-duration 10s ./waits locks
    holds report.json 'any(.regions[]; .name | startswith("(OpenMP ")) and
        (.efficiency | .parallel > 30 and .parallel < 65 and .openmp_locks > 15)'
}

openmp_regions() {
    jq -r '.regions[] | select(.kind == "openmp") | "\(.name) \(.calls)"' report.json | sort
}

test_constructs_with_one_name_or_address_stay_apart() {
    need gcc
    cat >plugin.c <<'C'
#include <unistd.h>
void kernel(void)
{
#pragma omp parallel num_threads(2)
    usleep(1);
}
C
    cat >host.c <<'C'
#include <dlfcn.h>
#include <omp.h>
int main(int argc, char **argv)
{
    for (int i = omp_get_thread_num() + 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "kernel"))();
        dlclose(plugin);
    }
}
C
    gcc -fopenmp -shared -fPIC -o a.so plugin.c
    cp a.so b.so
    gcc -fopenmp -o host host.c -ldl

    measured ./host ./a.so ./b.so ./a.so
    holds report.json '[.regions[] | select(.kind == "openmp")] |
        (map(.name) | sort) == ["kernel._omp_fn.0", "kernel._omp_fn.0 #2"] and (map(.calls) | sort) == [2, 4]'
}

test_constructs_that_end_their_functions_stay_apart() {
    need clang
    [[ $(uname -m) == x86_64 ]] || skip "only on x86-64"
    cat >a.c <<'C'
#include <unistd.h>
void pack(void)
{
#pragma omp parallel num_threads(2)
    usleep(1);
}
void solve(void)
{
#pragma omp parallel num_threads(3)
    usleep(2);
}
void (*volatile kernels[])(void) = {pack, solve};
volatile int count = 2;
int main(void)
{
    int a = 0;
#pragma omp target map(tofrom : a) nowait
    a = 1;
#pragma omp taskwait
    for (int i = 0; i < count; i++)
        kernels[i]();
}
C
    local flags
    for flags in -pie '-fno-pic -no-pie'; do
        # shellcheck disable=SC2086
        clang -O2 -fopenmp $flags a.c
        measured ./a.out
        same "$(openmp_regions | sed 's/+0x[0-9a-f]*//')" $'pack 2\nsolve 3'

        # The runtime's own threads for target tasks have no rows.
        holds report.json '.threads | length == 3'
    done
}

test_constructs_have_their_file_and_line() {
    need gcc clang
    cat >solver.c <<'C'
#include <unistd.h>
int main(void)
{
#pragma omp parallel num_threads(2)
    usleep(1);
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++)
        usleep(1);
}
C
    local compiler
    for compiler in gcc clang; do
        "$compiler" -O2 -g -fopenmp solver.c
        measured ./a.out
        ! grep -q 'there is no profile' err || skip "perf events are denied"

        rm a.out
        uncover-report --json run >report.json
        holds report.json '[.regions[] | select(.kind == "openmp" and (.file | endswith("/solver.c"))) |
            .line] | sort == [4, 6]'
        uncover-report --all run >text
        has text 'main.* \(solver.c:4\)'
    done

    gcc -O2 -g -fopenmp solver.c
    measured --profile off ./a.out
    region main._omp_fn.0 '.calls == 2 and .file == null and .line == null'
}

test_long_names_are_shortened_and_stay_apart() {
    need g++
    cat >a.cc <<'C'
#include <unistd.h>
template <int N> struct Layer { using type = Layer<N - 1>; };
template <class... T> __attribute__((noinline)) void time_step()
{
#pragma omp parallel num_threads(2)
    usleep(1);
}
#define TEN(n) Layer<n##0>, Layer<n##1>, Layer<n##2>, Layer<n##3>, Layer<n##4>, Layer<n##5>, Layer<n##6>
int main()
{
    time_step<TEN(1), TEN(2), TEN(3), TEN(4), int>();
    time_step<TEN(1), TEN(2), TEN(3), TEN(4), long>();
}
C
    g++ -fopenmp a.cc
    measured ./a.out
    same "$(openmp_regions)" 'void time_step<...>() [clone ._omp_fn.0] #2 2
void time_step<...>() [clone ._omp_fn.0] 2'
}

run_tests
