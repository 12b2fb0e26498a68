# shellcheck shell=bash
need cc

# build_subject COMPILER [FLAG...]: as a user would, so without the flags of this build.
subject=$TMPDIR/subject
build_subject() {
	"$@" -g -pthread -o "$subject" "$E2E_LIB/subject.c" -lrdmacm -libverbs
}

# succeeds NAME [UROCE-FLAG...] -- PROGRAM...: for a command that runs the subject.
succeeds() {
	run "$1" client "${@:2}"
	expect "$1" '^all data arrived'
}

topology address
