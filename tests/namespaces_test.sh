#!/usr/bin/env bash
# Ranks 0 and 1 run in one network namespace and rank 2 in another, under one host name. They must
# find that out, sum over the link between, and name each other once it is cut.
# Usage: namespaces_test.sh FAR_RANK_PROGRAM
set -euo pipefail
program=$1

if [[ ${2:-} != inside ]]; then
  unshare -rn ip link add near type veth peer name far 2>/dev/null ||
    { echo "needs network namespaces" && exit 77; }
  exec unshare -rn "$0" "$program" inside
fi

folder=$(mktemp -d)
unshare -n sleep 120 &
keeper=$!
trap 'kill $(jobs -p) 2>/dev/null; rm -r "$folder"' EXIT
while [[ $(readlink /proc/$keeper/ns/net) == $(readlink /proc/self/ns/net) ]]; do sleep 0.01; done
afar=(nsenter -t "$keeper" -n)

ip link add near type veth peer name far netns "$keeper"
ip address add 10.77.0.1/24 dev near
"${afar[@]}" ip address add 10.77.0.2/24 dev far
for link in lo near; do ip link set "$link" up; done
for link in lo far; do "${afar[@]}" ip link set "$link" up; done
until ip link show near | grep -q 'state UP' && "${afar[@]}" ip link show far | grep -q 'state UP'; do
  sleep 0.05
done

export WEFT_TIMEOUT=8s UCX_TLS=tcp
ranks=()
for rank in 0 1; do
  WEFT_INTERFACES=near UCX_NET_DEVICES=near "$program" "$folder/id" $rank 3 >"$folder/$rank" &
  ranks+=($!)
done
WEFT_INTERFACES=far UCX_NET_DEVICES=far "${afar[@]}" "$program" "$folder/id" 2 3 >"$folder/2" &
ranks+=($!)
until [[ -s $folder/0 && -s $folder/1 && -s $folder/2 ]]; do sleep 0.05; done
ip link set near down
wait "${ranks[@]}" || true

cat "$folder"/[012]
expected=('host 0.*rank 2 \(pid' 'host 0.*rank [02] \(pid' 'host 1.*rank 0 \(pid')
for rank in 0 1 2; do [[ $(<"$folder/$rank") =~ ^right.*${expected[rank]} ]] || exit 1; done
