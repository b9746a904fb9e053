#!/usr/bin/env bash
# Compiles isa_probes.cu, and counts each kernel's 16-byte stores. It needs no GPU.
# Usage: isa_test.sh sm_90|gfx942|...; with nvcc and cuobjdump, or with $HIPCXX and $ROCM_PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
output=$(mktemp)
trap 'rm -f "$output"' EXIT
common=(-std=c++20 -O3 -Iinclude -o "$output" tests/isa_probes.cu)

if [[ $1 == sm_* ]]; then
  nvcc -cubin -arch="$1" --expt-relaxed-constexpr -Werror all-warnings "${common[@]}"
  listing=$(cuobjdump -sass "$output")
  label='Function : ' store='STG\.E\.128'
else
  "${HIPCXX:-hipcc}" -x hip -S --cuda-device-only --offload-arch="$1" "${common[@]}"
  listing=$(<"$output")
  label='^_Z.*:' store='(global|flat)_store_dwordx4'
fi

status=0
for probe in PutByBlock PutByWarp PutByLane StoreFragment; do
  count=$(awk "/$label/ { inside = /user_kernel.*$probe/ } inside && /$store/ { ++n } END { print n + 0 }" \
    <<<"$listing")
  echo "$1: $probe has $count 16-byte stores"
  ((count >= 8)) || status=1
done
exit $status
