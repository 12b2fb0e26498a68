#!/bin/bash
# Copies of the machine's libibverbs pose as a future release, a nameless one and one too old.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong ibv_devinfo

real=$(ldd "$(command -v ibv_rc_pingpong)" | awk '$1 == "libibverbs.so.1" { print $3 }')

# pose_as FILE-NAME ABI-NUMBER: the number is in the name of the providers that it loads.
pose_as() {
	local dir=$work/$1.d

	mkdir -m 755 "$dir"
	sed "s/-rdmav[0-9][0-9]\.so/-rdmav$2.so/g" "$real" >"$dir/$1"
	grep -qF -- "-rdmav$2.so" "$dir/$1"
	[[ $1 == libibverbs.so.1 ]] || ln -s "$1" "$dir/libibverbs.so.1"
	launcher=(env LD_LIBRARY_PATH="$dir")
}

expect_it_works() {
	pair ibv_rc_pingpong -g 1 -n 10 -N
	expect client '^10 iters'
	expect_no client 'uroce: '
}

topology address
pose_as libibverbs.so.1.99.77.0 77
expect_it_works
pose_as libibverbs.so.1 34
expect_it_works

pose_as libibverbs.so.1.8.28.0 34
start old client -- ibv_devinfo
finish old 255
expect old '^uroce: cannot work with .*/libibverbs.so.1.8.28.0: release 28 is too old\. Use rdma-core'
