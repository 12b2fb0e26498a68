"""`uroce check` on every form of capture, and its exit codes and reports.

usage: command_test.py UROCE REFERENCE-DIR
"""

import gzip
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path
from xml.etree import ElementTree

UROCE, REFERENCE = os.path.abspath(sys.argv[1]), Path(sys.argv[2]).resolve()
ETHERNET, RAW_IP, COOKED_V1, ERF, COOKED_V2 = 1, 101, 113, 197, 276
UDP, BTH = 34, 42  # in an Ethernet frame with IPv4


def load(name):
    data, frames = (REFERENCE / "rxe" / f"{name}.pcap").read_bytes()[24:], []
    while data:
        end = 16 + struct.unpack_from("<I", data, 8)[0]
        frames.append(data[16:end])
        data = data[end:]
    return frames


SENDS = load("rc-send")
ARP = bytes(12) + b"\x08\x06" + bytes(28)


def pcap(frames, link=ETHERNET, order="<", magic=0xA1B2C3D4, snap=65535, step=1):
    data = struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap, link)
    for number, frame in enumerate(frames):
        data += struct.pack(order + "IIII", 1, number * step, len(frame[:snap]), len(frame))
        data += frame[:snap]
    return data


def pcapng(frames, links=(ETHERNET,), order="<", snaps=(65535, 65535)):
    """The frames go to the interfaces in turn."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    data = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
    for link, snap in zip(links, snaps):
        data += block(1, struct.pack(order + "HHI", link, 0, snap))
    for number, frame in enumerate(frames):
        fields = number % len(links), 0, number, len(frame), len(frame)
        data += block(6, struct.pack(order + "5I", *fields) + frame)
    return data


def tagged(frame, *kinds):
    return frame[:12] + b"".join(struct.pack(">HH", kind, 5) for kind in kinds) + frame[12:]


def reseal(masked_headers, frame):
    packet = frame[BTH:-4]
    icrc = zlib.crc32(masked_headers + packet[:4] + b"\xff" + packet[5:])
    return packet + struct.pack("<I", icrc)


def roce_v1(frame):
    rest = frame[26:30].rjust(16, b"\0") + frame[30:34].rjust(16, b"\0")
    middle = struct.pack(">HB", len(frame) - BTH, 0x1B)
    packet = reseal(b"\xff" * 8 + b"\x6f\xff\xff\xff" + middle + b"\xff" + rest, frame)
    return frame[:12] + b"\x89\x15\x60\0\0\0" + middle + b"\x40" + rest + packet


def infiniband(frame):
    lrh = struct.pack(">BBHHH", 0, 2, frame[33], (len(frame) - BTH + 8) // 4, frame[29])
    packet = lrh + reseal(b"\xf0" + lrh[1:], frame) + bytes(2)
    return bytes(8) + struct.pack(">BBHHH", 21, 4, 16 + len(packet), 0, len(packet)) + packet


def damaged(frames):
    """The second frame, with a bit of its payload flipped."""
    frame = frames[1]
    return [frames[0], frame[:200] + bytes([frame[200] ^ 1]) + frame[201:], *frames[2:]]


def run(data, *arguments):
    command = [UROCE, "check", *(arguments or ("--json", "-"))]
    return subprocess.run(command, input=data, capture_output=True, timeout=60)


FRAMINGS = {
    "Ethernet": (ETHERNET, SENDS),
    "VLAN": (ETHERNET, [tagged(frame, 0x8100) for frame in SENDS]),
    "QinQ": (ETHERNET, [tagged(frame, 0x88A8, 0x8100) for frame in SENDS]),
    "FCS": (ETHERNET, [frame + struct.pack("<I", zlib.crc32(frame)) for frame in SENDS]),
    "IPv6": (ETHERNET, load("rc-send-ipv6")),
    "RoCEv1": (ETHERNET, [roce_v1(frame) for frame in SENDS]),
    "cooked v1": (COOKED_V1, [bytes(2) + frame for frame in SENDS]),
    "cooked v2": (COOKED_V2, [frame[12:14] + bytes(18) + frame[14:] for frame in SENDS]),
    "raw IPv4": (RAW_IP, [frame[14:] for frame in SENDS]),
    "raw IPv6": (RAW_IP, [frame[14:] for frame in load("rc-send-ipv6")]),
    "ERF InfiniBand": (ERF, [infiniband(frame) for frame in SENDS]),
}
CONTAINERS = {
    "big-endian": lambda frames: pcap(frames, order=">"),
    "nanoseconds": lambda frames: pcap(frames, magic=0xA1B23C4D),
    "gzip": lambda frames: gzip.compress(pcap(frames)),
    "pcapng": pcapng,
    "big-endian pcapng": lambda frames: pcapng(frames, order=">"),
    "pcapng in gzip": lambda frames: gzip.compress(pcapng(frames)),
    "two interfaces": lambda frames: pcapng(frames, (ETHERNET, ETHERNET)),
}


class Check(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def report(self, data, status=0):
        result = run(data)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return json.loads(result.stdout)

    def expect_read(self, save, frames):
        report = self.report(save(frames))
        self.assertEqual((report["packets"], report["counts"], report["cut_off"]), (8, {}, False))
        finding = self.report(save(damaged(frames)), 1)["findings"][0]
        self.assertEqual((finding["rule"], finding["frame"]), ("icrc", 2))

    def expect_refused(self, result, words):
        self.assertEqual((result.returncode, result.stdout), (2, b""))
        self.assertIn(words, result.stderr.decode())

    def test_framings(self):
        for name, (link, frames) in FRAMINGS.items():
            with self.subTest(name):
                self.expect_read(lambda frames: pcap(frames, link), frames)

    def test_containers(self):
        for name, save in CONTAINERS.items():
            with self.subTest(name):
                self.expect_read(save, SENDS)

    def test_files_by_name(self):
        for name, save in CONTAINERS.items():
            (self.folder / name).write_bytes(save(SENDS))
            self.assertIn(b"RDMA packets: 8,", run(b"", self.folder / name).stdout)

    def test_unlike_interfaces(self):
        frames = [frame[14:] if number % 2 else frame for number, frame in enumerate(SENDS)]
        report = self.report(pcapng(frames, (ETHERNET, RAW_IP), snaps=(65535, 9000)))
        self.assertEqual((report["packets"], report["counts"]), (8, {}))

    def test_units_of_time(self):
        """A step of 90,000 is a lawful RNR wait in microseconds only."""
        frames = load("rc-rnr")
        self.report(pcap(frames, step=90000))
        self.assertIn(
            "rnr-wait", self.report(pcap(frames, magic=0xA1B23C4D, step=90000), 1)["counts"]
        )

    def test_other_traffic_counts_as_frames(self):
        dns = SENDS[0][:UDP] + struct.pack(">HH", 4791, 53) + SENDS[0][38:]
        tcp = SENDS[0][:23] + b"\x06" + SENDS[0][24:]
        report = self.report(pcap([ARP, dns, tcp, b"", *damaged(SENDS), ARP]), 1)
        self.assertEqual((report["frames"], report["packets"]), (13, 8))
        self.assertEqual(report["findings"][0]["frame"], 6)

    def test_snap_lengths(self):
        for snap in 42, 50, 54, 56, 60, 128:
            report = self.report(pcap(load("rc-write-imm"), snap=snap))
            self.assertEqual(report["packets"], 9)
            self.assertIn("cut-short", report["counts"])

    def test_cut_off(self):
        whole = pcap(damaged(SENDS))
        for data in whole[:-5], gzip.compress(whole, 0)[:-13], pcapng(damaged(SENDS))[:-9]:
            report = self.report(data, 1)
            self.assertEqual((report["packets"], report["cut_off"]), (7, True))
        result = run(pcap(SENDS)[:-5], "-")
        self.assertEqual(result.returncode, 0)
        self.assertIn(b"cut off or damaged after frame 7", result.stderr)

    def test_unreadable(self):
        for data in b"", b"garbage" * 99, b"\x1f\x8b" + b"garbage" * 99, pcap([])[:10]:
            self.expect_refused(run(data), "not a pcap or pcapng file")
        self.expect_refused(run(pcap([])), "no RDMA in its 0 frames")
        self.expect_refused(run(pcap([ARP])), "no RDMA in its 1 frames")
        self.expect_refused(run(pcap(SENDS, link=105)), "link type")
        self.expect_refused(run(b"", self.folder), "Is a directory")
        self.expect_refused(run(b"", self.folder / "absent"), "No such file")
        self.expect_refused(run(b"", "one", "two"), "one capture file")

    def test_scrambled_headers_do_not_crash(self):
        draw = random.Random(1)
        for link, frames in FRAMINGS.values():
            scrambled = [bytearray(frame[: draw.randrange(1, 200)]) for frame in frames * 200]
            for frame in scrambled:
                frame[draw.randrange(min(len(frame), 90))] = draw.randrange(256)
            self.assertEqual(self.report(pcap(scrambled, link), 1)["frames"], 1600)

    def test_reports_keep_a_file_name_as_text(self):
        name = b"a\"'<b>&amp;]]>\\%s\n\x01\xff\xc3\xa9.pcap"
        path, junit = bytes(self.folder) + b"/" + name, self.folder / "junit.xml"
        Path(os.fsdecode(path)).write_bytes(pcap(damaged(SENDS)))
        result = run(b"", "--json", "--junit", junit, path)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(json.loads(result.stdout)["file"], path.decode(errors="replace"))
        suite = ElementTree.parse(junit).getroot()
        self.assertIn("a\"'<b>&amp;]]>\\%s", suite.get("name"))
        self.assertEqual((suite.get("failures"), suite.get("tests")), ("1", str(len(suite))))
        self.assertIn("frame 2: expected", suite.find("testcase[@name='icrc']/failure").text)

    def test_unwritable_junit(self):
        result = run(pcap(SENDS), "--junit", self.folder / "absent" / "junit.xml", "-")
        self.assertEqual(result.returncode, 2)
        self.assertIn(b"cannot write", result.stderr)


unittest.main(argv=sys.argv[:1])
