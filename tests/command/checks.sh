# shellcheck shell=bash
# What the command's tests share. Every function named test_* is a test, and $1 is the command.

uroce=$1
failures=0

fail() {
	echo "FAILED in ${FUNCNAME[*]:1}: $*" >&2
	failures=$((failures + 1))
}

# prints TEXT CMD...: it succeeds, and TEXT is all of its output.
prints() {
	local seen

	seen=$("${@:2}" 2>&1) || fail "status $? from ${*:2}"
	[[ $seen == "$1" ]] || fail "${*:2} printed '$seen', not '$1'"
}

# exits STATUS WORDS CMD...: it prints nothing but one line on stderr, which holds WORDS.
exits() {
	local seen status=0

	seen=$("${@:3}" 2>&1 >"$TMPDIR/stdout") || status=$?
	((status == $1)) || fail "status $status from ${*:3}"
	[[ $seen == "uroce: "*"$2"* && $seen != *$'\n'* ]] || fail "${*:3} said '$seen'"
	[[ ! -s $TMPDIR/stdout ]] || fail "${*:3} wrote to stdout"
}

# refuses WORDS FLAGS...: both subcommands do.
refuses() {
	exits 125 "$1" "$uroce" run "${@:2}" -- echo ran
	exits 125 "$1" "$uroce" env "${@:2}"
}

run_tests() {
	local name

	cd "$TMPDIR" || exit
	for name in $(compgen -A function test_); do
		echo "$name"
		"$name"
	done
	exit $((failures > 0))
}
