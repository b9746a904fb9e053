#!/usr/bin/env bash
# Runs NVIDIA's nccl-tests, built with MPI=1, on the drop-in and on GPU 0: every program, type and
# reduction, in place and not. weftrun must be on the PATH.
# Usage: nccl_tests.sh NCCL_TESTS_BUILD LOG_DIRECTORY [WEFTRUN_OPTIONS...]
#
# RANKS, PROGRAMS and MODES choose among the runs. JOBS of them run at once; they then need one MPS
# daemon, and a WEFT_TEAMS so small that all their ranks fit the GPU together.
set -uo pipefail
build=$1 logs=$2
shift 2
launch=(timeout -k 2 "${LIMIT:-120}" weftrun --nccl "$@")
: "${RANKS:=2 3 8}" "${MODES:=eager graph_window}" "${JOBS:=1}"
: "${PROGRAMS:=all_reduce reduce_scatter reduce all_gather broadcast gather scatter alltoall \
  alltoallv sendrecv hypercube}"
declare -A flags_of=([eager]='' [graph]='-G 2' [window]='-R 2' [graph_window]='-G 2 -R 2'
  [grouped_register]='-m 3 -R 1')
export NCCL_TESTS_DEVICE=0

# run RANKS PROGRAM MODE
run() {
  local log=$logs/$2-$1-$3.log verdict=FAILED ops=all flags
  [[ $2 == sendrecv ]] && ops=sum  # It would repeat itself for each.
  read -ra flags <<<"${flags_of[$3]}"
  # Several mpiruns that start at once race for their session directory.
  OMPI_MCA_orte_tmpdir_base=$(mktemp -d -p "$scratch") "${launch[@]}" -n "$1" "$build/$2_perf" \
    -d all -o "$ops" -r 1 -b 200 -e 4M -f 127 -w 0 -n 2 "${flags[@]}" >"$log" 2>&1 </dev/null &&
    grep -q 'Out of bounds values : 0 OK' "$log" && verdict=ok
  echo "$verdict: $2 on $1 ranks, $3: $(grep -cE '^ +[0-9]+ +[0-9]+ ' "$log") rows"
}

run_all() {
  for ranks in $RANKS; do
    for program in $PROGRAMS; do
      [[ $program == hypercube ]] && ((ranks & (ranks - 1))) && continue
      for mode in $MODES; do
        (($(jobs -rp | wc -l) < JOBS)) || wait -n
        run "$ranks" "$program" "$mode" &
      done
    done
  done
  wait
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$logs"
run_all | tee "$scratch/verdicts"
grep -q ^ok "$scratch/verdicts" && ! grep -q ^FAILED "$scratch/verdicts"
