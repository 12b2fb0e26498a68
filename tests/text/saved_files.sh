#!/bin/bash
# Rule files and scripts mean the same however an editor has saved them.
set -euo pipefail
uroce=$1
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

save() {
	case $1 in
	clean) cat ;;
	cr) tr '\n' '\r' ;;
	crlf) sed 's/$/\r/' ;;
	bom) printf '\xef\xbb\xbf' && cat ;;
	utf16) iconv -f UTF-8 -t UTF-16 ;;
	upper) tr '[:lower:]' '[:upper:]' ;;
	no-break) sed 's/ /\xc2\xa0/g' ;;
	esac
}

# says TEXT WORDS...
says() {
	timeout 60 "$uroce" "${@:2}" >said 2>&1 || true
	grep -qF "$1" said || { echo "expected '$1', got: $(cat said)" && exit 1; }
}

for form in clean cr crlf bom utf16 upper no-break; do
	printf '# loss\ndrop nth=1\ndrop nth=\xe2\x80\x8b2\n' | save $form >rules
	says "=<U+200B>2' has a bad value" run --fault-file rules -- true
	says 'rules:3, column 6' run --fault-file rules -- true
	printf '# PURPOSE\nqp RC\n' | save $form >script.conform
	says PURPOSE conform --list script.conform
done
printf '# left\xe2\x80\xaeright\xc2\x9b\nqp RC\n' >script.conform
says 'left<U+202E>right<U+009B>' conform --list script.conform
says "'/dev/zero' is too large" run --fault-file /dev/zero -- true
says "'/dev/null' has no rule" run --fault-file /dev/null --fault bad -- true
