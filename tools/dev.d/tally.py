"""Sums up CTest's JUnit reports, and fails unless the run was good.

Under CI=true a skip is a failure, since everything a test needs has been installed. The exception
is a test whose every skip is marked "SKIP [shared]:": it lacks files that are not in the
repository.
"""

import os
import re
import sys
from collections import Counter
from xml.etree import ElementTree

SKIP = re.compile(r"SKIP( \[shared\])?: ")
EXCUSED = "SKIP [shared]: "


def judge(case: ElementTree.Element) -> tuple[str, str]:
    """Returns "passed", "failed" or "skipped", and why."""
    reasons = [line for line in case.findtext("system-out", "").splitlines() if SKIP.match(line)]
    if case.get("status") == "run":
        # A wrapper may have lost the status of what skipped.
        if not reasons:
            return "passed", ""
    else:
        skipped = case.find("skipped")
        # CTest also calls a test skipped when its program is missing.
        if skipped is None or not skipped.get("message", "").startswith("SKIP_"):
            return "failed", "see its output above"
    if not reasons:
        return "failed", "it skips and gives no reason"
    unexcused = [reason for reason in reasons if not reason.startswith(EXCUSED)]
    if os.environ.get("CI") == "true" and unexcused:
        return "failed", f"CI may not skip it: {'; '.join(unexcused)}"
    return "skipped", "; ".join(reasons)


def main(reports: list[str]) -> int:
    counts: Counter[str] = Counter()
    for report in reports:
        tree = os.path.basename(os.path.dirname(report))
        for case in ElementTree.parse(report).iter("testcase"):
            verdict, reason = judge(case)
            counts[verdict] += 1
            if verdict != "passed":
                print(f"{verdict}: {case.get('name')} in {tree}: {reason}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
