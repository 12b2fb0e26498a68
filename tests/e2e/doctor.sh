#!/bin/bash
# `uroce doctor` on sound and on broken networks, and rdma_cm's explanations with --quiet.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need rping

# doctor STATUS WORD...: on the client's side.
doctor() {
	local status=0 flags

	read -ra flags <<<"${side_flags[client]}"
	(enter_side client "$SANDBOX" --drop "$UROCE" doctor "${flags[@]}" "${@:2}") \
		&>"$work/doctor.log" || status=$?
	((status == $1)) || fail "doctor ${*:2} ended with status $status, not $1"
}

topology loopback
doctor 0
expect doctor '^ok +rdma-core +Release [0-9]+'
expect doctor '^ok +port +UDP port 4791'
doctor 125 224.0.0.1
doctor 1 ::1
expect doctor '^PROBLEM +source +uroce0 has no IPv6 address'
doctor 1 127.0.0.1
expect doctor '^PROBLEM +answer .*ICMP port unreachable'

# The reason comes from another agent's board.
start_cm_server -- rping -s -a 127.0.0.1 -p 7000
start client client -- rping -c -a 127.0.0.1 -p 7001
finish client 255
expect client "Nobody listens on 127.0.0.1:7001 .* 127.0.0.1:7000 \(pid $(program_pid server)\)"
start client client --quiet -- rping -c -a 127.0.0.1 -p 7001
finish client 255
expect_no client uroce:
stop server

topology routed
start_cm_server -- rping -s
doctor 0 "$server_ip"
expect doctor '^ok +route .*default via 203.0.113.254 dev uplink'
expect doctor '^ok +answer +RoCEv2 answers'

ip -n router link set to-server mtu 800
doctor 1 "$server_ip"
expect doctor '^PROBLEM +path MTU +800 is too small for the MTU of 1024.*--mtu 512'

ip netns exec router sysctl -qw net.ipv4.ip_forward=0
doctor 1 --mtu 512 "$server_ip"
expect doctor '^PROBLEM +answer .*gateway 203.0.113.254 .*Check that it forwards'

ip -n routed-client route del default
doctor 1 "$server_ip"
expect doctor '^PROBLEM +route +The host has no usable route to 198.51.100.1'
stop server
