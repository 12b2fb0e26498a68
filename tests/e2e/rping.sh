#!/bin/bash
# rping connects through rdma_cm and checks its data, in every topology of two processes.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/rping.sh
. "$E2E_LIB/rping.sh"

for name in address loopback veth4 routed; do
	topology $name
	rping_pair "$server_ip"
done
topology veth6
rping_pair 2001:db8::1
expect_nothing_left
