#!/usr/bin/env bash
# Ranks 0 and 1 run in one network namespace and rank 2 in another, under one host name, and each
# has its own IPC namespace. They must find out who is where, sum over the link between, and name
# the silent host's ranks once it is cut.
# Usage: namespaces_test.sh FAR_RANK_PROGRAM
set -euo pipefail
program=$1

if [[ ${2:-} != inside ]]; then
  unshare -rnm sh -c 'mount -t sysfs sysfs /sys && ip link add near type veth peer name far' ||
    { echo "needs network namespaces" && exit 77; }
  exec unshare -rnm "$0" "$program" inside
fi

folder=$(mktemp -d)
# UCX finds interfaces in /sys, which shows those of the namespace that mounted it.
mount -t sysfs sysfs /sys
# shellcheck disable=SC2016
unshare -nm sh -c 'mount -t sysfs sysfs /sys && touch "$0/ready" && exec sleep 120' "$folder" &
keeper=$!
trap 'kill $(jobs -p) 2>/dev/null; rm -r "$folder"' EXIT
until [[ -e $folder/ready ]]; do kill -0 "$keeper" && sleep 0.01; done
afar=(nsenter -t "$keeper" -n -m)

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
  WEFT_INTERFACES=near UCX_NET_DEVICES=near unshare --ipc "$program" "$folder/id" $rank 3 \
    >"$folder/$rank" &
  ranks+=($!)
done
WEFT_INTERFACES=far UCX_NET_DEVICES=far "${afar[@]}" "$program" "$folder/id" 2 3 >"$folder/2" &
ranks+=($!)
until [[ -s $folder/0 && -s $folder/1 && -s $folder/2 ]]; do sleep 0.05; done
ip link set near down
wait "${ranks[@]}" || true

cat "$folder"/[012]
expected=('host 0.*rank 2 \(pid' 'host 0.*rank 2 \(pid' 'host 1.*rank 0 \(pid')
for rank in 0 1 2; do [[ $(<"$folder/$rank") =~ ^right.*${expected[rank]} ]] || exit 1; done
