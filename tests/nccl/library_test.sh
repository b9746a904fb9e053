#!/usr/bin/env bash
# Checks the drop-in as a file, and preloaded. Usage: library_test.sh BIN_DIRECTORY LIBRARY HAS_UCX
set -uo pipefail
here=$(dirname "$0")
PATH=$1:$PATH
library=$2
# shellcheck source=tests/expect.sh
source "$here/../expect.sh"

# symbols.txt is what nm finds in NCCL 2.28.9.
exports=$(nm -D --defined-only --format=just-symbols "$library" | LC_ALL=C sort)
expect 0 '^$' diff "$here/symbols.txt" - <<<"$exports"
expect 0 'SONAME +lib(nccl.so.2|rccl.so.1)' objdump -p "$library"
expect 1 '^$' grep libmpi <(ldd "$(dirname "$library")"/*.so)
expect 1 '^$' grep -E 'libweft|libopenblas' <(ldd "$library")
[[ $(ldd "$library") =~ san\.so ]] || expect 1 '^$' grep libstdc++ <(ldd "$library")

export WEFT_BACKEND=cpu
client=(weftrun --nccl -n 3 nccl-client)
expect 3 'there is no NCCL' weftrun -n 1 nccl-client
expect 0 '^version 22809, sum 7.destroyed: 0$' env -u WEFT_TIMEOUT "${client[@]}"
expect 0 'sum 7' "${client[@]}" fork
expect 3 'result 6: ncclAllReduce: .*(died, failed or left)' "${client[@]}" die
expect 3 'result 6: .*for rank 1 .*WEFT_TIMEOUT' env WEFT_TIMEOUT=400ms "${client[@]}" late
expect 3 'result 2: .*WEFT_BACKEND=cpu' \
  env -u WEFT_BACKEND CUDA_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=-1 weftrun --nccl -n 1 nccl-client
expect 0 '^libm.so.6:/.*/weft-nccl/' env LD_PRELOAD=libm.so.6 weftrun --nccl -n 1 printenv LD_PRELOAD

elsewhere=$(mktemp -d)
ln -s "$library" "$elsewhere/link.so"
cp -L "$library" "$elsewhere/copy.so"
expect 0 'sum 1' weftrun -n 1 env LD_PRELOAD="$elsewhere/link.so" nccl-client
expect 3 'result 2: cannot load libweft' weftrun -n 1 env LD_PRELOAD="$elsewhere/copy.so" nccl-client
rm -r "$elsewhere"

expect 0 '^.weft-nccl. NCCL version 2.28.9, served by Weft [0-9.]*.version' \
  env NCCL_DEBUG=VERSION weftrun --nccl -n 1 nccl-client
expect 0 'rank 2 of 3: cpu' env NCCL_DEBUG=INFO "${client[@]}"
expect 0 'all_reduce.*packets' env NCCL_DEBUG=trace "${client[@]}"
expect 0 '^version' env NCCL_DEBUG=INFO WEFT_LOG=off "${client[@]}"
expect 3 'result 7' env NCCL_COMM_BLOCKING=0 weftrun --nccl -n 1 nccl-client
expect 3 "NCCL_MAX_CTAS is 'many'" env NCCL_MAX_CTAS=many "${client[@]}"
expect 3 'leaves no interface' env -u WEFT_INTERFACES NCCL_SOCKET_IFNAME==l "${client[@]}"
expect 0 'sum 7' env -u WEFT_INTERFACES NCCL_SOCKET_IFNAME=nowhere,lo "${client[@]}"
if [[ $3 == ON ]]; then
  expect 0 'across hosts.*sum 7' env NCCL_DEBUG=trace weftrun --nccl -n 3 --simulate-hosts 2 nccl-client
fi
exit $((failures > 0))
