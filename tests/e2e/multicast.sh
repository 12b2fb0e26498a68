#!/bin/bash
# mckey: every member of a group gets what is sent to it, on one address and across a veth.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need mckey stdbuf

GROUP=239.1.2.3

# mckey sleeps 3 s after it joins, so the two topologies run side by side.
# start_group TOPOLOGY SENDER-ADDRESS
start_group() {
	local member

	topology "$1"
	for member in first second; do
		start "$1-$member" server -- stdbuf -oL mckey -m $GROUP -b "$server_ip"
		await_output "$1-$member" '^mckey: joined'
	done
	start "$1-sender" client -- mckey -m $GROUP -b "$2" -s
}

start_group address 127.0.0.1
start_group veth4 192.0.2.2
for name in {address,veth4}-{sender,first,second}; do
	finish "$name"
	expect "$name" '^data transfers complete'
done
expect_nothing_left
