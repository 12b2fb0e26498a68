# shellcheck shell=bash
need rping

# -V compares what came back by RDMA WRITE with what went by RDMA READ.
RPING=(rping -V -v -C 10 -S 5000)

expect_pings() {
	expect "$1" '^(server )?ping data: rdma-ping-9: '
	expect_no "$1" 'data mismatch'
}

# rping_pair LISTEN-ADDRESS [CONNECT-ADDRESS]
rping_pair() {
	cm_pair "${RPING[@]}" -s -a "$1" -- "${RPING[@]}" -c -a "${2-$1}"
	expect_pings client
}

# finish_rping NAME: rping may close its channel under its own event thread, which then exits with 255.
# shellcheck disable=SC2154
finish_rping() {
	wait_until is_gone "${pids[$1]}" || fail "$1 is still running"
	if grep -q 'rdma_get_cm_event: Bad file descriptor' "$work/$1.log"; then
		wait "${pids[$1]}" || true
	else
		finish "$1"
	fi
	expect_pings "$1"
}
