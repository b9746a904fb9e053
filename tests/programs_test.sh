#!/usr/bin/env bash
# Runs weftrun and weft-bench as a user would. Usage: programs_test.sh BIN_DIRECTORY
set -uo pipefail
PATH=$1:$PATH
# shellcheck source=tests/expect.sh
source "$(dirname "$0")/expect.sh"

# Signals weftrun once its rank is running, and says whether the rank outlived it.
# shellcheck disable=SC2317  # expect calls it.
terminate_a_job() {
  local note launcher status
  note=$(mktemp)
  # shellcheck disable=SC2016
  weftrun -n 1 sh -c 'echo $$ > "$0"; exec sleep 60' "$note" &
  launcher=$!
  while [[ ! -s $note ]] && kill -0 "$launcher"; do sleep 0.05; done
  kill -TERM "$launcher"
  wait "$launcher"
  status=$?
  grep -qs 'State:.*sleeping' "/proc/$(<"$note")/status" || echo "the rank has ended"
  rm "$note"
  return "$status"
}

# shellcheck disable=SC2317
sorted() { "$@" | sort; }

expect 0 '^(x.){4}x$' weftrun -n 5 echo x
expect 7 '' weftrun -n 2 sh -c 'exit 7'
# shellcheck disable=SC2016
expect 0 '^<-n><a b><\$\(id\)><--help>$' weftrun -n 1 printf '<%s>' -n 'a b' '$(id)' --help
expect 143 'the rank has ended' terminate_a_job
expect 1 'no program' weftrun -n 2
expect 105 'ranks' weftrun -n 0 true
expect 1 "WEFT_TIMEOUT is 'soon'" env WEFT_TIMEOUT=soon weftrun -n 1 true

expect 0 '^(simulated-0.){2}simulated-1$' sorted weftrun -n 3 --simulate-hosts 2 printenv WEFT_HOST_ID
expect 0 '^simulated-0(.simulated-1){2}$' sorted weftrun -n 3 --simulate-hosts=1,2 printenv WEFT_HOST_ID
expect 1 'add up' weftrun -n 3 --simulate-hosts 1,1 true
expect 1 'at most 2 hosts' weftrun -n 2 --simulate-hosts 3 true
expect 0 'rank 2: host 0.*rank 0 to 1-2: host memory' env WEFT_TRANSPORT=HOST weftrun -n 3 weft-info

# In place of ssh, this starts mpirun's daemon here, with none of the caller's settings.
folder=$(mktemp -d)
# shellcheck disable=SC2016
printf '#!/bin/sh\nshift\nexec env -i PATH="$PATH" TMPDIR="$(mktemp -d -p %s)" sh -c "$*"\n' \
  "$folder" >"$folder/agent"
chmod +x "$folder/agent"
printf '127.0.0.2 slots=1\n127.0.0.3 slots=1\n' >"$folder/hosts"
for hosts in --host=127.0.0.2:1,127.0.0.3:1 "--hostfile=$folder/hosts"; do
  # shellcheck disable=SC2016
  expect 0 '^a \$\(b\).a \$\(b\)$' env OMPI_MCA_plm_rsh_agent="$folder/agent" \
    WEFT_HOST_ID='a $(b)' weftrun -n 2 "$hosts" printenv WEFT_HOST_ID
done
rm -r "$folder"

for op in all_reduce all_gather all_to_all; do
  expect 0 '"bytes":3072,.*"wrong":0' weftrun -n 3 weft-bench $op -b 3K -e 3KiB -d BF16 -n 2 --json
  expect 0 '"shape":"70x90x50",.*"wrong":0' \
    weftrun -n 3 weft-bench gemm_$op --shape 70x90x50 -n 2 --buffers plain --b-layout row --json
done

# bench PATTERN ARGUMENTS...: the exit status says that every element of every case was right.
bench() { expect 0 "$1" weftrun -n 3 weft-bench "${@:2}" -n 1 --json; }
fused=gemm,gemm_reduce_scatter,all_gather_gemm,all_to_all_gemm
WEFT_BACKEND=cpu bench "${fused//,/\".*\"mpi\".*\"op\":\"}" $fused --shape 70x90x50,1x9x9 --peer --cold
bench '"64x128/1_us"' all_gather_gemm --shape 70x90x50 --axis columns --gathered --all-tiles
principal=all_reduce,all_gather,reduce_scatter,all_to_all
every=$principal,broadcast,reduce,gather,scatter,send_recv,all_to_all_v,all_gather_v,barrier
bench "${every//,/\".*\"buffers\":\"plain\".*\"op\":\"}" $every -b 2 -e 2M -f 100 -r 2 --buffers heap,plain
bench '"redop":"premultiplied_sum","agg":3' $every -b 600 -e 600 -m 3 -o MulSum -d e4m3
bench '"device_counts":true' all_to_all_v,all_gather_v -b 60K -e 60K --device-counts
for axis in rows columns; do
  bench "\"columns\":50,\"axis\":\"$axis\"" $principal -b 20K -e 20K --columns 50 --axis $axis -o avg
done
bench '^[^}]*"bytes":12,[^}]*}$' all_gather -b 4 -e 16
bench '"tile_put".*"bytes":24576,.*"copy_us".*"tile_get"' tile_put,tile_get -b 250 -e 25000 -f 100
bench '"built_in_us".*"no_epilogue_us"' gemm_all_reduce,all_gather_gemm --shape 70x90x50 --epilogue
bench '"op":"connect".*"first_us"' connect
WEFT_BACKEND=cpu bench '"copy_us".*"all_gather_v".*"peers":\{"mpi"' $every -b 6K -e 6K --peer
WEFT_BACKEND=cpu bench '"peers":\{\}' reduce -b 1K -e 1K -o avg --peer
expect 105 'has no strided form' weftrun -n 1 weft-bench gather --columns 8
expect 1 'root is 1' weftrun -n 1 weft-bench broadcast -r 1

expect 0 '"own_gemm_us".*"peers":\{"mpi"' \
  env WEFT_BACKEND=cpu weftrun -n 2 weft-bench gemm_all_reduce --shape 64x64x64 -n 2 --peer --json
expect 105 'is not MxNxK' weftrun -n 1 weft-bench gemm --shape 4x4
expect 0 'sum of ranks 0 to 2: 3' weftrun -n 3 quick_start
expect 0 'WEFT_TIMOUT is no setting.*are WEFT_BACKEND, .*WEFT_TIMEOUT' env WEFT_TIMOUT=5s weftrun -n 2 quick_start
expect 0 "W2's gradient .*right" weftrun -n 3 mlp_training
expect 0 'residual .*right' weftrun -n 4 decode_step
exit $((failures > 0))
