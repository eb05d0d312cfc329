#!/bin/bash
# The launcher on one node: the command cannot tell that it is there, and runs stay apart.
# shellcheck disable=SC2016 # the commands under test expand their own variables
# shellcheck source=tests/launcher/lib.sh
. "$SRC/tests/launcher/lib.sh"

test_arguments_and_streams_pass_through() {
    printf 'in\0put' | uncover -o run sh -c 'cat; printf "[%s]" "$@"; echo oops >&2' sh \
        -h --version -o '' 'a b' x.xml -- >out 2>err
    cmp out <(printf 'in\0put[-h][--version][-o][][a b][x.xml][--]')
    has err '^oops$'
    valid run/trace.prv
    facts run
    holds facts.json 'map(select(.fact == "node"))[0].command[-3:] == ["a b", "x.xml", "--"]'
}

test_process_state_is_untouched() {
    local show='grep -E "^(Sig(Blk|Ign)|Cpus_allowed_list|Umask|NSpgid|NSsid)" /proc/self/status'
    local odd=(taskset -c 0 env --ignore-signal=HUP --ignore-signal=CHLD --block-signal=USR2)
    eval "${odd[*]} $show" >plain
    eval "${odd[*]} uncover -o run $show" >measured
    diff plain measured
    ls /proc/self/fd 7</dev/null <&- >plain
    uncover -o run ls /proc/self/fd 7</dev/null <&- >measured
    diff plain measured
    diff <(env | grep -Ev '^(_|LD_PRELOAD)=') \
        <(uncover -o run env | grep -Ev '^(_|LD_PRELOAD|UNCOVER_BOARD)=')
}

test_closed_stderr_and_broken_pipe_do_no_harm() {
    same "$(uncover -o closed echo fine 2>&-)" fine
    valid closed/trace.prv
    /usr/bin/python3 -c '
import os, subprocess
reader, writer = os.pipe()
os.close(reader)
subprocess.run(["uncover", "touch", "ran"], stderr=writer, check=True)'
    [[ -e ran ]]
}

test_status_and_fatal_signal_pass_through() {
    status 42 uncover -o run sh -c 'exit 42'
    has err 'the command ended with status 42; to merge, run: .*uncover-merge'
    facts run
    holds facts.json 'any(.fact == "exit" and .status == 42)'
    /usr/bin/python3 -c '
import subprocess
assert subprocess.run(["uncover", "-o", "dead", "sh", "-c", "kill -BUS $$"]).returncode == -7'
    facts dead
    holds facts.json 'any(.fact == "exit" and .signal == 7)'
    [[ ! -e dead/trace.prv ]]
}

test_commands_that_cannot_run() {
    status 127 uncover -o run no-such-program
    has err 'cannot run no-such-program: No such file'
    touch plain
    status 126 uncover -o run ./plain
    has err 'Permission denied'
    [[ ! -e run ]]
    printf '#!/no/such/shell\n' >script && chmod +x script
    status 127 uncover -o run ./script
}

test_bad_usage_and_configuration() {
    status 125 uncover --perod 1ms true
    has err 'unknown option --perod; try uncover --help'
    status 125 uncover
    has err 'no command'
    status 125 uncover --period 0 touch ran
    status 125 uncover missing.xml touch ran
    has err 'missing.xml'
    status 125 uncover --dry-run --period 0
    same "$(ls)" $'err\nout'
}

test_a_refusal_is_printed_once_a_node() {
    local words
    for words in '--perod 1ms true' '--period 0 true' no-such-program; do
        # shellcheck disable=SC2086
        if "$MPIRUN" -np 4 uncover $words 2>err; then fail "$words ran"; fi
        same "$(lines err '^uncover: ')" 1
    done
    eventually no_processes
}

# programs_of COMMAND...: runs it, and lists in the file programs all that it and its children start.
programs_of() {
    rm -f loader.*
    LD_DEBUG=libs LD_DEBUG_OUTPUT=$PWD/loader "$@"
    sed -n 's/.*initialize program: //p' loader.* >programs
}

refuse_two_ranks() {
    local rank launchers=()
    for rank in 0 1; do
        as_rank $rank 2 uncover "${@:2}" 2>>log &
        launchers+=($!)
    done
    for rank in "${launchers[@]}"; do
        status "$1" wait "$rank"
    done
}

test_a_usage_error_starts_no_daemon() {
    programs_of refuse_two_ranks 125 --perod 1ms true
    same "$(xargs <programs)" 'uncover uncover'
    programs_of refuse_two_ranks 127 no-such-program
    same "$(xargs <programs)" 'uncover uncover'
    same "$(lines log '^uncover: ')" 2
}

test_launchers_get_data_and_merge_without_a_shell() {
    local run='$(touch harm) [*'
    use_stand_in
    ln -sf /bin/echo stand-in/bin/mpi2prv
    mkdir -p "$run/extrae/set-0"
    touch "$run/extrae/set-0/TRACE@"{a,b}.mpit

    programs_of uncover -o "$run" --tracer libmpitrace.so \
        bash -c 'head -c 1M "$UNCOVER_BOARD" >rendezvous'
    has programs 'uncover-merge$'
    lacks programs '(^|/)sh$'
    has "$run/extrae/mpi2prv.log" '^/.*/TRACE@a.mpit /.*/TRACE@b.mpit -o '
    grep -qF "$run" rendezvous
    same "$(grep -Ec 'uncover-merge|mpi2prv' rendezvous)" 0
    [[ ! -e harm ]]
}

test_help_version_and_manual_agree() {
    status 0 uncover --version
    has out '^uncover [0-9]+\.[0-9]+\.[0-9]+$'
    status 0 uncover --help
    local option
    for option in $(grep -Eo '"--[a-z-]+"' "$SRC/config/options.c" | tr -d '"'); do
        has out "$option"
        has <(sed 's/\\-/-/g' "$SRC/launcher/uncover.1") "$option"
    done
}

test_dry_run_starts_nothing() {
    status 0 fake-imc uncover --dry-run -o run touch ran
    has out 'Will need 2 processes/node to measure uncore counters'
    same "$(ls)" $'err\nout'
}

start_signal_logger() {
    workload signals
    "$@" ./signals &
    eventually test -s ready.0
    read -r app launcher <ready.0
}

logged() {
    [[ $(lines signals.0 .) -ge $1 ]]
}

# The last signal goes the slowest way, so that a duplicate of any other would come before it.
end_signal_logger() {
    kill -RTMAX "$launcher"
    wait
    same "$(xargs <signals.0)" "$(kill -l "$@" | xargs)"
}

test_signals_arrive_once_however_they_are_sent() {
    local app launcher signal sent=()
    start_signal_logger setsid uncover -o run
    for signal in HUP INT QUIT USR1 USR2 TERM ALRM WINCH CHLD PIPE RTMIN; do
        kill -"$signal" "$launcher" && sent+=("$signal")
        eventually logged ${#sent[@]}
        kill -"$signal" -- -"$launcher" && sent+=("$signal")
        eventually logged ${#sent[@]}
        sleep 0.03 # the kernel joins equal signals that come closer than the launcher can look
    done
    # Slurm's proctrack/linuxproc signals every descendant in turn.
    kill -RTMIN "$(processes signal-relay)" "$app" "$launcher"
    end_signal_logger "${sent[@]}" RTMIN
    valid run/trace.prv
}

test_signal_through_mpirun_arrives_once() {
    local app launcher mpi
    for mpi in openmpi mpich; do
        rm -f ready.0
        use_mpi $mpi
        start_signal_logger "$MPIRUN" -np 1 uncover -o $mpi
        kill -USR1 $!
        eventually logged 1
        end_signal_logger USR1
    done
}

test_terminal_input_and_job_control() {
    /usr/bin/python3 - <<'PYTHON'
import os, pty, select, time
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("bash", ["bash", "--norc", "-i"])
def expect(keys, text):
    os.write(terminal, keys)
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 20)[0], (text, seen)
        seen += os.read(terminal, 4096)
expect(b"uncover -o run sed 's/^/got:/'\none\n", b"got:one")
expect(b"\x1a", b"Stopped")
expect(b"fg\ntwo\n", b"got:two")
expect(b"\x03", b"to merge")
expect(b"echo status:$?\n", b"status:130")
os.write(terminal, b"exit\n")
os.waitpid(pid, 0)
PYTHON
}

test_killing_the_launcher_kills_the_command() {
    uncover -o run sh -c 'echo "$UNCOVER_BOARD" >segment; exec sleep 100' &
    eventually test -s segment
    kill -KILL $!
    nothing_left
    status 0 uncover-merge run
    has err 'killed together with their launchers'
}

test_the_daemon_holds_nothing_of_the_job() {
    uncover -o run sh -c 'echo "$UNCOVER_BOARD" >segment; until [ -e go ]; do sleep 0.02; done' \
        >out 2>err 9>ninth &
    eventually test -s segment
    local pid
    for pid in $(processes uncover-daemon) $(processes uncover-helper); do
        readlink "/proc/$pid/fd/"* >>held || :
        kill -TERM "$pid" && kill -HUP "$pid" && kill -USR1 "$pid"
    done
    has held 'stream$'
    lacks held '/(out|err|ninth)$'
    touch go && wait $!
    lacks err 'missing|killed'
    nothing_left
}

test_the_users_preload_survives() {
    echo 'int getuid(void) { return 4242; }' | cc -shared -fPIC -x c -o mine.so -
    same "$(LD_PRELOAD=$PWD/mine.so ASAN_OPTIONS=verify_asan_link_order=0 uncover id -ur)" 4242
}

test_an_installation_with_an_odd_path() {
    local home="$PWD/a b:c \$LIB"
    mkdir "$home" && cp -a "$BUILD/bin" "$BUILD/libexec" "$home"
    workload storm
    status 0 "$MPIRUN" -np 2 "$home/bin/uncover" -o "it's a"$'\n'"run" ./storm 10
    lacks err 'ld.so'
    mv "it's a"$'\n'"run" run
    valid run/trace.prv
    holds check.json '.messages.count == 20'
}

test_no_merge_prints_a_command_that_merges() {
    status 0 fake-imc uncover -o "my run" --no-merge imc-traffic 0 0 1000 0
    has err 'GB/s'
    [[ ! -e "my run/trace.prv" ]]
    eval "$(sed -n 's/.*to merge, run: //p' err)"
    valid "my run/trace.prv"
}

test_merge_can_be_forced_after_a_failure() {
    status 1 uncover -o run --merge false
    valid run/trace.prv
}

test_concurrent_runs_stay_apart() {
    local i
    for i in 1 2 3 4; do
        uncover -o run sh -c "sleep 0.2; : $i" &
        uncover sh -c "sleep 0.2; : $i" &
    done
    wait
    same "$(find run -name trace.prv | wc -l)" 4
    same "$(find uncover-* -name trace.prv | wc -l)" 4
}

one_run_of() {
    same "$(find run -name '*.stream' | wc -l)" 1
    facts run
    holds facts.json "map(select(.fact == \"exit\").rank) | sort == [range($1)]"
    [[ -e run/trace.prv ]]
}

test_many_ranks_elect_one_daemon() {
    local round rank
    for round in 1 2 3; do
        rm -rf run
        for ((rank = 0; rank < 48; rank++)); do
            as_rank $rank 48 uncover --run-id "$SCRATCH$round" -o run true &
        done
        wait
        one_run_of 48
    done
}

test_a_short_command_waits_for_the_other_ranks() {
    as_rank 0 2 uncover -o run touch first &
    eventually test -e first
    as_rank 1 2 uncover -o run true
    wait
    one_run_of 2
}

test_a_failure_waits_for_no_other_rank() {
    status 3 as_rank 0 2 uncover -o run sh -c 'exit 3'
    [[ -n $(processes uncover-daemon) ]]
    as_rank 1 2 uncover -o run true
    same "$(find run -name '*.stream' | wc -l)" 1
}

test_only_the_first_failure_of_a_node_goes_to_the_file_system() {
    as_rank 1 2 uncover -o run sh -c 'until [ -e go ]; do sleep 0.02; done; exit 3' &
    status 3 as_rank 0 2 uncover -o run sh -c 'exit 3'
    eventually rm run/raw/said-failure
    touch go
    wait
    [[ ! -e run/raw/said-failure ]]
}

test_only_some_ranks_are_wrapped() {
    workload storm
    timeout 60 "$MPIRUN" -np 1 ./storm 10 : -np 1 uncover -o run ./storm 10
    valid run/trace.prv
    holds check.json '.mpi_calls.MPI_Waitall == 10'
}

test_a_second_call_in_one_rank_is_a_second_run() {
    "$MPIRUN" -np 3 sh -c 'for word in one two; do
        uncover -o run sh -c "sleep 0.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" $word; done'
    local run word=one
    for run in run/uncover-* run; do
        facts "$run"
        holds facts.json "(map(select(.fact == \"exit\")) | length) == 3 and
                          .[0].command[-1] == \"$word\""
        word=two
    done
}

test_scripts_around_the_launcher_and_the_program() {
    local mpi
    printf '#!/bin/sh\n"$@"\nexit $?\n' >wrap && chmod +x wrap
    for mpi in openmpi mpich; do
        use_mpi $mpi
        workload storm
        rm -rf run
        "$MPIRUN" -np 2 ./wrap ./wrap uncover -o run ./wrap ./storm 10
        one_run_of 2
        valid run/trace.prv
        holds check.json '.messages.count == 20'
    done
}

test_without_a_common_key_it_asks_for_one() {
    local rank=(env MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1 PMI_RANK=0 PMI_SIZE=2)
    status 0 "${rank[@]}" uncover -o run true
    has err 'each records a run of its own; add --run-id NAME'
    status 0 env PMI_RANK=0 PMI_SIZE=2 uncover -o pmi true
    has err 'each records a run of its own; add --run-id NAME'
    status 125 fake-imc "${rank[@]}" uncover --strict -o run touch ran
    [[ ! -e ran ]]
}

test_misplaced_launchers_get_advice() {
    status 0 uncover -o run "$MPIRUN" -np 1 true
    has err 'only this host is measured'
    status 0 uncover -o step --helpers step true
    has err 'using sidecars'
    status 0 env SLURM_JOB_CPUS_PER_NODE='1(x2),1' uncover -o shared true
    (($(getconf _NPROCESSORS_ONLN) == 1)) || has err 'the counters also see other jobs'
}

run_tests
