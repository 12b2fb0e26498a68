"""Sums up CTest's JUnit reports, and fails unless the run was good.

Under CI=true a skip is a failure, since everything a test needs has been installed. The exception
is a test that lacks the hardware captures, which are not in the repository.
"""

import os
import sys
from collections import Counter
from xml.etree import ElementTree


def judge(case: ElementTree.Element) -> tuple[str, str]:
    """Returns "passed", "failed" or "skipped", and why."""
    if case.get("status") == "run":
        return "passed", ""
    skipped = case.find("skipped")
    # CTest also calls a test skipped when its program is missing.
    if skipped is None or not skipped.get("message", "").startswith("SKIP_"):
        return "failed", "see its output above"
    lines = case.findtext("system-out", "").splitlines()
    reason = next((line for line in reversed(lines) if "SKIP" in line), "no reason given")
    if os.environ.get("CI") == "true" and "captures" not in reason:
        return "failed", f"CI may not skip it: {reason.strip()}"
    return "skipped", reason.strip()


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
