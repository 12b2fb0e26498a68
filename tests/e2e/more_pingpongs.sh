#!/bin/bash
# The UC, SRQ and XRC pingpongs, and the RC one on each of the newer interfaces.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/middleware.sh
. "$E2E_LIB/middleware.sh"
need ibv_{rc,uc,srq,xsrq}_pingpong

ITERATIONS=40 SIZE=5000

# pingpong KIND PROGRAM [FLAG...]
pingpong() {
	local bytes=$((2 * ITERATIONS * SIZE)) report side

	report="^$bytes bytes in "
	[[ $2 != ibv_xsrq_pingpong ]] || report=^success
	recorded_pair $TCP_PORT "${@:2}" -g 1 -n $ITERATIONS -s $SIZE
	for side in server client; do
		expect $side "$report"
	done
	# -c complains, but leaves the exit status alone.
	expect_no server 'invalid data'
	expect_carried "$1" $bytes
}

for place in address veth4; do
	topology $place
	pingpong UC_SEND ibv_uc_pingpong -c
	pingpong RC_SEND ibv_srq_pingpong -c
	pingpong XRC_SEND ibv_xsrq_pingpong # whose -c is a number of clients
done

topology address
pingpong UC_SEND ibv_uc_pingpong -c -e
pingpong RC_SEND ibv_srq_pingpong -c -e
pingpong XRC_SEND ibv_xsrq_pingpong -e
pingpong RC_SEND ibv_rc_pingpong -c -N    # ibv_wr_*
pingpong RC_SEND ibv_rc_pingpong -c -o    # on-demand paging
pingpong RC_SEND ibv_rc_pingpong -c -o -O # implicit
pingpong RC_SEND ibv_rc_pingpong -c -o -P # with ibv_advise_mr
pingpong RC_SEND ibv_rc_pingpong -c -j    # device memory
pingpong RC_SEND ibv_rc_pingpong -c -t    # timestamps
expect client '^Max receive completion clock cycles = [1-9]'
expect_nothing_left
