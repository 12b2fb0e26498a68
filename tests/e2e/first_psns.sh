#!/bin/bash
# rdma_cm's first PSNs differ from run to run and from end to end, unless --seed repeats them.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/rping.sh
. "$E2E_LIB/rping.sh"
cd "$work"

# first_psns FILE [UROCE-FLAG...]: of the client's first SEND, and of the server's first READ.
first_psns() {
	local operation

	start_cm_server "${@:2}" -- "${RPING[@]}" -s -a "$server_ip"
	start client client --pcap client.pcap "${@:2}" -- "${RPING[@]}" -c -a "$server_ip"
	finish_rping client
	finish_rping server
	"$UROCE" decode client.pcap >packets
	for operation in SEND READ; do
		sed -nE "/RC_[A-Z_]*${operation}[A-Z_]* psn=/{s/.* psn=([0-9]+).*/\1/p;q}" packets
	done >"$1"
	(($(wc -l <"$1") == 2)) || fail "found no PSNs in: $(cat packets)"
}

topology address
first_psns seeded --seed 7
first_psns again --seed 7
first_psns other --seed 8
first_psns fresh
first_psns fresher
cmp -s seeded again || fail "one seed gave $(cat seeded again)"
(($(sort -u seeded other | wc -l) == 4)) || fail "two seeds gave $(cat seeded other)"
! cmp -s fresh fresher || fail "two runs without a seed gave the same PSNs"
