"""run_pyverbs.py DIRECTORY DEVICE GID: runs rdma-core's Python tests, and prints a line for each.

The tests draw random sizes, and a few draws fail on any device (an empty range, say). So each
test gets a fixed seed. $PYVERBS_SEED chooses other ones.
"""
import gzip
import importlib
import os
import random
import sys
import tempfile
import unittest
from pathlib import Path


class Report(unittest.TestResult):
    def say(self, test, verdict):
        print(test.id().removeprefix("tests."), verdict, flush=True)

    def startTest(self, test):
        super().startTest(test)
        random.seed(test.id() + os.environ.get("PYVERBS_SEED", ""))

    def addSuccess(self, test):
        self.say(test, "ok")

    def addSkip(self, test, reason):
        self.say(test, f"skip {reason}")


def unpack(source, package):
    """Debian compresses the larger files, since it ships them as documentation."""
    package.mkdir()
    for path in source.glob("*.py"):
        (package / path.name).symlink_to(path)
    for path in source.glob("*.py.gz"):
        (package / path.stem).write_bytes(gzip.decompress(path.read_bytes()))


def main(source, device, gid):
    report = Report()
    with tempfile.TemporaryDirectory() as root:
        package = Path(root, "tests")
        unpack(Path(source), package)
        sys.path[:0] = [root, str(package)]
        sys.argv[1:] = ["--dev", device, "--gid", gid]
        importlib.import_module("args_parser").parser.parse_args()
        unittest.TestLoader().loadTestsFromModule(importlib.import_module("tests")).run(report)
    for test, traceback in report.failures + report.errors:
        report.say(test, f"FAILED\n{traceback}")
    return 0 if report.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
