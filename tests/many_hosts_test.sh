#!/usr/bin/env bash
# Every operation on 64 ranks of 8 hosts, and reductions over a tree of three levels. weft-bench
# checks each element. Usage: many_hosts_test.sh BIN_DIRECTORY
set -euo pipefail
PATH=$1:$PATH
export WEFT_BACKEND=cpu

principal=all_reduce,all_gather,reduce_scatter,all_to_all
every=$principal,broadcast,reduce,gather,scatter,send_recv,all_to_all_v,all_gather_v,barrier
fused=gemm_all_reduce,gemm_reduce_scatter,gemm_all_gather,gemm_all_to_all
fused+=,all_gather_gemm,all_to_all_gemm

weftrun -n 3 --simulate-hosts 1,2 weft-info | grep 'rank 0 to 1-2: network, tcp/lo'
weftrun -n 64 --simulate-hosts 8 weft-bench $every -b 256 -e 1M -f 4000 -d bf16 -r 11 -n 1
weftrun -n 64 --simulate-hosts 8 weft-bench $fused --shape 200x130x192 -n 1
weftrun -n 19 --simulate-hosts 18 weft-bench $principal,broadcast,reduce -b 256 -e 1M -f 4000 \
  -d bf16 -o avg -r 11 -n 1
