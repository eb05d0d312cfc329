#!/bin/bash
# A run's summary: that its figures are the full report's, and how a job leaves it.
# shellcheck source=tests/launcher/lib.sh
. "$SRC/tests/launcher/lib.sh"
PATH=$PATH:$BUILD/bench:$BUILD/libexec/uncover

# agrees RUN TOLERANCE: each figure that the summary gives is within that share of the report's.
# Clocks that are wrong may move a percentage by as much of 100.
agrees() {
    uncover-report --json "$1" >full.json
    uncover-report --summary --json "$1" >summary.json
    jq -r --slurpfile full full.json --argjson tolerance "$2" '
        def identity: [.name, .kind, .object, .node, .socket, .what];
        def differences($other): to_entries[] | select(.value != null) | .key as $key
            | select(["alignment", "clock_error_seconds"] | index($key) | not)
            | select(if (.value | type) == "number" and $other[$key] != null
                     then (.value - $other[$key] | fabs) > 2e-9 + $tolerance * (.value | fabs)
                     else .value != $other[$key] end)
            | "\($other.name // "") \($key): \(.value), not \($other[$key])";
        . as $summary | $full[0] as $full
        | (("run", "efficiency") as $table | $summary[$table] | differences($full[$table])),
          (("absences", "nodes", "sockets", "regions", "functions") as $table
           | [$full[$table][] | select(.kind != "idle" and .exclusive_samples != 0)] as $rows
           | if ($rows | map(identity) | sort) != ($summary[$table] | map(identity) | sort)
             then "the rows of \($table) differ"
             else $summary[$table][] | identity as $id | differences($rows[] | select(identity == $id)) end)
        ' summary.json >differences
    [[ ! -s differences ]] || fail "$(head -n 20 differences)"
}

test_one_node_has_the_figures_of_the_full_report() {
    generate run 1 5 400 functions=6
    agrees run 1e-9
    holds summary.json '.run.ranks == 5 and .run.messages == null and .warnings == []'
    holds summary.json '.efficiency | .parallel > 50 and .load_balance > 90 and .transfer == null'
    holds summary.json '[.regions[] | select(.name == "MPI_Isend").calls] == [4000]'
    holds summary.json '(.functions | length) == 7 and (.sockets | length) == 2 and .sockets[1].bytes > 1e8'
    holds summary.json 'keys == ["absences", "efficiency", "format", "functions", "nodes", "regions",
                                 "run", "sockets", "warnings"]'
}

test_saved_summaries_of_several_nodes_need_no_records() {
    generate run 5 3 400 functions=6
    uncover-report --summary --json run >unsaved.json
    uncover-reduce run/raw/n{0,1,2,4}.stream
    agrees run 2e-4
    holds summary.json '.run | .ranks == 15 and .partial == false and .alignment == "real_time"'
    holds summary.json '.warnings == []'
    cmp summary.json unsaved.json

    # The summary is tied to the stream's size and ends, so this goes unseen unless it is read.
    head -c 2000 /dev/zero | dd of=run/raw/n1.stream bs=1 seek=6000 conv=notrunc status=none
    uncover-report --summary --json run | cmp - summary.json
    rm run/raw/n1.summary
    uncover-report --summary --json run >summary.json
    holds summary.json '.run.partial and any(.warnings[]; test("n1.stream is cut or damaged"))'
}

test_a_stale_or_damaged_summary_is_not_used() {
    generate run 2 2 100 functions=3
    generate other 2 2 200 functions=3
    uncover-reduce {run,other}/raw/*.stream
    uncover-report --summary --json run >expected.json
    cp run/raw/n1.summary whole
    local size damage
    size=$(stat -c %s whole)

    for damage in 'cp other/raw/n1.summary run/raw' 'truncate -s -1 run/raw/n1.summary' \
        ': >run/raw/n1.summary' 'cat whole >>run/raw/n1.summary' \
        "printf wrong | dd of=run/raw/n1.summary bs=1 seek=$((size / 2)) conv=notrunc status=none"; do
        cp whole run/raw/n1.summary
        eval "$damage"
        uncover-report --summary --json run | cmp - expected.json || fail "after $damage"
    done

    cp whole run/raw/n1.summary
    rm run/raw/n1.profile
    agrees run 2e-4
}

test_missing_repeated_and_empty_nodes_are_named() {
    generate run 3 2 100
    : >run/raw/n2.stream
    cp run/raw/n0.stream run/raw/n9.stream
    agrees run 2e-4
    holds summary.json '.run.partial and .run.ranks == 6 and (.warnings | length) == 3'
    has summary.json '2 of 6 ranks left no data'
    has summary.json 'n2.stream holds no description of its node, and is left out'
    has summary.json 'n9.stream repeats another file'

    rm run/raw/n[019].stream
    status 1 uncover-report --summary run
    has err 'n2.stream holds no data'
    status 1 uncover-report --summary run/raw/n2.stream
    has err 'is not a run directory'
}

test_a_collective_corrects_a_wrong_date() {
    generate run 3 2 400 misdated
    agrees run 1e-3
    holds summary.json '.run | .alignment == "communication" and .clock_error_seconds < 1e-4'
}

test_a_run_of_format_1() {
    agrees "$SRC/tests/format-1" 1e-9
    holds summary.json 'any(.regions[]; .kind == "mpi" and .calls > 0)'
}

test_text_and_tables() {
    generate run 2 2 400 functions=3
    uncover-report --summary run >out
    has out '^Run: 4 ranks x 1 thread on 2 nodes'
    has out '^Parallel efficiency [0-9.]+ % = load balance'
    has out '^kernel[0-2] '
    has out '^MPI_Waitall +1,?600 '
    uncover-report --summary --all run >out
    has out '^Time by function'
    uncover-report --summary --brief run >out
    has out 'memory traffic: .* GB/s, summed over 2 measured nodes$'
    uncover-report --summary --csv sockets run >out
    same "$(head -n 1 out)" "$(uncover-report --csv sockets run | sed -n 1p)"
    same "$(wc -l <out)" 5

    status 2 uncover-report --summary --csv waits run
    has err 'only the full report has waits'
    status 2 uncover-report --summary --from 1ms run
    has err '--summary goes only with'
}

test_threads_and_counted_calls_of_a_real_job() {
    workload openmp_waits -fopenmp -I"$SRC/api" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" -luncover
    OMP_NUM_THREADS=2 uncover -o threads --no-merge ./openmp_waits barriers >out 2>err
    agrees threads 1e-6
    [[ ! -e $(echo threads/raw/*.summary) ]] || fail "a small run was reduced"

    workload storm
    "$MPIRUN" -np 2 uncover -o counted --no-merge --exclude MPI_Irecv ./storm 2000 >out 2>err
    agrees counted 1e-6
    holds summary.json '.run.reduced and any(.regions[]; .counted_only_calls == 4000)'
}

# A job of so many nodes is large, however little each of them records.
as_one_of_many_nodes() {
    export FLUX_JOB_ID=$SCRATCH FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1 FLUX_JOB_NNODES=100000
}

# Gives such a job, and the folder slow, whose reducer never ends.
with_slow_reducer() {
    mkdir slow && cp -a "$BUILD/bin" "$BUILD/libexec" slow
    printf '%s\n' '#!/bin/sh' ': >reducing' 'exec sleep 100' >slow/libexec/uncover/uncover-reduce
    as_one_of_many_nodes
}

test_the_reduction_is_bounded_and_silent() {
    with_slow_reducer
    status 0 slow/bin/uncover -o run --no-merge echo hello
    same "$(<out)" hello
    lacks err 'reduc|summary'
    ls reducing
    eventually no_processes

    rm reducing
    status 3 slow/bin/uncover -o failed sh -c 'exit 3'
    eventually no_processes
    [[ ! -e reducing ]] || fail "a job that had failed was held up"
}

test_a_job_near_its_time_limit_is_not_held_up() {
    SLURM_JOB_END_TIME=$((EPOCHSECONDS + 100)) status 0 uncover -o large truncate -s 800M large/raw/more
    has err 'too near its time limit for a merge'

    # A limit that has passed was raised.
    SLURM_JOB_END_TIME=1000 status 0 uncover -o raised true
    ls raised/trace.prv
}

test_the_reducer_keeps_to_half_of_the_memory() {
    if is_sanitized; then skip "a sanitizer cannot run under a limit on memory"; fi
    generate run 1 4 100 functions=3
    (ulimit -S -d 200000 -s 1000000 && uncover-reduce run/raw/n0.stream)
    ls run/raw/n0.{summary,index}

    # Its complaint waits for a reader, so its limit can be looked at.
    mkfifo complaints
    exec 5<>complaints
    timeout 0.2 cat /dev/zero >&5 || true
    (ulimit -S -d 200000 && exec uncover-reduce nothing 2>&5) &
    eventually grep -Eq '^Max data size +10[0-9]{7} ' "/proc/$!/limits"
    kill $!
}

test_a_running_job_gets_no_summary_file() {
    uncover -o run --no-merge sh -c ': >started; until [ -e stop ]; do sleep 0.05; done' 2>job.err &
    eventually test -e started
    eventually uncover-report --summary --json run >summary.json
    status 1 uncover-reduce run/raw/*.stream
    : >stop
    wait $!

    has err 'is still being written'
    holds summary.json '.run.running'
    same "$(find run/raw -name '*.summary*' -o -name '*.index*')" ''
}

test_a_signal_ends_the_reduction() {
    with_slow_reducer
    slow/bin/uncover -o run --no-merge true 2>err &
    eventually test -e reducing
    kill -TERM $!
    wait $!
    lacks err 'still writing'
    eventually no_processes
}

# same_window RUN OPTION...: the index changes neither the trace nor the report.
same_window() {
    local name
    mkdir plain plain/raw && cp "$1"/raw/*.{stream,profile} plain/raw
    for name in plain "$1"; do
        uncover-merge "$name" "${@:2}" -o "$name/part.prv" 2>err
        uncover-report "$name" "${@:2}" --json >"$name/part.json"
    done

    for name in part.{prv,pcf,row,json}; do cmp {plain,"$1"}/"$name"; done
    has plain/part.prv '^3:'
    rm -r plain
}

test_a_window_reads_only_its_part() {
    generate run 3 2 5000 functions=4
    uncover-reduce run/raw/*.stream
    same_window run --from 700ms --to 720ms
    same_window run --from 990ms --threads 2
    same_window run --to 3ms

    head -c 2000 /dev/zero | dd of=run/raw/n1.stream bs=1 seek=9000 conv=notrunc status=none
    uncover-report run --from 700ms --to 720ms --json >late.json
    holds late.json '.run | .partial == false and .messages == 60006'
    uncover-report run --to 300ms --json >early.json
    holds early.json '.run.partial and any(.warnings[]; test("n1.stream is cut or damaged"))'
}

test_a_large_job_ends_with_its_summary() {
    workload storm
    as_one_of_many_nodes
    # shellcheck disable=SC2016 # for the inner shell
    uncover -o run sh -c 'unset FLUX_JOB_ID && truncate -s 20G run/raw/more && "$0" -np 2 ./storm 20000' \
        "$MPIRUN" >out 2>err
    has err 'of data would hold up the job'
    has err '^uncover: parallel efficiency: [0-9.]+ % = load balance'
    ls run/raw/*.{summary,index}
    agrees run 1e-6
    holds summary.json 'any(.regions[]; .name == "MPI_Waitall" and .calls == 40000)'

    uncover-merge run 2>err
    local first last
    read -r first last < <(awk -F: '$1 == 3 && ++n % 10000 == 0 { printf "%s ", $6 } END { print "" }' run/trace.prv | cut -d ' ' -f 2,3)
    same_window run --from "${first}ns" --to "${last}ns"
}

run_tests
