#!/bin/bash
# Inside `sandbox --privileged`: adds an interface that leads nowhere, with routes of each kind.
set -euo pipefail

ip link add eth0 type veth peer name eth1
ip link set eth0 addrgenmode none
ip address add 10.1.0.1/24 dev eth0
ip address add fd01::1/64 dev eth0 nodad
ip address add fe80::1/64 dev eth0 nodad
ip link set eth0 up
ip link set eth1 up
ip route add 10.2.0.0/24 via 10.1.0.254
ip route add blackhole 10.3.0.0/24
exec "$(dirname "$0")/../support/sandbox" --drop "$@"
