#!/bin/bash
# ASan and TSan, of gcc and clang, report a program's own bugs and nothing else.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/subject.sh
. "$E2E_LIB/subject.sh"
need gcc clang
# TSan would spend a second at each exit.
export TSAN_OPTIONS=atexit_sleep_ms=0

# check COMPILER SANITIZER BUG STATUS REPORT
check() {
	echo "$1 -fsanitize=$2"
	build_subject "$1" "-fsanitize=$2"
	succeeds correct -- "$subject"
	expect_no correct 'Sanitizer'
	start buggy client -- "$subject" "$3"
	finish buggy "$4"
	expect buggy "$5"
}

for compiler in gcc clang; do
	check $compiler address leak 1 'SUMMARY: .* 20000 byte\(s\) leaked in 1 allocation'
	check $compiler thread race 66 'SUMMARY: .* data race .*subject\.c'
done
