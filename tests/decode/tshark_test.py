"""decode --json agrees with tshark on the BTH and every extension header, frame by frame."""
import collections
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

# tshark's field, and where decode has it. tshark gives an AtomicETH's first two a RETH's names.
FIELDS = {
    "bth.opcode": "bth.opcode",
    "bth.se": "bth.solicited",
    "bth.m": "bth.migrated",
    "bth.padcnt": "bth.pad",
    "bth.tver": "bth.version",
    "bth.p_key": "bth.pkey",
    "bth.destqp": "bth.qp",
    "bth.a": "bth.ack_request",
    "bth.psn": "bth.psn",
    "deth.q_key": "deth.qkey",
    "deth.srcqp": "deth.source_qp",
    "reth.va": "reth.address atomiceth.address",
    "reth.r_key": "reth.rkey atomiceth.rkey",
    "reth.dmalen": "reth.length",
    "atomiceth.swapdt": "atomiceth.swap_add",
    "atomiceth.cmpdt": "atomiceth.compare",
    "aeth.syndrome": "aeth.syndrome",
    "aeth.msn": "aeth.msn",
    "atomicacketh.origremdt": "atomicacketh.original",
    "immdt": "immdt.data",
    "ieth": "ieth.rkey",
}
BYTES = {"immdt", "ieth"}


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def number(text):
    words = {"True": 1, "False": 0}  # from tshark 4.2 on
    return words[text] if text in words else int(text, 0)


def by_tshark(path):
    command = ["tshark", "-n", "-r", path, "-Y", "infiniband.bth", "-T", "fields"]
    command += ["--disable-protocol", "tftp"]  # which claims a source port of 69
    command += ["-E", "occurrence=f", "-e", "frame.number"]
    command += [word for name in FIELDS for word in ("-e", "infiniband." + name)]
    frames = {}
    for line in output(*command).splitlines():
        frame, *values = line.split("\t")
        frames[int(frame)] = {
            name: int(value.replace(":", ""), 16) if name in BYTES else number(value)
            for name, value in zip(FIELDS, values)
            if value
        }
    return frames


def by_uroce(path):
    frames = {}
    for line in output(os.environ["UROCE"], "decode", "--json", path).splitlines():
        packet = json.loads(line)
        fields = frames[packet["frame"]] = {}
        for name, places in FIELDS.items():
            for header, field in (place.split(".") for place in places.split()):
                if header in packet:
                    fields[name] = number(str(packet[header][field]))
    return frames


def skip(reason, mark=""):
    print(f"SKIP{mark}: {reason}")
    sys.exit(77)


def main():
    shared = pathlib.Path(os.environ["UROCE_SHARED_DIR"])
    by_link_type = collections.defaultdict(list)
    compared = collections.Counter()
    differences = 0

    if not shutil.which("tshark") or not shutil.which("mergecap"):
        skip("tshark is not installed")
    if not (shared / "captures").exists():
        skip("$UROCE_SHARED_DIR has no captures", mark=" [shared]")
    for path in sorted(shared.glob("captures*/**/*.pcap")):
        # The two ends of one run stay apart: merged, their packets would be shown once.
        by_link_type[path.read_bytes()[20:24], "at-responder" in path.name].append(path)
    for paths in by_link_type.values():
        with tempfile.NamedTemporaryFile() as merged:
            output("mergecap", "-a", "-F", "pcap", "-w", merged.name, *paths)
            theirs, ours = by_tshark(merged.name), by_uroce(merged.name)
        for frame in sorted(theirs.keys() | ours.keys()):
            compared.update(theirs.get(frame, {}).keys())
            if theirs.get(frame) != ours.get(frame):
                differences += 1
                print(f"frame {frame} from the start of {paths[0].name}:")
                print(f"  tshark {theirs.get(frame)}\n  uroce  {ours.get(frame)}")
    print(f"{differences} differences; compared {dict(compared)}")
    sys.exit(differences != 0 or not compared)


main()
