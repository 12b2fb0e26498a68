#!/bin/bash
# 32 pairs start at the same moment, racing to start the agent. All pass, and nothing stays.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong flock

PAIRS=32

# Each side's programs wait behind a lock, which opens for all of them at once.

all_wait_at_gate() {
	(($(pgrep -cx flock) == PAIRS))
}

# start_all SIDE [SERVER-IP]
start_all() {
	local i lock style

	exec {lock}>"$work/$1.lock"
	launcher=(flock --shared --no-fork "$work/$1.lock")
	flock "$lock"
	for ((i = 0; i < PAIRS; i++)); do
		# With so few cores, a polling pair waits out time slices for each exchange.
		((i % 4)) && style=(-e -n 100) || style=(-n 5)
		start "$1$i" "$1" -- ibv_rc_pingpong -g 1 -c -s 16384 -p $((TCP_PORT + i)) \
			"${style[@]}" "${@:2}"
	done
	wait_until all_wait_at_gate
	flock --unlock "$lock"
}

topology address
start_all server
for ((i = 0; i < PAIRS; i++)); do
	await_server "server$i" $((TCP_PORT + i))
done
start_all client "$server_ip"
for ((i = 0; i < PAIRS; i++)); do
	finish "client$i"
	finish "server$i"
	expect "client$i" ' iters in '
	expect_no "server$i" 'invalid data'
done
expect_nothing_left
