#!/bin/bash
# The command as an unprivileged user meets it: command_test.sh UROCE CONTAINER_GATE
# shellcheck disable=SC2016,SC2317 # Inner shells expand the variables; run_tests calls the tests.
set -u
# shellcheck source=tests/command/checks.sh
source "$(dirname "$0")/checks.sh"
container_gate=$2
parts=$(realpath "$(dirname "$uroce")/../lib/uroce")
port=/sys/class/infiniband/uroce0/ports/1

status_of() {
	"$@" 2>/dev/null
	echo $?
}

test_help_and_version() {
	local flag

	[[ $("$uroce" --version) =~ ^uroce\ [0-9]+\.[0-9]+\.[0-9]+$ ]] || fail version
	[[ $("$uroce" --help) == *"  run "*"  env "* ]] || fail overview
	for flag in --addr --netdev --port --mtu --io --no-gso --cm-timeout --pcap; do
		[[ $("$uroce" run --help) == *"  $flag "* ]] || fail "run lacks $flag"
		[[ $("$uroce" env -h) == *"  $flag "* ]] || fail "env lacks $flag"
	done
}

test_the_status_is_the_programs() {
	prints 0 status_of "$uroce" run -- true
	prints 42 status_of "$uroce" run sh -c 'exit 42'
	prints 139 status_of "$uroce" run -- sh -c 'ulimit -c 0; kill -SEGV $$'
	touch plain
	exits 126 "Permission denied" "$uroce" run -- ./plain
	exits 127 "'no-such-program'" "$uroce" run -- no-such-program
	mkdir -m 0 locked
	exits 127 "No such file" env PATH="$PWD/locked:$PWD" "$uroce" run -- no-such-program
	exits 126 "Permission denied" env PATH="$PWD/locked:$PWD" "$uroce" run -- plain
}

test_a_signal_reaches_the_program() {
	local pid

	mkfifo ready
	"$uroce" run -- sh -c 'trap "exit 7" TERM; echo >ready; while sleep 0.02; do :; done' &
	pid=$!
	read -r <ready
	kill -TERM "$pid"
	wait "$pid"
	prints 7 echo $?
}

test_arguments_pass_untouched() {
	prints '[--help][a b][][--]' "$uroce" run --mtu=512 printf '[%s]' --help 'a b' '' --
}

test_bad_usage() {
	exits 125 "no subcommand" "$uroce"
	exits 125 "'walk' is not a subcommand" "$uroce" walk
	exits 125 "no program" "$uroce" run --
	exits 125 "unexpected 'x'" "$uroce" env x
	exits 125 "cannot write" sh -c '"$0" env >/dev/full' "$uroce"
	refuses "unknown flag '--adr'" --adr 127.0.0.1
	refuses "--addr needs a value" --addr
	refuses "--help takes no value" --help=1
	refuses "bad --addr 'a<U+000A>b'" --addr $'a\nb'
	refuses "1 to 65535" --port 0
	refuses "1 to 65535" --port 65536
	refuses "256, 512" --mtu 1500
	refuses "1 to 3600000" --cm-timeout 0
	refuses "1 to 3600000" --cm-timeout 3600001
	refuses "uring, sockets" --io dpdk
	refuses "10.9.8.7 is not a local address" --addr 10.9.8.7
	refuses "0.0.0.0 is not a local address" --addr 0.0.0.0
	refuses "no interface 'eth9'" --netdev eth9
	refuses "needs privileges" --port 80
	refuses "No such file" --pcap /no/such/file
	refuses "not a regular file" --pcap /dev/null
}

test_a_taken_port_names_its_holder() {
	local taken

	# A socket that is only connected still takes a port.
	exec 7<>/dev/udp/127.0.0.1/9
	taken=$((16#$(awk 'NR == 2 { sub(/.*:/, "", $2); print $2 }' /proc/net/udp)))
	exits 125 "port $taken on 127.0.0.1 is taken by $(</proc/$$/comm) (pid $$)" \
		"$uroce" run --port "$taken" -- true
	prints "" "$uroce" run --port "$taken" --addr 127.0.0.2 -- true
	exec 7>&-
}

test_blocked_io_uring_fails_only_if_asked_for() {
	exits 125 "use --io sockets" "$container_gate" "$uroce" run --io uring -- true
	prints auto "$container_gate" "$uroce" run -- printenv UROCE_IO
}

test_the_cm_timeout_is_rounded_up_to_a_code() {
	prints 20 "$uroce" run -- printenv UROCE_CM_TIMEOUT
	prints 8 "$uroce" run --cm-timeout 1 -- printenv UROCE_CM_TIMEOUT
	prints 20 "$uroce" run --cm-timeout 4294 -- printenv UROCE_CM_TIMEOUT
	prints 21 "$uroce" run --cm-timeout 4295 -- printenv UROCE_CM_TIMEOUT
}

test_gso_is_on_unless_refused() {
	prints 0 "$uroce" run -- printenv UROCE_NO_GSO
	prints 1 "$uroce" run --no-gso printenv UROCE_NO_GSO
}

test_a_capture_starts_afresh() {
	seq 100 >old.pcap
	prints "$PWD/old.pcap" "$uroce" run --pcap old.pcap -- printenv UROCE_PCAP
	prints " a1b23c4d 00040002 00000000 00000000 0000ffff 00000001" od -An -w32 -tx4 old.pcap
}

test_env_quotes_what_it_prints() {
	local name=$'$(touch oops) `touch oops` it\'s "a"\n\\;.pcap' shell

	for shell in sh bash; do
		prints "$PWD/$name" "$shell" -c \
			'eval "$("$0" env --pcap "$1")" && printenv UROCE_PCAP' "$uroce" "$name"
	done
	[[ ! -e oops ]] || fail "the shell ran a file name"
	prints uroce0 sh -c 'eval "$("$0" env)" && ls /sys/class/infiniband' "$uroce"
}

test_the_inner_run_decides() {
	prints "libm.so.6:$parts/liburoce-preload.so 127.0.0.1 4096 none" \
		env LD_PRELOAD=" libm.so.6" ASAN_OPTIONS=verify_asan_link_order=0 \
		"$uroce" run --addr 127.0.0.2 --mtu 256 --pcap outer.pcap -- "$uroce" run -- \
		sh -c 'echo $LD_PRELOAD $UROCE_ADDRESSES $UROCE_MTU ${UROCE_PCAP-none}'
}

test_it_works_from_an_awkward_prefix() {
	local prefix=$PWD/'my apps:$LIB;v1'

	mkdir -p "$prefix/bin" "$prefix/lib/uroce"
	cp "$uroce" "$prefix/bin"
	exits 125 "under one prefix" "$prefix/bin/uroce" run -- true
	cp "$parts"/{uroce-agent,liburoce-preload.so} "$prefix/lib/uroce"
	ln -s "$prefix/bin/uroce" linked
	prints uroce0 ./linked run -- ls /sys/class/infiniband
}

test_shell_tools_see_the_device() {
	prints "4: ACTIVE" "$uroce" run -- cat "$port/state"
	prints "$port" "$uroce" run -- bash -c 'echo /sys/class/infiniband/*/ports/*'
	prints 4 "$uroce" run -- cat /sys/class/misc/rdma_cm/abi_version
	prints Ethernet "$uroce" run -- bash -c "cd $port && cat link_layer"
	prints 0000:0000:0000:0000:0000:ffff:7f00:0002 "$uroce" run --addr 127.0.0.2 cat "$port/gids/3"
	[[ $("$uroce" run -- ls -l /dev/infiniband 2>&1) == total*$'\n'crw*rdma_cm*crw*uverbs0* ]] || fail ls
}

tree_under() {
	XDG_RUNTIME_DIR=$1 "$uroce" run -- printenv SYSFS_PATH
}

test_the_tree_is_written_once_and_mended() {
	local trees before

	mkdir -m 700 runtime
	mapfile -t trees < <(
		for _ in {1..16}; do tree_under "$PWD/runtime" & done | sort -u
	)
	prints "${trees[*]}/" echo "$PWD"/runtime/*/*/
	before=$(stat -c %y "${trees[0]}/class/infiniband/uroce0")
	rm -rf "${trees[0]}/class/infiniband/uroce0/ports/1"
	prints "4: ACTIVE" env XDG_RUNTIME_DIR="$PWD/runtime" "$uroce" run -- cat "$port/state"
	prints "$before" stat -c %y "${trees[0]}/class/infiniband/uroce0"
}

test_a_directory_that_is_not_private_is_passed_over() {
	mkdir -m 700 home elsewhere
	ln -s ../elsewhere "home/uroce-$EUID"
	mkdir -m 777 "home/uroce-$EUID-1" open
	[[ $(tree_under "$PWD/home") == "$PWD/home/uroce-$EUID-2/"* ]] || fail "used a bad directory"
	[[ $(tree_under "$PWD/open") == /tmp/uroce-* ]] || fail "used an open runtime directory"
}

run_tests
