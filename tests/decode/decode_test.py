"""decode's messages, filter, page and failures, on captures that are made here."""
import json
import os
import pathlib
import re
import struct
import subprocess
import tempfile
import unittest

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY, SEND_ONLY_INV = 0x00, 0x01, 0x02, 0x04, 0x17
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST = 0x06, 0x07, 0x08
READ, RESPONSE_FIRST, RESPONSE_MIDDLE, RESPONSE_LAST = 0x0C, 0x0D, 0x0E, 0x0F
ACK, ATOMIC_ACK, FETCH_ADD = 0x11, 0x12, 0x14
UC, UD = 0x20, 0x60
RNR_NAK, SEQUENCE_NAK, ACCESS_NAK = 0x21, 0x60, 0x62
REQ, REJ, REP, RTU, DREQ, DREP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16
CLIENT_QP, SERVER_QP = 17, 34
FULL = bytes(1024)


def packet(to_server, opcode, qp, psn, rest):
    """A raw IPv4 frame. decode does not need a right ICRC."""
    data = struct.pack(">BxHII", opcode, 0xFFFF, qp, psn & 0xFFFFFF) + rest + bytes(4)
    hosts = [bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])][:: 1 if to_server else -1]
    ip = struct.pack(">BxHxxHBBxx", 0x45, 28 + len(data), 0x4000, 64, 17) + b"".join(hosts)
    return ip + struct.pack(">HHHxx", 49152, 4791, 8 + len(data)) + data


def request(opcode, psn, rest=b"", qp=SERVER_QP):
    return packet(True, opcode, qp, psn, rest)


def response(psn, syndrome=31, opcode=ACK, rest=b"", qp=CLIENT_QP):
    aeth = b"" if opcode == RESPONSE_MIDDLE else struct.pack(">Bxxx", syndrome)
    return packet(False, opcode, qp, psn, aeth + rest)


def reth(length, address=0x1000):
    return struct.pack(">QII", address, 7, length)


def cm(kind, transaction=5):
    to_server = kind in (REQ, RTU, DREQ)
    body = bytearray(232)
    struct.pack_into(">II", body, 0, *((1, 2) if to_server else (2, 1)))
    if kind in (REQ, REP):
        qp, at = (CLIENT_QP, 32) if kind == REQ else (SERVER_QP, 12)
        struct.pack_into(">I", body, at, qp << 8)
    mad = struct.pack(">I4xQH6x", 0x01070203, transaction, kind) + body
    return packet(to_server, UD | SEND_ONLY, 1, 0, struct.pack(">II", 0x80010000, 1) + mad)


def write(psn, count):
    middles = [request(WRITE_MIDDLE, psn + i, FULL) for i in range(1, count - 1)]
    first = request(WRITE_FIRST, psn, reth(1024 * count) + FULL)
    return [first, *middles, request(WRITE_LAST, psn + count - 1, FULL)]


class Decode(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def save(self, frames, name="test.pcap"):
        """The frames are a microsecond apart."""
        path = self.folder / name
        records = (struct.pack("<4I", 1, i, len(f), len(f)) + f for i, f in enumerate(frames))
        head = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101)
        path.write_bytes(head + b"".join(records))
        return path

    def decode(self, *words, status=0, **options):
        command = [os.environ["UROCE"], "decode", *words]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def objects(self, frames, *flags):
        lines = self.decode("--json", *flags, self.save(frames)).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def expect(self, frames, *expected):
        keys = "operation", "bytes", "packets", "latency_ns", "retries", "status"
        seen = [tuple(m[key] for key in keys) for m in self.objects(frames, "--messages")]
        self.assertEqual(seen, list(expected))

    def page(self, path, *flags):
        self.decode("--html", self.folder / "page.html", *flags, path)
        text = (self.folder / "page.html").read_text()
        return text, json.loads(re.search(r'json">(.*?)</script>', text, re.S)[1])

    def test_a_mebibyte_across_the_psn_wrap_is_one_line(self):
        frames = write(0xFFFF00, 1024) + [response(0xFFFF00 + 1023)]
        self.expect(frames, ("WRITE", 1 << 20, 1024, 1024000, 0, "ok"))

    def test_go_back_n_is_one_retry_of_each_message(self):
        sent = write(0, 3) + [request(SEND_ONLY, 3, bytes(8))]
        self.expect(
            sent + [response(1, SEQUENCE_NAK)] + sent[1:] + [response(3)],
            ("WRITE", 3072, 5, 8000, 1, "ok"),
            ("SEND", 8, 2, 5000, 1, "ok"),
        )

    def test_reordering_is_no_retry(self):
        first, middle, last = write(0, 3)
        self.expect([first, last, middle, response(2)], ("WRITE", 3072, 3, 3000, 0, "ok"))

    def test_a_send_is_sized_despite_a_missing_frame(self):
        frames = [request(SEND_FIRST, 0, FULL), request(SEND_LAST, 2, bytes(4)), response(2)]
        self.expect(frames, ("SEND", 2052, 2, 2000, 0, "ok"))

    def test_naks(self):
        sends = [request(SEND_ONLY, psn) for psn in range(3)]
        self.expect(
            [sends[0], response(0, RNR_NAK), *sends, response(1, ACCESS_NAK)],
            ("SEND", 0, 2, 5000, 1, "ok"),
            ("SEND", 0, 1, 2000, 0, "remote-access"),
            ("SEND", 0, 1, None, 0, "unanswered"),
        )

    def test_a_repeat_after_the_ack_is_a_duplicate(self):
        self.expect(
            [request(SEND_ONLY, 0), response(0)] * 2,
            ("SEND", 0, 1, 1000, 0, "ok"),
            ("SEND", 0, 1, None, 0, "duplicate"),
        )

    def test_a_resumed_read_and_an_atomic(self):
        first, middle, last = (
            response(psn, opcode=RESPONSE_FIRST + psn, rest=FULL) for psn in range(3)
        )
        frames = [request(READ, 0, reth(3072)), first, last, request(READ, 1, reth(2048, 0x1400))]
        frames += [middle, last, request(FETCH_ADD, 3, bytes(28))]
        self.expect(
            frames + [response(3, opcode=ATOMIC_ACK, rest=bytes(8))],
            ("READ", 3072, 6, 5000, 1, "ok"),
            ("FETCH_ADD", 8, 1, 1000, 0, "ok"),
        )

    def test_unreliable_services(self):
        frames = [request(UC | SEND_FIRST, 0, FULL), request(UC | SEND_LAST, 2, FULL)]
        frames += [request(UC | SEND_ONLY, 3, FULL), request(UD | SEND_ONLY, 0, bytes(12), qp=9)]
        self.expect(
            frames,
            ("SEND", 3072, 2, None, 0, "incomplete"),
            ("SEND", 1024, 1, None, 0, "sent"),
            ("SEND", 4, 1, None, 0, "sent"),
        )

    def test_handshakes(self):
        self.expect(
            [*map(cm, (REQ, REQ, REP, RTU, DREQ, DREP)), cm(REQ, 6), cm(REJ, 6), cm(REQ, 7)],
            ("CONNECT", 0, 4, 3000, 1, "ok"),
            ("DISCONNECT", 0, 2, 1000, 0, "ok"),
            ("CONNECT", 0, 2, 1000, 0, "rejected"),
            ("CONNECT", 0, 1, None, 0, "unanswered"),
        )

    def test_open_messages_are_bounded(self):
        frames = [request(SEND_ONLY, psn) for psn in range(4098)] + [response(4097)]
        statuses = [message["status"] for message in self.objects(frames, "--messages")]
        self.assertEqual(statuses, ["unanswered"] * 2 + ["ok"] * 4096)

    def test_either_qp_picks_the_whole_connection(self):
        mine = [request(SEND_ONLY, 0), response(0)]
        other = [request(SEND_ONLY, 500, qp=50), response(500, qp=51)]
        for qp in "017", "0x22":
            for before, after in ([], []), ([cm(REQ), cm(REP), cm(RTU)], [cm(DREQ), cm(DREP)]):
                packets = self.objects(other + before + mine + after, "--qp", qp)
                frames = list(range(3, 3 + len(before + mine + after)))
                self.assertEqual([p["frame"] for p in packets], frames)

    def test_a_line_from_standard_input(self):
        with self.save([request(SEND_ONLY_INV, 9, struct.pack(">I4x", 0xABC))]).open() as file:
            self.assertEqual(
                self.decode("-", stdin=file).stdout,
                "     1   0.000000 10.0.0.1 > 10.0.0.2 qp=0x000022 RC_SEND_ONLY_INV psn=9"
                " payload=4 invalidate=0xabc BAD_ICRC\n",
            )

    def test_damaged_packets_are_shown_as_such(self):
        frames = [request(0x1F, 0), request(READ, 1), request(READ, 2, reth(8))[:44]]
        frames.append(request(SEND_ONLY, 3)[:32])
        forms = ["unknown-opcode", "malformed", "headers-cut", "no-bth"]
        self.assertEqual([p["form"] for p in self.objects(frames)], forms)
        self.assertEqual(sum(r[0] == "packet" for r in self.page(self.save(frames))[1]), 4)

    def test_the_pages_totals_go_on_past_its_last_packet(self):
        frames = [request(UC | SEND_ONLY, psn, qp=99) for psn in range(250000)]
        frames += [request(SEND_ONLY, 0), response(0), request(READ, 1, reth(8))]
        self.decode("--html", self.folder / "page.html", self.save(frames))
        text = (self.folder / "page.html").read_text()
        totals = json.loads(re.search(r'\["totals",(.*})', text)[1])
        self.assertEqual(text.count('["packet",'), 250000)
        self.assertEqual((totals["packets"], totals["losses"]), (len(frames), 1))

    def test_the_page_has_findings_and_keeps_the_name_as_text(self):
        name = "<img src=x onerror=alert(1)>.pcap"
        text, records = self.page(self.save([request(SEND_ONLY, 0), response(0, RNR_NAK)], name))
        rules = [record[1] for record in records if record[0] == "rule"]
        findings = [(r[1], rules[r[3]]) for r in records if r[0] == "finding"]
        self.assertIn((1, "icrc"), findings)
        self.assertIn("&#60;img src=x", text)
        self.assertNotRegex(text, "<img|https?:|<link|@import")

    def test_failures(self):
        good, empty = self.save([request(SEND_ONLY, 0)]), self.save([], "empty.pcap")
        for words, complaint in (
            ([self.folder / "absent"], "cannot read"),
            (["--html", self.folder / "page.html", empty], "no RDMA"),
            (["--qp", "0x1000000", good], "bad --qp"),
            (["--html", "/dev/full", good], "cannot write"),
            (["--html", good, good], "overwrite"),
            (["--html", self.folder / "page.html", "--json", good], "neither"),
        ):
            self.assertIn(complaint, self.decode(*words, status=2).stderr)
        self.assertFalse((self.folder / "page.html").exists())


if __name__ == "__main__":
    unittest.main()
