#!/bin/bash
# What uncover adds to an OpenMP barrier, under each runtime.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

export OMP_PROC_BIND=true OMP_WAIT_POLICY=active
for compiler in gcc clang; do
    "$compiler" -O2 -fopenmp -o barriers "$SRC/bench/barriers.c" || continue

    # A barrier's time changes with where the host puts a virtual machine's cores, so only runs in a
    # row are compared.
    for _ in {1..11}; do
        rm -rf run
        without=$(./barriers)
        with=$(uncover --no-merge -o run ./barriers 2>log) || fail "$(<log)"
        echo "$without $(calc "$with - $without")"
    done >series
    (($(du -sb run | cut -f 1) > 500 * 1000 * 2 * 2)) || fail "the barriers were not recorded"

    figure "ns for a barrier of 2 threads with $compiler, without uncover" "$(median 1 series)"
    target "ns more under uncover" "$(median 2 series)" '<=' 100
done
