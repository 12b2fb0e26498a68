"""Measures `uroce check` beside `tshark -r` on a million packets.

usage: check.py UROCE
"""

import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

PACKETS = 1_000_000
QPS = 16
MTU = 1024
FIRST, MIDDLE, LAST, ACK = 0x06, 0x07, 0x08, 0x11


def frame(source: int, opcode: int, qp: int, psn: int, body: bytes) -> bytes:
    def headers(mask: int) -> bytes:
        hosts = bytes([192, 0, 2, source, 192, 0, 2, 3 - source])
        ip = struct.pack(">BBHHH", 0x45, mask, 44 + len(body), 0, 0x4000)
        ip += bytes([64 | mask, 17, mask, mask]) + hosts
        udp = struct.pack(">HHHBB", 49152 + qp, 4791, 24 + len(body), mask, mask)
        return ip + udp + struct.pack(">BBHII", opcode, 0x40, 0xFFFF, mask << 24 | qp, psn)

    icrc = zlib.crc32(body, zlib.crc32(b"\xff" * 8 + headers(0xFF)))
    return bytes(12) + b"\x08\x00" + headers(0) + body + struct.pack("<I", icrc)


def writes() -> Iterator[bytes]:
    """WRITEs of three packets, each with its ACK, on the QPs in turn."""
    payload = bytes(range(256)) * (MTU // 256)
    for number in range(PACKETS // 4):
        message, qp = number // QPS, 16 + number % QPS
        psn = (qp << 18) + 3 * message
        yield frame(1, FIRST, qp, psn, struct.pack(">QII", 0x10000, 7, 3 * MTU) + payload)
        yield frame(1, MIDDLE, qp, psn + 1, payload)
        yield frame(1, LAST, qp, psn + 2, payload)
        yield frame(2, ACK, qp, psn + 2, struct.pack(">I", 31 << 24 | message + 1))


def measure(title: str, command: list[str], folder: Path) -> float:
    timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", str(folder / "time"), *command]
    subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
    user, system, kilobytes = map(float, (folder / "time").read_text().split())
    print(f"{title:12} {user + system:6.2f} s of CPU {kilobytes / 1024:7.1f} MB", flush=True)
    return user + system


def main(uroce: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        capture = Path(name, "million.pcap")
        with capture.open("wb") as file:
            file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
            for time, data in enumerate(writes()):
                file.write(struct.pack("<IIII", 1, time, len(data), len(data)) + data)
        ours = measure("uroce check", [uroce, "check", str(capture)], Path(name))
        theirs = measure("tshark -r", ["tshark", "-n", "-r", str(capture)], Path(name))
    print(f"uroce check is {theirs / ours:.0f} times as fast on {PACKETS} packets")


if __name__ == "__main__":
    main(*sys.argv[1:])
