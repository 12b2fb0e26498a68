# shellcheck shell=bash
# [PART...]: the long tests: steady, stopped, threads, fuzz, busy. ROUNDS and SECONDS_EACH shorten them

in_test_build() {
	build_tree "$BUILD-test" -DUROCE_WERROR=ON
	ctest --test-dir "$BUILD-test" --no-tests=error "$@"
}

# Small buffers, scale, 500 deaths, failing allocations and the 10-minute soak.
stress_steady() {
	STEADY_FULL=1 in_test_build --label-regex steady --parallel 2 --verbose
}

stress_stopped() {
	STOP_SECONDS=30 in_test_build --tests-regex e2e.slow_peer.uring --output-on-failure
}

stress_threads() {
	build_tree "$BUILD-threads" -DUROCE_SANITIZE=thread
	# One case forks among its threads, and the child opens the device.
	TSAN_OPTIONS=die_after_fork=0 ctest --test-dir "$BUILD-threads" --tests-regex verbs_thread \
		--output-on-failure
}

stress_fuzz() {
	build_sanitized
	find "$BUILD-sanitize/tests/fuzz" -maxdepth 1 -type f -name 'fuzz_*' -print0 |
		xargs -0 -I {} -P "$JOBS" tests/fuzz/run {} -len_control=20 \
			-max_total_time="${SECONDS_EACH:-600}"
}

# among_busy_loops CPUS COUNT
among_busy_loops() (
	local i loops=()

	taskset -pc "$1" $BASHPID >/dev/null
	trap 'kill "${loops[@]}"' EXIT
	for ((i = 0; i < $2; i++)); do
		while :; do :; done &
		loops+=($!)
	done
	say "With $2 busy loops on CPUs $1"
	DEADLINE=600 ctest --test-dir "$BUILD-test" --tests-regex "${ONLY:-^e2e}" --output-on-failure \
		--repeat "until-fail:${ROUNDS:-20}"
)

stress_busy() {
	local cpus

	build_tree "$BUILD-test" -DUROCE_WERROR=ON
	cpus=$(taskset -pc $$ | sed 's/.*: //')
	among_busy_loops "$cpus" $((4 * JOBS))
	among_busy_loops "${cpus%%[,-]*}" 4
}

(($#)) || set -- steady stopped threads fuzz busy
for part; do
	declare -F "stress_$part" >/dev/null || die "there is no part named '$part'"
done
need_packages build demo sandbox test
for part; do
	say "Stress: $part"
	"stress_$part"
done
