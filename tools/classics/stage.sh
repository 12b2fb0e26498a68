# shellcheck shell=bash
# Sourced first by each classic failure, which it starts again on a small network of its own: two
# hosts, "server" and "client". That takes no privilege, and touches nothing outside.
set -euo pipefail

support=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../../tests/support
if [[ ! ${ON_STAGE-} ]]; then
	UROCE=$(realpath -e "${UROCE:-$(command -v uroce || echo 'uroce (set UROCE to its path)')}")
	ON_STAGE=1 UROCE=$UROCE exec "$support/sandbox" --privileged "$(realpath "$0")"
fi
# shellcheck source=tests/support/process.sh
. "$support/process.sh"
PATH=${UROCE%/*}:$PATH
export LC_ALL=C
cd "$TMPDIR"

say() {
	printf '\n# %s\n' "$*"
}

add_host() {
	ip netns add "$1"
	ip netns exec "$1" sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv4.ip_forward=0
	ip -n "$1" link set lo up
}

# cable HOST INTERFACE ADDRESS HOST INTERFACE ADDRESS
cable() {
	ip -n "$1" link add "$2" type veth peer name "$5" netns "$4"
	ip -n "$1" address add "$3" dev "$2"
	ip -n "$4" address add "$6" dev "$5"
	ip -n "$1" link set "$2" up
	ip -n "$4" link set "$5" up
}

show() {
	local word line=

	for word in "${@:2}"; do
		[[ $word != *[' |(']* ]] || word="'$word'"
		line+=" $word"
	done
	echo "$1$line"
}

# admin HOST CMD...: what would take root on a real host.
admin() {
	show "$1#" "${@:2}"
	ip netns exec "$@"
}

# on HOST CMD...: shows the command, its output, and its status unless that is 0.
on() {
	show "$1\$" "${@:2}"
	timeout "$DEADLINE" ip netns exec "$1" "$support/sandbox" --drop "${@:2}" 2>&1 ||
		echo "[exit $?]"
}

# serve CMD...: in the background on the server, with its output in server.log.
serve() {
	show 'server$' "$@" '&'
	ip netns exec server "$support/sandbox" --drop "$@" &>server.log &
	server=$!
}

await_tcp_port() {
	wait_for_listener "$server" "$1" || { cat server.log && exit 1; }
}

is_cm_listening() {
	[[ $(ip netns exec server "$support/sandbox" --drop uroce stat 2>&1) == *[Ll]isten* ]]
}

await_cm_listener() {
	wait_until is_cm_listening || { cat server.log && exit 1; }
}

stop_server() {
	kill "$server" 2>/dev/null || true
	wait "$server" || true
}

add_host server
add_host client
