#!/bin/bash
# merging_test.sh UROCE PROGRAM: runs PROGRAM behind a veth that merges all the UDP that it can.
set -euo pipefail

if ! command -v ethtool >/dev/null; then
	echo "SKIP: ethtool is missing" >&2
	exit 77
fi
ip netns add sender
ip link add near index 7 type veth peer name far index 7 netns sender
ip address add 192.0.2.1/24 dev near
ip -n sender address add 192.0.2.2/24 dev far
ip link set near up
ip -n sender link set far up
ethtool -K near gro on rx-gro-list on
# Packets wait this many nanoseconds for others to join them.
echo 20000000 >/sys/class/net/near/gro_flush_timeout
exec "$1" run --addr 192.0.2.1 -- "$2"
