#!/bin/bash
# Inside `sandbox --privileged`: adds an interface that leads nowhere, and runs a command.
set -euo pipefail

ip link add eth0 type veth peer name eth1
ip address add 10.1.0.1/24 dev eth0
ip address add fd01::1/64 dev eth0 nodad
ip link set eth0 up
ip link set eth1 up
exec "$(dirname "$0")/../support/sandbox" --drop "$@"
