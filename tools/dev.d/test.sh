# shellcheck shell=bash
# [--full] [REGEX]: run the tests, and the unit and end-to-end tests again under ASan and UBSan
reports=()

# run_ctest DIR [CTEST-OPTION...]: failures are left for the tally.
run_ctest() {
	local report=$1/results.xml

	rm -f "$report"
	ctest --test-dir "$1" --parallel $((2 * JOBS)) --output-on-failure --output-junit "$report" \
		--test-output-truncation head --tests-regex "$pattern" "${@:2}" || true
	reports+=("$report")
}

# An end-to-end script that runs on both links gets one in each build, unless all is asked for.
plain_omits='^e2e\..*\.sockets$' sanitized_omits='^e2e\..*\.uring$'
if [[ ${1-} == --full ]]; then
	export E2E_FULL=1
	plain_omits='^$' sanitized_omits='^$'
	shift
fi
[[ $# -le 1 && ${1-} != -* ]] || die "usage: tools/dev test [--full] [REGEX]"
pattern=${1:-.}

need_packages build demo sandbox test
build_tree "$BUILD-test" -DUROCE_WERROR=ON
# The tests spend a third of their time waiting, in which the second build can be made.
sanitized_log=$BUILD-test/sanitized-build.log
(
	renice -n 19 -p "$BASHPID" >/dev/null
	build_sanitized
) &>"$sanitized_log" &
builder=$!
run_ctest "$BUILD-test" --exclude-regex "$plain_omits"
built=0
wait "$builder" || built=$?
cat "$sanitized_log"
((built == 0)) || die "the sanitized build failed"
run_ctest "$BUILD-sanitize" --label-regex '^(unit|e2e)$' --exclude-regex "$sanitized_omits"
python3 tools/dev.d/tally.py "${reports[@]}"
