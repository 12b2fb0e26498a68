# shellcheck shell=bash
# build, then run the stock ibv_rc_pingpong and ib_write_bw on uroce
# shellcheck source=tests/support/process.sh
. tests/support/process.sh

PORT=18515

# Runs a program as server and as client, and shows what the client prints.
show_pair() {
	local run=("$BUILD/bin/uroce" run --) log=$BUILD/demo-server.log server

	! is_listening $$ $PORT || die "TCP port $PORT is taken: is another RDMA test running?"
	say "uroce run -- $* &"
	"${run[@]}" "$@" &>"$log" &
	server=$!
	# shellcheck disable=SC2064
	trap "kill $server 2>/dev/null || true; cat ${log@Q} >&2" EXIT
	wait_for_listener $server $PORT || die "the server did not start"
	say "uroce run -- $* 127.0.0.1"
	"${run[@]}" "$@" 127.0.0.1 || die "the client failed"
	wait $server || die "the server failed"
	trap - EXIT
}

(($# == 0)) || die "demo takes no argument"
need_packages build demo
build_tree "$BUILD" -DUROCE_TESTS=OFF
show_pair ibv_rc_pingpong -g 0 -c
show_pair ib_write_bw -F --report_gbits
say "Now try your own: $BUILD/bin/uroce run -- PROGRAM"
