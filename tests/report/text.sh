#!/bin/bash
# The short report, the end of a job, running jobs, and the walk-through.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

# short ARGUMENT...: leaves the text in `text`, and its first 25 lines as one line in `first`.
short() {
    uncover-report "$@" >text
    (($(wc -l <text) < 80)) || fail "too long: $(cat text)"
    head -n 25 text | tr '\n' ' ' | tr -s ' ' >first
    has first 'Which code takes .* Is memory the limit\? .* What is the largest loss\? [A-Z].*\.'
}

test_the_time_divides_and_the_largest_loss_is_named() {
    trace 1 1 <<'T'
c:1:1:2:1:2
0 0 init:100 (solve run:800 )solve mpi:800 file:900 finalize:1000
1 0 init:100 (solve run:300 )solve mpi:800 file:900 finalize:1000
T
    short t.prv
    has first 'Run: 2 ranks x 1 thread on 1 node, 1 ms'
    has first 'Time: computing 450 us \(45 %\), MPI 250 us \(25 %\), MPI-IO 100 us \(10 %\), start and end 200 us \(20 %\)\.'
    has first ' solve 900 us 45.0 '
    has first 'Load imbalance between ranks costs 250 us \(25 %\)\.'
    has first 'limit\? Unknown: the run has no readings of memory counters\. Without counters, --bytes'
    holds report.json '[.findings[] | [.id, (.saving_seconds * 1e6 | round)]] | .[0] == ["load_imbalance", 250] and .[-1] == ["file_io", 100]'

    trace 2 <<'T'
0 0 run:600 (team run:1000 )team
0 1 idle:600 (team run:1000 )team
T
    short t.prv
    has first '1 rank x 2 threads'
    has first 'Work by one thread outside parallel regions costs 300 us \(30 %\)'
}

test_findings_that_say_the_same_are_shown_once() {
    small_trace
    report t.prv
    holds report.json '[.findings[].saving_seconds // 0] | . == (sort | reverse)'
    holds report.json '.findings | map({(.id): .covered_by}) | add | has("delay") and .delay == null and .late_rank == "delay"'
    short t.prv
    has text '^- Up to [0-9.]+ us \([0-9]+ %\): About'
    lacks text 'last to arrive'
    lacks text 'by channel'
    uncover-report --all t.prv >text
    has text 'by channel'
}

test_the_verdict_is_the_second_answer() {
    small_trace
    short t.prv
    has first 'busiest socket moves 2.64 GB/s, but the run has no ceilings'
    flat_curves curves.json 2.7 100
    short t.prv --curves curves.json
    has first 'limit\? The run is bound by bandwidth'
    status 0 uncover-report --brief t.prv --curves curves.json
    has out '^uncover: memory: The run is bound by bandwidth: .* that are attainable\.$'
    same "$(wc -l <out)" 3
}

test_silent_counters_ask_for_no_calibration() {
    counter_trace <<<'20 10 0 0 solve:1:0:0'
    short t.prv
    has first 'limit\? Unknown\. Every memory counter of .* read 0'
}

test_many_warnings_and_long_names_keep_it_short() {
    small_trace
    local name i
    name="space::$(printf 'outer%.0s' {1..12})::solve(std::vector<double> const\&)"
    sed -i "s/^1 solve/1 $name/" t.pcf
    for i in {0..1}; do
        sed -i "s/\([rw]$i (.*count\))/\1; approximate: $i $(printf 'and so on %.0s' {1..110}))/" t.pcf
    done
    sed -i "s/\(pkg (.*count\))/\1; approximate: $(printf 'and so forth %.0s' {1..130}))/" t.pcf
    short t.prv
    has first ' solve 300 us '
    has text '^--all has [0-9]+ more'
}

test_options_that_do_not_go_together() {
    small_trace
    status 2 uncover-report t.prv --all --json
    has err 'take no format'
    status 2 uncover-report t.prv --all --brief
    has err 'choose one of --all and --brief'
    status 2 uncover-report --follow --compare t.prv t.prv
    has err 'not for --compare'
    status 1 uncover-report --follow t.prv
    has err 'not a run directory'
}

test_a_running_job_is_followed() {
    cat >stuck.c <<'C'
#include <mpi.h>
#include <unistd.h>
__attribute__((noinline)) static void churn(void)
{
    for (volatile int i = 0; i < 3000000; i++)
        continue;
}
int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    while (rank == 0 && access("stop", F_OK))
        churn();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
C
    "$MPICC" -O1 -g -o stuck stuck.c
    fake-imc --with rapl "$MPIRUN" -np 2 uncover --no-merge -o run ./stuck 2>job.err &
    local job=$!
    until [[ -d run/raw ]]; do sleep 0.1; done
    uncover-report --follow run >followed &
    local follower=$!
    until grep -q 'has been in MPI_Barrier' followed; do
        kill -0 $follower
        sleep 0.2
    done
    has followed '^[0-9.]+ s: 0 GB/s; 0 W in packages;.* churn [0-9]+ %'
    has followed '^  rank 1 on .* has been in MPI_Barrier for [0-9.]+ s$'

    report run
    holds report.json '.run | .running and (.partial | not) and .ranks == 2 and (.mpi_library | test("^(Open MPI v|MPICH )[0-9][0-9a-z.]*$"))'
    holds report.json 'all(.warnings[]; test("no end|MPI_Finalize|damaged") | not)'
    short run
    has text '^RUNNING: 2 ranks x 1 thread on 1 node, .* so far, from 20'

    # A copy is what a killed job leaves.
    cp -r run copy
    report copy
    holds report.json '.run | .partial and (.running | not)'

    touch stop
    wait $job
    wait $follower
    has followed '^Run: 2 ranks'
}

# Runs the page's commands. Its output must be theirs, but for the figures and what "..." leaves out.
test_the_walkthrough_is_true() {
    need lmp $PYTHON
    cp "$SRC/examples/slab.lammps" .
    FAKE_IMC_DENY=1 fake-imc $PYTHON - "$SRC/doc/walkthrough.md" <<'PYTHON'
import os, re, subprocess, sys

def outline(text):
    text = re.sub(r"(?<![\w.])\d[\d.]*( (ns|us|ms|s)\b)?", "N", " ".join(text.split()))
    return text.removesuffix(" -")

examples = re.findall(r"^    \$ (.*)\n((?:    (?!\$).*\n|\n(?=    [^$]))*)", open(sys.argv[1]).read(), re.M)
assert len(examples) == 4, examples
for command, shown in examples:
    output = subprocess.check_output(command.replace("mpirun", os.environ["MPIRUN"]), shell=True,
                                     text=True, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL)
    # Where a line of the end of a job is missing, a busy machine has made the merge too slow for it.
    if "mpirun" in command and "hot code" not in output:
        output += subprocess.check_output(["uncover-report", "--brief", command.split()[5]], text=True)
    for part in re.split(r"\.\.\.|\n +code .*", shown):
        assert outline(part) in outline(output), (part, output)
PYTHON
    uncover-report --json --compare before after >runs.json
    holds runs.json '.runs | .[0].load_balance < 70 and .[1].load_balance > .[0].load_balance + 15'
}

test_a_failed_command_is_named() {
    status 3 uncover -o run sh -c 'exit 3'
    report run
    holds report.json '.run | .failed_commands == 1 and .exit_status == 3 and .exit_signal == null'
    short run
    has text '^FAILED: the command ended with status 3\.$'
    uncover-report run --html page.html
    has page.html 'FAILED: the command ended with status 3'

    status 138 uncover -o run sh -c 'kill -USR1 $$'
    report run
    holds report.json '.run | .exit_status == null and .exit_signal == 10'
    short run
    has text '^FAILED: the command was ended by signal 10 \(User defined signal 1\)\.$'

    status 0 uncover -o run --no-merge true
    report run
    holds report.json '.run | .failed_commands == 0 and .failed_rank == null and .exit_status == 0'
    short run
    lacks text FAILED
}

test_a_job_ends_with_its_answers() {
    printf 'int main(void) { for (volatile long i = 0; i < 50000000; i++); }' | cc -x c -o spin -
    status 0 uncover -o run ./spin
    has err '^uncover: hot code: main, [0-9]+ % of the time'
    same "$(cat out)" ""
}

run_tests
