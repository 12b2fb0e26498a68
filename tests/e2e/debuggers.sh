#!/bin/bash
# A program runs under gdb, strace and valgrind, and they find no fault that is not its own.
# links: default
# not sanitized: valgrind and ptrace do not go with AddressSanitizer
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/subject.sh
. "$E2E_LIB/subject.sh"
need gdb strace valgrind ib_write_lat
build_subject cc

# The server stops as it has invited a WRITE, for thirty times as long as the retries last.
# gdb writes a line in pieces, so it gets a log apart from the program's.
succeeds gdb -- gdb -nx -batch -ex "set logging file $work/gdb_own.log" \
	-ex 'set logging redirect on' -ex 'set logging enabled on' \
	-ex 'break make_buffer' -ex run -ex continue \
	-ex delete -ex 'catch syscall write' -ex continue -ex 'set scheduler-locking on' -ex continue \
	-ex 'shell sleep 1' -ex 'set scheduler-locking off' -ex delete -ex continue "$subject"
expect gdb_own 'returned from syscall write'
expect gdb_own 'exited normally'
expect_no gdb_own 'received signal'

# With no agent running, strace follows the new one too, and must still come to an end.
expect_nothing_left
succeeds strace -- strace -f -o "$work/trace" "$subject"
grep -q 'execve(.*uroce-agent' "$work/trace"

# librdmacm keeps only a pointer into the middle of its record of a device, with any provider.
printf '%s\n' '{' librdmacm Memcheck:Leak 'match-leak-kinds: possible' 'fun:*alloc' \
	'obj:*/librdmacm.so*' '}' >"$work/known"
VALGRIND=(valgrind -q --leak-check=full --error-exitcode=9 "--suppressions=$work/known")
succeeds valgrind -- "${VALGRIND[@]}" "$subject"
expect_no valgrind '^==|^--'
start bug client -- "${VALGRIND[@]}" "$subject" uninitialised
finish bug 9
expect bug 'depends on uninitialised value'

# This one spins on memory, and valgrind runs one thread at a time.
pair valgrind -q --tool=none --fair-sched=yes ib_write_lat -F -n 5
expect client '^ 2 +5 '
