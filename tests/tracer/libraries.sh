#!/bin/bash
# The table of calls against the MPI libraries at hand, and the binary interfaces of newer ones.
# shellcheck source=tests/lib.sh
. "$SRC/tests/lib.sh"

MOCK=$SRC/tests/workloads/mock_mpi.c

# Lists the calls that have a wrapper, without "MPI_".
traced_calls() {
    cc -E -P -I"$SRC" '-DTRACED_CALL(name, ...)=name' -xc "$SRC/tracer/mpi/traced_calls.def" |
        xargs -n1 | sort
}

# Lists what the libraries of an MPI program export, likewise.
exported_calls() {
    workload sums
    ldd ./sums | awk '$3 ~ /mpi/ { print $3 }' | xargs nm -D --defined-only |
        sed -n 's/.* PMPI_\([A-Z][a-z_][A-Za-z0-9_]*\).*/\1/p' | sort -u
}

# local-calls.txt has patterns for those that neither communicate nor make a communicator.
table_is_complete() {
    use_mpi "$1"
    exported_calls >exported
    has exported '^Send$'
    traced_calls | comm -13 - exported | sed 's/_c$//' >untraced
    same "$(grep -vxEf "$SRC/tests/tracer/local-calls.txt" untraced | xargs)" ""
}

test_the_table_has_all_that_open_mpi_exports() {
    table_is_complete openmpi
}

test_the_table_has_all_that_mpich_exports() {
    table_is_complete mpich
}

# The build checks the older calls. Early headers lack the `const` of a list of partitions.
test_the_calls_of_mpi_4_have_the_parameters_of_the_header() {
    use_mpi mpich
    "$MPICC" -E -dM -include mpi.h -xc /dev/null >macros
    grep -q 'MPI_VERSION [4-9]' macros || skip "MPICH is older than MPI 4"
    "$MPICC" -fsyntax-only -DCHECK_MPI_4 -D_GNU_SOURCE -I"$SRC" -I"$BUILD" \
        "$SRC/tracer/mpi/wrappers.c" 2>errors || :
    same "$(grep 'error:' errors | grep -v MPI_Pready_list)" ""
}

# Searching the whole job for each member would take half its size in comparisons a member.
test_a_group_of_open_mpi_is_noted_in_linear_time() {
    use_mpi openmpi
    workload groups -D_GNU_SOURCE -I"$SRC" -I"$BUILD" "$SRC/tracer/mpi/groups.c"
    local kind
    for kind in all reversed transposed; do
        status 0 ./groups $kind 262144 262144
        (($(<out) < 150)) || fail "$kind, all members: $(<out) comparisons a member"
    done
    for kind in merged shuffled; do
        status 0 ./groups $kind 262144 8
        (($(<out) < 100)) || fail "$kind, 8 members: $(<out) comparisons a member"
        status 0 ./groups $kind 8192 8192
    done
}

# mock_library SONAME FLAG...: builds that library, and ./app with it.
mock_library() {
    sed -n 's/^int \(PMPI_[A-Za-z_]*\)(.*/__attribute__((weak)) int \1(void) { return 0; }/p' \
        "$SRC/tracer/mpi/standard_abi.h" >rest.c
    cc -fPIC -c rest.c

    local link=("-Wl,-rpath,$PWD" "-Wl,--no-as-needed")
    cc -w -shared -fPIC -DLIBRARY -o "$1" "-Wl,-soname,$1" "$MOCK" rest.o "${link[@]}" "${@:2}"
    cc -w -o app "$MOCK" "${link[@]}" "./$1" "${@:2}"
}

is_traced() {
    status 0 uncover --merge -o run ./app
    lacks err 'not traced'
    prvlist run/trace.prv >list
    has list '^message 0 0 7 12 MPI_Send MPI_Recv$'
}

# mock_core: builds the library that has Open MPI 6's handles.
mock_core() {
    grep -o 'ompi_[a-z_]*' "$SRC/tracer/mpi/library.h" | sed 's/.*/char &[1024];/' >core.c
    cc -shared -fPIC -o libopen_mpi.so.0 -Wl,-soname,libopen_mpi.so.0 core.c
}

test_the_standard_abi_is_traced_whoever_made_it() {
    mock_core
    mock_library libmpi_abi.so.1 -DSTANDARD_ABI -I"$SRC" ./libopen_mpi.so.0
    is_traced
}

test_a_later_standard_abi_is_left_alone() {
    mock_library libmpi_abi.so.2 -DSTANDARD_ABI -I"$SRC"
    status 0 uncover -o run ./app
    has err 'not traced: .* nor version 1 of the standard one'
}

test_open_mpi_with_its_handles_in_another_library_is_traced() {
    use_mpi openmpi
    mock_core
    local flags
    read -ra flags <<<"$("$MPICC" --showme:compile)"
    mock_library libmpi.so.80 "${flags[@]}" ./libopen_mpi.so.0
    is_traced
}

# Intel's wrapper shows its paths in quotes.
test_configure_takes_quoted_paths() {
    need autoconf
    mkdir include
    echo '#define MPICH_VERSION "3.4"' >include/mpi.h
    printf '#!/bin/sh\necho gcc -I\\"%s/include\\" -L\\"/lib\\" -lmpi\n' "$PWD" >quoting
    chmod +x quoting

    cat >configure.ac <<AC
AC_INIT([test], [1])
AC_DEFUN([AM_CONDITIONAL])
m4_include([$SRC/m4/mpi.m4])
UNCOVER_MPI
echo "\$MPICH_CFLAGS \$MPICH_LIBS" >found
AC_OUTPUT
AC
    autoconf
    CC=cc MPICC_MPICH='' MPICC=./quoting ./configure
    same "$(xargs <found)" "-isystem $PWD/include -L/lib -Wl,-rpath,/lib -lmpi"
}

run_tests
