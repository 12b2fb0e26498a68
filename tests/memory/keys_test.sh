#!/bin/bash
# keys_test.sh UROCE PROGRAM: no key tells of the next or of another run's, but --seed repeats them.
set -euo pipefail
uroce=$1 program=$2

keys() {
	"$uroce" run "${@:2}" -- "$program" | sed -n 's/^key //p' >"$TMPDIR/$1"
	[[ $(wc -l <"$TMPDIR/$1") == 16 ]]
}

have_nothing_in_common() {
	[[ -z $(sort "$TMPDIR/$1" "$TMPDIR/$2" | uniq -d) ]]
}

keys first
keys second
keys seeded --seed 7
keys repeated --seed 7
keys reseeded --seed 8
have_nothing_in_common first second
have_nothing_in_common seeded reseeded
cmp "$TMPDIR/seeded" "$TMPDIR/repeated"
# Counting in any of its upper bits would make the steps between keys alike.
steps=$(awk 'NR > 1 { print int(($1 - last) / 65536) } { last = $1 }' "$TMPDIR/seeded" | sort -u)
[[ $(wc -l <<<"$steps") == 15 ]]
