#!/bin/bash
# uncover-report: its arithmetic on traces made by hand, other projects' known results, real runs on
# emulated counters, and its formats.
# shellcheck source=tests/report/lib.sh
. "$SRC/tests/report/lib.sh"

test_sockets_channels_and_nodes() {
    small_trace
    report t.prv
    holds report.json '.sockets[0] | .node == "host" and .socket == 0 and .read_bytes == 960000 and
        .write_bytes == 96000 and .mean_gbs == 2.64 and .peak_gbs == 5.632 and .coverage_percent == 100
        and .package_joules == 0.06 and .package_watts == 150 and .peak_package_watts == 200 and
        .dram_joules == null and .memory_status == "measured"'
    holds report.json '.sockets[1] | .write_bytes == 0 and .package_joules == null and
        .energy_status == "not_measured"'
    holds report.json '.nodes[0] | .bytes == 1058560 and .peak_gbs == 5.6384'
    holds report.json '[.channels[].peak_gbs] == [5.632, 0.0064]'
    finding socket_imbalance 'host socket 0 carries 100 % of'
}

# Two ranks on one socket go through solve, with inner inside it, and a barrier, each at its own pace.
# A thread reads 40 lines a us in solve and 10 in inner, and something else always reads 5.
test_bytes_go_to_the_regions_that_move_them() {
    small_trace
    awk -v OFS=: 'BEGIN {
        srand(1)
        print "#Paraver (01/01/2025 at 10:00):2000000_us:1(6):2:3(1:1,1:1,1:1),3(1:1,1:1,1:1)"
        print "2:0:2:1:1:0:46000001:0"
        split("60000019:1 60000019:2 60000019:0:60000019:0:50000002:8", entry, " ")
        split("40 10 0", rate, " ")
        for (now = 0; now < 2000000; now += 1000) {
            for (rank = 1; rank <= 2 && now >= 50000; rank++) {
                if (now >= until[rank]) {
                    first = phase[rank] == 3 ? "50000002:0:" : phase[rank] ? "" : "95000007:0:"
                    phase[rank] = phase[rank] % 3 + 1
                    until[rank] = now + 5000 + 30000 * rand()
                    print 2, 0, 1, rank, 1, now, first entry[phase[rank]]
                }
                lines += 1000 * rate[phase[rank]]
                truth[phase[rank]] += 64000 * rate[phase[rank]]
            }
            if (now % 10000 == 9000) {
                print 2, 0, 2, 1, 1, now + 1000, 46000001, lines + 50000
                lines = 0
            }
        }
        printf "%.0f %.0f\n", truth[1], truth[2] >"truth"
    }' >t.prv
    read -r solve inner <truth

    report t.prv
    region solve "(.exclusive_bytes / $solve - 1 | fabs) < 0.005 and (.bytes / ($solve + $inner) - 1 | fabs) < 0.005"
    region solve ".exclusive_bytes_low <= $solve and .exclusive_bytes_high >= $solve and
        .exclusive_bytes_high < 1.05 * .exclusive_bytes_low"
    region inner "(.bytes / $inner - 1 | fabs) < 0.01"
    region MPI_Barrier ".exclusive_bytes_high < $solve / 50"
    region '(idle)' '(.bytes / 640e6 - 1 | fabs) < 0.02'
    finding heavy_region '^solve has 6[0-9] % of the traffic \\(6. to .. %'
}

test_a_few_intervals_give_wide_ranges_and_exact_times() {
    small_trace
    report t.prv
    region '(idle)' '.read_bytes >= 64 * 1010'
    region inner '.exclusive_bytes_low == 0 and .exclusive_bytes_high > 64 * 4000 and .resolved == false'
    region '(outside regions)' '.seconds == 0.0001'
    holds report.json '[.regions[].exclusive_package_joules * 1e6 | round] | add == 60000'
    region solve '.calls == 2 and .seconds == 0.00035 and .exclusive_seconds == 0.0003 and
        .min_seconds == 0.00015 and .max_seconds == 0.0002 and .mean_seconds == 0.000175 and
        .stddev_seconds == 0.000025'
}

test_a_thread_takes_its_share_along_when_it_moves() {
    small_trace
    sed -i '/^2:0:2:1:1:200:/i 2:0:1:3:1:150:40000033:5:95000007:0' t.prv
    report t.prv
    holds report.json '.sockets[1].idle_read_bytes >= 64 * 30 and .threads[2].socket == 0'
    region solve '.socket_gbs * 350 - 0.00064 * (50 * 10 + 150 * 2200 + 150 * 4400) | fabs < 0.01'
}

test_threads_of_unknown_socket_count_on_all() {
    small_trace
    sed -i -E 's/:40000033:[0-9]:95000007:[0-9]:/:/; /:95000007:/d' t.prv
    report t.prv
    region '(outside regions)' '.socket_gbs - 0.00064 * (2200 + 10) / 2 | fabs < 0.0001'
}

test_recursion_counts_once() {
    small_trace
    sed -i 's/:60000019:2/:60000019:1/' t.prv
    report t.prv
    region solve '.calls == 3 and .seconds == 0.00035 and .read_bytes > 0 and
        .exclusive_read_bytes == .read_bytes'
}

test_efficiency_and_late_arrivals() {
    small_trace
    report t.prv
    holds report.json '.efficiency | .parallel == 50 and .load_balance == 75 and
        (.communication * 3 | round) == 200'
    holds report.json '[.threads[] | [.late_arrivals, .kept_waiting_seconds, .waited_seconds]] ==
        [[1, 0.00015, 0], [0, 0, 0.0001], [0, 0, 0.00005]]'
    finding late_rank '^Rank 0 on host'
    finding load_imbalance 'is 75 %: rank 0'
}

test_instructions_per_cycle_and_flop_per_byte() {
    small_trace
    report t.prv
    region solve '.ipc == 2 and (.flop_per_byte * .bytes | round) == 424320'
    region inner '.ipc == 0.5 and (.flop_per_byte * .bytes | round) == 70400'
    region MPI_Barrier '.ipc == null and .flop_per_byte == null'
    # Multiplexed counters make no ratio.
    sed -i 's/:42000050:25:/:/' t.prv
    report t.prv
    region solve '.ipc == null'
}

test_calls_that_are_only_counted() {
    small_trace
    printf '\nEVENT_TYPE\n0 95000004 what\nVALUES\n7 MPI_Test\n' >>t.pcf
    sed -i '/^2:0:2:1:1:200:/i 2:0:1:2:1:190:95000004:7:95000005:5:95000006:30000' t.prv
    report t.prv
    region MPI_Test '.kind == "mpi" and .calls == 5 and .counted_only_calls == 5 and
        .seconds == 0.00003 and .bytes == null and .stddev_seconds == null'
    holds report.json '.threads[1].useful_seconds == 0.00007'
    sed -i 's/^1:0:1:2:1:100:200:1$/1:0:1:2:1:100:200:8/' t.prv
    report t.prv
    region '(polling)' '.seconds == 0.0001 and .exclusive_bytes_high > 0'
    holds report.json '.threads[1].useful_seconds == 0'
}

test_hbm_and_unsplit_traffic_stay_apart() {
    small_trace
    sed -i 's/r1 (read, 64 B a count)/r1 (traffic, 32 B a count; approximate: a guess (mostly))/
            s/w1 (write, .*/w1 (other, 1  a count)/; s/\([rw]0 .*count\))/\1; HBM)/' t.pcf
    uncover-report --json t.prv >report.json
    holds report.json '.sockets[0] | .hbm_bytes == 1056000 and .bytes == null and .mean_gbs == null'
    holds report.json '.sockets[1] | .bytes == 1280 and .read_bytes == null and .caveat == "a guess (mostly)"'
    warning 'do not tell reads from writes'
    uncover-report t.prv >text
    has text 'approximate: a guess'
}

test_curves() {
    small_trace
    small_curves
    report t.prv --curves curves --cpu-ghz 2
    holds report.json '.sockets[0] | .peak_latency_ns == 73.16 and .peak_attained_percent == 51.2 and
        (.peak_stress - (0.8 * 0.4632 + 0.2 * (10 | atan) / (2 * (1 | atan))) | fabs) < 1e-9'
    echo '{"90": [[1000, 100], [11000, 200]], "50": [[1000, 500], [5000, 900]]}' >curves.json
    uncover-report --json t.prv --curves curves.json --cpu-ghz 2 | cmp - report.json
    sed -i '1s/^/\xef\xbb\xbf/; s/$/\r\n/' curves/* curves.json
    mv curves/bwlat_90.txt curves/BWLAT_90.TXT
    uncover-report --json t.prv --curves curves --cpu-ghz 2 | cmp - report.json
    uncover-report --json t.prv --curves curves.json --cpu-ghz 2 | cmp - report.json

    echo '{"90": [[1000, 100], [2000, 200]]}' >curves.json
    report t.prv --curves curves.json --cpu-ghz 2
    holds report.json '.sockets[0] | .peak_gbs == 5.632 and .peak_stress == 1 and
        .peak_latency_ns == 100 and .beyond_curves_seconds == 0.0002'
    warning 'are they this machine'
    finding attained_bandwidth '^Memory bandwidth is the limit:'
}

test_bad_curves_are_named() {
    small_trace
    mkdir curves
    status 1 uncover-report t.prv --curves curves --cpu-ghz 2
    has err 'curves has no curves'
    printf '1000 100\n2000 fast\n' >curves/bwlat_50.txt
    status 1 uncover-report t.prv --curves curves --cpu-ghz 2
    has err 'bwlat_50.txt:2: expected MB/s'
    echo '1000 100' >curves/bwlat_50.txt
    status 1 uncover-report t.prv --curves curves --cpu-ghz 2
    has err 'needs at least two bandwidths'
    echo '{"150": []}' >c.json
    status 1 uncover-report t.prv --curves c.json --cpu-ghz 2
    has err '"150" is not a new read percentage'
    status 1 uncover-report t.prv --curves t.prv --cpu-ghz 2
    has err 't.prv:1: .*curves are a JSON file or a folder'
}

test_lulesh_has_its_known_figures() {
    need_data lulesh
    report "$DATA/lulesh/lulesh.prv"
    holds report.json '[.sockets[] | .read_bytes / 64, .write_bytes / 64, (.mean_gbs, .peak_gbs | . * 1000 | round)]
        == [211856917, 106190741, 12593, 22948, 189248503, 101257564, 11502, 23141]'
    holds report.json '.run.messages == 484 and (.regions | map({(.name): .calls}) | add |
        [.MPI_Isend, .MPI_Irecv, .MPI_Wait, .MPI_Waitall, .MPI_Allreduce] == [540, 540, 540, 120, 40])'
}

test_epoch_has_pypops_efficiencies() {
    need_data epoch
    report "$DATA/epoch/epoch_2proc.prv.gz"
    holds report.json '[.efficiency | .parallel, .load_balance, .communication | . * 1000 | round] ==
        [99378, 99761, 99616]'
}

# like_mess: reads "socket time_ns latency stress", and compares each with Mess-Paraver's.
like_mess() {
    awk -F'[: ]' '
        function off(got, wanted) { return (got - wanted) ^ 2 > (wanted / 1000) ^ 2 + 1e-15 }
        NR == FNR { if ($1 == 2 && $10 > 0) { latency[$4 - 1, $6] = $14 / 1e8; stress[$4 - 1, $6] = $20 / 1e8 }; next }
        { seen++ }
        !(($1, $2) in latency) || off($3, latency[$1, $2]) || off($4, stress[$1, $2]) { print; bad++ }
        END { print seen, "compared of", length(latency); exit bad || seen != length(latency) }
    ' "$DATA/lulesh/mess-expected.prv" -
}

test_lulesh_has_the_latency_and_stress_of_mess() {
    need_data lulesh
    need_data curves
    uncover-report "$DATA/lulesh/lulesh.prv" --curves "$DATA/curves" --cpu-ghz 2.3 --csv samples |
        awk -F, '$5 == "true" && $9 != "" { printf "%d %.0f %s %s\n", $2, $4 * 1e9, $9, $10 }' | like_mess
    uncover-merge --with "$DATA/lulesh/lulesh.prv" --curves "$DATA/curves" --cpu-ghz 2.3 -o mess.prv
    prvcheck mess.prv
    records mess.prv | awk -F: '$1 == 2 && $2 == 3 && $6 == 94000004 { latency = $7 / 1e8 }
        $1 == 2 && $2 == 3 && $6 == 94000007 && latency > 0 { printf "%d %s %.8f %.8f\n", $3 - 1, $5, latency, $7 / 1e8 }' |
        like_mess
}

test_a_run_and_its_trace_give_the_same_report() {
    "$BUILD/bench/generate" run 2 4 300
    uncover-merge run
    local same='{sockets, channels, efficiency, threads, regions: [.regions[] | del(.resolved)]}'
    report run
    region MPI_Allreduce '.calls == 240'
    jq "$same" report.json >of-run
    report run/trace.prv
    jq "$same" report.json | diff of-run -
}

# joins_to_the_whole INPUT: leaves the joined report in joined.json.
joins_to_the_whole() {
    report "$1" --curves curves --cpu-ghz 2
    "$BUILD/tests/report/in_parts" "$1" 1 curves >alone
    "$BUILD/tests/report/in_parts" "$1" 2 curves | cmp - alone
    "$BUILD/tests/report/in_parts" "$1" 11 curves | cmp - alone

    jq -s '.[0]' alone >joined.json
    jq . report.json | diff - joined.json
}

test_the_nodes_analysed_apart_join_to_the_whole() {
    small_curves
    "$BUILD/bench/generate" run 3 4 300
    joins_to_the_whole run

    # Rank 2, the second channel and the energy counter move to a second node.
    small_trace
    sed -i '1s/:1(6):.*/:2(3,3):2:3(1:1,1:1,1:2),3(1:1,1:2,1:2),1/' t.prv
    sed -i 's/NODE SIZE 1/NODE SIZE 2/; s/^host$/host\nother/; s/^host \(socket 1\|socket 0 power\)/other \1/' t.row
    joins_to_the_whole t.prv
    holds joined.json '.nodes[1].package_joules == 0.06 and any(.regions[]; .name == "solve" and .ipc == 2)'

    head -n -3 t.prv | head -c -20 >short && mv short t.prv
    joins_to_the_whole t.prv
    holds joined.json '.cut_short[2] | .node == "other" and (.in_call // .after_call) == "MPI_Barrier"'
}

test_flawed_readings_are_told_apart() {
    # shellcheck disable=SC2016 # for the inner shell
    FAKE_IMC_FAULTS='0.1=multiplexed 0.2=unscheduled 0.3=failing 0.4=backward' fake-imc \
        uncover --no-merge -o run sh -c 'for c in 0 1 2 3 4; do imc-traffic 0 $c 90000 9000 60; done'
    report run
    holds report.json '[.counters[] | select(.socket == 0 and .kind == "read")] |
        .[0].status == "measured" and .[0].count == 90000 and
        .[1].multiplexed_samples > 0 and .[1].estimated_percent > 40 and .[1].count == 45000 and
        .[2].status == "not_counted" and .[2].count == null and
        .[3].failed_samples > 0 and .[4].invalid_samples > 0 and
        .[5].status == "measured" and .[5].count == 0'
    holds report.json '.sockets[0].memory_status == "partial" and .sockets[0].coverage_percent < 90 and
        .sockets[1].memory_status == "measured" and .sockets[1].bytes == 0'
    holds report.json '.channels[2].silent == false and .channels[5].silent and .channels[6].silent == false'
    finding silent_channel 'is silent while its neighbours are busy'
    local text
    for text in 'were multiplexed' 'were not counted' 'could not be read' 'went backward' 'not scaled up'; do
        warning "$text"
    done
    uncover-report --all run >text
    has text 'imc2 +- +- +- +not counted$'
    has text 'imc5 +0 B +0 +0 +measured, silent$'
}

test_denied_and_unsupported_are_not_zero() {
    FAKE_IMC_DENY=1 fake-imc uncover --no-merge -o denied true
    report denied
    holds report.json '.sockets | length == 2 and all(.memory_status == "denied" and .bytes == null and .mean_gbs == null)'
    uncover-report --all denied >text
    has text 'memory, denied: '
    lacks text 'GB/s'
    fake-imc --machine vm uncover --no-merge -o absent true
    report absent
    holds report.json '.sockets[0].memory_status == "unsupported" and .sockets[0].bytes == null'
    holds report.json 'all(.findings[]; .id != "silent_node")'
}

test_a_node_that_counts_only_zeros_is_pointed_out() {
    fake-imc uncover --no-merge -o idle true
    report idle
    finding silent_node 'read 0.*self-test'
    fake-imc uncover --no-merge -o busy imc-traffic 1 2 100 0
    report busy
    holds report.json 'all(.findings[]; .id != "silent_node")'
}

test_energy_and_cpu_counters_of_a_real_run() {
    cat >pages.c <<'C'
#include <stdlib.h>
#include <sys/mman.h>
#include <uncover.h>
int main(void)
{
    uncover_begin("touch");
    for (int i = 0; i < 3000; i++)
        *(char *)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    uncover_end("touch");
    return system("imc-traffic 1 energy 12 3 100");
}
C
    "$MPICC" -o pages pages.c -I"$BUILD/include" -L"$BUILD/lib" -luncover -Wl,-rpath,"$BUILD/lib"
    echo '<trace enabled="yes"><counters enabled="yes"><cpu enabled="yes">
        <set enabled="yes">page-faults</set></cpu></counters></trace>' >cpu.xml
    fake-imc --with rapl uncover -o run cpu.xml ./pages
    local input
    for input in run run/trace.prv; do
        report $input
        holds report.json '.region_counters[] | select(.region == "touch") | .count >= 3000 and .count < 3100'
        holds report.json '.sockets[1] | (.package_joules - 12 | fabs) < 0.001 and (.dram_joules - 3 | fabs) < 0.001'
        holds report.json '([.regions[].exclusive_package_joules * 1e6 | round] | add) ==
            ([.sockets[].package_joules * 1e6 | round] | add)'
    done
}

test_late_samples_are_shown() {
    # shellcheck disable=SC2016 # for the inner shell
    fake-imc uncover --no-merge -o run bash -c '
        for p in /proc/[0-9]*; do
            [[ $(tr "\0" " " <$p/cmdline) == *"uncover-helper $UNCOVER_BOARD "* ]] && helpers+=(${p#/proc/})
        done 2>/dev/null
        kill -STOP ${helpers[@]}; sleep 0.2; kill -CONT ${helpers[@]}; sleep 0.05'
    report run
    holds report.json '.run.missed_deadlines >= 20 and
        (.counters[0] | .late_samples >= 1 and .longest_interval_seconds > 0.19)'
    uncover-report --all run >text
    has text '^Missed deadlines: [0-9]+'
}

test_it_says_where_each_rank_was() {
    cat >dies.c <<'C'
#include <mpi.h>
#include <signal.h>
#include <uncover.h>
#include <unistd.h>
int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    uncover_begin(rank ? "doomed" : "patient");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) {
        usleep(500000);
        raise(SIGKILL);
    }
    MPI_Recv(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
C
    "$MPICC" -o dies dies.c -I"$BUILD/include" -L"$BUILD/lib" -luncover -Wl,-rpath,"$BUILD/lib"
    ! timeout 60 "$MPIRUN" -np 2 uncover --no-merge -o run ./dies || fail "it did not die"
    report run
    holds report.json '.run.partial and [.cut_short[] | [.rank, .in_call, .after_call, .in_region]] ==
        [[0, "MPI_Recv", null, "patient"], [1, null, "MPI_Barrier", "doomed"]]'
    uncover-report --all run >text
    has text PARTIAL
    has text '^ +0 +0 .* MPI_Recv +- +patient( |$)'
}

# Gives the regions and the host names that would run in a spreadsheet, a page or a terminal.
odd_names() {
    sed -i 's|^1 solve|1 =1+1,"a" 日本語 '"$(printf 'long%.0s' {1..15})"'|; s|^2 inner|2 </script><img src=x onerror="document.title=7">\x1b[2J|' t.pcf
    sed -i 's|host|@</script><b>h\&amp;|' t.row
}

test_json_follows_its_schema_and_pandas_reads_each_table() {
    need_modules jsonschema pandas
    small_trace
    small_curves
    odd_names
    printf '%s\n' EVENT_TYPE '7 46000006 blade (other, 1 J a count)' '0 95100000 heat [C]' >>t.pcf
    sed -i '/:46000005:/s/$/:46000006:5:95100000:40/' t.prv
    head -c -40 t.prv | head -n -7 | head -c -3 >short && mv short t.prv
    FAKE_IMC_DENY=1 fake-imc uncover --no-merge -o denied sleep 0
    echo '{"ceilings": [{"cores": 2, "read_gbs": 9, "curves": {"100": [[9, 200], [0, 90]]}}]}' >node.json
    "$BUILD/bench/generate" stencil 1 2 10
    workload storm -g
    fake-imc --with fills "$MPIRUN" -np 1 uncover --stacks 1000 --no-merge -o profiled ./storm 300000 self
    printf 'int main(void) { for (volatile long i = 0; i < 50000000; i++); }' >spin.c
    cc -g -o spin spin.c
    uncover --no-merge -o lines ./spin
    $PYTHON - "$SRC/schemas/report.schema.json" <<'PYTHON'
import io, json, subprocess, sys
import jsonschema, pandas

def run(*words):
    return subprocess.check_output(["uncover-report", *words], text=True, stderr=subprocess.DEVNULL)

schema, filled = json.load(open(sys.argv[1])), set()
tables = set(schema["properties"]) - {"format", "warnings", "prediction", "verdict", "stated_traffic"}
for source in (["t.prv", "--curves", "curves", "--cpu-ghz", "2"], ["denied", "--machine", "node.json"],
               ["stencil"], ["profiled"], ["lines"]):
    report = json.loads(run("--json", *source))
    jsonschema.Draft202012Validator(schema).validate(report)
    for name in tables:
        rows = report[name] if isinstance(report[name], list) else [report[name]]
        frame = pandas.read_csv(io.StringIO(run("--csv", name, *source)))
        assert len(frame) == len(rows), name
        for row, (_, read) in zip(rows, frame.iterrows()):
            filled.add(name)
            assert list(row) == list(frame.columns), name
            for key, value in row.items():
                if value is None or value == "":
                    assert pandas.isna(read[key]), (name, key)
                elif isinstance(value, str):
                    assert str(read[key]) == ("'" if value[0] in "=@" else "") + value, (name, key)
                else:
                    assert abs(float(read[key]) - value) <= 1e-9 * abs(value), (name, key)
assert filled == tables, tables - filled

validator = jsonschema.Draft202012Validator(schema)
for source in ("denied", "stencil", "profiled"):
    validator.validate(json.loads(run("--json", "--summary", source)))
del report["waits"]
assert not validator.is_valid(report)

samples = pandas.read_csv(io.StringIO(run("--csv", "samples", "t.prv")))
assert list(samples[samples.socket == 0].read_gbs)[:2] == [0.64, 1.28], samples
PYTHON
}

test_text_fits_a_terminal_and_names_stay_text() {
    small_trace
    small_curves
    odd_names
    uncover-report --all t.prv --curves curves --cpu-ghz 2 >text
    (($(LC_ALL=C.UTF-8 wc -L <text) <= 80)) || fail "too wide: $(cat text)"
    has text '=1\+1,"a" 日本語 (long){15}'
    has text '\\x1b\[2J'
    lacks text $'\x1b'
}

test_the_page_is_small_and_keeps_peaks() {
    # 300 sockets with noisy counts, of which one spikes once, and 3,000 regions with long names.
    awk -v OFS=: 'BEGIN {
        n = 300; name = sprintf("%200s", ""); gsub(/ /, "<", name)
        print "EVENT_TYPE\n0 1 r (read, 1 B a count)\n0 2 p (package_energy, 1e-9 J a count)" >"t.pcf"
        print "0 3 d (dram_energy, 1e-9 J a count)\n\nEVENT_TYPE\n0 60000019 f\nVALUES" >"t.pcf"
        for (i = 1; i <= 3000; i++) print i " " name i >"t.pcf"
        print "LEVEL THREAD SIZE " 2 * n >"t.row"
        for (i = 0; i < 2 * n; i++) print (i < n ? name i : "socket " i - n " c" name) >"t.row"
        for (i = 1; i <= n; i++) tasks = tasks (i > 1 ? "," : "") "1:1"
        print "#Paraver (x):1000000000000_ns:1(1):2:" n "(" tasks ")," n "(" tasks ")"
        for (step = 1; step <= 100; step++)
            for (i = 1; i <= n; i++) {
                t = step * 9999 "000000"
                print 1, 0, 1, i, 1, t, (step * 9999 + 5000) "000000", 1 + step % 2
                print 2, 0, 1, i, 1, t, 60000019, step % 2 ? 1 + (i * 50 + step) % 3000 : 0
                print 2, 0, 2, i, 1, t, 1, int(rand() * 99999), 2, int(rand() * 99999), 3, int(rand() * 99999)
                if (step == 50 && i == 123) spike = "2:0:2:123:1:" step * 9999 "000010:1:7770"
                if (step == 50 && i == n) print spike
            }
    }' >t.prv
    uncover-report t.prv --html page.html
    (($(stat -c %s page.html) < 5000000)) || fail "the page has $(stat -c %s page.html) bytes"
    sed -n 's|^<script id=data[^>]*>\(.*\)</script>$|\1|p' page.html >data.json
    holds data.json '([.bandwidth[].peak[]] | max) == 777 and ([.channels[].peak[]] | max) == 777 and
        ([.bandwidth[].mean[]] | max) < 0.001'
}

test_usage_and_failures() {
    small_trace
    status 0 uncover-report --help
    has out '^Usage: uncover-report'
    local option
    grep -Eo -- '--[a-z-]+' out | while read -r option; do
        has "$SRC/report/uncover-report.1" "${option//-/\\\\-}"
    done
    status 0 uncover-report --version
    has out '^uncover-report [0-9]'
    status 2 uncover-report
    has err 'name a run directory or a trace'
    status 2 uncover-report t.prv --csv rows
    has err "'rows' is not a table: choose one of .*sockets"
    status 2 uncover-report t.prv --json --csv nodes
    has err 'choose one of'
    status 2 uncover-report t.prv --cpu-ghz 2
    has err 'goes with --curves'
    status 2 uncover-report t.prv --curves c --cpu-ghz 2300
    has err 'not a frequency in GHz'
    status 2 uncover-report t.prv --frob
    has err 'unknown option --frob'
    status 1 uncover-report missing
    has err 'cannot open missing: No such file'
    status 1 uncover-report t.prv --html missing/page.html
    has err 'cannot write missing/page.html'
    status 1 sh -c 'uncover-report t.prv >/dev/full'
    has err 'cannot write the report: No space'
}

run_tests
