#!/usr/bin/env bash
# Installs a build, moves the prefix, builds examples/device against it, and runs them.
# Usage: package_test.sh BUILD_DIRECTORY
set -uo pipefail
# shellcheck source=tests/expect.sh
source "$(dirname "$0")/expect.sh"
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

cmake --install "$1" --prefix "$folder/installed" >/dev/null || exit
mv "$folder/installed" "$folder/moved"
PATH=$folder/moved/bin:$folder/examples:$PATH

kernels=-DCMAKE_CUDA_ARCHITECTURES=native
[[ $(weftrun -n 1 weft-info) == *"cpu device"* ]] && kernels=-DWEFT_KERNEL_GPU=none
cmake -S "$(dirname "$0")/../examples/device" -B "$folder/examples" -G Ninja --log-level=WARNING \
  -DCMAKE_PREFIX_PATH="$folder/moved" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON "$kernels" || exit
cmake --build "$folder/examples" || exit

paths=(--simulate-hosts=1)
grep -q '^WEFT_UCX:BOOL=\(ON\|1\)' "$1/CMakeCache.txt" && paths+=("--simulate-hosts=2,1")
for path in "${paths[@]}"; do
  expect 0 'message is right' weftrun -n 3 "$path" ping_pong
  expect 0 '^(the strip is right.?){3}$' weftrun -n 3 "$path" halo_exchange
  expect 0 ': right' weftrun -n 3 "$path" expert_all_reduce
done
expect 0 'moved/lib/weft-nccl/lib' weftrun --nccl -n 1 printenv LD_PRELOAD
exit $((failures > 0))
