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

# finish_rping NAME
finish_rping() {
	finish "$1"
	expect_pings "$1"
}
