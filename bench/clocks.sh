#!/bin/bash
# The real error of the nodes' alignment, on a test cluster whose clocks are whole 1,000 s apart.
# shellcheck source=bench/lib.sh
. "$SRC/bench/lib.sh"

((EUID == 0)) || skip "the test cluster needs root"
command -v slurmd >/dev/null || skip "Slurm is not installed"
use_mpi openmpi
workload sums

for nodes in 2 4; do
    ((nodes <= $(nproc))) || export OMPI_MCA_mpi_yield_when_idle=1
    SC_SKEW=1000 slurm-cluster $nodes \
        srun --mpi=pmix -N $nodes uncover --no-merge -o run$nodes ./sums >log 2>&1 || fail "$(<log)"
    read -r real stated < <(grep -ahoE '"sync": ?\[\[[][0-9, ]*\]\]' run$nodes/raw/*.stream |
        jq -Rrs '[split("\n")[] | select(. != "") | "{\(.)}" | fromjson | .sync[]] |
            [(map(.[0] - .[1] | . - (. / 1e12 | round) * 1e12 | fabs) | max), (map(.[2]) | max)] | @tsv')
    figure "$nodes nodes: the largest real error" "$(calc "$real / 1000")" us
    figure "$nodes nodes: the bound that uncover states" "$(calc "$stated / 1000")" us
    target "$nodes nodes: real error over stated bound" "$(calc "$real / $stated")" '<=' 1
done
