#!/bin/bash
# Every request reaches the device as zeros, as when a library and its driver disagree.
# shellcheck source=tools/classics/stage.sh
. "$(dirname "$0")/stage.sh"

# try [FLAG...]: the flags are for the client.
try() {
	serve uroce run -- ibv_rc_pingpong -g 0 -n 1
	await_tcp_port 18515
	on server uroce run "$@" -- ibv_rc_pingpong -g 0 -n 1 localhost | grep -v 'address:'
	stop_server
}

say "The failure. The rule stands for the mismatch."
try --fault 'rewrite opcode=0 wr_id=0 num_sge=0' --trace trace.txt
on server grep -E 'opcode=(SEND|RDMA_WRITE)' trace.txt

say "Where the peer takes the request, only the wr_id gives it away"
try --fault 'rewrite wr_id=0'

say "The fix"
try
