#!/bin/bash
# --trace follows requests and connections, and `uroce trace` switches it in a running server.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/observe.sh
. "$E2E_LIB/observe.sh"
need ibv_rc_pingpong ibv_ud_pingpong rping

topology address
RPING=(rping -a 127.0.0.1 -p 7174)

# Two processes, one file.
start server server --trace "$work/rc.jsonl" -- ibv_rc_pingpong -g 1 -e -n 20 -s 1500
await_server server
"$SANDBOX" --drop xargs -0 -a "/proc/$(program_pid server)/environ" sh -c \
	'exec env "$@" ibv_rc_pingpong -g 1 -e -n 20 -s 1500 127.0.0.1' sh &>"$work/client.log"
finish server
judge rc_trace "$work/rc.jsonl"

start server server -- ibv_ud_pingpong -g 1 -e -n 2 -s 100
await_server server
run client client --trace - -- ibv_ud_pingpong -g 1 -e -n 2 -s 100 127.0.0.1
finish server
expect client 'tx +qp=0x[0-9a-f]{6} wr_id=2 opcode=SEND packet=UD_SEND_ONLY'
expect client 'complete .* opcode=RECEIVE status=0 byte_len=140 data_offset=40$'
expect_no server 'post_send'

start_cm_server --trace "$work/server.trace" --trace-format json -- "${RPING[@]}" -s
run client client --trace "$work/client.json" -- "${RPING[@]}" -c -C 1
finish server
judge cm_trace "$work/server.trace" "$work/client.json"

# A server that was started with no trace, and sleeps in rdma_get_cm_event.
start_cm_server -- rping -s -P -p 7174
pid=$(program_pid server)
ask trace on --cm
expect ask "^pid $pid \(rping\): tracing is on for the CM$"
start client client -- rping -c -a 127.0.0.1 -p 7175
finish client 255
expect server 'cm_tx +message=REJ .* reason=8 '
run client client -- "${RPING[@]}" -c -C 1
expect server "$pid cm_rx +message=REQ"
expect_no server 'post_send'
expect_no client 'cm_tx'

ask trace on "$pid" --trace "$work/switched.log"
run client client -- "${RPING[@]}" -c -C 1
expect switched "$pid cm_event +type=ESTABLISHED"
expect switched "$pid post_send .* opcode=RDMA_WRITE"

ask trace off "$pid"
before=$(cat "$work/switched.log" "$work/server.log" | grep -c " $pid ")
run client client -- "${RPING[@]}" -c -C 1
after=$(cat "$work/switched.log" "$work/server.log" | grep -c " $pid ")
((before == after)) || fail "the trace went on"

refuses 1 'pid 99999 is not using' trace on 99999
refuses 125 'say on or off' trace maybe
refuses 125 "'1x' is not a PID" trace on 1x
refuses 125 "cannot write '/nowhere/t'" run --trace /nowhere/t -- true
refuses 125 'bad --trace-format' run --trace - --trace-format xml -- true
stop server
