# shellcheck shell=bash
# For the scripts that test --trace, `uroce trace` and `uroce stat`.
# shellcheck disable=SC2154
need python3

# ask ARGUMENT...: uroce as the programs' user, with its output in $work/ask.log.
ask() {
	"$SANDBOX" --drop "$UROCE" "$@" &>"$work/ask.log"
}

# refuses STATUS REGEX ARGUMENT...
refuses() {
	local status=0

	ask "${@:3}" || status=$?
	((status == $1)) || fail "uroce ${*:3} ended with status $status, not $1"
	expect ask "$2"
}

stat_shows() {
	ask stat && grep -qE -- "$1" "$work/ask.log"
}

judge() {
	python3 "$E2E_LIB/../../observe/judge.py" "$@" &>"$work/judge.log"
}

stat_passes() {
	ask stat --json && judge "$1" "$work/ask.log" "${@:2}"
}
