#!/bin/bash
# rdma-core's own Python suite passes: at least 140 tests, and all that pass on the kernel's rxe.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"

suite=/usr/share/doc/rdma-core/tests
baseline=${UROCE_SHARED_DIR-}/baselines/pyverbs-rxe.txt
/usr/bin/python3 -c 'import pyverbs' || skip "python3-pyverbs is not installed"
[[ -f $suite/run_tests.py ]] || skip "python3-pyverbs was installed without $suite"

topology address
# The suite makes mistakes on purpose.
allow_explanation ''
run suite client -- /usr/bin/python3 -B "$E2E_LIB/run_pyverbs.py" "$suite" uroce0 1

passed=$(grep -c '^test_\S* ok$' "$work/suite.log")
echo "$passed passed, $(grep -c '^test_\S* skip ' "$work/suite.log") skipped"
((passed >= 140)) || fail "only $passed tests passed"

if [[ -f $baseline ]]; then
	missing=$(comm -23 <(grep ' ok$' "$baseline" | sort) <(sort "$work/suite.log"))
	[[ ! $missing ]] || fail "these pass only on rxe: $missing"
	echo "and so did all $(grep -c ' ok$' "$baseline") that pass on rxe"
fi
