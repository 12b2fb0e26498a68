"""Every reference capture, in every form, gives the result of its clean original.

usage: forms_test.py UROCE REFERENCE-DIR [SHARED-DIR]
"""

import gzip
import json
import re
import select
import struct
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
import forms  # noqa: E402

UROCE, REFERENCE = sys.argv[1], Path(sys.argv[2])
SHARED = [path for top in sys.argv[3:] for path in Path(top).glob("captures*/**/*.pcap")]
CONTAINERS = (*forms.WRAPPINGS, "gzip", "zstd", "lz4", "sections")
DAMAGED = b"cut off or damaged|cannot read"
SENDS = forms.load(REFERENCE / "rxe" / "rc-send.pcap")


def run(data, *command):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        return subprocess.run([UROCE, *command, file.name], capture_output=True, timeout=60)


def check(data):
    return json.loads(run(data, "check", "--json").stdout)


def without_frame_numbers(output):
    return re.sub(rb'"\w*(frame|repeats)\w*": ?\d+', b"", output)


def results(data):
    report = json.loads(run(data, "check", "--json").stdout or "{}")
    return (
        [report.get(name) for name in ("packets", "counts", "cut_off")],
        without_frame_numbers(run(data, "decode", "--json").stdout),
        without_frame_numbers(run(data, "decode", "--json", "--messages").stdout),
    )


def forms_that_differ(path):
    frames = (forms.load(path) or [])[:300]
    if not frames:
        return []
    plain = forms.pcap(frames)
    packets = run(plain, "decode", "--json").stdout
    clean = results(plain) if REFERENCE in path.parents else None

    def is_clean(name, data):
        # The commands share one reader, so the decoded packets speak for them in most forms.
        if clean and name == "two-ends":
            return results(data) == clean
        result = run(data, "decode", "--json")
        same = bytes if name in CONTAINERS else without_frame_numbers
        return same(result.stdout) == same(packets) and not re.search(DAMAGED, result.stderr)

    # RoCEv1 is not IP, which these two carry.
    skipped = (
        ("gre-ip", "mpls") if any(f[12:14] not in b"\x08\0\x86\xdd" for _, f in frames) else ()
    )
    # Other captures are there for their traffic, which matters only to telling copies apart.
    if not clean:
        skipped = CONTAINERS
    return [
        f"{path}: {name}"
        for name, data in forms.forms(frames)
        if name not in skipped and not is_clean(name, data)
    ]


class Forms(unittest.TestCase):
    maxDiff = None

    def test_every_capture_in_every_form(self):
        with ThreadPoolExecutor(2) as pool:
            paths = {p.read_bytes(): p for p in (*SHARED, *REFERENCE.glob("*/*.pcap"))}.values()
            self.assertEqual(sum(pool.map(forms_that_differ, paths), []), [])

    def test_a_reference_capture_loses_no_retransmission(self):
        for path in REFERENCE.glob("*/*.pcap"):
            self.assertEqual(check(path.read_bytes())["passed_over"], {}, path)

    def test_two_ends_on_one_interface(self):
        for path in REFERENCE.glob("*/rc-send-ipv6.pcap"):
            frames = forms.load(path)
            merged = forms.pcap(forms.twice(frames, bytes, bytes, 5000000))
            self.assertEqual(results(merged), results(forms.pcap(frames)))

    def test_an_identical_retry_stays(self):
        time, frame = forms.load(REFERENCE / "rxe" / "rc-send-ipv6.pcap")[0]
        retries = [(time + number * 70000000, frame) for number in range(8)]
        self.assertEqual(check(forms.pcap(retries))["packets"], 8)
        both = forms.twice(retries, bytes, forms.routed, 1000)
        self.assertEqual(check(forms.pcap(both))["packets"], 8)

    def test_going_back_over_nearly_everything_is_not_doubling(self):
        """Every request comes twice, and so does one ACK of several."""
        frames = [f for _, f in forms.load(REFERENCE / "rxe" / "rc-send-ipv6.pcap")]
        request, ack = frames[0], next(frame for frame in frames if frame[62] == 0x11)
        requests = [request[:73] + bytes([psn]) + request[74:] for psn in range(40)]
        acks = [ack[:73] + bytes([psn]) + ack[74:] for psn in (0, 0, 10, 20, 39)]
        timed = [(n * 100000, frame) for n, frame in enumerate(requests * 2 + acks)]
        for seen in timed, forms.twice(timed, bytes, forms.routed, 1000):
            self.assertEqual(check(forms.pcap(seen))["packets"], len(timed))

    def test_retries_after_lost_acks_are_not_doubling(self):
        """The responder's side sees every request and the ACK as often as each other."""
        frames = [f for _, f in forms.load(REFERENCE / "rxe" / "rc-send-ipv6.pcap")]
        request, ack = frames[0], next(frame for frame in frames if frame[62] == 0x11)
        one_try = [request[:73] + bytes([psn]) + request[74:] for psn in range(12)] + [ack]
        for tries in 2, 8:
            timed = [(n * 67000000, frame) for n in range(1, tries + 1) for frame in one_try]
            self.assertEqual(check(forms.pcap(timed))["packets"], len(timed))
        both = forms.twice(timed[: len(one_try)], bytes, bytes, 50000)
        self.assertEqual(check(forms.pcap(both))["packets"], len(one_try))

    def test_what_is_passed_over_is_named(self):
        frame = SENDS[0][1]
        others = {
            "not_rdma": (forms.ipv4(6, bytes(20)), "1 not RDMA"),
            "unknown_tunnel": (forms.gre(0, 0x1234, frame), "tunnel"),
            "fragment": (frame[:20] + b"\x20\0" + frame[22:], "fragments"),
            "cut_before_bth": (frame[:38], "before the BTH"),
            "other_port": (frame[:36] + struct.pack(">H", 5000) + frame[38:], "--port 5000"),
        }
        for name, (other, words) in others.items():
            result = run(forms.pcap([*SENDS, (0, other)]), "check", "--json")
            self.assertEqual(json.loads(result.stdout)["passed_over"], {name: 1})
            self.assertIn(words, result.stderr.decode())
            replay = run(forms.pcap([*SENDS, (0, other)]), "replay", "--json")
            self.assertEqual(json.loads(replay.stdout)["passed_over"], {name: 1})
            refusal = run(forms.pcap([(0, other)]), "decode")
            self.assertEqual(refusal.returncode, 2)
            self.assertIn(words, refusal.stderr.decode())

    def test_damage_is_never_silent(self):
        wrong_crc = bytearray(gzip.compress(forms.pcap(SENDS)))
        wrong_crc[-6] ^= 1
        for data in wrong_crc, *(data[:-3] for _, data in forms.forms(SENDS)):
            self.assertRegex(run(data, "check").stderr, DAMAGED)

    def test_damage_between_compressed_frames_is_not_the_end(self):
        plain = forms.pcap(SENDS)
        for program in "gzip", "zstd", "lz4":
            first, second = forms.compress(program, plain), forms.compress(program, plain[24:])
            self.assertFalse(check(first + second)["cut_off"], program)
            for rest in second[:2], b"?" + second[1:]:
                self.assertRegex(run(first + rest, "check").stderr, DAMAGED, program)

    def test_a_pipe_is_decoded_as_it_comes(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([UROCE, "decode", "--json", "-"], **pipes) as decoder:
            decoder.stdin.write(forms.pcap([]))
            for number, frame in enumerate(SENDS, 1):
                decoder.stdin.write(forms.pcap([frame])[24:])
                self.assertTrue(select.select([decoder.stdout], [], [], 60)[0])
                self.assertEqual(json.loads(decoder.stdout.readline())["frame"], number)


unittest.main(argv=sys.argv[:1])
