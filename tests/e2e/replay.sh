#!/bin/bash
# `uroce replay` matches uroce's own capture, and its reports and exit codes are as documented.
# links: sockets
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong python3

reference=$(dirname "$0")/../../pcap/reference/rxe

# expect_status STATUS ARGUMENT...
expect_status() {
	local status=0

	"$UROCE" replay "${@:2}" >"$work/report" 2>&1 || status=$?
	((status == $1)) || fail "replay ${*:2} returned $status, not $1: $(<"$work/report")"
}

# It is longer than the replay's window.
pingpong=(ibv_rc_pingpong -g 1 -e -s 1000001 -m 4096 -n 20)
topology loopback
start server server -- "${pingpong[@]}"
await_server server
run client client --pcap "$work/own.pcap" -- "${pingpong[@]}" "$server_ip"
finish server
expect_status 0 --json "$work/own.pcap"
python3 -c '
import json, sys
report = json.load(sys.stdin)
assert report["compared"] > 40 * 245, report
assert [flow["operations"] for flow in report["flows"]] == [["SEND", "ACK"]] * 2, report
' <"$work/report"

expect_status 1 --junit "$work/junit.xml" "$reference/rc-read-response-lost.at-responder.pcap"
grep -q 'frame 7 differs in opcode' "$work/report" || fail "the difference is not named"
python3 -c '
import sys, xml.etree.ElementTree as tree
report = tree.parse(sys.stdin)
assert [len(report.findall(".//" + tag)) for tag in ("testcase", "failure")] == [2, 1]
' <"$work/junit.xml"

expect_status 2 "$reference/cm-reject.pcap"
expect_status 2 "$work/absent.pcap"
