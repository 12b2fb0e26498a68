"""What CTest and the tally make of tests that fail and skip. usage: SPECIMENS CONTAINER-GATE"""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
TALLY = HERE.parents[1] / "tools/dev.d/tally.py"
SPECIMENS, GATE = sys.argv[1:]

# The verdict by default, and under CI=true.
PASSES = ("passed", "passed")
FAILS = ("failed", "failed")
SKIPS = ("skipped", "failed")
EXCUSED = ("skipped", "skipped")


def program(tests):
    return [SPECIMENS, *tests.split()]


def script(commands):
    return [str(HERE / "specimen.sh"), "default", commands]


def gated(call):
    return ["sh", "-c", '"$0" "$0" --allows "$1"; test $? = 1', GATE, call]


CASES = [
    (program("needs_shared"), PASSES),
    (program("skips"), SKIPS),
    (program("lacks_shared"), EXCUSED),
    (program("skips lacks_shared"), SKIPS),
    (program("fails_first skips"), FAILS),
    (program("fails_first lacks_shared"), FAILS),
    (program("skips fails_last"), FAILS),
    (program("lacks_shared fails_last"), FAILS),
    (program("exits"), FAILS),
    (program("needs_shared misspelt"), FAILS),
    (["sh", "-c", '"$0" skips; true', SPECIMENS], SKIPS),
    (["sh", "-c", "exit 77"], FAILS),
    (["/no/such/program"], FAILS),
    *((gated(call), PASSES) for call in ("io_uring_setup", "userfaultfd", "get_mempolicy")),
]
SCRIPT_CASES = [
    (script("has sh; has_shared present"), PASSES),
    (script("need no-such-captures"), SKIPS),
    (script("has no-such-tool || true"), SKIPS),
    (script("(skip_part in a subshell)"), SKIPS),
    (script("has_shared absent || true"), EXCUSED),
    (script("has no-such-tool || has_shared absent || true"), SKIPS),
    (script("has_shared absent || false"), FAILS),
    (script("skip_part this; fail that"), FAILS),
    (script("topology address; run first client -- true; need no-such-tool"), FAILS),
]


def run_ctest(folder, cases):
    with open(folder / "CTestTestfile.cmake", "w") as tests:
        for number, (command, _) in enumerate(cases):
            print(f"add_test(t{number}", *(f"[=[{word}]=]" for word in command), ")", file=tests)
            print(f"set_tests_properties(t{number} PROPERTIES SKIP_RETURN_CODE 77)", file=tests)
    subprocess.run(
        ["ctest", "--test-dir", folder, "--output-junit", folder / "results.xml"],
        env={**os.environ, "UROCE_SHARED_DIR": str(folder)},
        capture_output=True,
    )


def count_wrong_verdicts(folder, cases, is_ci):
    tally = subprocess.run(
        [sys.executable, "-B", TALLY, folder / "results.xml"],
        env={**os.environ, "CI": "true" if is_ci else ""},
        capture_output=True,
        text=True,
    )
    assert tally.returncode == 1 and not tally.stderr, tally
    verdicts = {int(n): word for word, n in re.findall(r"^(\w+): t(\d+) ", tally.stdout, re.M)}
    wrong = 0
    for number, (command, wanted) in enumerate(cases):
        verdict = verdicts.get(number, "passed")
        if verdict != wanted[is_ci]:
            print(f"{command} is {verdict}, not {wanted[is_ci]}, with CI={is_ci}")
            wrong += 1
    return wrong


def main():
    # Where there can be no sandbox, it says so itself.
    has_sandbox = (
        subprocess.run([HERE.parent / "support/sandbox", "true"], cwd="/").returncode != 77
    )
    cases = CASES + SCRIPT_CASES if has_sandbox else CASES
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        (folder / "present").touch()
        run_ctest(folder, cases)
        wrong = sum(count_wrong_verdicts(folder, cases, is_ci) for is_ci in (False, True))
    print(f"{len(cases)} cases, {wrong} wrong verdicts")
    sys.exit(1 if wrong else 0 if has_sandbox else 77)


main()
